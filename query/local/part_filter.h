/* Applies a source_filter to the parts of a store's file. */
#pragma once

#include "query/source/numbering.h"
#include "query/source/source.h"
#include "storage/read/scan.h"

#define SAMPLE_DROPPED UINT32_MAX

/* What passes of one part. */
struct filtered_part {
    const struct part *part;
    const struct source_choice *series;
    bool is_new_profile; /* the first part seen of a profile that passes the times and ids */
    bool whole_profile;  /* every event of the profile passes, and `groups` is not set */
    bool cut;            /* some events may be out of range; `times` and `owners` are set */
    uint32_t groups[PART_MAX_SAMPLES]; /* of each sample, or SAMPLE_DROPPED */
    int64_t times[PART_MAX_OBSERVATIONS];
    uint64_t owners[PART_MAX_OBSERVATIONS];
};

/* Set the first block, and zero the rest. */
struct part_filter {
    struct reader *reader;
    struct scan_memo *memo;
    const struct query *query; /* for progress */
    struct arena *arena;
    const struct source_filter *filter;
    struct scan_share share;
    bool any_series; /* ignores the filter's series, and leaves `filtered.series` NULL */
    struct error *(*visit)(void *context, struct filtered_part *filtered, bool *stop);
    /* May be NULL. If true, the parts of whole profiles may come without their data. */
    bool (*totals_suffice)(void *context, const struct window *window);
    void *context;

    struct numbering series, parts_seen, profiles_seen;
    struct map pairs, ids;
    uint64_t last_profile, samples, parts;
    struct filtered_part filtered;
};

/* Indexes the filter. */
MUST_CHECK struct error *part_filter_prepare(struct part_filter *part_filter);

/* Visits the parts from id `first` to `last` that have an event which passes the times and ids, or
 * whose profile is empty. They come in order, unless part_filter_is_unordered. */
MUST_CHECK struct error *part_filter_run(struct part_filter *part_filter, uint64_t first,
                                         uint64_t last);
bool part_filter_is_unordered(const struct part_filter *part_filter);

/* Fills `part filter->filtered` for any part of a chosen series, and says whether part_filter_run
 * would visit. */
MUST_CHECK struct error *part_filter_apply(struct part_filter *part_filter, const struct part *part,
                                           bool *passes);

/* Whether any event passes all of the filter, or the profile is empty and passes. */
bool filtered_has_any(const struct filtered_part *filtered, const struct source_filter *filter);
