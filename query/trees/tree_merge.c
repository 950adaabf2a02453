#include "query/trees/tree_merge.h"

#include <stdlib.h>

static_assert(MERGED_TREES <= 1 << (32 - STACK_TREE_NODE_BITS), "a place can name any tree");

void tree_merge_init(struct tree_merge *merge, struct budget *budget, const struct naming *naming,
                     const struct stack_tree stack_trees[MERGED_TREES], bool inverted)
{
    *merge = (struct tree_merge){
        {budget, .huge_pages = true}, naming, stack_trees, .inverted = inverted};
}

void tree_merge_deinit(struct tree_merge *merge)
{
    arena_deinit(&merge->arena);
}

static enum side side_of(unsigned tree)
{
    return (enum side)(tree / SOURCE_MAX_THREADS);
}

static bool offer(struct tree_merge *merge, unsigned tree, uint32_t node, int64_t value)
{
    struct place place = {node, tree, merge->stack_trees[tree].nodes.items[node].frame, value};
    return vector_push(&merge->arena, &merge->moved, place);
}

/* Sorts the moved places into new branches, where those of `parent` were if there is room. */
static struct error *settle(struct tree_merge *merge, struct branch parent)
{
    struct arena *arena = &merge->arena;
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
        branch->total[side_of(place->tree)] += place->value;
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

static bool offer_children(struct tree_merge *merge, unsigned tree, uint32_t node)
{
    const struct stack_tree *stack_tree = &merge->stack_trees[tree];
    const struct stack_tree_node *nodes = stack_tree->nodes.items;
    for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end)
        if (!offer(merge, tree, child, stack_tree_total(stack_tree, child)))
            return false;
    return true;
}

static bool offer_first(struct tree_merge *merge, unsigned tree, uint32_t function)
{
    const struct stack_tree *stack_tree = &merge->stack_trees[tree];
    if (function == ID_ABSENT && !merge->inverted)
        return offer_children(merge, tree, 0);
    for (uint32_t node = 1; node < stack_tree->nodes.count;) {
        bool ok = true;
        if (function == ID_ABSENT) {
            ok = !stack_tree_self(stack_tree, node) ||
                 offer(merge, tree, node, stack_tree_self(stack_tree, node));
        } else if (symbol_of(merge->naming, stack_tree->nodes.items[node].frame) == function) {
            ok = offer(merge, tree, node, stack_tree_total(stack_tree, node));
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
    if (!vector_extend(&merge->arena, &merge->of_symbol, merge->naming->names.count))
        return arena_error(&merge->arena);
    self[SIDE_MAIN] = self[SIDE_BASE] = 0;
    for (unsigned tree = 0; tree < MERGED_TREES; tree++) {
        if (!merge->stack_trees[tree].nodes.count)
            continue;
        if (function == ID_ABSENT)
            self[side_of(tree)] += stack_tree_self(&merge->stack_trees[tree], 0);
        if (!offer_first(merge, tree, function))
            return arena_error(&merge->arena);
    }
    return settle(merge, (struct branch){0});
}

struct error *tree_merge_expand(struct tree_merge *merge, struct branch branch,
                                int64_t self[SIDE_COUNT])
{
    self[SIDE_MAIN] = self[SIDE_BASE] = 0;
    for (uint32_t i = 0; i < branch.count; i++) {
        struct place place = merge->places.items[branch.first + i];
        const struct stack_tree *stack_tree = &merge->stack_trees[place.tree];
        uint32_t parent = stack_tree->nodes.items[place.node].parent;
        bool ok = true;
        if (!merge->inverted) {
            self[side_of(place.tree)] += stack_tree_self(stack_tree, place.node);
            ok = offer_children(merge, place.tree, place.node);
        } else if (parent) {
            ok = offer(merge, place.tree, parent, place.value);
        } else {
            self[side_of(place.tree)] += place.value;
        }
        if (!ok)
            return arena_error(&merge->arena);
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

struct error *tree_merge_heaviest_frame(struct tree_merge *merge, struct branch branch,
                                        uint32_t *heaviest)
{
    if (!vector_extend(&merge->arena, &merge->of_frame, merge->naming->of_frame.count))
        return arena_error(&merge->arena);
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
    *heaviest = best;
    return NULL;
}

bool tree_merge_is_truncated(const struct tree_merge *merge, struct branch branch)
{
    for (uint32_t i = 0; i < branch.count; i++) {
        struct place place = merge->places.items[branch.first + i];
        const struct stack_tree *stack_tree = &merge->stack_trees[place.tree];
        if (!stack_tree->is_truncated.count)
            return false; /* the trees of a merge are of one kind */
        if (stack_tree->is_truncated.items[place.node])
            return true;
    }
    return false;
}
