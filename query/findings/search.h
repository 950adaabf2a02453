/* The search of one subject, which the files for deploys, steps and leaks share. */
#pragma once

#include "query/costs/causes.h"
#include "query/findings/releases.h"
#include "query/findings/subject.h"

/* How far to each side of a change it is judged. */
#define COMPARED_TIME (2 * HOUR)
#define TIME_GRAIN (5 * MINUTE)

struct search {
    const struct subject *subject;
    struct selection selection; /* it begins earlier than the subject's, to see what was before */
    struct summary summary;
    struct plan plan;
    struct releases releases;
    struct interval settled; /* a span outside it is cut by the range, or still grows */
    finding_vector found;    /* in the query's arena; one change may be there more than once */
};

/* A part of the search, which reads nothing but some times of one or two releases. */
struct search_task {
    struct error *(*run)(struct search *search, const struct release *release);
    const struct release *releases[SIDE_COUNT]; /* the base may be NULL */
    struct interval times[SIDE_COUNT];
};

/* Runs it for its main release, unless the query's verdicts know what it finds. */
MUST_CHECK struct error *search_run(struct search *search, const struct search_task *task);
/* Shortens a long time to a multiple of TIME_GRAIN, so that a task stays the same for a while
 * as profiles arrive. */
struct interval search_round_time(struct interval time);

/* A finding about a function of the subject, in the query's arena, with no figures yet. `scales`
 * are those of costs_stack_of. */
MUST_CHECK struct error *search_start_finding(struct search *search, const struct costs *costs,
                                              uint32_t function, const double scales[SIDE_COUNT],
                                              struct finding *finding);
/* What selects a release in a time. False on failure. */
MUST_CHECK bool search_select(struct search *search, const struct release *release,
                              struct interval time, struct selection *selection);
/* Gives it its versions and id, and adds it. */
MUST_CHECK struct error *search_add_finding(struct search *search,
                                            const struct release *const releases[SIDE_COUNT],
                                            struct finding *finding);

/* Two sides of a moment. */
struct turning_point {
    int64_t time;
    const struct release *releases[SIDE_COUNT];
    double stricter; /* added to the bound of scores, where the moment was picked from many */
    /* Both may be NULL. Whether what was expected there did not happen, and whether to report a
     * cause. */
    bool (*is_refuted)(const void *context, const struct costs *, const struct changes *);
    bool (*accepts)(const void *context, struct text function, const struct cause *cause);
    const void *context;
};

/* Whether summaries show that there is nothing to find at it. */
MUST_CHECK struct error *search_rule_out(struct search *search, const struct turning_point *point,
                                         bool *is_ruled_out);
/* Adds the regressions and improvements that its samples show. */
MUST_CHECK struct error *search_compare(struct search *search, const struct turning_point *point);
/* Adds those of a release against the one that it replaces. */
MUST_CHECK struct error *search_deploy(struct search *search, const struct release *release);
/* Adds those that happened while a release ran. */
MUST_CHECK struct error *search_steps(struct search *search, const struct release *release);
/* For a subject of snapshots. */
MUST_CHECK struct error *search_leaks(struct search *search);
