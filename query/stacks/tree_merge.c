#include "query/stacks/tree_merge.h"

#include <stdlib.h>

static bool offer(struct branches *branches, int side, uint32_t node, int64_t value)
{
    struct place place = {node, side, branches->forests[side]->nodes.items[node].frame, value};
    return vector_push(&branches->naming->session->arena, &branches->moved, place);
}

/* Sorts the moved places into new branches, where those of `parent` were if there is room. */
static struct error *settle(struct branches *branches, struct branch parent)
{
    struct arena *arena = &branches->naming->session->arena;
    uint32_t *of_symbol = branches->of_symbol.items; /* a new branch's index plus 1, or 0 */
    size_t first_new = branches->list.count;
    vector_each (place, &branches->moved) {
        uint32_t symbol = symbol_of(branches->naming, place->frame);
        if (!of_symbol[symbol]) {
            if (!vector_push(arena, &branches->list, (struct branch){.symbol = symbol}))
                return arena_error(arena);
            of_symbol[symbol] = (uint32_t)branches->list.count;
        }
        struct branch *branch = &branches->list.items[of_symbol[symbol] - 1];
        branch->count++;
        branch->total[place->side] += place->value;
    }

    size_t at = parent.first;
    if (branches->moved.count > parent.count) {
        at = branches->places.count;
        if (!vector_reserve(arena, &branches->places, branches->moved.count))
            return arena_error(arena);
        branches->places.count += branches->moved.count;
    }
    for (size_t i = first_new; i < branches->list.count; i++) {
        struct branch *branch = &branches->list.items[i];
        branch->first = (uint32_t)at;
        at += branch->count;
        branch->count = 0;
    }
    vector_each (place, &branches->moved) {
        uint32_t symbol = symbol_of(branches->naming, place->frame);
        struct branch *branch = &branches->list.items[of_symbol[symbol] - 1];
        branches->places.items[branch->first + branch->count++] = *place;
    }
    for (size_t i = first_new; i < branches->list.count; i++)
        of_symbol[branches->list.items[i].symbol] = 0;
    branches->moved.count = 0;
    return NULL;
}

static bool offer_children(struct branches *branches, int side, uint32_t node)
{
    const struct forest *forest = branches->forests[side];
    const struct forest_node *nodes = forest->nodes.items;
    for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end)
        if (!offer(branches, side, child, forest_total(forest, child)))
            return false;
    return true;
}

static bool offer_first(struct branches *branches, int side, uint32_t function)
{
    const struct forest *forest = branches->forests[side];
    if (function == ID_ABSENT && !branches->inverted)
        return offer_children(branches, side, 0);
    for (uint32_t node = 1; node < forest->nodes.count;) {
        bool ok = true;
        if (function == ID_ABSENT) {
            ok = !forest_self(forest, node) ||
                 offer(branches, side, node, forest_self(forest, node));
        } else if (symbol_of(branches->naming, forest->nodes.items[node].frame) == function) {
            ok = offer(branches, side, node, forest_total(forest, node));
            node = forest->nodes.items[node].end - 1;
        }
        if (!ok)
            return false;
        node++;
    }
    return true;
}

struct error *branches_start(struct branches *branches, uint32_t function, int64_t self[SIDE_COUNT])
{
    const struct naming *naming = branches->naming;
    struct arena *arena = &naming->session->arena;
    if (!vector_extend(arena, &branches->of_symbol, naming->names.count) ||
        !vector_extend(arena, &branches->of_frame, naming->of_frame.count))
        return arena_error(arena);
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct forest *forest = branches->forests[side];
        self[side] = forest && function == ID_ABSENT ? forest_self(forest, 0) : 0;
        if (forest && !offer_first(branches, side, function))
            return arena_error(arena);
    }
    return settle(branches, (struct branch){0});
}

struct error *branches_expand(struct branches *branches, struct branch branch,
                              int64_t self[SIDE_COUNT])
{
    self[SIDE_MAIN] = self[SIDE_BASE] = 0;
    for (uint32_t i = 0; i < branch.count; i++) {
        struct place place = branches->places.items[branch.first + i];
        const struct forest *forest = branches->forests[place.side];
        uint32_t parent = forest->nodes.items[place.node].parent;
        bool ok = true;
        if (!branches->inverted) {
            self[place.side] += forest_self(forest, place.node);
            ok = offer_children(branches, place.side, place.node);
        } else if (parent) {
            ok = offer(branches, place.side, parent, place.value);
        } else {
            self[place.side] += place.value;
        }
        if (!ok)
            return session_error(branches->naming->session);
    }
    return settle(branches, branch);
}

static int compare_names(const void *a, const void *b, void *branches)
{
    return text_compare(branch_name(branches, a), branch_name(branches, b));
}

void branches_sort(struct branches *branches, size_t first)
{
    if (branches->list.count > first + 1)
        qsort_r(branches->list.items + first, branches->list.count - first,
                sizeof(*branches->list.items), compare_names, branches);
}

uint32_t branches_heaviest_frame(struct branches *branches, struct branch branch)
{
    const struct place *places = &branches->places.items[branch.first];
    uint64_t *weights = branches->of_frame.items;
    for (uint32_t i = 0; i < branch.count; i++)
        weights[places[i].frame] += (uint64_t)llabs(places[i].value);

    uint32_t best = places[0].frame;
    uint64_t most = 0;
    for (uint32_t i = 0; i < branch.count; i++) {
        uint32_t frame = places[i].frame;
        uint64_t weight = weights[frame];
        weights[frame] = 0;
        if (weight > most ||
            (weight && weight == most && naming_compare_frames(branches->naming, frame, best) < 0))
            best = frame, most = weight;
    }
    return best;
}
