/* Grows the tree of the stacks' names a level at a time, as far as its nodes are heavy, and ranks
 * those in preorder. Siblings may stand in any order, so nothing is compared. */
#include "query/summarize/name_order.h"

#define CURSORS_AHEAD 8

/* How far a stack has been followed. It carries the stacks that hang from its later locations. */
struct cursor {
    uint32_t stack;
    uint32_t at, end;         /* in the list's locations */
    uint32_t location, frame; /* the number of the one at `at`, and which of its frames is next */
    uint32_t node;
    uint64_t weight;
};

typedef VECTOR(struct cursor) cursor_vector;

struct name_node {
    uint32_t parent, rank;
    uint64_t weight;
};

struct name_tree {
    struct name_order *order;
    struct arena arena;
    VECTOR(struct name_node) nodes; /* 0 is the root, and a parent comes before its children */
    cursor_vector cursors, next_cursors;

    /* For each stack: its weight with all that hangs from it, and the last node that it reached. */
    uint64_t *weights;
    uint32_t *last_nodes;
    /* Lists of the stacks that hang from each of the list's locations. 0 ends one. */
    uint32_t *first_branches, *next_branches;
};

static void name_tree_deinit(struct name_tree *tree)
{
    arena_deinit(&tree->arena);
}

/* False on failure. */
static bool start_cursor(struct name_tree *tree, uint32_t number, uint32_t node)
{
    const struct listed_stack *stack = &tree->order->stacks->stacks.items[number];
    return vector_push(&tree->arena, &tree->next_cursors,
                       (struct cursor){number, stack->first, stack->first + stack->count,
                                       .node = node, .weight = tree->weights[number]});
}

/* Starts a cursor for each stack without a base. */
static struct error *link_branches(struct name_tree *tree)
{
    const struct stack_list *list = tree->order->stacks;
    for (uint32_t i = (uint32_t)list->stacks.count; --i;) {
        const struct listed_stack *stack = &list->stacks.items[i];
        const struct listed_stack *base = &list->stacks.items[stack->base];
        if (!stack->kept) {
            if (!start_cursor(tree, i, 0))
                return arena_error(&tree->arena);
            continue;
        }
        uint32_t own = stack->kept - base->kept - 1;
        if (own >= base->count)
            return stack_cache_damaged();
        tree->weights[stack->base] += tree->weights[i];
        tree->next_branches[i] = tree->first_branches[base->first + own];
        tree->first_branches[base->first + own] = i;
    }
    return NULL;
}

static struct error *name_cursors(struct name_tree *tree, struct session *session,
                                  struct arena *arena)
{
    struct location_table *table = &tree->order->locations;
    const uint64_t *ids = tree->order->stacks->locations.items;
    vector_each (cursor, &tree->cursors) {
        if (cursor + CURSORS_AHEAD < vector_last(&tree->cursors))
            prefetch(&ids[cursor[CURSORS_AHEAD].at]);
        if ((cursor->location = numbering_add(arena, &table->ids, ids[cursor->at])) == ID_ABSENT)
            return arena_error(arena);
    }
    return frames_load(session->cache, session->source, (struct thread_share){.count = 1}, arena,
                       table);
}

/* Takes each cursor to the node of its next frame. */
static struct error *add_level(struct name_tree *tree)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = tree->arena.budget};
    const struct location_table *table = &tree->order->locations;
    struct numbering children = {0}; /* a parent above a name */
    size_t first = tree->nodes.count;
    if (!numbering_reserve(&scratch, &children, tree->cursors.count))
        return arena_error(&scratch);
    vector_each (cursor, &tree->cursors) {
        uint32_t frame =
            location_frames(table, &table->entries.items[cursor->location])[cursor->frame];
        uint64_t name = tree->order->cache->frames.items[frame].stable_name;
        uint32_t child = numbering_add(&scratch, &children, (uint64_t)cursor->node << 32 | name);
        if (child == ID_ABSENT)
            return arena_error(&scratch);
        if (first + child == tree->nodes.count &&
            !vector_push(&tree->arena, &tree->nodes, (struct name_node){.parent = cursor->node}))
            return arena_error(&tree->arena);
        cursor->node = (uint32_t)first + child;
        tree->nodes.items[cursor->node].weight += cursor->weight;
    }
    return NULL;
}

