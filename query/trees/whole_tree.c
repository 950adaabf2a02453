#include "query/trees/whole_tree.h"

#include <endian.h>
#include <stdlib.h>

/* Merging a stack tree takes about twice as much again. */
#define MERGE_FACTOR 3

/* A node's self on one side, or what one frame adds to its total. */
struct amount {
    uint32_t frame; /* plus 1, or 0 for the self */
    enum side side;
    int64_t value;
};

typedef VECTOR(struct amount) amount_vector;

/* In a run, an amount's key is the node's path and this. It sorts before any further name. */
struct __attribute__((packed)) key_suffix {
    char zero;
    uint32_t frame; /* big-endian */
    uint8_t side;
};

/* Gets a node's amounts, by frame and side. It may append to the path. */
struct amounts_visitor {
    struct error *(*visit)(void *context, struct buffer *path, const amount_vector *amounts);
    void *context;
};

/* Where the children of a node on the current path are, and how long that path is. */
struct turn {
    size_t first, next, end;
    size_t path_size;
};

struct descent {
    struct tree_merge merge;
    bool only_self;
    struct amounts_visitor visitor;
    VECTOR(struct turn) turns;
    struct buffer path;
    amount_vector amounts; /* of the next node */
};

static void descent_deinit(struct descent *descent)
{
    tree_merge_deinit(&descent->merge);
}

static int compare_amounts(const void *a, const void *b)
{
    const struct amount *x = a, *y = b;
    return x->frame != y->frame ? (x->frame < y->frame ? -1 : 1) : (int)x->side - (int)y->side;
}

static bool add_amount(struct descent *descent, struct amount amount)
{
    return vector_push(&descent->merge.arena, &descent->amounts, amount);
}

/* Sorts them, and adds up those of one frame and side. */
static void combine(amount_vector *amounts)
{
    vector_sort(amounts, compare_amounts);
    size_t kept = 0;
    vector_each (amount, amounts)
        if (kept && !compare_amounts(&amounts->items[kept - 1], amount))
            amounts->items[kept - 1].value += amount->value;
        else
            amounts->items[kept++] = *amount;
    amounts->count = kept;
}

/* Reports the node that the path stands for, and stacks up the branches from `first` on. */
static struct error *enter(struct descent *descent, const int64_t self[SIDE_COUNT], size_t first)
{
    struct buffer *path = &descent->path;
    tree_merge_sort(&descent->merge, first);
    struct turn turn = {first, first, descent->merge.list.count, path->size};
    bool ok = !path->failed && vector_push(path->arena, &descent->turns, turn);
    for (enum side side = 0; ok && side < SIDE_COUNT; side++)
        ok = !self[side] || add_amount(descent, (struct amount){0, side, self[side]});
    if (!ok)
        return arena_error(path->arena);
    if (!descent->amounts.count)
        return NULL;
    combine(&descent->amounts);
    struct error *err = descent->visitor.visit(descent->visitor.context, path, &descent->amounts);
    descent->amounts.count = 0;
    return err;
}

static struct error *enter_root(struct descent *descent, struct text function)
{
    struct tree_merge *merge = &descent->merge;
    uint32_t symbol = function.size ? naming_find(merge->naming, function) : ID_ABSENT;
    int64_t self[SIDE_COUNT] = {0};
    struct error *err;
    if ((!function.size || symbol != ID_ABSENT) && (err = tree_merge_start(merge, symbol, self)))
        return err;
    for (enum side side = 0; !descent->only_self && side < SIDE_COUNT; side++) {
        struct amount total = {1, side, self[side]};
        vector_each (branch, &merge->list)
            total.value += branch->total[side];
        if (!add_amount(descent, total))
            return arena_error(&merge->arena);
    }
    return enter(descent, self, 0);
}

