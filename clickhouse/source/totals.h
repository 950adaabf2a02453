/* Keeps the totals of each profile and second, for the slots that were asked about lately. A page
 * asks for nearly the same range again and again, and then only the slots that have changed are
 * read. These totals give the series, the spans and the timelines of a short range, exactly. */
#pragma once

#include "query/source/source.h"

#define MAX_CACHED_SLOTS 32

struct second_total {
    int64_t time; /* at its start */
    int64_t value;
    int64_t events;
};

struct profile_totals {
    struct source_span span; /* of it alone; `redundant` is as its node knew it */
    uint64_t day, sequence, sibling, rank;
    uint32_t first_second, seconds;
};

struct slot_totals {
    uint64_t slot, services; /* the latter is a hash of their names, or 0 for all */
    uint64_t signature;
    int64_t read_at; /* 0 if the entry is not in use */
    bool is_too_large;
    struct arena arena;
    VECTOR(struct profile_totals) profiles; /* by series and time */
    VECTOR(struct second_total) seconds;
    unsigned ranks; /* a bit for each that a profile with a sibling has */
};

/* Zeroed is empty. */
struct totals_cache {
    struct slot_totals slots[MAX_CACHED_SLOTS];
};

void totals_cache_clear(struct totals_cache *cache);

/* The slots that a filter needs. They last until the next call. */
struct totals {
    const struct slot_totals *slots[MAX_CACHED_SLOTS];
    size_t count;
    bool can_answer; /* if not, ClickHouse must be asked */
};

MUST_CHECK struct error *totals_find(struct source_connection *connection,
                                     const struct source_filter *filter, struct totals *totals);

/* As the methods of a source, into `arena`. With `any_series`, the filter's `series` is not set. */
MUST_CHECK struct error *totals_find_series(const struct totals *totals, struct arena *arena,
                                            const struct source_filter *filter, bool any_series,
                                            u64_vector *series);
/* Either result may be NULL. The sums must be those that totals_have_sums. */
MUST_CHECK struct error *totals_sum(const struct totals *totals, struct arena *arena,
                                    const struct source_filter *filter,
                                    const struct source_grouping *grouping, sum_vector *sums,
                                    span_vector *spans);

static inline bool totals_have_sums(const struct source_grouping *grouping)
{
    return !grouping->by_stack && grouping->step % SECOND == 0 && grouping->origin % SECOND == 0;
}
