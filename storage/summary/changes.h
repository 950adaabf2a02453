/* Changes to the tables of summaries (blocks.h). Each runs in the caller's transaction. */
#pragma once

#include "storage/summary/blocks.h"

/* A summary that is ready to be stored. */
struct packed_summary {
    struct stored_summary outline; /* without its id, series and cells */
    struct text series, sample_keys, totals, cells;
    struct text layers[SUMMARY_MAX_LAYERS];
};

/* Fills in all but the layers, from the cells and the outline. Plain SQL reads the totals of what
 * `may_be_history`.
 */
MUST_CHECK struct error *summary_pack_cells(struct arena *arena, const cell_vector *cells,
                                            bool may_be_history, struct packed_summary *summary);

struct packed_block {
    struct summary_block outline; /* without its id and parent */
    VECTOR(struct packed_summary) summaries;
};

typedef VECTOR(struct packed_block) packed_block_vector;

/* Stores it as a root. */
MUST_CHECK struct error *block_insert(struct database *db, const struct packed_block *block,
                                      int64_t *id);

/* Makes a chunk of the parts from `next_part` on. It is due. */
MUST_CHECK struct error *chunk_append(struct database *db, uint64_t end_part, uint64_t samples);
/* Of one that is due: makes a chunk of its parts below `middle`, with so many samples. */
MUST_CHECK struct error *chunk_split(struct database *db, const struct summary_chunk *chunk,
                                     uint64_t middle, uint64_t samples);

/* The following do nothing if what their input was made from has changed since. */

MUST_CHECK struct error *chunk_store_blocks(struct database *db, const struct summary_chunk *chunk,
                                            const packed_block_vector *blocks);
/* Moves the horizon to `end_part`, within or at the end of the first chunk. History gets
 * `blocks`, or with NULL those that the chunk has. */
MUST_CHECK struct error *chunk_make_history(struct database *db, const struct summary_chunk *chunk,
                                            uint64_t end_part, const packed_block_vector *blocks);
/* Stores a block that was merged from `children`, when the state had these `edits`. Where some of
 * them had a parent, that is discarded. */
MUST_CHECK struct error *block_store_merged(struct database *db, uint64_t edits,
                                            const struct packed_block *block,
                                            const block_vector *children);

struct invalidated_parts {
    uint64_t first, end;
};

/* Call it when a profile changes or is deleted. `*done`, which is zeroed for each transaction,
 * remembers the parts for which another call would do nothing. */
MUST_CHECK struct error *summaries_invalidate(struct database *db, uint64_t part,
                                              struct invalidated_parts *done);
/* Call it after retention or the size limit has dropped profiles, the last of which had this id. */
MUST_CHECK struct error *summaries_note_expiry(struct database *db, uint64_t part);

/* For the files of this folder. A discarded block counts no more, and history_step deletes it. */

MUST_CHECK struct error *summary_insert(struct database *db, uint64_t block,
                                        const struct packed_summary *summary);
MUST_CHECK struct error *summary_delete(struct database *db, uint64_t id);
/* Makes it a root, by discarding its ancestors. */
MUST_CHECK struct error *block_detach(struct database *db, uint64_t id);
/* Detaches it, and discards it with its descendants. */
MUST_CHECK struct error *block_discard(struct database *db, uint64_t id);
MUST_CHECK struct error *block_discard_children(struct database *db, uint64_t id);
/* Has the dictionary entries collected that history no longer uses. */
MUST_CHECK struct error *history_note_loss(struct database *db);
