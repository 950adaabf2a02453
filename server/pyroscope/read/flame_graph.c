#include "server/pyroscope/read/flame_graph.h"

#include "proto/protobuf/wire.h"
#include "server/api/api.h"

#define DEFAULT_NODES 8192
#define MAX_NODES (1 << 20)

/* The format has no room for them, and Pyroscope drops such samples as they arrive. */
static void drop_negative_values(struct tree *tree)
{
    vector_each (node, &tree->nodes)
        for (int side = 0; side < SIDE_COUNT; side++)
            node->total[side] = node->self[side] = MAX(node->self[side], 0);
    tree_add_totals(tree);
}

struct error *flame_graph_query(struct request *request, const struct selector *left,
                                const struct selector *right, int64_t max_nodes, struct tree *tree)
{
    struct query query = request_query(request);
    struct query_options options = right->options;
    options.nodes = max_nodes < 0 ? MAX_NODES
                    : max_nodes   ? MIN(max_nodes, MAX_NODES)
                                  : DEFAULT_NODES;
    options.nodes++; /* Pyroscope does not count the root */
    options.keeps_hot_leaves = true;
    if (left) {
        options.base = left->options.selection;
        options.per = PER_TOTAL; /* clients scale the sides themselves */
    }
    struct error *err = (left ? query_diff_tree : query_tree)(&query, &options, tree);
    if (err)
        return err;
    drop_negative_values(tree);
    api_note_estimate(request, &tree->summary);
    api_note_estimate(request, &tree->base);
    return NULL;
}

/* Clients find a node's parent by where it lies, which a node without width does not tell. */
static bool is_drawn(const struct tree_node *node)
{
    return !node->depth || node->total[SIDE_MAIN] || node->total[SIDE_BASE];
}

struct level {
    size_t nodes;
    int64_t edge[SIDE_COUNT]; /* where its last node ended */
    int64_t next[SIDE_COUNT]; /* where the next child of the current parent begins */
};

static void place(const struct tree_node *node, enum side side, struct level *level,
                  Pyroscope__Level *out)
{
    int64_t left = level->next[side];
    out->values[out->n_values++] = MAX(left - level->edge[side], 0);
    out->values[out->n_values++] = node->total[side];
    out->values[out->n_values++] = node->self[side];
    level->edge[side] = level->next[side] = saturating_add(left, node->total[side]);
    level[1].next[side] = saturating_add(left, node->self[side]);
}

struct error *flame_graph_levels(struct arena *arena, const struct tree *tree, bool is_diff,
                                 Pyroscope__FlameGraph *graph)
{
    pyroscope__flame_graph__init(graph);
    vector_each (node, &tree->nodes)
        if (is_drawn(node))
            graph->n_levels = MAX(graph->n_levels, node->depth + 1);
    struct level *levels = arena_array(arena, graph->n_levels + 1, sizeof(*levels));
    graph->levels = connect_messages(arena, &pyroscope__level__descriptor, graph->n_levels);
    graph->names = arena_array(arena, tree->frames.count, sizeof(*graph->names));
    if (!levels || !graph->levels || !graph->names)
        return arena_error(arena);

    vector_each (node, &tree->nodes)
        if (is_drawn(node))
            levels[node->depth].nodes++;
    for (size_t depth = 0; depth < graph->n_levels; depth++) {
        size_t count = levels[depth].nodes * (is_diff ? 7 : 4);
        if (!(graph->levels[depth]->values = arena_array(arena, count, sizeof(int64_t))))
            return arena_error(arena);
    }
    vector_each (frame, &tree->frames)
        graph->names[graph->n_names++] = bytes_of_text(frame->name);

    vector_each (node, &tree->nodes) {
        if (!is_drawn(node))
            continue;
        Pyroscope__Level *out = graph->levels[node->depth];
        if (is_diff)
            place(node, SIDE_BASE, &levels[node->depth], out);
        place(node, SIDE_MAIN, &levels[node->depth], out);
        out->values[out->n_values++] = node->frame;
        graph->max_self = MAX(graph->max_self, MAX(node->self[SIDE_MAIN], node->self[SIDE_BASE]));
    }

    assert(tree->nodes.items);
    const int64_t *totals = tree->nodes.items[0].total;
    graph->total = saturating_add(totals[SIDE_BASE], totals[SIDE_MAIN]);
    if (is_diff) {
        graph->leftticks = totals[SIDE_BASE];
        graph->rightticks = totals[SIDE_MAIN];
    }
    return NULL;
}

struct error *flame_graph_pack(struct arena *arena, const struct tree *tree, struct text *packed)
{
    uint32_t *children = arena_array(arena, tree->nodes.count, sizeof(*children));
    if (!children)
        return arena_error(arena);
    vector_each (node, &tree->nodes)
        children[node->parent] += node->depth > 0;

    struct buffer buffer = {.arena = arena};
    vector_each (node, &tree->nodes) {
        struct text name = node->depth ? tree->frames.items[node->frame].name : TEXT("");
        wire_append_varint(&buffer, name.size);
        buffer_append_text(&buffer, name);
        wire_append_varint(&buffer, node->self[SIDE_MAIN]);
        wire_append_varint(&buffer, children[node - tree->nodes.items]);
    }
    *packed = buffer_text(&buffer);
    return buffer_error(&buffer);
}
