/* Selected stacks, filtered, as a tree of frames with values.
 *
 * It has the shape in which the stacks are stored, so it takes a node only for each frame that a
 * stack does not share with its base, and siblings may be the same function. That is enough for
 * sums (top.c), and trees are merged from it only as far as they are shown (tree_merge.h).
 *
 * Nodes are in preorder, and node 0 is the root. The nodes below node n are those up to its `end`,
 * so that its total is a difference of two running sums. */
#pragma once

#include "base/vector.h"

#define STACK_TREE_NODE_BITS 27

struct stack_tree_node {
    uint32_t frame; /* in the cache; the root has none */
    uint32_t parent, end;
};

/* Zeroed has not even a root. */
struct stack_tree {
    VECTOR(struct stack_tree_node) nodes;
    VECTOR(int64_t) before; /* for each node and one more, the self values of all earlier ones */
    /* Empty, or for each node whether its self value includes descendants that were left out. */
    VECTOR(bool) is_truncated;
};

static inline int64_t stack_tree_self(const struct stack_tree *stack_tree, uint32_t node)
{
    return stack_tree->before.items[node + 1] - stack_tree->before.items[node];
}

static inline int64_t stack_tree_total(const struct stack_tree *stack_tree, uint32_t node)
{
    return stack_tree->before.items[stack_tree->nodes.items[node].end] -
           stack_tree->before.items[node];
}

static inline size_t stack_tree_size(const struct stack_tree *stack_tree)
{
    return stack_tree->nodes.count * (sizeof(struct stack_tree_node) + sizeof(int64_t));
}

/* Turns the self values in `before`, which has room for one more, into running sums. */
void stack_tree_accumulate(struct stack_tree *stack_tree);

/* Adds the stacks of `piece` to a tree that grows in `arena`. */
MUST_CHECK struct error *stack_tree_append(struct arena *arena, struct stack_tree *stack_tree,
                                           const struct stack_tree *piece);
