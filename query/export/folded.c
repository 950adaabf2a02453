/* Folded stacks: the whole call tree, written as it is merged. */
#include "query/export/export.h"
#include "query/stacks/tree_merge.h"

/* Where the children of a node on the current path are, and how much of the line is that path. */
struct turn {
    size_t first, next, end;
    size_t line_size;
};

struct folding {
    struct plan plan;
    struct tree_merge merge;
    VECTOR(struct turn) turns;
    struct buffer line;
    struct rounding rounding;
    struct error *(*visit)(void *context, struct text folded, int64_t value);
    void *context;
};

/* The format has no way to escape its separators. */
static void append_name(struct buffer *line, struct text name)
{
    size_t start = line->size;
    buffer_append_text(line, name);
    for (size_t i = start; i < line->size; i++)
        if (line->data[i] == ';')
            line->data[i] = ':';
        else if ((unsigned char)line->data[i] < ' ' || line->data[i] == 0x7f)
            line->data[i] = ' ';
}

/* Reports the node that the line stands for, and stacks up the branches from `first` on. */
static struct error *enter(struct folding *folding, int64_t self, size_t first)
{
    struct buffer *line = &folding->line;
    tree_merge_sort(&folding->merge, first);
    struct turn turn = {first, first, folding->merge.list.count, line->size};
    if (line->failed || !vector_push(line->arena, &folding->turns, turn))
        return arena_error(line->arena);
    int64_t value = rounding_next(&folding->rounding, &folding->plan, self);
    struct text folded = line->size ? (struct text){line->data, line->size} : TEXT("[no stack]");
    return value ? folding->visit(folding->context, folded, value) : NULL;
}

static struct error *fold(struct folding *folding)
{
    struct tree_merge *merge = &folding->merge;
    int64_t self[SIDE_COUNT];
    struct error *err;
    if ((err = tree_merge_start(merge, ID_ABSENT, self)) ||
        (err = enter(folding, self[SIDE_MAIN], 0)))
        return err;
    for (uint64_t nodes = 0; folding->turns.count;) {
        struct turn *turn = vector_last(&folding->turns);
        if (turn->next == turn->end) {
            merge->list.count = turn->first;
            folding->turns.count--;
            continue;
        }
        struct branch branch = merge->list.items[turn->next++];
        folding->line.size = turn->line_size;
        buffer_append_string(&folding->line, turn->line_size ? ";" : "");
        append_name(&folding->line, branch_name(merge, &branch));
        size_t first = merge->list.count;
        if ((++nodes % 16384 == 0 &&
             (err = query_progress(folding->plan.session->query, "nodes", nodes))) ||
            (err = tree_merge_expand(merge, branch, self)) ||
            (err = enter(folding, self[SIDE_MAIN], first)))
            return err;
    }
    return NULL;
}

struct error *query_stacks(const struct query *query, const struct query_options *options,
                           struct error *(*visit)(void *context, struct text folded, int64_t value),
                           void *context, struct summary *summary)
{
    SCOPED(session_end) struct session session;
    struct naming naming = naming_for(&session, options);
    struct stack_tree stack_tree;
    struct folding folding = {.merge = {&naming, .stack_trees = {&stack_tree}},
                              .line = {.arena = &session.arena},
                              .visit = visit,
                              .context = context};
    struct plan *plan = &folding.plan;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(plan, &session, &options->selection, NULL, PLAN_ONE_TYPE, summary)) ||
        (err = stack_tree_build(plan, &naming, &stack_tree)) ||
        (err = plan_finish(plan, stack_tree_total(&stack_tree, 0))))
        return err;
    session_pause(&session);
    return fold(&folding);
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
