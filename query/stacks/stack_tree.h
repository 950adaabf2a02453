/* The selected stacks, filtered, as a tree of frames with values.
 *
 * It has the shape in which the stacks are stored, so it takes a node only for each frame that a
 * stack does not share with its base, and siblings may be the same function. That is enough for
 * sums (top.c), and trees are merged from it only as far as they are shown (tree_merge.h).
 *
 * Nodes are in preorder, and node 0 is the root. The nodes below node n are those up to its `end`,
 * so that its total is a difference of two running sums. */
#pragma once

#include "query/plan/plan.h"
#include "query/stacks/frame_filter.h"

struct stack_tree_node {
    uint32_t frame; /* in the cache; the root has none */
    uint32_t parent, end;
};

struct stack_tree {
    VECTOR(struct stack_tree_node) nodes;
    VECTOR(int64_t) before; /* for each node and one more, the self values of all earlier ones */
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

/* Grows the stack tree of a plan's samples, in the session's arena. */
MUST_CHECK struct error *stack_tree_build(struct plan *plan, struct naming *naming,
                                          struct stack_tree *stack_tree);

/* The same in pieces, for sums that can be added up: the stacks of each are forgotten after its
 * visit, if memory is short. Each frame of a piece has a symbol in `naming`. */
MUST_CHECK struct error *
stack_tree_build_pieces(struct plan *plan, struct naming *naming,
                        struct error *(*visit)(void *, const struct stack_tree *), void *context);

/* For results that do not tell frames apart: limits the plan to the stacks that pass the
 * selection's filters, and have `function` unless that is empty. */
MUST_CHECK struct error *plan_filter_stacks(struct plan *plan, struct naming *naming,
                                            struct text function);
