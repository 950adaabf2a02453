/* Groups by a key that has more values than memory holds, such as a request id, in several passes.
 * Each pass takes the values with certain bits in their hash. */
#pragma once

#include "query/plan/plan.h"

/* Visits the plan, or if its `crowded_key` is set, slices of it (slice.h) that have members for
 * `keys`. Each group is whole in one of them. A slice's results last until the visit returns. */
MUST_CHECK struct error *plan_visit_partitions(struct plan *plan, const text_vector *keys,
                                               struct error *(*visit)(void *, struct plan *),
                                               void *context);

/* Visits slices in which each attribute set of a candidate is a member of its own. They follow the
 * plan (slice_follow), and their notes are its. `takes` is as in slice_init. */
MUST_CHECK struct error *plan_visit_every_set(struct plan *plan, const bool *takes,
                                              struct error *(*visit)(void *, struct plan *),
                                              void *context);
