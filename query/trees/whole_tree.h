/* Every node of a call tree in turn, however many there are. If its stack trees do not fit, each
 * thread writes what it has as a sorted run whenever it is full, and those are merged instead. */
#pragma once

#include "query/stacks/stack_walk.h"
#include "query/trees/tree_merge.h"

struct whole_node {
    /* Its names from the root, each followed by a NUL. No name has one, so paths sort by frame. */
    struct text path;
    uint32_t frame; /* the heaviest, in the cache; the root has none */
    int64_t self[SIDE_COUNT], total[SIDE_COUNT];
};

struct whole_node_visitor {
    struct error *(*visit)(void *context, const struct whole_node *node);
    void *context;
};

struct whole_tree_options {
    bool inverted;
    struct text function; /* unless it is empty, the root's only child */
    bool only_self;       /* nodes have no frame or total, and those without a self are left out */
};

struct whole_tree {
    int64_t totals[SIDE_COUNT]; /* of all stacks, whatever the function */

    struct whole_tree_options options;
    struct naming *naming;
    size_t threads;
    struct arena arenas[MERGED_TREES];
    struct stack_tree trees[MERGED_TREES];
    struct spill spills[SOURCE_MAX_THREADS];
};

/* Walks the stacks of a plan for each of `sides`. The tree must stay in place, and
 * whole_tree_deinit must follow, also on failure. */
MUST_CHECK struct error *whole_tree_init(struct whole_tree *tree, struct plan *plans, int sides,
                                         struct naming *naming, struct whole_tree_options options);
/* Also accepts a zeroed one. */
void whole_tree_deinit(struct whole_tree *tree);

/* Visits the nodes in preorder, siblings by name. It does not read the source. */
MUST_CHECK struct error *whole_tree_visit(struct whole_tree *tree,
                                          struct whole_node_visitor visitor);
