/* A timeline's series and their points, however many groups there are.
 *
 * Few groups are summed by bucket at once. Of many, the heaviest are found first, and the others
 * are then summed as one. If all are wanted, they are summed some at a time, and their points
 * sorted. */
#pragma once

#include "base/temporary/sorter.h"
#include "query/plan/plan.h"

struct timeline_sums {
    int64_t total; /* before the plan's divisor */

    struct plan *plan;
    const text_vector *keys;
    struct timeline *timeline;
    struct source_grouping by_time;
    int64_t first_bucket;
    const struct point_visitor *visitor;
    struct sorter sorter; /* of the series, or if all are wanted, of their points */
    struct text *values;  /* of the sorter's current key */
    struct map numbers;   /* of the series, by their values */
    double *means;        /* of snapshots: the points, before they are rounded */
    bool has_sorted_points;
};

/* The timeline has its buckets, of which the first has the number `first_bucket` from the options'
 * origin. It gets its series, unless there is a visitor, for which they may be kept elsewhere. The
 * sums must stay in place, and timeline_sums_deinit must follow, also on failure. */
MUST_CHECK struct error *timeline_sums_init(struct timeline_sums *sums, struct plan *plan,
                                            const struct query_options *options,
                                            struct timeline *timeline, int64_t first_bucket,
                                            const struct point_visitor *visitor);
/* Also accepts a zeroed one. */
void timeline_sums_deinit(struct timeline_sums *sums);

/* Hands the points to the visitor. */
MUST_CHECK struct error *timeline_sums_visit(struct timeline_sums *sums);
