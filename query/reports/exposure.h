/* How long each side of a diff was profiled, and so what the base is multiplied by. */
#pragma once

#include "query/plan/plan.h"

/* How much of `per` a finished plan has: seconds of process time, profiles, or its total. */
MUST_CHECK struct error *plan_exposure(struct plan *plan, enum per per, double *exposure);

/* Chooses the scale for two finished plans, and notes what a reader could get wrong about it.
 * Also gives an empty side the other's type and unit. */
MUST_CHECK struct error *exposure_choose_scale(struct plan plans[SIDE_COUNT],
                                               const struct query_options *options,
                                               struct scaling *scaling);

/* When some of a finished plan's profiles start, evenly picked and sorted. `takes` is as for a
 * slice. They are in the session's arena. */
typedef VECTOR(int64_t) time_vector;
MUST_CHECK struct error *plan_pick_starts(struct plan *plan, const bool *takes, size_t most,
                                          time_vector *starts, uint64_t *profiles);
