/* Applies a source_filter to the parts of a store's file. */
#pragma once

#include "query/source/numbering.h"
#include "query/source/source.h"
#include "storage/index/segments.h"

#define SAMPLE_DROPPED UINT32_MAX

/* What passes of one part. */
struct filtered_part {
    const struct part *part;
    const struct source_choice *series;
    int64_t weight;      /* of a snapshot, besides that of its series; else 1 */
    bool is_new_profile; /* the first part seen of a profile that passes the times and ids */
    bool whole_profile;  /* every event of the profile passes, and `groups` is not set */
    bool cut;            /* some events may be out of range; `times` and `owners` are set */
    uint32_t groups[PART_MAX_SAMPLES]; /* of each sample, or SAMPLE_DROPPED */
    int64_t times[PART_MAX_OBSERVATIONS];
    uint64_t owners[PART_MAX_OBSERVATIONS];
};

/* Remembers a number for some of the series and sets that were met last. Zeroed is empty. */
struct pair_memo {
    struct remembered_pair {
        uint64_t series, set;
        uint32_t number;
    } slots[2048];
};

/* The pair's place. If it is new there, it has taken that of another. */
static inline struct remembered_pair *pair_memo_find(struct pair_memo *memo, uint64_t series,
                                                     uint64_t set, bool *is_new)
{
    struct remembered_pair *slot = &memo->slots[(set + series * 97) % ARRAY_SIZE(memo->slots)];
    *is_new = slot->series != series || slot->set != set;
    slot->series = series;
    slot->set = set;
    return slot;
}

struct part_filter_options {
    const struct source_filter *filter;
    bool any_series; /* ignores the filter's series, and leaves `filtered.series` NULL */
    /* Several filters can share the work: each takes every `shares`th epoch. 0 takes all. */
    size_t share, shares;

    struct error *(*visit)(void *context, struct filtered_part *filtered, bool *stop);
    /* May be NULL. If true, the parts of whole profiles may come without their data. */
    bool (*totals_suffice)(void *context, const struct window *window);
    /* May be NULL. Is offered each segment with totals of which the filter takes all events, but
     * for their series, sets and redundancy. If it sets `*done`, those parts are not visited. */
    struct error *(*visit_segment)(void *context, const struct segment *segment, bool *done);
    void *context;
};

struct part_filter {
    struct part_filter_options options;
    struct reader *reader;
    struct scan_memo *memo;
    const struct query *query; /* for progress */
    struct arena *arena;

    struct numbering series, parts_seen, profiles_seen;
    struct map pairs, ids;
    struct pair_memo *recent_groups;
    uint64_t last_profile, samples, parts;
    bool stopped;
    struct filtered_part filtered;
};

/* `connection` is a local one. */
MUST_CHECK struct error *part_filter_init(struct part_filter *part_filter,
                                          struct source_connection *connection, struct arena *arena,
                                          struct part_filter_options options);

/* Visits the parts from id `first` to `last` that have an event which passes the times and ids, or
 * whose profile is empty. They come in order, unless part_filter_is_unordered. */
MUST_CHECK struct error *part_filter_run(struct part_filter *part_filter, uint64_t first,
                                         uint64_t last);
/* Both of those, over all parts. */
MUST_CHECK struct error *part_filter_all(struct source_connection *connection, struct arena *arena,
                                         struct part_filter_options options);
bool part_filter_is_unordered(const struct source_filter *filter);

/* The filter's choice of the series that these totals are of, or NULL if it leaves them out. */
const struct source_choice *part_filter_choice(const struct part_filter *part_filter,
                                               const struct series_totals *totals);
/* Of a filter with pairs: the group of these samples, or SAMPLE_DROPPED. */
uint32_t part_filter_group(struct part_filter *part_filter, uint64_t series, uint64_t set);
/* Visits the totals of a segment that was offered. `*found` is false if it has none of this kind.
 */
MUST_CHECK struct error *part_filter_visit_totals(struct part_filter *part_filter,
                                                  const struct segment *segment,
                                                  enum totals_kind kind, totals_visit_fn *visit,
                                                  bool *found);

/* Fills `part_filter->filtered` for any part of a chosen series, and says whether part_filter_run
 * would visit. */
MUST_CHECK struct error *part_filter_apply(struct part_filter *part_filter, const struct part *part,
                                           bool *passes);

/* Whether any event passes all of the filter, or the profile is empty and passes. */
bool filtered_has_any(const struct filtered_part *filtered, const struct source_filter *filter);
