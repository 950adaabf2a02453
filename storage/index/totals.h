/* What each series of a segment adds up to, so that an overview need not read its profiles. */
#pragma once

#include "base/containers/map.h"
#include "model/search/span.h"
#include "storage/format/part.h"

/* A sum of values, which saturates. */
struct subtotal {
    int64_t key; /* a minute since 1970, or an attribute set */
    int64_t value;
};

/* Of a series' redundant profiles, or of its others. A key may come more than once. */
struct series_totals {
    uint64_t series;
    bool redundant;
    span_vector spans;
    VECTOR(struct subtotal) subtotals;
};

enum totals_kind {
    TOTALS_BY_MINUTE, /* with the spans */
    TOTALS_BY_SET,    /* with every set that a sample has, even if its sum is 0 */
};

/* What the functions that take a `context` call for each series, in ascending order. */
typedef struct error *totals_visit_fn(void *context, const struct series_totals *totals);

struct totals_builder {
    struct arena *arena;
    int64_t origin;
    VECTOR(struct source_span) spans;
    VECTOR(struct keyed_subtotal) minutes, sets;
    struct map set_numbers;
    uint64_t samples;
    bool has_huge_values; /* then the spans are right, but the sums may not be */
};

/* The origin is any time near those of the profiles. */
static inline struct totals_builder totals_builder_in(struct arena *arena, int64_t origin)
{
    return (struct totals_builder){.arena = arena, .origin = origin};
}

/* False on failure. */
MUST_CHECK bool totals_add(struct totals_builder *builder, const struct part *part);
/* Empty if totals by set would not be much smaller than the samples. Call once for each kind. */
MUST_CHECK struct error *totals_encode(struct totals_builder *builder, enum totals_kind kind,
                                       struct text *blob);
/* Appends the minutes in which there are events, or profiles with none. They may repeat. False on
 * failure. */
MUST_CHECK bool totals_list_minutes(const struct totals_builder *builder, u64_vector *minutes);

MUST_CHECK struct error *totals_decode(struct budget *budget, struct text blob, int64_t origin,
                                       totals_visit_fn *visit, void *context);

/* Rounds down. */
static inline int64_t minute_of(int64_t time)
{
    return time / MINUTE - (time % MINUTE < 0);
}

/* The span of the profile that a part belongs to. */
struct source_span span_of_part(const struct part *part);
