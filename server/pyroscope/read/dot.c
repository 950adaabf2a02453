#include "server/pyroscope/read/dot.h"

#include "query/output/result_table.h"

#include <inttypes.h>
#include <stdlib.h>

/* A recursive function or call counts once for each sample. */
struct tally {
    int64_t total;
    const struct sample *last;
};

struct vertex {
    struct text name, file;
    int64_t line; /* the first that was met */
    int64_t self;
    struct tally tally;
    size_t rank; /* from 1; 0 if it is not drawn */
};

struct edge {
    uint32_t caller, callee;
    bool is_direct;
    struct tally tally;
};

struct graph {
    struct arena *arena;
    const struct batch *batch;
    VECTOR(struct vertex) vertices;
    VECTOR(struct edge) edges;
    struct map by_name, by_ends;
    u32_vector path; /* the vertices of the sample at hand, from the leaf */
    int64_t total;
};

static void count_once(struct tally *tally, const struct sample *sample)
{
    if (tally->last != sample)
        *tally = (struct tally){saturating_add(tally->total, sample_sum(sample)), sample};
}

static bool add_to_path(struct graph *graph, struct vertex vertex)
{
    uint32_t *index = map_slot(graph->arena, &graph->by_name, hash_text(vertex.name));
    if (index && *index == MAP_ABSENT) {
        *index = (uint32_t)graph->vertices.count;
        vertex.name = text_copy(graph->arena, vertex.name);
        if (!vertex.name.data || !vector_push(graph->arena, &graph->vertices, vertex))
            return false;
    }
    return index && vector_push(graph->arena, &graph->path, *index);
}

static bool trace(struct graph *graph, const struct sample *sample)
{
    const struct batch *batch = graph->batch;
    graph->path.count = 0;
    vector_each (index, &batch->stacks.items[sample->stack].locations) {
        const struct location *location = &batch->locations.items[*index];
        vector_each (line, &location->lines) {
            const struct function *function = &batch->functions.items[line->function];
            struct vertex vertex = {batch_string(batch, function->name),
                                    batch_string(batch, function->filename), .line = line->line};
            if (!add_to_path(graph, vertex))
                return false;
        }
        if (location->lines.count)
            continue;
        char address[24];
        snprintf(address, sizeof(address), "%#" PRIx64, location->address);
        struct text binary = batch_string(batch, batch->mappings.items[location->mapping].filename);
        if (!add_to_path(graph, (struct vertex){text_of(address), .file = binary}))
            return false;
    }
    return true;
}

static bool weigh_vertices(struct graph *graph, const struct sample *sample)
{
    if (!trace(graph, sample))
        return false;
    graph->total = saturating_add(graph->total, sample_sum(sample));
    vector_each (index, &graph->path) {
        struct vertex *vertex = &graph->vertices.items[*index];
        count_once(&vertex->tally, sample);
        if (index == graph->path.items)
            vertex->self = saturating_add(vertex->self, sample_sum(sample));
    }
    return true;
}

static bool weigh_edges(struct graph *graph, const struct sample *sample)
{
    if (!trace(graph, sample))
        return false;
    const uint32_t *callee = NULL;
    vector_each (caller, &graph->path) {
        if (!graph->vertices.items[*caller].rank)
            continue;
        if (callee && *callee != *caller) {
            uint32_t *index = map_slot(graph->arena, &graph->by_ends, map_key(*caller, *callee));
            if (index && *index == MAP_ABSENT)
                *index = (uint32_t)graph->edges.count;
            if (!index || !vector_extend(graph->arena, &graph->edges, *index + 1))
                return false;
            struct edge *edge = &graph->edges.items[*index];
            *edge = (struct edge){*caller, *callee, edge->is_direct || callee + 1 == caller,
                                  edge->tally};
            count_once(&edge->tally, sample);
        }
        callee = caller;
    }
    return true;
}

static int compare_vertices(const void *a, const void *b)
{
    const struct vertex *x = *(struct vertex *const *)a, *y = *(struct vertex *const *)b;
    if (llabs(x->tally.total) != llabs(y->tally.total))
        return llabs(x->tally.total) > llabs(y->tally.total) ? -1 : 1;
    return text_compare(x->name, y->name);
}

static void append_escaped(struct buffer *out, struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = (unsigned char)text.data[i] < ' ' ? ' ' : text.data[i];
        buffer_append_string(out, c == '"' || c == '\\' ? "\\" : "");
        buffer_append(out, &c, 1);
    }
}

static void append_value(struct buffer *out, const struct graph *graph, int64_t value)
{
    const struct batch *batch = graph->batch;
    struct text unit = batch_string(batch, batch->profiles.items[0].sample_type.unit);
    buffer_printf(out, "%s (%.2f%%)", format_value(unit, value).text,
                  graph->total ? 100 * (double)value / (double)graph->total : 0);
}

static void append_vertex(struct buffer *out, const struct graph *graph,
                          const struct vertex *vertex)
{
    buffer_printf(out, "N%zu [label=\"", vertex->rank);
    append_escaped(out, vertex->name);
    buffer_append_string(out, vertex->file.size ? "\\n" : "");
    append_escaped(out, vertex->file);
    if (vertex->file.size && vertex->line)
        buffer_printf(out, ":%" PRId64, vertex->line);
    buffer_append_string(out, "\\n");
    append_value(out, graph, vertex->self);
    buffer_append_string(out, "\\nof ");
    append_value(out, graph, vertex->tally.total);
    buffer_append_string(out, "\"]\n");
}

struct error *dot_write(const struct batch *batch, size_t most, struct text *dot)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = batch->arena->budget};
    const struct profile *profile = batch->profiles.items;
    struct graph graph = {&scratch, .batch = batch};
    VECTOR(struct vertex *) ranked = {0};
    *dot = TEXT("");
    vector_each (sample, &profile->samples)
        if (!weigh_vertices(&graph, sample))
            return arena_error(&scratch);
    vector_each (vertex, &graph.vertices)
        if (!vector_push(&scratch, &ranked, vertex))
            return arena_error(&scratch);
    if (!ranked.count)
        return NULL;
    vector_sort(&ranked, compare_vertices);
    ranked.count = MIN(ranked.count, most);
    for (size_t i = 0; i < ranked.count; i++)
        ranked.items[i]->rank = i + 1;
    vector_each (sample, &profile->samples)
        if (!weigh_edges(&graph, sample))
            return arena_error(&scratch);

    struct buffer out = {.arena = batch->arena};
    buffer_append_string(&out, "digraph \"profile\" {\nnode [shape=box]\nlabel=\"Type: ");
    append_escaped(&out, batch_string(batch, profile->sample_type.type));
    buffer_append_string(&out, "\\nTotal: ");
    append_value(&out, &graph, graph.total);
    buffer_printf(&out, "\\nShowing %zu of %zu functions, each with its self and its total\"\n",
                  ranked.count, graph.vertices.count);
    vector_each (vertex, &ranked)
        append_vertex(&out, &graph, *vertex);
    vector_each (edge, &graph.edges) {
        buffer_printf(&out, "N%zu -> N%zu [label=\"", graph.vertices.items[edge->caller].rank,
                      graph.vertices.items[edge->callee].rank);
        append_value(&out, &graph, edge->tally.total);
        buffer_append_string(&out, edge->is_direct ? "\"]\n" : "\" style=dotted]\n");
    }
    buffer_append_string(&out, "}\n");
    *dot = buffer_text(&out);
    return buffer_error(&out);
}
