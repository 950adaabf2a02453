/* Which samples are due to be summarized. */
#pragma once

#include "storage/summary/blocks.h"

/* How many samples a chunk has, if there are enough. The ends of a time range are read from the
 * samples of a chunk each, while larger chunks take less work for each sample. */
#define CHUNK_SAMPLES 600000

struct summary_backlog {
    uint64_t chunk_samples; /* in chunks that are due */
    uint64_t new_samples;   /* in no chunk yet */
    bool is_large;          /* those are too many to read quickly */
    bool is_late;           /* some of them are from an hour that is over */
};

MUST_CHECK struct error *summary_backlog_read(struct database *db, struct summary_backlog *backlog);

static inline uint64_t summary_backlog_due(const struct summary_backlog *backlog)
{
    return backlog->chunk_samples +
           (backlog->is_large || backlog->is_late ? backlog->new_samples : 0);
}

/* Periods that end by this time are over: their profiles have had time to arrive. */
int64_t summary_closed_until(void);
