/* Chooses the nodes of a call tree that are shown: the heaviest next, until there are enough. */
#pragma once

#include "query/trees/pruned_tree.h"
#include "query/trees/tree_merge.h"

/* Its children are a run of the merge's list of branches. */
struct shown_node {
    uint32_t frame, parent;
    uint32_t first_child, child_count;
    bool is_truncated; /* the stack trees lack some of its children */
    int64_t self[SIDE_COUNT];
};

struct tree_growth {
    struct tree_merge merge;
    VECTOR(struct shown_node) shown; /* from the root; a parent comes before its children */
    u32_vector shown_as;             /* for each branch, its index in `shown`, or 0 */
    bool is_exact;                   /* no shown node is truncated */
    bool is_found;                   /* the function and the path; else only the root is shown */
    struct text missing;             /* the name that was not */

    double scales[SIDE_COUNT]; /* make the sides' weights comparable */
    VECTOR(struct bid) bids;   /* a heap */
};

/* The sum of one side's trees. */
int64_t merged_trees_total(const struct stack_tree trees[MERGED_TREES], enum side side);

/* Reads inverted, nodes, function and root. tree_growth_deinit must follow, also on failure. */
MUST_CHECK struct error *tree_growth_init(struct tree_growth *growth, const struct naming *naming,
                                          const struct stack_tree trees[MERGED_TREES],
                                          const struct query_options *options);
/* Also accepts a zeroed one. */
void tree_growth_deinit(struct tree_growth *growth);

/* Fills an empty outline with the shown nodes. It goes deep below the truncated ones, and
 * everywhere if `is_deep`. False on failure. */
MUST_CHECK bool tree_growth_outline(const struct tree_growth *growth, bool is_deep,
                                    struct arena *arena, struct outline *outline);
