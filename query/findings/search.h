/* The search of one subject, which the files for deploys, steps and leaks share. */
#pragma once

#include "query/findings/causes.h"
#include "query/findings/releases.h"
#include "query/findings/subject.h"

/* How far to each side of a change it is judged. */
#define COMPARED_TIME (2 * HOUR)

struct search {
    const struct subject *subject;
    struct selection selection; /* it begins earlier than the subject's, to see what was before */
    struct summary summary;
    struct plan plan;
    struct releases releases;
    struct findings *findings;
};

/* A finding about a function of the subject, in the query's arena, with no figures yet. `scales`
 * are those of costs_stack_of. */
MUST_CHECK struct error *search_start_finding(struct search *search, const struct costs *costs,
                                              uint32_t function, const double scales[SIDE_COUNT],
                                              struct finding *finding);
/* What selects a release in a time. False on failure. */
MUST_CHECK bool search_select(struct search *search, const struct release *release,
                              struct interval time, struct selection *selection);
/* Gives it its versions and id, and adds it unless it is known. */
MUST_CHECK struct error *search_add_finding(struct search *search,
                                            const struct release *const releases[SIDE_COUNT],
                                            struct finding *finding);

/* Two sides of a moment. */
struct turning_point {
    int64_t time;
    const struct release *releases[SIDE_COUNT];
    double stricter; /* added to the bound of scores, where the moment was picked from many */
    /* May be NULL. Whether to report a cause. */
    bool (*accepts)(const void *context, struct text function, const struct cause *cause);
    const void *context;
};

/* Adds the regressions and improvements at it. */
MUST_CHECK struct error *search_compare(struct search *search, const struct turning_point *point);
/* Adds those that happened while a release ran. */
MUST_CHECK struct error *search_steps(struct search *search, const struct release *release);
/* For a subject of snapshots. */
MUST_CHECK struct error *search_leaks(struct search *search);