static struct error *enter_branch(struct descent *descent, struct branch branch)
{
    struct tree_merge *merge = &descent->merge;
    buffer_append_text(&descent->path, branch_name(merge, &branch));
    buffer_append(&descent->path, "", 1);
    for (uint32_t i = 0; !descent->only_self && i < branch.count; i++) {
        struct place place = merge->places.items[branch.first + i];
        enum side side = (enum side)(place.tree / SOURCE_MAX_THREADS);
        if (!add_amount(descent, (struct amount){place.frame + 1, side, place.value}))
            return arena_error(&merge->arena);
    }
    size_t first = merge->list.count;
    int64_t self[SIDE_COUNT];
    struct error *err = tree_merge_expand(merge, branch, self);
    return err ? err : enter(descent, self, first);
}

/* Merges stack trees, and visits their nodes in order. */
static struct error *descend(const struct whole_tree *tree, const struct naming *naming,
                             const struct stack_tree trees[MERGED_TREES],
                             struct amounts_visitor visitor)
{
    SCOPED(descent_deinit)
    struct descent descent = {.only_self = tree->options.only_self, .visitor = visitor};
    struct tree_merge *merge = &descent.merge;
    tree_merge_init(merge, tree->arenas->budget, naming, trees, tree->options.inverted);
    descent.path.arena = &merge->arena;
    struct error *err = enter_root(&descent, tree->options.function);
    while (!err && descent.turns.count) {
        struct turn *turn = vector_last(&descent.turns);
        if (turn->next == turn->end) {
            merge->list.count = turn->first;
            descent.turns.count--;
            continue;
        }
        descent.path.size = turn->path_size;
        err = enter_branch(&descent, merge->list.items[turn->next++]);
    }
    return err;
}

static struct error *spill_amounts(void *spill, struct buffer *path, const amount_vector *amounts)
{
    size_t size = path->size;
    vector_each (amount, amounts) {
        struct key_suffix suffix = {0, htobe32(amount->frame), (uint8_t)amount->side};
        path->size = size;
        buffer_append(path, &suffix, sizeof(suffix));
        struct error *err =
            path->failed ? buffer_error(path)
                         : spill_add(spill, (struct text){path->data, path->size}, amount->value);
        if (err)
            return err;
    }
    return NULL;
}

/* Writes out what one thread holds of either side. */
static struct error *spill_thread(struct whole_tree *tree, const struct naming *naming,
                                  size_t thread)
{
    struct stack_tree own[MERGED_TREES] = {0};
    for (size_t i = thread; i < MERGED_TREES; i += SOURCE_MAX_THREADS)
        own[i] = tree->trees[i];
    struct error *err =
        descend(tree, naming, own, (struct amounts_visitor){spill_amounts, &tree->spills[thread]});
    for (size_t i = thread; i < MERGED_TREES; i += SOURCE_MAX_THREADS) {
        arena_deinit(&tree->arenas[i]);
        tree->trees[i] = (struct stack_tree){0};
    }
    return err;
}

/* Of one side's walk. */
struct gathering {
    struct whole_tree *tree;
    size_t first_tree;
    size_t room; /* for each thread's stack tree */
    int64_t totals[SOURCE_MAX_THREADS];
};

static struct error *keep_piece(void *context, const struct stack_piece *piece)
{
    struct gathering *gathering = context;
    struct whole_tree *tree = gathering->tree;
    size_t index = gathering->first_tree + piece->thread;
    gathering->totals[piece->thread] += stack_tree_total(piece->tree, 0);
    struct error *err = stack_tree_append(&tree->arenas[index], &tree->trees[index], piece->tree);
    if (!err && stack_tree_size(&tree->trees[index]) > gathering->room)
        err = spill_thread(tree, piece->naming, piece->thread);
    return err;
}

static struct error *gather(struct whole_tree *tree, struct plan *plan, int side, int sides)
{
    SCOPED(stack_walk_deinit) struct stack_walk walk;
    struct error *err = stack_walk_init(&walk, plan, tree->naming, (struct stack_walk_options){0});
    if (err)
        return err;
    for (; tree->threads < walk.threads; tree->threads++)
        spill_init(&tree->spills[tree->threads],
                   session_spool_options(plan->session, walk.threads));
    struct gathering gathering = {
        tree, (size_t)side * SOURCE_MAX_THREADS,
        .room = MIN(stack_walk_visitor_room(&walk) / MERGE_FACTOR / (size_t)sides, GIB)};
    err = stack_walk_run(&walk, &walk.sums, (struct piece_visitor){keep_piece, &gathering});
    for (size_t i = 0; i < walk.threads; i++)
        tree->totals[side] += gathering.totals[i];
    return err;
}

