/* Parts of a plan that should be alike, so that their differences show how much its values vary by
 * chance. With few profiles each is a part. With more, a part is a stretch of time across all
 * processes, so that services that differ from each other add nothing to the spread. */
#pragma once

#include "query/plan/slice.h"

struct replicate_limits {
    size_t most;
    /* Of the profiles, about the most that are read. There are never fewer than four slices for its
     * sake, if there are as many profiles in a row. */
    double fraction;
};

/* Visits the slices of a finished plan, unless it has only one. */
MUST_CHECK struct error *plan_visit_replicates(struct plan *plan, struct replicate_limits limits,
                                               struct error *(*visit)(void *, struct plan *),
                                               void *context);
