/* A call tree that is merged while its stacks are walked, and counts in detail only where an
 * outline says that the heavy nodes are. What it has is exact, and it knows what it left out. So it
 * takes memory by the size of the result, whatever the number of stacks. */
#pragma once

#include "query/stacks/stack_walk.h"

/* The nodes whose children are all to be counted. Node 0 is the root. */
struct outline {
    struct numbering nodes; /* of a parent and a symbol, as one id */
    /* For each node: count all that is below it too, for as long as there is room. */
    VECTOR(bool) is_deep;
};

/* Appends a node, which is the root if the outline is empty. False on failure. */
MUST_CHECK bool outline_add(struct arena *arena, struct outline *outline, uint32_t parent,
                            uint32_t symbol, bool is_deep);
/* The child of `parent` that has this symbol, or ID_ABSENT. */
uint32_t outline_find(const struct outline *outline, uint32_t parent, uint32_t symbol);

struct pruned_tree_options {
    const struct outline *outline;
    const struct query_options *view; /* its inverted, function and root */
    struct budget *budget;
    size_t room; /* in bytes, for what is not in the outline */
};

/* One thread uses it at a time. */
struct pruned_tree {
    struct pruned_tree_options options;
    struct arena arena;
    struct numbering node_ids, share_ids;
    VECTOR(struct pruned_node) nodes;
    VECTOR(struct frame_share) shares;
    int64_t total;
    struct symbol_search function;
    u32_vector node_of; /* for each node of a piece */
};

void pruned_tree_init(struct pruned_tree *tree, struct pruned_tree_options options);
/* Also accepts a zeroed one. */
void pruned_tree_deinit(struct pruned_tree *tree);

MUST_CHECK struct error *pruned_tree_add(struct pruned_tree *tree, const struct stack_piece *piece);

/* Fills a zeroed stack tree. It runs from the root of the result, so is not to be inverted again.
 */
MUST_CHECK struct error *pruned_tree_export(struct pruned_tree *tree, struct arena *arena,
                                            struct stack_tree *stack_tree);
