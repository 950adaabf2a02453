/* Builds the tree of the stacks' names, and ranks its nodes in preorder. Siblings may stand in any
 * order, so nothing is compared. */
#include "query/summarize/name_order.h"

#define STACKS_BETWEEN_PROGRESS 65536

struct name_tree {
    struct arena arena;
    struct location_table locations;
    struct numbering nodes; /* of a parent's number above a name's; 0 is the root */
    /* For each of the list's locations: its number in that table, and later its innermost node. */
    uint32_t *places;
};

static void name_tree_deinit(struct name_tree *tree)
{
    arena_deinit(&tree->arena);
}

/* Where a stack's first `depth` locations lead. The last of them must be one of its own. */
static uint32_t node_at(const struct name_tree *tree, const struct listed_stack *stack,
                        uint32_t depth)
{
    return depth ? tree->places[stack->first + depth - 1 - stack->kept] : 0;
}

static struct error *add_stack(struct name_tree *tree, const struct cache *cache,
                               const struct stack_list *list, const struct listed_stack *stack)
{
    const struct listed_stack *base = &list->stacks.items[stack->base];
    if (stack->kept && (stack->kept <= base->kept || stack->kept - base->kept > base->count))
        return stack_cache_damaged();
    uint32_t node = node_at(tree, base, stack->kept);
    for (uint32_t *place = tree->places + stack->first, *end = place + stack->count; place < end;
         place++) {
        const struct location_entry *location = &tree->locations.entries.items[*place];
        const uint32_t *frames = location_frames(&tree->locations, location);
        for (uint32_t i = 0; i < location->count; i++) {
            uint32_t name = cache->frames.items[frames[i]].stable_name;
            node = numbering_add(&tree->arena, &tree->nodes, (uint64_t)node << 32 | name);
            if (node == ID_ABSENT)
                return arena_error(&tree->arena);
        }
        *place = node;
    }
    return NULL;
}

/* A parent has a lower number than its children. NULL on failure. */
static uint32_t *rank_nodes(struct name_tree *tree)
{
    const u64_vector *nodes = &tree->nodes.ids;
    /* First the sizes of subtrees. Then each child takes the end of what is left of its parent's
     * run, and what is left at last is the parent's own rank. */
    uint32_t *ranks = arena_array(&tree->arena, nodes->count, sizeof(*ranks));
    if (!ranks)
        return NULL;
    for (size_t i = nodes->count; --i;)
        ranks[nodes->items[i] >> 32] += ++ranks[i];
    for (size_t i = 1; i < nodes->count; i++) {
        uint32_t size = ranks[i], *parent = &ranks[nodes->items[i] >> 32];
        ranks[i] = *parent;
        *parent -= size;
    }
    return ranks;
}

struct error *stacks_rank_by_names(struct session *session, struct arena *arena,
                                   const struct stack_list *stacks, u32_vector *ranks)
{
    struct cache *cache = session->cache;
    const u64_vector *locations = &stacks->locations;
    SCOPED(name_tree_deinit) struct name_tree tree = {.arena = session_arena(session)};
    if (!(tree.places = arena_array(&tree.arena, locations->count + 1, sizeof(*tree.places))) ||
        !numbering_reserve(&tree.arena, &tree.nodes, locations->count / 2 + 1) ||
        numbering_add(&tree.arena, &tree.nodes, UINT64_MAX) == ID_ABSENT)
        return arena_error(&tree.arena);
    if (!numbering_add_many(&tree.arena, &tree.locations.ids, locations->items, locations->count,
                            tree.places))
        return arena_error(&tree.arena);
    struct error *err = frames_load(cache, session->source, (struct thread_share){.count = 1},
                                    &tree.arena, &tree.locations);
    for (size_t i = 1; !err && i < stacks->stacks.count; i++) {
        if (i % STACKS_BETWEEN_PROGRESS == 0)
            err = query_progress(session->query, "stacks", i);
        err = err ? err : add_stack(&tree, cache, stacks, &stacks->stacks.items[i]);
    }
    if (err)
        return err;

    const uint32_t *of_node = rank_nodes(&tree);
    *ranks = (u32_vector){0};
    if (!of_node)
        return arena_error(&tree.arena);
    if (!vector_reserve(arena, ranks, stacks->stacks.count))
        return arena_error(arena);
    vector_each (stack, &stacks->stacks)
        ranks->items[ranks->count++] = of_node[node_at(&tree, stack, stack->kept + stack->count)];
    return NULL;
}
