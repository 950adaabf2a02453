/* Builds the tree of the stacks' names, and ranks its nodes in preorder. Siblings may stand in any
 * order, so nothing is compared. */
#include "query/summarize/name_order.h"

#define STACKS_BETWEEN_PROGRESS 65536
#define STACKS_AHEAD 16

/* Most have one child, which is then found without a look-up in a large table. */
struct name_node {
    uint32_t parent;
    uint32_t first_child, first_name; /* the former is 0 in a leaf */
    uint32_t rank;
};

struct name_tree {
    struct arena arena;
    struct location_table locations;
    /* The same locations, with `first` among `names`. These stay in the processor's cache. */
    VECTOR(struct location_entry) named_locations;
    u32_vector names;
    VECTOR(struct name_node) nodes; /* 0 is the root, and a parent comes before its children */
    struct numbering later_keys;    /* of the other children: a parent above a name */
    u32_vector later_children;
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

/* Adds it if need be. ID_ABSENT on failure. */
static uint32_t find_child(struct name_tree *tree, uint32_t parent, uint32_t name)
{
    struct name_node *node = &tree->nodes.items[parent];
    uint32_t next = (uint32_t)tree->nodes.count;
    if (node->first_child && node->first_name == name)
        return node->first_child;
    if (node->first_child) {
        uint32_t number =
            numbering_add(&tree->arena, &tree->later_keys, (uint64_t)parent << 32 | name);
        if (number < tree->later_children.count)
            return tree->later_children.items[number];
        if (number == ID_ABSENT || !vector_push(&tree->arena, &tree->later_children, next))
            return ID_ABSENT;
    } else {
        node->first_child = next;
        node->first_name = name;
    }
    return vector_push(&tree->arena, &tree->nodes, (struct name_node){.parent = parent})
               ? next
               : ID_ABSENT;
}

static struct error *add_stack(struct name_tree *tree, const struct stack_list *list,
                               const struct listed_stack *stack)
{
    const struct listed_stack *base = &list->stacks.items[stack->base];
    if (stack->kept && (stack->kept <= base->kept || stack->kept - base->kept > base->count))
        return stack_cache_damaged();
    uint32_t node = node_at(tree, base, stack->kept);
    for (uint32_t *place = tree->places + stack->first, *end = place + stack->count; place < end;
         place++) {
        struct location_entry location = tree->named_locations.items[*place];
        for (uint32_t i = 0; i < location.count; i++) {
            node = find_child(tree, node, tree->names.items[location.first + i]);
            if (node == ID_ABSENT)
                return arena_error(&tree->arena);
        }
        *place = node;
    }
    return NULL;
}

/* A stack leads to its base, that to a place and that to a node, each far from the last in memory.
 */
static void prefetch_ahead(const struct name_tree *tree, const struct stack_list *list,
                           size_t index)
{
    const struct listed_stack *stacks = list->stacks.items;
    prefetch(&stacks[stacks[index + STACKS_AHEAD].base]);
    prefetch(&tree->places[stacks[stacks[index + STACKS_AHEAD / 2].base].first]);
    const struct listed_stack *soon = &stacks[index + STACKS_AHEAD / 4],
                              *base = &stacks[soon->base];
    if (soon->base < index && soon->kept - base->kept - 1 < base->count)
        prefetch(&tree->nodes.items[node_at(tree, base, soon->kept)]);
}

/* False on failure. */
static bool name_locations(struct name_tree *tree, const struct cache *cache)
{
    vector_each (location, &tree->locations.entries) {
        const uint32_t *frames = location_frames(&tree->locations, location);
        struct location_entry named = {(uint32_t)tree->names.count, location->count};
        if (!vector_push(&tree->arena, &tree->named_locations, named))
            return false;
        for (uint32_t i = 0; i < location->count; i++)
            if (!vector_push(&tree->arena, &tree->names,
                             cache->frames.items[frames[i]].stable_name))
                return false;
    }
    return true;
}

/* First the sizes of subtrees. Then each child takes the end of what is left of its parent's run,
 * and what is left at last is the parent's own rank. */
static void rank_nodes(struct name_tree *tree)
{
    struct name_node *nodes = tree->nodes.items;
    for (size_t i = tree->nodes.count; --i;)
        nodes[nodes[i].parent].rank += ++nodes[i].rank;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        uint32_t size = nodes[i].rank, *of_parent = &nodes[nodes[i].parent].rank;
        nodes[i].rank = *of_parent;
        *of_parent -= size;
    }
}

struct error *stacks_rank_by_names(struct session *session, struct arena *arena,
                                   const struct stack_list *stacks, u32_vector *ranks)
{
    struct cache *cache = session->cache;
    const u64_vector *locations = &stacks->locations;
    SCOPED(name_tree_deinit) struct name_tree tree = {.arena = session_arena(session)};
    if (!(tree.places = arena_array(&tree.arena, locations->count + 1, sizeof(*tree.places))) ||
        !vector_extend(&tree.arena, &tree.nodes, 1))
        return arena_error(&tree.arena);
    if (!numbering_add_many(&tree.arena, &tree.locations.ids, locations->items, locations->count,
                            tree.places))
        return arena_error(&tree.arena);
    struct error *err = frames_load(cache, session->source, (struct thread_share){.count = 1},
                                    &tree.arena, &tree.locations);
    if (!err && !name_locations(&tree, cache))
        return arena_error(&tree.arena);
    for (size_t i = 1; !err && i < stacks->stacks.count; i++) {
        if (i + STACKS_AHEAD < stacks->stacks.count)
            prefetch_ahead(&tree, stacks, i);
        if (i % STACKS_BETWEEN_PROGRESS == 0)
            err = query_progress(session->query, "stacks", i);
        err = err ? err : add_stack(&tree, stacks, &stacks->stacks.items[i]);
    }
    if (err)
        return err;

    rank_nodes(&tree);
    *ranks = (u32_vector){0};
    if (!vector_reserve(arena, ranks, stacks->stacks.count))
        return arena_error(arena);
    vector_each (stack, &stacks->stacks)
        ranks->items[ranks->count++] =
            tree.nodes.items[node_at(&tree, stack, stack->kept + stack->count)].rank;
    return NULL;
}
