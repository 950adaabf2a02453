/* Top tables, for the results that are made of them. */
#pragma once

#include "query/plan/plan.h"

/* Fills `top` but for its summary, which is the plan's, and finishes the plan. The plan must have
 * been made with `options->by` as its keys. */
MUST_CHECK struct error *top_of_plan(struct plan *plan, const struct query_options *options,
                                     struct top *top);

/* Orders rows that weigh the same: by name, or by their `count` values, with the missing last. */
int top_compare_names(struct text a, struct text b, const struct text *a_values,
                      const struct text *b_values, size_t count);
