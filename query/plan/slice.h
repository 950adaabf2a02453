/* A part of a plan: a shorter time, and perhaps fewer series. It keeps the plan's type, unit and
 * weights, and has memory of its own, so that any number of them can be worked through in turn.
 *
 *     SCOPED(slice_deinit) struct slice slice;
 *     if ((err = slice_init(&slice, plan, time, NULL)) || (err = plan_survey(&slice.plan)))
 *         return err;
 */
#pragma once

#include "query/plan/coverage.h"

struct slice {
    struct plan plan;
    struct summary summary;
    struct selection selection;
    struct session session;
    struct query query;
    struct arena results;
    struct session *parent;
};

/* `takes` has a flag for each of the plan's candidates; NULL takes all. The slice must stay in
 * place, and the plan's session must not be used until slice_deinit, which follows also on failure.
 */
MUST_CHECK struct error *slice_init(struct slice *slice, const struct plan *plan,
                                    struct interval time, const bool *takes);
void slice_deinit(struct slice *slice);

/* Has a slice's sums be parts of the plan's: of the same stacks, and adding to the same margin.
 * They bring no spans. */
void slice_follow(struct plan *slice, const struct plan *plan);
