/* Finds the functions that are hot, but spread so thinly over their callers that a pruned tree
 * loses them. A client that sums its table from the tree, as Grafana does, would never show them.
 */
#pragma once

#include "query/trees/tree_growth.h"

/* The self of one function within what was pruned below one shown node. */
struct spread_leaf {
    uint32_t node; /* in the growth's `shown` */
    uint32_t symbol, frame;
    bool is_child; /* of that node, and not further down */
    int64_t self[SIDE_COUNT];
};

typedef VECTOR(struct spread_leaf) spread_leaf_vector;

/* Shows all the stacks of a side to a visitor. */
typedef struct error *visit_side_fn(void *context, int side, struct piece_visitor visitor);

/* For a growth from the root, top down. Fills `leaves`, in the order of their nodes, with at most
 * four for each node that is shown: those of the functions that lose the most, if that is over 0.1%
 * of a side, and 16 times what any one pruned node has. It visits each side up to twice. */
MUST_CHECK struct error *spread_leaves_find(struct arena *arena, const struct tree_growth *growth,
                                            int sides, visit_side_fn *visit_side, void *context,
                                            spread_leaf_vector *leaves);
