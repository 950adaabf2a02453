/* Finds the heaviest nodes of a call tree exactly, within the budget, however large the whole is.
 */
#pragma once

#include "query/trees/spread_leaves.h"

struct tree_search {
    struct tree_growth growth; /* the result */
    int64_t totals[SIDE_COUNT];
    spread_leaf_vector leaves; /* in the session's arena */

    struct arena arenas[MERGED_TREES];
    struct stack_tree trees[MERGED_TREES];
};

/* Has a plan for each of `sides`. Reads what tree_growth_init does, and keeps_hot_leaves. The
 * search must stay in place, and tree_search_deinit must follow, also on failure. */
MUST_CHECK struct error *tree_search_init(struct tree_search *search, struct plan *plans, int sides,
                                          struct naming *naming,
                                          const struct query_options *options);
void tree_search_deinit(struct tree_search *search);
