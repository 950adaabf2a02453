/* Finds parts through the indexes, in order of arrival. */
#pragma once

#include "storage/format/part.h"
#include "storage/read/reader.h"

#define SCAN_MEMO_EPOCHS 128

/* What scans remember of the epochs that they have read: which series each part belongs to, and its
 * outline. It holds a few megabytes at most. Zeroed is empty. */
struct scan_memo {
    struct reader_versions versions;
    struct budget *budget;
    struct epoch_memo *epochs[SCAN_MEMO_EPOCHS];
};

/* Call it for each new snapshot. It forgets what may have changed. */
void scan_memo_check(struct scan_memo *memo, const struct reader_versions *versions,
                     struct budget *budget);
void scan_memo_clear(struct scan_memo *memo);

/* Ids of parts, both inclusive. */
struct part_range {
    uint64_t first, last;
};

typedef VECTOR(struct part_range) part_range_vector;

/* The first epoch that may have a part from this id on. A profile may reach past its epoch's ids.
 */
MUST_CHECK struct error *scan_epoch_of(struct database *db, uint64_t part, uint64_t *epoch);
/* The parts of an epoch. Its `last` is 0 if there are none. */
MUST_CHECK struct error *scan_epoch_range(struct database *db, uint64_t epoch,
                                          struct part_range *range);

/* Start from SCAN_ALL. A part that passes may hold samples that do not: the caller looks. */
struct scan {
    int64_t from, to;       /* its window may have an event in [from, to); INT64_MAX is no bound */
    uint64_t first_part;    /* its id is at least this */
    uint64_t last_part;     /* and at most this */
    struct text profile_id; /* bytes, unless empty */
    struct text trace_id;   /* bytes, unless empty: one of its samples links there */
    struct text span_id;    /* the same; without a trace id, this reads every link in range */

    /* If set, only these parts of one epoch, in order. Not with a profile id or a trace id. */
    const part_range_vector *ranges;

    /* May be NULL. Asked before parts are read, and again for the same series now and then. */
    struct error *(*wants_series)(void *context, uint64_t series, bool *wanted);
    /* The part lasts until it returns. It may use the reader, but start no other scan_parts.
     * Setting `*stop` ends the scan. */
    struct error *(*visit)(void *context, const struct part *part, bool *stop);
    void *context;

    /* These may be NULL, and speed up a scan that has `wants_series` and no ids. Where
     * `outline_suffices`, a part may be a mere outline: its id, profile, series, window, samples,
     * redundant, has_times and profile_total. */
    struct scan_memo *memo;
    bool (*outline_suffices)(void *context, const struct window *window);
    const u64_vector *series; /* all that `wants_series` is true of */
};

#define SCAN_ALL .from = INT64_MIN, .to = INT64_MAX, .last_part = INT64_MAX

MUST_CHECK struct error *scan_parts(struct reader *reader, const struct scan *scan);
/* The same for a scan of just `first_part` to `last_part`, through no index. */
MUST_CHECK struct error *scan_part_range(struct reader *reader, const struct scan *scan);

/* The links that part_links counts: `links[1]` to `links[*count - 1]`. `links[0]` is absent. The
 * ids are copied into the arena. */
MUST_CHECK struct error *scan_links(struct reader *reader, const struct part *part,
                                    struct arena *arena, struct link links[PART_MAX_SAMPLES + 1],
                                    size_t *count);
