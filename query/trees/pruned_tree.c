#include "query/trees/pruned_tree.h"

/* Of a node, and about as much again of a share. */
#define BYTES_PER_ENTRY 64
#define NO_NODE UINT32_MAX

enum detail {
    DETAIL_NONE,     /* its children are not counted */
    DETAIL_IF_ROOM,  /* they are, until one finds no room */
    DETAIL_COMPLETE, /* they all are */
};

struct pruned_node {
    uint32_t parent, depth;
    uint32_t in_outline; /* or ID_ABSENT */
    uint8_t detail;
    bool is_deep; /* as in the outline, or below such a node */
    bool is_truncated;
};

/* What passes through a node by one of the frames that have its symbol. */
struct frame_share {
    uint32_t node, frame;
    int64_t value;
};

static uint64_t id_of(uint32_t parent, uint32_t number)
{
    return (uint64_t)parent << 32 | number;
}

bool outline_add(struct arena *arena, struct outline *outline, uint32_t parent, uint32_t symbol,
                 bool is_deep)
{
    uint64_t id = id_of(outline->is_deep.count ? parent : NO_NODE, symbol);
    return numbering_add(arena, &outline->nodes, id) != ID_ABSENT &&
           vector_push(arena, &outline->is_deep, is_deep);
}

uint32_t outline_find(const struct outline *outline, uint32_t parent, uint32_t symbol)
{
    return numbering_find(&outline->nodes, id_of(parent, symbol));
}

void pruned_tree_init(struct pruned_tree *tree, struct pruned_tree_options options)
{
    *tree = (struct pruned_tree){options, .arena = {options.budget, .huge_pages = true},
                                 .function.name = options.view->function};
}

void pruned_tree_deinit(struct pruned_tree *tree)
{
    arena_deinit(&tree->arena);
}

static bool add_root(struct pruned_tree *tree)
{
    struct pruned_node root = {.detail = DETAIL_COMPLETE,
                               .is_deep = tree->options.outline->is_deep.items[0]};
    return numbering_add(&tree->arena, &tree->node_ids, id_of(NO_NODE, 0)) != ID_ABSENT &&
           vector_push(&tree->arena, &tree->nodes, root);
}

static struct pruned_node child_of(const struct pruned_tree *tree, uint32_t parent, uint32_t symbol)
{
    const struct outline *outline = tree->options.outline;
    const struct pruned_node *above = &tree->nodes.items[parent];
    struct pruned_node node = {parent, above->depth + 1, ID_ABSENT, .is_deep = above->is_deep};
    if (above->in_outline != ID_ABSENT)
        node.in_outline = outline_find(outline, above->in_outline, symbol);
    bool is_on_path = node.depth <= tree->options.view->root.count;
    if (node.in_outline != ID_ABSENT)
        node.is_deep = outline->is_deep.items[node.in_outline];
    else
        node.is_deep |= is_on_path;
    node.detail = node.in_outline != ID_ABSENT || is_on_path ? DETAIL_COMPLETE
                  : node.is_deep                             ? DETAIL_IF_ROOM
                                                             : DETAIL_NONE;
    return node;
}

/* The share that `parent` did not have yet, or ID_ABSENT if it is not counted, or on failure. */
static uint32_t add_share(struct pruned_tree *tree, const struct naming *naming, uint32_t parent,
                          uint32_t frame)
{
    struct pruned_node *above = &tree->nodes.items[parent];
    const text_vector *path = &tree->options.view->root;
    uint32_t symbol = symbol_of(naming, frame);
    if (above->depth < path->count &&
        !text_equal(naming->names.items[symbol], path->items[above->depth]))
        return ID_ABSENT;
    if (above->detail == DETAIL_IF_ROOM &&
        (tree->nodes.count + tree->shares.count) * BYTES_PER_ENTRY > tree->options.room) {
        above->detail = DETAIL_NONE;
        above->is_truncated = true;
        return ID_ABSENT;
    }
    struct arena *arena = &tree->arena;
    uint32_t node = numbering_add(arena, &tree->node_ids, id_of(parent, symbol));
    struct pruned_node child = child_of(tree, parent, symbol);
    if (node == ID_ABSENT ||
        (node == tree->nodes.count && !vector_push(arena, &tree->nodes, child)) ||
        !vector_push(arena, &tree->shares, (struct frame_share){node, frame, 0}))
        return ID_ABSENT;
    return numbering_add(arena, &tree->share_ids, id_of(parent, frame));
}

/* Counts a value for the child of `parent` that has this frame. Returns that child, or NO_NODE if
 * it is not counted. After a failure, the arena says so. */
