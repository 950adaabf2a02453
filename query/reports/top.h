/* Top tables, for the results that are made of them. */
#pragma once

#include "query/stacks/tally.h"

/* Gets some rows of a top table with no summary, and the plan or the slice that they are of. */
typedef struct error *top_part_fn(void *context, struct plan *plan, struct top *part);

/* Visits a top table in one part, or in several if the plan has a crowded key, and finishes the
 * plan. The limit is for each part. The plan must have been made with `options->by` as its keys. */
MUST_CHECK struct error *top_in_parts(struct plan *plan, const struct query_options *options,
                                      top_part_fn *visit, void *context);

struct symbol_sum {
    struct amounts amounts;
    uint32_t frame; /* the symbol's heaviest */
};

typedef VECTOR(struct symbol_sum) symbol_sum_vector;

/* The rows of a top table of functions, in no order and not described, in the arena of the plan's
 * session. It finishes the plan. The naming may serve several plans. */
MUST_CHECK struct error *top_sum_symbols(struct plan *plan, struct naming *naming,
                                         symbol_sum_vector *sums);
