/* The time index. An epoch's windows are divided into segments by the hours of their events, so a
 * sender with a wrong clock has segments of its own, and blurs no others. */
#pragma once

#include "storage/index/totals.h"
#include "storage/read/scan.h"

struct segment {
    uint64_t id, epoch;
    /* If not, it stands for a whole epoch whose parts must be read, and has no totals. */
    bool is_indexed;
    bool has_sums;            /* false if only the spans of its totals can be trusted */
    int64_t earliest, latest; /* bounds on its windows' events, both inclusive */
    part_range_vector parts;
};

struct segment_search {
    int64_t from, to;         /* INT64_MIN and INT64_MAX are no bound */
    const u64_vector *series; /* may be NULL */
};

/* The ids of at least the segments that have an event in range, of one of the series. They are in
 * the order of their epochs. */
MUST_CHECK struct error *segments_find(struct database *db, struct arena *arena,
                                       struct segment_search search, u64_vector *ids);
/* Appends only those that are not indexed, whatever their series. */
MUST_CHECK struct error *segments_find_unindexed(struct database *db, struct arena *arena,
                                                 struct segment_search search, u64_vector *ids);
uint64_t segment_epoch(uint64_t id);
/* Reuses the vector of a `segment` that is zeroed or was read before. */
MUST_CHECK struct error *segment_read(struct database *db, struct arena *arena, uint64_t id,
                                      struct segment *segment);
/* `*found` is false if the segment has no totals of this kind. */
MUST_CHECK struct error *segment_visit_totals(struct database *db, struct budget *budget,
                                              uint64_t id, enum totals_kind kind,
                                              totals_visit_fn *visit, void *context, bool *found);
/* Whether these series have so few parts in an epoch that those are cheaper to read than its
 * totals, which may be of thousands of series. */
MUST_CHECK struct error *epoch_has_few_parts_of(struct database *db, uint64_t epoch,
                                                const u64_vector *series, bool *are_few);
/* Appends the series that have parts in an epoch, in order. */
MUST_CHECK struct error *epoch_list_series(struct database *db, struct arena *arena, uint64_t epoch,
                                           u64_vector *series);

/* Replaces the segments of an epoch, and gives its series as an id list in `arena`. `reader` is on
 * the writer's connection `db`. */
MUST_CHECK struct error *segments_build(struct database *db, struct reader *reader, uint64_t epoch,
                                        struct arena *arena, u64_vector *series);

/* What the files of the time index share. */
#define SEGMENT_BITS 12

static inline int64_t hour_of(int64_t time)
{
    return time / HOUR - (time % HOUR < 0);
}
