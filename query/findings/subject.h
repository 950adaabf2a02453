/* One type of one service in one environment: what is searched for findings at a time. */
#pragma once

#include "query/findings/findings.h"
#include "query/plan/coverage.h"

struct subject {
    struct text service_name, environment;
    bool of_snapshots;
    struct selection selection; /* the caller's, narrowed to it */
};

typedef VECTOR(struct subject) subject_vector;

struct subjects {
    subject_vector list; /* by service, and with CPU first */
    size_t threads;      /* how many of them are best searched at once */
};

/* Lists them in the query's arena. Starts `summary`. No profile is read, since those of
 * a week may be too many to hold at once, so some subjects may have none. */
MUST_CHECK struct error *subjects_list(const struct query *query, const struct selection *selection,
                                       struct subjects *subjects, struct summary *summary);

/* Adds a subject's profiles and their times. */
void subject_add_to_summary(const struct summary *own, struct summary *summary);
/* Fills `summary` anew, for when no subject had a profile. */
MUST_CHECK struct error *subjects_explain_emptiness(const struct query *query,
                                                    const struct selection *selection,
                                                    struct summary *summary);

/* `with` is `selection` and one more matcher. False on failure. */
MUST_CHECK bool selection_add_equal(struct arena *arena, const struct selection *selection,
                                    struct text key, struct text value, struct selection *with);

/* The page's URL for a selection, or with a `base`, for their comparison. No data on failure. */
MUST_CHECK struct text selection_link(struct arena *arena, const struct selection *selection,
                                      const struct selection *base, struct text function);
