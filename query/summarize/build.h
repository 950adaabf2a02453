/* Makes blocks of summaries in memory, from samples or from other blocks. The session names their
 * frames, and must read the same data. The results are in `arena`. */
#pragma once

#include "query/engine/session.h"
#include "query/summarize/draft.h"
#include "storage/read/reader.h"
#include "storage/summary/summary_reader.h"

struct build {
    struct reader *reader;           /* for build_from_samples */
    struct summary_reader summaries; /* for build_from_blocks */
    struct session *session;
    struct sizing sizing;
    int64_t slot; /* for build_from_samples: the most time that a cell has; it divides a minute */
    struct arena *arena;
};

/* A block for each hour in which the parts from `first_part` up to `end_part` have events. They
 * belong to `chunk`, or with 0 to history. */
MUST_CHECK struct error *build_from_samples(const struct build *build, uint64_t first_part,
                                            uint64_t end_part, uint64_t chunk,
                                            packed_block_vector *blocks);

MUST_CHECK struct error *build_from_blocks(const struct build *build, const block_vector *children,
                                           enum summary_level level, struct packed_block *block);
