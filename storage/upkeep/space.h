/* Keeps the store's files within bounds: the WAL by checkpoints, and all together by refusing
 * writes that would pass the size limit or fill the disk. */
#pragma once

#include "storage/sqlite/database.h"

#define SPACE_MIN_SIZE 2000000

struct space {
    struct database *db;
    int descriptor;             /* of the store's file */
    uint64_t max_file, max_wal; /* UINT64_MAX without a size limit */
    size_t step_bytes;          /* about how much one step of upkeep may write */

    uint64_t wal;          /* bytes in the WAL */
    uint64_t copied;       /* of those, the ones that are in the file too */
    int64_t progress_time; /* when a checkpoint last got further, or had nothing to do */
    int64_t checkpoint_time, wait_time; /* of the last attempt, and the last that waited in vain */
    uint64_t wal_at_checkpoint;
};

struct usage {
    uint64_t file, used; /* bytes, the WAL's changes included */
};

MUST_CHECK struct error *space_init(struct space *space, struct database *db, int descriptor,
                                    uint64_t max_size);
MUST_CHECK struct error *space_usage(struct space *space, struct usage *usage);

/* Checkpoints if it is time, outside a transaction. Fails with UNAVAILABLE if readers keep the WAL
 * too full for `bytes` more. It may wait for them for most of a second. */
MUST_CHECK struct error *space_prepare(struct space *space, uint64_t bytes);
/* Checkpoints ahead of time, at a moment when a reader that is seldom away is. It never waits. */
MUST_CHECK struct error *space_checkpoint_early(struct space *space);
/* Before a commit: whether there is room for what was written since `before`, which is `*growth`.
 * UNAVAILABLE if not now, and TOO_LARGE if never. */
MUST_CHECK struct error *space_admit(struct space *space, struct usage before, uint64_t *growth);
/* Gives some free pages back to the file system. Sets `*done` if none is left. */
MUST_CHECK struct error *space_shrink(struct space *space, bool *done);

/* How long a reader has kept checkpoints from getting further. */
int64_t space_stuck_for(const struct space *space);
