/* A block of summaries (storage/summary/blocks.h) as rows of _summaries. They go in one insert and
 * to one shard, so a block is there whole or not at all. It never changes: a newer one replaces it.
 */
#pragma once

#include "base/containers/hash.h"
#include "clickhouse/tables/schema.h"
#include "storage/summary/changes.h"

/* The column `kind`, and what `place` and `number` then hold. */
enum block_row {
    ROW_OF_BLOCK,   /* its first slot */
    ROW_OF_SUMMARY, /* the hash of its service; its index in the block */
    ROW_OF_LAYER,   /* the layer's number; its summary's index */
};

/* Each block has an empty ROW_OF_SUMMARY in this place, which tells a reader that it is there. */
#define PLACE_OF_PRESENCE 0

struct fleet_block {
    struct summary_block outline; /* its id is random, and 0 if there is no block */
    uint64_t day, first_slot;
    uint64_t signature; /* of what it was made from (period_tree.h) */
    int64_t version;    /* when it was written */
};

typedef VECTOR(struct fleet_block) fleet_block_vector;

/* The high half of a summary's subject. */
static inline uint32_t service_hash(struct text service_name)
{
    return (uint32_t)hash_text(service_name).low;
}

/* Writes it with a version above the one that it has. With `packed`, which may have no
 * summaries, it is a new block with a new id. Without, only the outline of an old one changes. */
MUST_CHECK struct error *fleet_store_block(struct clickhouse *client, struct fleet_block block,
                                           const struct packed_block *packed);

/* These read the column `data`. The summary's cells are left packed. */
MUST_CHECK struct error *block_row_read(struct text data, struct fleet_block *block);
MUST_CHECK struct error *summary_row_read(struct arena *arena, struct text data,
                                          struct packed_summary *summary);