/* False on failure. */
static bool advance(struct name_tree *tree, struct cursor cursor)
{
    tree->last_nodes[cursor.stack] = cursor.node;
    if (tree->nodes.items[cursor.node].weight < WEIGHT_OF_A_PICK)
        return true;
    if (++cursor.frame == tree->order->locations.entries.items[cursor.location].count) {
        for (uint32_t branch = tree->first_branches[cursor.at]; branch;
             branch = tree->next_branches[branch]) {
            cursor.weight -= tree->weights[branch];
            if (!start_cursor(tree, branch, cursor.node))
                return false;
        }
        cursor.frame = 0;
        cursor.at++;
    }
    return cursor.at == cursor.end || !cursor.weight ||
           vector_push(&tree->arena, &tree->next_cursors, cursor);
}

static struct error *grow(struct name_tree *tree, struct session *session, struct arena *arena)
{
    struct error *err = link_branches(tree);
    while (!err && tree->next_cursors.count) {
        cursor_vector spare = tree->cursors;
        tree->cursors = tree->next_cursors;
        tree->next_cursors = spare;
        tree->next_cursors.count = 0;
        if ((err = query_progress(session->query, "stacks", tree->nodes.count)) ||
            (err = name_cursors(tree, session, arena)) || (err = add_level(tree)))
            return err;
        vector_each (cursor, &tree->cursors) {
            if (cursor + CURSORS_AHEAD < vector_last(&tree->cursors))
                prefetch(&tree->first_branches[cursor[CURSORS_AHEAD].at]);
            if (!advance(tree, *cursor))
                return arena_error(&tree->arena);
        }
    }
    return err;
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

/* Brings every name into the cache with a few requests, where each level would take its own. */
static struct error *name_all(struct session *session, const struct stack_list *stacks)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(session);
    struct location_table table = {.detail = FRAMES_WITHOUT_LINES};
    vector_each (id, &stacks->locations)
        if (numbering_add(&arena, &table.ids, *id) == ID_ABSENT)
            return arena_error(&arena);
    return frames_load(session->cache, session->source, (struct thread_share){.count = 1}, &arena,
                       &table);
}

struct error *name_order_init(struct name_order *order, struct session *session,
                              struct arena *arena, const struct stack_list *stacks,
                              uint64_t *weights)
{
    size_t count = stacks->stacks.count;
    *order = (struct name_order){stacks, arena_array(arena, count, sizeof(*order->ranks)),
                                 .locations.detail = FRAMES_WITHOUT_LINES, .cache = session->cache};
    if (!order->ranks)
        return arena_error(arena);
    SCOPED(name_tree_deinit)
    struct name_tree tree = {order, session_arena(session), .weights = weights};
    if (!(tree.last_nodes = arena_array(&tree.arena, count, sizeof(uint32_t))) ||
        !(tree.next_branches = arena_array(&tree.arena, count, sizeof(uint32_t))) ||
        !(tree.first_branches =
              arena_array(&tree.arena, stacks->locations.count + 1, sizeof(uint32_t))) ||
        !vector_extend(&tree.arena, &tree.nodes, 1))
        return arena_error(&tree.arena);
    struct error *err = session->state.is_remote ? name_all(session, stacks) : NULL;
    if (err || (err = grow(&tree, session, arena)))
        return err;
    rank_nodes(&tree);
    /* A stack that was never reached hangs from a light part of its base. */
    for (size_t i = 1; i < count; i++)
        order->ranks[i] = tree.last_nodes[i] ? tree.nodes.items[tree.last_nodes[i]].rank
                                             : order->ranks[stacks->stacks.items[i].base];
    return NULL;
}
