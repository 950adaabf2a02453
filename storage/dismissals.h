/* The findings that someone has dismissed, by their ids. Findings themselves are not stored. */
#pragma once

#include "base/vector.h"

struct database;

struct dismissal {
    uint64_t id;
    int64_t time; /* when it was dismissed; 0 takes a dismissal back */
};

typedef VECTOR(struct dismissal) dismissal_vector;

MUST_CHECK struct error *dismissals_load(struct database *db, struct arena *arena,
                                         dismissal_vector *dismissals);
/* For store_transact, with a struct dismissal. */
MUST_CHECK struct error *dismissal_save(struct database *db, void *dismissal);
