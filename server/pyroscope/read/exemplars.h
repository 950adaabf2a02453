/* Exemplars: the costliest profile or span of a point or of a cell, which Grafana links to. */
#pragma once

#include "query/reports/contributions.h"
#include "server/pyroscope/read/selector.h"
#include "server/pyroscope/spelling.h"

/* The best contribution so far. Zeroed is none. */
struct exemplar {
    int64_t time, value;
    struct text service_name;
    bool has_profile_id, has_trace_id, has_span_id;
    char profile_id[PROFILE_ID_SIZE], trace_id[TRACE_ID_SIZE], span_id[SPAN_ID_SIZE];
};

/* Takes it if it is costlier. False on failure. */
MUST_CHECK bool exemplar_offer(struct arena *arena, struct exemplar *best,
                               const struct contribution *contribution);
/* Fills a message that has its defaults. False on failure. */
MUST_CHECK bool exemplar_describe(const struct selector *selector, const struct exemplar *exemplar,
                                  Pyroscope__Exemplar *out);

/* Whether a request wants exemplars of profiles or of spans, or none. */
MUST_CHECK struct error *exemplar_read_type(Pyroscope__ExemplarType type, bool *wanted,
                                            bool *by_span);
