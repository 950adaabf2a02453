/* Snapshots, such as of the heap, are not added up over time. A report of them is the mean over
 * time of the sum of the processes that are alive (model/time/lives.h), and time in which none
 * lives does not count. */
#pragma once

#include "query/plan/plan.h"

/* For plan_init, once the plan has its members. If they are snapshots, or the range lies between
 * two, selects again with those around the range, which say what was alive at its ends, and then
 * weighs them, so that sums over the plan's divisor are means. */
MUST_CHECK struct error *plan_take_snapshots(struct plan *plan, const text_vector *keys,
                                             unsigned flags);

/* Adds the mean in each bucket to `means`, series after series. A member's group is the number of
 * its series, or else past the last. It uses up those groups. */
MUST_CHECK struct error *plan_average_buckets(struct plan *plan, const struct timeline *timeline,
                                              double *means);
