/* Brings a store of an older format up to date, in commits that each leave it whole.
 *
 * The first commit adds the new tables, after which the store takes profiles again. Backfills then
 * derive what the new format keeps for the old rows; until they are done, the old views stay, and
 * readers wait. Last, the old rows get their checksums. */
#pragma once

#include "storage/format/checksums.h"
#include "storage/hash_index/hash_index.h"

struct upgrade_state {
    bool is_unfinished;
    bool is_backfilling;
    double done; /* from 0 to 1 */
};

/* The first commit, for a store of format 1. */
MUST_CHECK struct error *upgrade_begin(struct database *db);
MUST_CHECK struct error *upgrade_state(struct database *db, struct upgrade_state *state);
/* Works for about `time`, and commits. On an overlay, which is only backfilled, `hash_index` and
 * `checksums` are NULL. */
MUST_CHECK struct error *upgrade_step(struct database *db, struct hash_index *hash_index,
                                      struct checksums *checksums, int64_t time);

/* Tells reader_open that this process's writer is backfilling, and when it has stopped. */
void upgrade_announce(bool is_backfilling);
