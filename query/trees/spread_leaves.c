#include "query/trees/spread_leaves.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_SHARE 0.001
#define LEAST_SPREAD 16
#define MOST_FUNCTIONS 128
#define LEAVES_PER_NODE 4

/* Where a node of a piece lies: at a shown node, or how far below the last one. */
struct position {
    uint32_t node, steps;
};

/* What one thread has found. In the first pass all leaves count under the root. */
struct finder {
    struct arena arena;
    VECTOR(struct position) positions;
    struct numbering ids;
    spread_leaf_vector leaves;
};

struct finding {
    struct arena arena;
    struct outline outline;
    int side;
    u32_vector ranks; /* by symbol, from 1 for the hot ones; empty in the first pass */
    struct finder finders[SOURCE_MAX_THREADS];
};

static void finding_deinit(struct finding *finding)
{
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        arena_deinit(&finding->finders[i].arena);
    arena_deinit(&finding->arena);
}

static bool add_leaf(struct finder *finder, struct spread_leaf leaf)
{
    uint64_t id = (uint64_t)leaf.node << 33 | (uint64_t)leaf.is_child << 32 | leaf.symbol;
    uint32_t index = numbering_add(&finder->arena, &finder->ids, id);
    if (index == ID_ABSENT)
        return false;
    if (index == finder->leaves.count)
        return vector_push(&finder->arena, &finder->leaves, leaf);
    for (int side = 0; side < SIDE_COUNT; side++)
        finder->leaves.items[index].self[side] += leaf.self[side];
    return true;
}

static struct error *visit_piece(void *context, const struct stack_piece *piece)
{
    struct finding *finding = context;
    struct finder *finder = &finding->finders[piece->thread];
    const struct stack_tree *tree = piece->tree;
    if (!vector_extend(&finder->arena, &finder->positions, tree->nodes.count))
        return arena_error(&finder->arena);
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        struct stack_tree_node node = tree->nodes.items[i];
        struct position *at = &finder->positions.items[i];
        uint32_t symbol = symbol_of(piece->naming, node.frame);
        *at = finder->positions.items[node.parent];
        uint32_t shown = at->steps ? ID_ABSENT : outline_find(&finding->outline, at->node, symbol);
        *at = shown != ID_ABSENT ? (struct position){shown, 0}
                                 : (struct position){at->node, at->steps + 1};

        struct spread_leaf leaf = {.symbol = symbol, .frame = node.frame};
        if (!at->steps || !(leaf.self[finding->side] = stack_tree_self(tree, i)))
            continue;
        if (finding->ranks.count) {
            if (symbol >= finding->ranks.count || !finding->ranks.items[symbol])
                continue;
            leaf.node = at->node;
            leaf.is_child = at->steps == 1;
        }
        if (!add_leaf(finder, leaf))
            return arena_error(&finder->arena);
    }
    return NULL;
}

/* Leaves what all the threads found with the first. */
static struct error *run_pass(struct finding *finding, int sides, visit_side_fn *visit_side,
                              void *context)
{
    struct finder *first = finding->finders, *end = first + SOURCE_MAX_THREADS;
    for (struct finder *finder = first; finder < end; finder++) {
        arena_deinit(&finder->arena);
        *finder = (struct finder){.arena.budget = finding->arena.budget};
    }
    for (finding->side = 0; finding->side < sides; finding->side++) {
        struct error *err =
            visit_side(context, finding->side, (struct piece_visitor){visit_piece, finding});
        if (err)
            return err;
    }
    for (struct finder *finder = first + 1; finder < end; finder++)
        vector_each (leaf, &finder->leaves)
            if (!add_leaf(first, *leaf))
                return arena_error(&first->arena);
    return NULL;
}

static double weight_of(const struct tree_growth *growth, const int64_t values[SIDE_COUNT])
{
    return fmax(fabs((double)values[SIDE_MAIN] * growth->scales[SIDE_MAIN]),
                fabs((double)values[SIDE_BASE] * growth->scales[SIDE_BASE]));
}

static int compare_losses(const void *a, const void *b, void *context)
{
    const struct tree_growth *growth = context;
    const struct spread_leaf *x = a, *y = b;
    double first = weight_of(growth, x->self), second = weight_of(growth, y->self);
    const struct text *names = growth->merge.naming->names.items;
    return first != second ? (first > second ? -1 : 1)
                           : text_compare(names[x->symbol], names[y->symbol]);
}

/* Gives the hot functions their ranks, after the first pass. False on failure. */
static bool rank_functions(struct finding *finding, const struct tree_growth *growth, double least)
{
    spread_leaf_vector *losses = &finding->finders[0].leaves;
    if (losses->count)
        qsort_r(losses->items, losses->count, sizeof(*losses->items), compare_losses,
                (void *)growth);
    for (uint32_t i = 0; i < MIN(losses->count, MOST_FUNCTIONS); i++) {
        const struct spread_leaf *loss = &losses->items[i];
        if (weight_of(growth, loss->self) <= least)
            break;
        if (!vector_extend(&finding->arena, &finding->ranks, loss->symbol + 1))
            return false;
        finding->ranks.items[loss->symbol] = i + 1;
    }
    return true;
}

static int compare_places(const void *a, const void *b, void *ranks)
{
    const struct spread_leaf *x = a, *y = b;
    const uint32_t *rank = ranks;
    if (x->node != y->node)
        return x->node < y->node ? -1 : 1;
    return (int)rank[x->symbol] - (int)rank[y->symbol];
}

/* Takes whole functions, the hottest first, while there is room for their leaves. */
static bool take_leaves(struct arena *arena, const struct finding *finding, size_t room,
                        spread_leaf_vector *leaves)
{
    size_t counts[MOST_FUNCTIONS + 1] = {0};
    const spread_leaf_vector *found = &finding->finders[0].leaves;
    vector_each (leaf, found)
        counts[finding->ranks.items[leaf->symbol]]++;
    for (size_t rank = 1; rank <= MOST_FUNCTIONS; rank++) {
        counts[rank] = counts[rank] <= room ? counts[rank] : 0;
        room -= counts[rank];
    }
    vector_each (leaf, found)
        if (counts[finding->ranks.items[leaf->symbol]] && !vector_push(arena, leaves, *leaf))
            return false;
    if (leaves->count)
        qsort_r(leaves->items, leaves->count, sizeof(*leaves->items), compare_places,
                finding->ranks.items);
    return true;
}

struct error *spread_leaves_find(struct arena *arena, const struct tree_growth *growth, int sides,
                                 visit_side_fn *visit_side, void *context,
                                 spread_leaf_vector *leaves)
{
    double pruned = 0, least = LEAST_SHARE;
    for (size_t i = 0; i < growth->merge.list.count; i++) {
        double weight =
            growth->shown_as.items[i] ? 0 : weight_of(growth, growth->merge.list.items[i].total);
        pruned += weight;
        least = fmax(least, LEAST_SPREAD * weight);
    }
    if (pruned <= least)
        return NULL;

    SCOPED(finding_deinit) struct finding finding = {.arena.budget = arena->budget};
    struct error *err;
    if (!tree_growth_outline(growth, false, &finding.arena, &finding.outline))
        return arena_error(&finding.arena);
    if ((err = run_pass(&finding, sides, visit_side, context)))
        return err;
    if (!rank_functions(&finding, growth, least))
        return arena_error(&finding.arena);
    if (!finding.ranks.count || (err = run_pass(&finding, sides, visit_side, context)))
        return err;
    return take_leaves(arena, &finding, LEAVES_PER_NODE * growth->shown.count, leaves)
               ? NULL
               : arena_error(arena);
}
