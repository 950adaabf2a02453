/* Top tables, for the results that are made of them. */
#pragma once

#include "query/plan/plan.h"

/* Gets some rows of a top table with no summary, and the plan or the slice that they are of. */
typedef struct error *top_part_fn(void *context, struct plan *plan, struct top *part);

/* Visits a top table in one part, or in several if the plan has a crowded key, and finishes the
 * plan. The limit is for each part. The plan must have been made with `options->by` as its keys. */
MUST_CHECK struct error *top_in_parts(struct plan *plan, const struct query_options *options,
                                      top_part_fn *visit, void *context);
