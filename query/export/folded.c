/* Folded stacks: the whole call tree, written as it is merged. If its stack trees do not fit, each
 * thread folds what it has into a sorted run whenever it is full, and those are merged instead. */
#include "query/export/export.h"
#include "query/stacks/stack_walk.h"
#include "query/trees/tree_merge.h"

/* Merging a stack tree takes about twice as much again. */
#define MERGE_FACTOR 3

/* Where the children of a node on the current path are, and how long that path is. */
struct turn {
    size_t first, next, end;
    size_t path_size;
};

/* A path is its names, each followed by a zero byte. No name has one, so paths sort by frame. */
struct path_visitor {
    struct error *(*visit)(void *context, struct text path, int64_t value);
    void *context;
};

struct descent {
    struct tree_merge merge;
    struct path_visitor visitor;
    VECTOR(struct turn) turns;
    struct buffer path;
};

static void descent_deinit(struct descent *descent)
{
    tree_merge_deinit(&descent->merge);
}

/* Reports the node that the path stands for, and stacks up the branches from `first` on. */
static struct error *enter(struct descent *descent, int64_t self, size_t first)
{
    struct buffer *path = &descent->path;
    tree_merge_sort(&descent->merge, first);
    struct turn turn = {first, first, descent->merge.list.count, path->size};
    if (path->failed || !vector_push(path->arena, &descent->turns, turn))
        return arena_error(path->arena);
    struct path_visitor visitor = descent->visitor;
    return self ? visitor.visit(visitor.context, (struct text){path->data, path->size}, self)
                : NULL;
}

/* Visits each path that has a value, in order. */
static struct error *visit_paths(struct budget *budget, const struct naming *naming,
                                 const struct stack_tree trees[MERGED_TREES],
                                 struct path_visitor visitor)
{
    SCOPED(descent_deinit) struct descent descent = {.visitor = visitor};
    struct tree_merge *merge = &descent.merge;
    tree_merge_init(merge, budget, naming, trees, false);
    descent.path.arena = &merge->arena;
    int64_t self[SIDE_COUNT];
    struct error *err = tree_merge_start(merge, ID_ABSENT, self);
    err = err ? err : enter(&descent, self[SIDE_MAIN], 0);
    while (!err && descent.turns.count) {
        struct turn *turn = vector_last(&descent.turns);
        if (turn->next == turn->end) {
            merge->list.count = turn->first;
            descent.turns.count--;
            continue;
        }
        struct branch branch = merge->list.items[turn->next++];
        descent.path.size = turn->path_size;
        buffer_append_text(&descent.path, branch_name(merge, &branch));
        buffer_append(&descent.path, "", 1);
        size_t first = merge->list.count;
        if (!(err = tree_merge_expand(merge, branch, self)))
            err = enter(&descent, self[SIDE_MAIN], first);
    }
    return err;
}

struct folding {
    struct plan plan;
    size_t room; /* for each thread's stack tree */
    struct arena arenas[SOURCE_MAX_THREADS];
    struct stack_tree trees[MERGED_TREES];
    struct spill spills[SOURCE_MAX_THREADS];
    int64_t totals[SOURCE_MAX_THREADS];

    struct buffer path, line; /* the last that was written, in both forms */
    uint64_t lines;
    struct rounding rounding;
    struct error *(*visit)(void *context, struct text folded, int64_t value);
    void *context;
};

static void folding_deinit(struct folding *folding)
{
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++) {
        arena_deinit(&folding->arenas[i]);
        spill_deinit(&folding->spills[i]);
    }
}

static struct error *spill_path(void *spill, struct text path, int64_t value)
{
    return spill_add(spill, path, value);
}

static struct error *spill_tree(struct folding *folding, const struct naming *naming, size_t thread)
{
    struct stack_tree alone[MERGED_TREES] = {folding->trees[thread]};
    struct error *err = visit_paths(folding->arenas[thread].budget, naming, alone,
                                    (struct path_visitor){spill_path, &folding->spills[thread]});
    arena_deinit(&folding->arenas[thread]);
    folding->trees[thread] = (struct stack_tree){0};
    return err;
}

