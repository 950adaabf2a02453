/* Folded stacks: the nodes of the whole call tree that have a self value. */
#include "query/export/export.h"
#include "query/trees/whole_tree.h"

struct folding {
    struct plan plan;
    struct buffer path, line; /* the last that was written, in both forms */
    struct rounding rounding;
    struct error *(*visit)(void *context, struct text folded, int64_t value);
    void *context;
};

/* The format has no way to escape its separators. */
static char shown_as(char byte)
{
    if (!byte)
        return ';';
    return byte == ';' ? ':' : (unsigned char)byte < ' ' || byte == 0x7f ? ' ' : byte;
}

/* Neighbouring paths differ only near their ends, so only that much of the line is made anew. */
static struct error *write_node(void *context, const struct whole_node *node)
{
    struct folding *folding = context;
    struct text path = node->path;
    struct buffer *last = &folding->path, *line = &folding->line;
    size_t same = last->size = line->size =
        text_shared_size((struct text){last->data, last->size}, path);
    if (path.size > same) {
        buffer_append(last, path.data + same, path.size - same);
        char *added = buffer_extend(line, path.size - same);
        if (!added || last->failed)
            return arena_error(line->arena);
        for (size_t i = same; i < path.size; i++)
            *added++ = shown_as(path.data[i]);
    }
    int64_t value = rounding_next(&folding->rounding, &folding->plan, node->self[SIDE_MAIN]);
    struct text folded =
        path.size > 1 ? (struct text){line->data, path.size - 1} : TEXT("[no stack]");
    return value ? folding->visit(folding->context, folded, value) : NULL;
}

struct error *query_stacks(const struct query *query, const struct query_options *options,
                           struct error *(*visit)(void *context, struct text folded, int64_t value),
                           void *context, struct summary *summary)
{
    SCOPED(session_end) struct session session;
    struct naming naming = naming_for(&session, options);
    struct folding folding = {.path.arena = &session.arena,
                              .line.arena = &session.arena,
                              .visit = visit,
                              .context = context};
    SCOPED(whole_tree_deinit) struct whole_tree tree = {0};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&folding.plan, &session, &options->selection, NULL, PLAN_ONE_TYPE,
                         summary)) ||
        (err = whole_tree_init(&tree, &folding.plan, 1, &naming,
                               (struct whole_tree_options){.only_self = true})) ||
        (err = plan_finish(&folding.plan, tree.totals[SIDE_MAIN])))
        return err;
    session_pause(&session);
    return whole_tree_visit(&tree, (struct whole_node_visitor){write_node, &folding});
}

static struct error *write_line(void *context, struct text folded, int64_t value)
{
    struct sink *sink = context;
    char number[24];
    sink_text(sink, folded);
    sink_write(sink, number, (size_t)snprintf(number, sizeof(number), " %lld\n", (long long)value));
    return sink->error ? error_copy(sink->error) : NULL;
}

struct error *query_folded(const struct query *query, const struct query_options *options,
                           struct sink *sink, struct summary *summary)
{
    return query_stacks(query, options, write_line, sink, summary);
}
