/* The writer's side of the indexes. Ingest notes only what readers cannot do without, which takes a
 * write when a series is new to a stretch of the store. Upkeep builds the rest an epoch at a time,
 * once that epoch is full, so that no commit pays for an index. */
#pragma once

#include "model/entry_kind.h"
#include "storage/format/schema.h"
#include "storage/read/reader.h"

/* What the writer remembers having noted. Zeroed is empty. It must be cleared when a transaction is
 * rolled back. */
struct indexer {
    struct arena arena;
    struct map noted;
    uint64_t open_epoch; /* plus 1 */
};

void indexer_clear(struct indexer *indexer);

struct noted_profile {
    uint64_t id, series;
    const struct digest *digest;
    size_t index; /* in the batch */
    /* Zeroed at first, with room for each of the digest's sets, and shared by its profiles. */
    uint64_t *key_lists;
};

/* For each profile as it is written. */
MUST_CHECK struct error *indexer_note(struct indexer *indexer, struct database *db,
                                      const struct noted_profile *profile);
/* The same for stored profiles, whose first parts have ids from `first` to `last`. `reader` is on
 * `db`. */
MUST_CHECK struct error *indexer_note_stored(struct database *db, struct reader *reader,
                                             uint64_t first, uint64_t last);
/* To be called when dictionary entries are collected. */
MUST_CHECK struct error *indexer_note_erased(struct database *db, enum entry_kind kind,
                                             uint64_t first, uint64_t last);

/* Does one task, if one is due, in a transaction of its own. `next_id` has the first free ids. */
MUST_CHECK struct error *indexer_step(struct indexer *indexer, struct database *db,
                                      const uint64_t next_id[ENTRY_KINDS], bool *worked);
