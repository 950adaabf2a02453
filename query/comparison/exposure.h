/* How much profiling a plan's values rest on, and so what a diff's base is multiplied by. */
#pragma once

#include "query/plan/plan.h"

/* How much of a series' raw values one sample stands for, or 0 if that is unknown. */
int64_t series_quantum(const struct series_entry *series);
/* The largest of those in a plan, in its unit; 0 if one is unknown. */
double plan_quantum(const struct plan *plan);
/* The sum of all its values, before the divisor. */
MUST_CHECK struct error *plan_total(struct plan *plan, int64_t *total);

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
