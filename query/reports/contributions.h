/* What single profiles, or single spans, add to a selection: for exemplars and for histograms. */
#pragma once

#include "query/engine/results.h"

/* Its texts last until the visit returns, apart from `values`. */
struct contribution {
    size_t group;              /* the same number for the same `values`, in one call */
    const struct text *values; /* one for each of `by`, in the query's arena */
    struct text service_name;
    int64_t time;  /* of the profile, which lies in the selection's range */
    int64_t value; /* never 0 */
    struct text profile_id, trace_id, span_id; /* bytes; the last two only by span */
};

/* Visits each profile, or with `by_span` each span of each profile, once for each group that it has
 * samples in, in no order. Reads by. A snapshot has its own value, and not a mean. */
MUST_CHECK struct error *
query_contributions(const struct query *query, const struct query_options *options, bool by_span,
                    struct error *(*visit)(void *context, const struct contribution *),
                    void *context);
