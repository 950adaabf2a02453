/* What changed in a time range, found with no set-up: regressions, improvements and leaks.
 * docs/findings.md has the rules. Results are in the query's arena. */
#pragma once

#include "query/engine/results.h"

#define FINDINGS_USUAL_RANGE (7 * DAY)

enum finding_kind {
    FINDING_REGRESSION,
    FINDING_IMPROVEMENT,
    FINDING_LEAK,
    FINDING_KIND_COUNT,
};

const char *finding_kind_name(enum finding_kind kind);

/* A service's change of version. In a finding that is no deploy, both versions are the same. */
struct deploy {
    struct text service_name, environment;
    int64_t time;
    struct text versions[SIDE_COUNT];
};

struct finding {
    uint64_t id; /* the same whenever it is found again: see finding_id.h */
    enum finding_kind kind;
    struct deploy at;
    struct text type;
    struct frame frame;
    struct text stack; /* "root;...;function" */
    /* "cores", "bytes/s" or "count/s", for the whole service at the same load; for a leak, "bytes"
     * or "count", in one process. */
    struct text unit;
    double before, after;
    double points;    /* the change, in percent of the service's total */
    double rate;      /* of a leak: its unit for each hour */
    double cost;      /* what it is ranked by: about as many cores as would cost the same */
    struct text link; /* to the page, from its path on */
    bool dismissed;
};

typedef VECTOR(struct finding) finding_vector;

/* Appends copies, with their texts in the arena. False on failure. */
MUST_CHECK bool findings_append(struct arena *arena, finding_vector *to,
                                const finding_vector *from);

struct findings {
    struct summary summary;
    finding_vector rows; /* the costliest first */
    size_t row_count;    /* before the limit */
};

/* Reads limit and dismissed. With no `from`, it covers FINDINGS_USUAL_RANGE. */
MUST_CHECK struct error *query_findings(const struct query *query,
                                        const struct query_options *options,
                                        struct findings *findings);

struct deploys {
    struct summary summary;
    VECTOR(struct deploy) rows; /* the newest first */
    size_t row_count;           /* before the limit */
};

/* Reads limit. */
MUST_CHECK struct error *query_deploys(const struct query *query,
                                       const struct query_options *options,
                                       struct deploys *deploys);
