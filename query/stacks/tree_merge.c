#include "query/stacks/tree_merge.h"

#include <stdlib.h>

static bool offer(struct tree_merge *merge, int side, uint32_t node, int64_t value)
{
    struct place place = {node, side, merge->stack_trees[side]->nodes.items[node].frame, value};
    return vector_push(&merge->naming->session->arena, &merge->moved, place);
}

/* Sorts the moved places into new branches, where those of `parent` were if there is room. */
static struct error *settle(struct tree_merge *merge, struct branch parent)
{
    struct arena *arena = &merge->naming->session->arena;
    uint32_t *of_symbol = merge->of_symbol.items; /* a new branch's index plus 1, or 0 */
    size_t first_new = merge->list.count;
    vector_each (place, &merge->moved) {
        uint32_t symbol = symbol_of(merge->naming, place->frame);
        if (!of_symbol[symbol]) {
            if (!vector_push(arena, &merge->list, (struct branch){.symbol = symbol}))
                return arena_error(arena);
            of_symbol[symbol] = (uint32_t)merge->list.count;
        }
        struct branch *branch = &merge->list.items[of_symbol[symbol] - 1];
        branch->count++;
        branch->total[place->side] += place->value;
    }

    size_t at = parent.first;
    if (merge->moved.count > parent.count) {
        at = merge->places.count;
        if (!vector_reserve(arena, &merge->places, merge->moved.count))
            return arena_error(arena);
        merge->places.count += merge->moved.count;
    }
    for (size_t i = first_new; i < merge->list.count; i++) {
        struct branch *branch = &merge->list.items[i];
        branch->first = (uint32_t)at;
        at += branch->count;
        branch->count = 0;
    }
    vector_each (place, &merge->moved) {
        uint32_t symbol = symbol_of(merge->naming, place->frame);
        struct branch *branch = &merge->list.items[of_symbol[symbol] - 1];
        merge->places.items[branch->first + branch->count++] = *place;
    }
    for (size_t i = first_new; i < merge->list.count; i++)
        of_symbol[merge->list.items[i].symbol] = 0;
    merge->moved.count = 0;
    return NULL;
}

static bool offer_children(struct tree_merge *merge, int side, uint32_t node)
{
    const struct stack_tree *stack_tree = merge->stack_trees[side];
    const struct stack_tree_node *nodes = stack_tree->nodes.items;
    for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end)
        if (!offer(merge, side, child, stack_tree_total(stack_tree, child)))
            return false;
    return true;
}

static bool offer_first(struct tree_merge *merge, int side, uint32_t function)
{
    const struct stack_tree *stack_tree = merge->stack_trees[side];
    if (function == ID_ABSENT && !merge->inverted)
        return offer_children(merge, side, 0);
    for (uint32_t node = 1; node < stack_tree->nodes.count;) {
        bool ok = true;
        if (function == ID_ABSENT) {
            ok = !stack_tree_self(stack_tree, node) ||
                 offer(merge, side, node, stack_tree_self(stack_tree, node));
        } else if (symbol_of(merge->naming, stack_tree->nodes.items[node].frame) == function) {
            ok = offer(merge, side, node, stack_tree_total(stack_tree, node));
            node = stack_tree->nodes.items[node].end - 1;
        }
        if (!ok)
            return false;
        node++;
    }
    return true;
}

struct error *tree_merge_start(struct tree_merge *merge, uint32_t function,
                               int64_t self[SIDE_COUNT])
{
    const struct naming *naming = merge->naming;
    struct arena *arena = &naming->session->arena;
    if (!vector_extend(arena, &merge->of_symbol, naming->names.count) ||
        !vector_extend(arena, &merge->of_frame, naming->of_frame.count))
        return arena_error(arena);
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct stack_tree *stack_tree = merge->stack_trees[side];
        self[side] = stack_tree && function == ID_ABSENT ? stack_tree_self(stack_tree, 0) : 0;
        if (stack_tree && !offer_first(merge, side, function))
            return arena_error(arena);
    }
    return settle(merge, (struct branch){0});
}

struct error *tree_merge_expand(struct tree_merge *merge, struct branch branch,
                                int64_t self[SIDE_COUNT])
{
    self[SIDE_MAIN] = self[SIDE_BASE] = 0;
    for (uint32_t i = 0; i < branch.count; i++) {
        struct place place = merge->places.items[branch.first + i];
        const struct stack_tree *stack_tree = merge->stack_trees[place.side];
        uint32_t parent = stack_tree->nodes.items[place.node].parent;
        bool ok = true;
        if (!merge->inverted) {
            self[place.side] += stack_tree_self(stack_tree, place.node);
            ok = offer_children(merge, place.side, place.node);
        } else if (parent) {
            ok = offer(merge, place.side, parent, place.value);
        } else {
            self[place.side] += place.value;
        }
        if (!ok)
            return session_error(merge->naming->session);
    }
    return settle(merge, branch);
}

static int compare_names(const void *a, const void *b, void *merge)
{
    return text_compare(branch_name(merge, a), branch_name(merge, b));
}

void tree_merge_sort(struct tree_merge *merge, size_t first)
{
    if (merge->list.count > first + 1)
        qsort_r(merge->list.items + first, merge->list.count - first, sizeof(*merge->list.items),
                compare_names, merge);
}

uint32_t tree_merge_heaviest_frame(struct tree_merge *merge, struct branch branch)
{
    const struct place *places = &merge->places.items[branch.first];
    uint64_t *weights = merge->of_frame.items;
    for (uint32_t i = 0; i < branch.count; i++)
        weights[places[i].frame] += (uint64_t)llabs(places[i].value);

    uint32_t best = places[0].frame;
    uint64_t most = 0;
    for (uint32_t i = 0; i < branch.count; i++) {
        uint32_t frame = places[i].frame;
        uint64_t weight = weights[frame];
        weights[frame] = 0;
        if (weight > most ||
            (weight && weight == most && naming_compare_frames(merge->naming, frame, best) < 0))
            best = frame, most = weight;
    }
    return best;
}
