/* Which version of a service ran when. A version is an attribute's value, such as service.version,
 * or else the build id of the service's main program. */
#pragma once

#include "query/plan/slice.h"

/* A time in which a series has one version. */
struct tenure {
    uint32_t candidate;
    struct text version;
    struct interval time;
    /* Where the series itself changes its version; otherwise INT64_MIN and INT64_MAX. */
    struct interval bounds;
    uint64_t profiles;
};

typedef VECTOR(struct tenure) tenure_vector;

/* A version, from its first profile until its last. One that is deployed again is a new release. */
struct release {
    struct text version;
    struct interval time, bounds;
    uint64_t profiles;
    bool *takes;                    /* for a slice */
    const struct release *replaces; /* NULL unless it was deployed */
};

struct releases {
    struct text key;             /* the attribute that holds the version, if any does */
    VECTOR(struct release) list; /* by their starts */
};

/* A plan for releases_find needs these as its keys. */
text_vector releases_keys(void);

/* In the session's arena. The plan must be surveyed. */
MUST_CHECK struct error *releases_find(struct plan *plan, struct releases *releases);