static struct error *keep_piece(void *context, const struct stack_piece *piece)
{
    struct folding *folding = context;
    size_t thread = piece->thread;
    folding->totals[thread] += stack_tree_total(piece->tree, 0);
    struct error *err =
        stack_tree_append(&folding->arenas[thread], &folding->trees[thread], piece->tree);
    if (!err && stack_tree_size(&folding->trees[thread]) > folding->room)
        err = spill_tree(folding, piece->naming, thread);
    return err;
}

/* The format has no way to escape its separators. */
static char shown_as(char byte)
{
    if (!byte)
        return ';';
    return byte == ';' ? ':' : (unsigned char)byte < ' ' || byte == 0x7f ? ' ' : byte;
}

/* Neighbouring paths differ only near their ends, so only that much of the line is made anew. */
static struct error *write_path(void *context, struct text path, int64_t sum)
{
    struct folding *folding = context;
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
    struct error *err;
    if (++folding->lines % 4096 == 0 &&
        (err = query_progress(folding->plan.session->query, "stacks", folding->lines)))
        return err;
    int64_t value = rounding_next(&folding->rounding, &folding->plan, sum);
    struct text folded =
        path.size > 1 ? (struct text){line->data, path.size - 1} : TEXT("[no stack]");
    return value ? folding->visit(folding->context, folded, value) : NULL;
}

static struct error *write_all(struct folding *folding, const struct naming *naming, size_t threads)
{
    bool has_spilled = false;
    for (size_t i = 0; i < threads; i++)
        has_spilled |= folding->spills[i].runs.count != 0;
    if (!has_spilled)
        return visit_paths(folding->arenas->budget, naming, folding->trees,
                           (struct path_visitor){write_path, folding});

    struct error *err = NULL;
    for (size_t i = 0; !err && i < threads; i++)
        err = spill_tree(folding, naming, i);
    if (err)
        return err;
    SCOPED(spill_reader_deinit) struct spill_reader reader;
    err = spill_reader_init(&reader, folding->spills, threads);
    while (!err && !reader.is_done)
        if (!(err = write_path(folding, reader.key, reader.value)))
            err = spill_reader_next(&reader);
    return err;
}

static struct error *gather(struct folding *folding, struct naming *naming, size_t *threads)
{
    struct session *session = naming->session;
    SCOPED(stack_walk_deinit) struct stack_walk walk;
    struct error *err =
        stack_walk_init(&walk, &folding->plan, naming, (struct stack_walk_options){0});
    if (err)
        return err;
    *threads = walk.threads;
    folding->room = MIN(stack_walk_visitor_room(&walk) / MERGE_FACTOR, GIB);
    for (size_t i = 0; i < walk.threads; i++) {
        folding->arenas[i] = session_arena(session);
        spill_init(&folding->spills[i], session_spool_options(session, walk.threads));
    }
    if ((err = stack_walk_run(&walk, &walk.sums, (struct piece_visitor){keep_piece, folding})))
        return err;
    int64_t total = 0;
    for (size_t i = 0; i < walk.threads; i++)
        total += folding->totals[i];
    return plan_finish(&folding->plan, total);
}

struct error *query_stacks(const struct query *query, const struct query_options *options,
                           struct error *(*visit)(void *context, struct text folded, int64_t value),
                           void *context, struct summary *summary)
{
    SCOPED(session_end) struct session session;
    struct naming naming = naming_for(&session, options);
    SCOPED(folding_deinit)
    struct folding folding = {.path.arena = &session.arena,
                              .line.arena = &session.arena,
                              .visit = visit,
                              .context = context};
    size_t threads;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&folding.plan, &session, &options->selection, NULL, PLAN_ONE_TYPE,
                         summary)) ||
        (err = gather(&folding, &naming, &threads)))
        return err;
    session_pause(&session);
    return write_all(&folding, &naming, threads);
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