static inline uint32_t enter(struct pruned_tree *tree, const struct naming *naming, uint32_t parent,
                             uint32_t frame, int64_t value)
{
    if (tree->nodes.items[parent].detail == DETAIL_NONE) {
        tree->nodes.items[parent].is_truncated = true;
        return NO_NODE;
    }
    uint32_t share = numbering_find(&tree->share_ids, id_of(parent, frame));
    if (share == ID_ABSENT &&
        (tree->arena.failure || (share = add_share(tree, naming, parent, frame)) == ID_ABSENT))
        return NO_NODE;
    tree->shares.items[share].value += value;
    return tree->shares.items[share].node;
}

/* Counts the node `top` of a piece as a child of the root, and all that is below it. */
static void descend(struct pruned_tree *tree, const struct stack_piece *piece, uint32_t top)
{
    const struct stack_tree_node *nodes = piece->tree->nodes.items;
    uint32_t *node_of = tree->node_of.items;
    node_of[nodes[top].parent] = 0;
    for (uint32_t node = top; node < nodes[top].end;) {
        node_of[node] = enter(tree, piece->naming, node_of[nodes[node].parent], nodes[node].frame,
                              stack_tree_total(piece->tree, node));
        node = node_of[node] == NO_NODE ? nodes[node].end : node + 1;
    }
}

/* Counts a value from a node of a piece up through its callers. */
static void ascend(struct pruned_tree *tree, const struct stack_piece *piece, uint32_t node,
                   int64_t value)
{
    const struct stack_tree_node *nodes = piece->tree->nodes.items;
    for (uint32_t at = 0; node && at != NO_NODE; node = nodes[node].parent)
        at = enter(tree, piece->naming, at, nodes[node].frame, value);
}

struct error *pruned_tree_add(struct pruned_tree *tree, const struct stack_piece *piece)
{
    const struct stack_tree *from = piece->tree;
    const struct query_options *view = tree->options.view;
    if ((!tree->nodes.count && !add_root(tree)) ||
        !vector_extend(&tree->arena, &tree->node_of, from->nodes.count))
        return arena_error(&tree->arena);
    tree->total += stack_tree_total(from, 0);
    uint32_t function = view->function.size ? naming_search(piece->naming, &tree->function) : 0;

    /* The root's children are those of tree_merge_start. */
    for (uint32_t node = 1; node < from->nodes.count;) {
        if (view->inverted && !view->function.size) {
            if (stack_tree_self(from, node))
                ascend(tree, piece, node, stack_tree_self(from, node));
            node++;
        } else if (view->function.size &&
                   symbol_of(piece->naming, from->nodes.items[node].frame) != function) {
            node++;
        } else {
            if (view->inverted)
                ascend(tree, piece, node, stack_tree_total(from, node));
            else
                descend(tree, piece, node);
            node = from->nodes.items[node].end;
        }
    }
    return tree->arena.failure ? arena_error(&tree->arena) : NULL;
}

/* Where a node's descendants go in the stack tree. */
struct extent {
    uint32_t size;   /* how many there are */
    uint32_t holder; /* the one of its shares that they hang from */
    uint32_t next;   /* the place for the next of them */
};

/* Each share becomes a node. A node's first share holds all its children, and has what they add up
 * to taken from its self value, so that every share keeps its own total. */
struct error *pruned_tree_export(struct pruned_tree *tree, struct arena *arena,
                                 struct stack_tree *stack_tree)
{
    size_t count = tree->shares.count + 1;
    if (!tree->nodes.count)
        return NULL;
    if (count >> STACK_TREE_NODE_BITS)
        return error_new(ERROR_TOO_LARGE, "the call tree is too large; ask for fewer nodes");
    struct extent *extents = arena_array(&tree->arena, tree->nodes.count, sizeof(*extents));
    if (!extents)
        return arena_error(&tree->arena);
    if (!vector_extend(arena, &stack_tree->nodes, count) ||
        !vector_reserve(arena, &stack_tree->before, count + 1) ||
        !vector_extend(arena, &stack_tree->before, count) ||
        !vector_extend(arena, &stack_tree->is_truncated, count))
        return arena_error(arena);

    /* A node, and its first share, come before those of its children. */
    const struct pruned_node *nodes = tree->nodes.items;
    vector_each (share, &tree->shares)
        extents[nodes[share->node].parent].size++;
    for (size_t node = tree->nodes.count; --node;)
        extents[nodes[node].parent].size += extents[node].size;
    extents[0].next = 1;
    stack_tree->nodes.items[0].end = (uint32_t)count;
    stack_tree->before.items[0] = tree->total;
    vector_each (share, &tree->shares) {
        struct extent *own = &extents[share->node], *above = &extents[nodes[share->node].parent];
        uint32_t place = above->next++;
        if (!own->holder) {
            own->holder = place;
            own->next = place + 1;
            above->next += own->size;
        }
        stack_tree->nodes.items[place] =
            (struct stack_tree_node){share->frame, above->holder, above->next};
        stack_tree->before.items[place] = share->value;
        stack_tree->before.items[above->holder] -= share->value;
        stack_tree->is_truncated.items[place] = nodes[share->node].is_truncated;
    }
    stack_tree_accumulate(stack_tree);
    return NULL;
}
