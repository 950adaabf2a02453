/* Sums the picks of a reading. They are scaled so that those of the selected series add up to the
 * exact total that the cells have. */
#pragma once

#include "query/estimate/reading.h"

struct pick_sums_options {
    const struct source_filter *filter;
    const struct source_grouping *grouping;
    /* May be NULL. What the derived summaries must add up to, where their cells cannot tell. */
    const int64_t *derived_total;
};

/* Appends to `sums`, which has those of the samples, and tells the filter's estimation the margin.
 * Those may be thinned (thinning.h). */
MUST_CHECK struct error *reading_sum(const struct reading *reading, struct arena *arena,
                                     struct pick_sums_options options, sum_vector *sums);

/* The series and attribute sets of the picks that pass. A series without any has the empty set. */
MUST_CHECK struct error *reading_find_pairs(const struct reading *reading, struct arena *arena,
                                            const struct source_filter *filter,
                                            pair_visit_fn *visit, void *context);
