/* Finds parts through the indexes, in order of arrival. */
#pragma once

#include "storage/part.h"
#include "storage/reader.h"

/* Start from SCAN_ALL. A part that passes may hold samples that do not: the caller looks. */
struct scan {
    int64_t from, to;       /* its window may have an event in [from, to); INT64_MAX is no bound */
    uint64_t first_part;    /* its id is at least this */
    uint64_t last_part;     /* and at most this */
    struct text profile_id; /* bytes, unless empty */
    struct text trace_id;   /* bytes, unless empty: one of its samples links there */
    struct text span_id;    /* the same; without a trace id, this reads every link in range */

    /* May be NULL. Asked before parts are read, and again for the same series now and then. */
    struct error *(*wants_series)(void *context, uint64_t series, bool *wanted);
    /* The part lasts until it returns. It may use the reader, but start no other scan_parts.
     * Setting `*stop` ends the scan. */
    struct error *(*visit)(void *context, const struct part *part, bool *stop);
    void *context;
};

#define SCAN_ALL .from = INT64_MIN, .to = INT64_MAX, .last_part = INT64_MAX

MUST_CHECK struct error *scan_parts(struct reader *reader, const struct scan *scan);

/* The links that part_links counts: `links[1]` to `links[*count - 1]`. `links[0]` is absent. The
 * ids are copied into the arena. */
MUST_CHECK struct error *scan_links(struct reader *reader, const struct part *part,
                                    struct arena *arena, struct link links[PART_MAX_SAMPLES + 1],
                                    size_t *count);
