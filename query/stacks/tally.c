#include "query/stacks/tally.h"

struct counter {
    amounts_vector of_frame;
    u32_vector covered; /* for each symbol, the end of the last node that counted in its total */
};

/* One thread's. */
struct counting {
    struct arena arena;
    struct counter all, callers, callees;
    struct symbol_search function;
    int64_t total;
};

struct countings {
    struct counting of_thread[SOURCE_MAX_THREADS];
};

static void countings_deinit(struct countings *countings)
{
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        arena_deinit(&countings->of_thread[i].arena);
}

static bool start_piece(struct arena *arena, struct counter *counter, const struct naming *naming)
{
    counter->covered.count = 0;
    return vector_extend(arena, &counter->of_frame, naming->of_frame.count) &&
           vector_extend(arena, &counter->covered, naming->names.count);
}

/* Counts a node's total for `frame`, unless a node above it was counted for the same symbol. */
static inline void count_total(struct counter *counter, const struct stack_piece *piece,
                               uint32_t node, uint32_t frame)
{
    uint32_t *covered = &counter->covered.items[symbol_of(piece->naming, frame)];
    if (node >= *covered) {
        *covered = piece->tree->nodes.items[node].end;
        counter->of_frame.items[frame].total += stack_tree_total(piece->tree, node);
    }
}

static struct error *count_calls(struct counting *counting, const struct stack_piece *piece)
{
    const struct naming *naming = piece->naming;
    const struct stack_tree_node *nodes = piece->tree->nodes.items;
    if (!start_piece(&counting->arena, &counting->callers, naming) ||
        !start_piece(&counting->arena, &counting->callees, naming))
        return arena_error(&counting->arena);
    uint32_t function = naming_search(naming, &counting->function);
    for (uint32_t node = 1; node < piece->tree->nodes.count; node++) {
        uint32_t frame = nodes[node].frame, parent = nodes[node].parent;
        if (parent && symbol_of(naming, frame) == function)
            count_total(&counting->callers, piece, node, nodes[parent].frame);
        if (parent && symbol_of(naming, nodes[parent].frame) == function)
            count_total(&counting->callees, piece, node, frame);
    }
    return NULL;
}

static struct error *count_piece(void *context, const struct stack_piece *piece)
{
    struct counting *counting = &((struct countings *)context)->of_thread[piece->thread];
    const struct stack_tree *tree = piece->tree;
    if (!start_piece(&counting->arena, &counting->all, piece->naming))
        return arena_error(&counting->arena);
    counting->total += stack_tree_total(tree, 0);
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        uint32_t frame = tree->nodes.items[node].frame;
        counting->all.of_frame.items[frame].self += stack_tree_self(tree, node);
        count_total(&counting->all, piece, node, frame);
    }
    return counting->function.name.size ? count_calls(counting, piece) : NULL;
}

/* False on failure. */
static bool add_up(struct arena *arena, amounts_vector *sum, struct counting *counting,
                   const struct counter *counter)
{
    const amounts_vector *part = &counter->of_frame;
    if (!sum->count &&
        arena_adopt(arena, &counting->arena, part->items, part->capacity * sizeof(*part->items))) {
        *sum = *part;
        return true;
    }
    if (!vector_extend(arena, sum, part->count))
        return false;
    for (size_t frame = 0; frame < part->count; frame++) {
        sum->items[frame].self += part->items[frame].self;
        sum->items[frame].total += part->items[frame].total;
    }
    return true;
}

struct error *plan_tally(struct plan *plan, struct naming *naming, struct text function,
                         struct tally *tally)
{
    struct arena *arena = &plan->session->arena;
    SCOPED(countings_deinit) struct countings countings;
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        countings.of_thread[i] =
            (struct counting){session_arena(plan->session), .function.name = function};
    *tally = (struct tally){0};
    struct error *err =
        plan_walk_stacks(plan, naming, (struct piece_visitor){count_piece, &countings});
    for (size_t i = 0; !err && i < SOURCE_MAX_THREADS; i++) {
        struct counting *counting = &countings.of_thread[i];
        tally->total += counting->total;
        if (!add_up(arena, &tally->all, counting, &counting->all) ||
            !add_up(arena, &tally->callers, counting, &counting->callers) ||
            !add_up(arena, &tally->callees, counting, &counting->callees))
            return arena_error(arena);
    }
    return err;
}
