#include "query/costs/overlaps.h"

#include "query/stacks/stack_walk.h"

#include <math.h>
#include <pthread.h>

/* The part of its change that a cause must have in stacks without any smaller cause. */
#define LEAST_OF_ITS_OWN 0.5

/* A set of causes is a bit for each. */
static_assert(2 * MOST_CAUSES <= 64, "a set holds those of both directions");

struct symbol {
    bool is_met;
    uint64_t causes[COST_COLUMNS];
};

struct overlaps {
    struct costs *costs;
    const cause_vector *causes;
    double scale;         /* turns a value of the side at hand into a change of share */
    pthread_mutex_t lock; /* for the rest, since pieces come on several threads */
    struct arena arena;
    VECTOR(struct symbol) symbols; /* of the cell at hand */
    u64_vector above;              /* for each node, the causes of its path */
    struct numbering sets;         /* of the causes that a stack has */
    VECTOR(double) amounts;        /* for each set, the change of those stacks */
};

static void overlaps_deinit(struct overlaps *overlaps)
{
    pthread_mutex_destroy(&overlaps->lock);
    arena_deinit(&overlaps->arena);
}

static const struct symbol *meet(struct overlaps *overlaps, const struct naming *naming,
                                 uint32_t frame)
{
    struct symbol *symbol = &overlaps->symbols.items[symbol_of(naming, frame)];
    if (symbol->is_met)
        return symbol;
    symbol->is_met = true;
    uint32_t function = costs_find(overlaps->costs, naming->names.items[symbol_of(naming, frame)]);
    vector_each (cause, overlaps->causes)
        if (cause->function == function)
            symbol->causes[cause->column] |= (uint64_t)1 << (cause - overlaps->causes->items);
    return symbol;
}

/* False on failure. */
static bool add_piece(struct overlaps *overlaps, const struct stack_piece *piece)
{
    const struct stack_tree *tree = piece->tree;
    struct arena *arena = &overlaps->arena;
    if (!vector_extend(arena, &overlaps->symbols, piece->naming->names.count) ||
        !vector_extend(arena, &overlaps->above, tree->nodes.count))
        return false;
    uint64_t *above = overlaps->above.items;
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        const struct symbol *symbol = meet(overlaps, piece->naming, tree->nodes.items[node].frame);
        above[node] = above[tree->nodes.items[node].parent] | symbol->causes[COST_TOTAL];
        uint64_t set = above[node] | symbol->causes[COST_SELF];
        if (!set || !stack_tree_self(tree, node))
            continue;
        uint32_t number = numbering_add(arena, &overlaps->sets, set);
        if (number == ID_ABSENT || !vector_extend(arena, &overlaps->amounts, number + 1))
            return false;
        overlaps->amounts.items[number] += (double)stack_tree_self(tree, node) * overlaps->scale;
    }
    return true;
}

static struct error *visit_piece(void *context, const struct stack_piece *piece)
{
    struct overlaps *overlaps = context;
    pthread_mutex_lock(&overlaps->lock);
    struct error *err = add_piece(overlaps, piece) ? NULL : arena_error(&overlaps->arena);
    pthread_mutex_unlock(&overlaps->lock);
    return err;
}

static struct error *add_cell(void *context, struct plan *plan)
{
    struct overlaps *overlaps = context;
    struct naming naming = {.session = plan->session, .granularity = GRANULARITY_FUNCTION};
    overlaps->symbols.count = 0;
    return plan_walk_stacks(plan, &naming, (struct piece_visitor){visit_piece, overlaps});
}

static bool is_explained_by(const struct overlaps *overlaps, uint64_t cause, uint64_t others)
{
    double all = 0, own = 0;
    for (size_t i = 0; i < overlaps->amounts.count; i++) {
        uint64_t set = overlaps->sets.ids.items[i];
        all += set & cause ? overlaps->amounts.items[i] : 0;
        own += set & cause && !(set & others) ? overlaps->amounts.items[i] : 0;
    }
    return own * copysign(1, all) < LEAST_OF_ITS_OWN * fabs(all);
}

static int compare_sizes(const void *a, const void *b)
{
    const struct cause *x = a, *y = b;
    double first = x->before + x->after, second = y->before + y->after;
    return (first > second) - (first < second);
}

struct error *causes_drop_overlapping(struct costs *costs, const struct changes *changes,
                                      struct plan *plan,
                                      const struct cell_request requests[SIDE_COUNT],
                                      cause_vector *causes)
{
    /* A stack has one leaf, so selfs cannot overlap. */
    bool has_total = false;
    vector_each (cause, causes)
        has_total |= cause->column == COST_TOTAL;
    if (causes->count < 2 || !has_total)
        return NULL;
    vector_sort(causes, compare_sizes);
    SCOPED(overlaps_deinit)
    struct overlaps overlaps = {costs, causes, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .arena.budget = costs->arena.budget};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        bool is_whole;
        overlaps.scale = side == SIDE_MAIN ? changes->scales[side] : -changes->scales[side];
        struct error *err = cells_visit(plan, requests[side], add_cell, &overlaps, &is_whole);
        if (err)
            return err;
    }
    uint64_t kept[2] = {0}; /* of each direction */
    size_t count = 0;
    for (size_t i = 0; i < causes->count; i++) {
        struct cause cause = causes->items[i];
        uint64_t *alike = &kept[cause.after > cause.before];
        if (is_explained_by(&overlaps, (uint64_t)1 << i, *alike))
            continue;
        *alike |= (uint64_t)1 << i;
        causes->items[count++] = cause;
    }
    causes->count = count;
    return NULL;
}
