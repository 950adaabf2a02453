/* Takes series and times out of history. There are no samples to build it from again, so its
 * summaries are rewritten without those cells and their picks. */
#pragma once

#include "storage/summary/changes.h"
#include "storage/summary/summary_reader.h"

struct erasure {
    const u64_vector *series; /* sorted; NULL is all */
    bool skip_redundant;
    int64_t from, to; /* INT64_MAX is no bound */

    uint64_t next_block, next_summary; /* how far it has come; 0 at first */
    bool done;
};

struct erased_summary {
    bool is_changed; /* the other fields count only then */
    bool is_empty;
    uint64_t events; /* that it has lost */
    struct packed_summary rest;
};

/* Works out in `arena` what is left of one summary. */
MUST_CHECK struct error *summary_erase(struct summary_reader reader, const struct erasure *erasure,
                                       const struct stored_summary *summary, struct arena *arena,
                                       struct erased_summary *result);

/* Goes on for some milliseconds, in the caller's transaction. */
MUST_CHECK struct error *history_erase_step(struct database *db, struct erasure *erasure);

/* Erases what is before `limit` from one summary of a block that reaches back before `overdue`, or
 * if none does, brings the block's bounds up to date. */
MUST_CHECK struct error *history_trim(struct database *db, uint64_t block, int64_t overdue,
                                      int64_t limit);
