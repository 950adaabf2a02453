/* The time that a plan's profiles cover, which turns totals into rates. These need a surveyed plan.
 *
 * A stray date is one that lies far from the other profiles, as from a sender with a wrong clock or
 * unit. It covers no time, so that one such profile does not change the rates of the rest. */
#pragma once

#include "query/plan/plan.h"

struct interval {
    int64_t from, to;
};

/* The time that a span's selected values were measured in. Events with timestamps are cut at the
 * ends of the time range, and other profiles count whole. It is empty if they state no duration. */
struct interval span_coverage(const struct plan *plan, const struct source_span *span);
/* The part of a span's profiles that this holds, from 0 to 1. */
double span_fraction(const struct plan *plan, const struct source_span *span);

/* The times that are not stray. A side with no stray date is INT64_MIN or INT64_MAX. */
MUST_CHECK struct error *plan_find_usual_times(struct plan *plan, struct interval *usual);
/* Says who sent the dates outside `usual`, if there are any. `consequence` ends the note. */
MUST_CHECK struct error *plan_note_strays(struct plan *plan, struct interval usual,
                                          const char *consequence);

/* The time in which any selected profile ran, without stray dates. */
MUST_CHECK struct error *plan_cover(struct plan *plan, int64_t *covered);
/* The same for each of the members' `groups`, with stray dates. In the session's arena. */
MUST_CHECK struct error *plan_cover_groups(struct plan *plan, size_t groups, int64_t **covered);
/* The time that each bucket's values stand for. A profile with no timestamps counts wholly where it
 * starts, so this can be more than the step. */
MUST_CHECK struct error *plan_cover_buckets(struct plan *plan, int64_t start, int64_t step,
                                            size_t buckets, int64_t *covered);