struct error *whole_tree_init(struct whole_tree *tree, struct plan *plans, int sides,
                              struct naming *naming, struct whole_tree_options options)
{
    *tree = (struct whole_tree){.options = options, .naming = naming};
    for (size_t i = 0; i < MERGED_TREES; i++)
        tree->arenas[i] = session_arena(naming->session);
    struct error *err = NULL;
    for (int side = 0; !err && side < sides; side++)
        err = gather(tree, &plans[side], side, sides);
    return err;
}

void whole_tree_deinit(struct whole_tree *tree)
{
    for (size_t i = 0; i < MERGED_TREES; i++)
        arena_deinit(&tree->arenas[i]);
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        spill_deinit(&tree->spills[i]);
}

struct visiting {
    const struct naming *naming;
    struct whole_node_visitor visitor;
    uint64_t count;
};

static struct error *visit_node(void *context, struct buffer *path, const amount_vector *amounts)
{
    struct visiting *visiting = context;
    struct whole_node node = {.path = {path->data, path->size}};
    uint64_t weight = 0, most = 0;
    uint32_t last = 0, best = 0;
    vector_each (amount, amounts) {
        (amount->frame ? node.total : node.self)[amount->side] += amount->value;
        weight = (amount->frame == last ? weight : 0) + (uint64_t)llabs(amount->value);
        last = amount->frame;
        if (last && (!best || weight > most ||
                     (weight == most && path->size &&
                      naming_compare_frames(visiting->naming, last - 1, best - 1) < 0)))
            best = last, most = weight;
    }
    node.frame = best - 1;
    struct error *err = ++visiting->count % 4096 ? NULL
                                                 : query_progress(visiting->naming->session->query,
                                                                  "nodes", visiting->count);
    return err ? err : visiting->visitor.visit(visiting->visitor.context, &node);
}

static struct error *merge_runs(struct whole_tree *tree, struct visiting *visiting)
{
    SCOPED(spill_reader_deinit) struct spill_reader reader;
    struct error *err = spill_reader_init(&reader, tree->spills, tree->threads);
    struct buffer path = {.arena = &reader.arena};
    amount_vector amounts = {0};
    while (!err && !reader.is_done) {
        struct key_suffix suffix;
        size_t size = reader.key.size - sizeof(suffix);
        if (!amounts.count) {
            path.size = 0;
            buffer_append(&path, reader.key.data, size);
        }
        memcpy(&suffix, reader.key.data + size, sizeof(suffix));
        struct amount amount = {be32toh(suffix.frame), suffix.side, reader.value};
        if (path.failed || !vector_push(&reader.arena, &amounts, amount))
            return arena_error(&reader.arena);
        if ((err = spill_reader_next(&reader)) ||
            (!reader.is_done && reader.key.size == size + sizeof(suffix) &&
             text_equal((struct text){reader.key.data, size}, (struct text){path.data, size})))
            continue;
        err = visit_node(visiting, &path, &amounts);
        amounts.count = 0;
    }
    return err;
}

struct error *whole_tree_visit(struct whole_tree *tree, struct whole_node_visitor visitor)
{
    struct visiting visiting = {tree->naming, visitor, 0};
    bool has_spilled = false;
    for (size_t i = 0; i < tree->threads; i++)
        has_spilled |= tree->spills[i].runs.count != 0;
    if (!has_spilled)
        return descend(tree, tree->naming, tree->trees,
                       (struct amounts_visitor){visit_node, &visiting});
    struct error *err = NULL;
    for (size_t i = 0; !err && i < tree->threads; i++)
        err = spill_thread(tree, tree->naming, i);
    return err ? err : merge_runs(tree, &visiting);
}
