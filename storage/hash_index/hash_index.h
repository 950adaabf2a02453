/* Finds the id of an entry by its content hash, exactly, in bounded memory, and hands out new ids.
 *
 * The newest entries are only in `recent`. They are not on disk as hashes at all: opening the store
 * works them out again from their rows (rebuild.h). When there are enough, they become a run, and
 * `cache` keeps those of the runs that were wanted lately. */
#pragma once

#include "storage/format/entry.h"
#include "storage/format/live_set.h"
#include "storage/hash_index/runs.h"

/* A collection in progress (gc.h). It has dealt with each kind's ids from `swept` up to
 * `limit`: those that are not marked are gone. */
struct collection {
    bool is_running;
    struct live_set live;
    uint64_t swept[ENTRY_KINDS], limit[ENTRY_KINDS];
};

struct hash_index {
    struct database *db;
    uint64_t next_id[ENTRY_KINDS];
    uint64_t in_runs[ENTRY_KINDS]; /* the ids below this are */

    struct id_table recent, cache;
    size_t max_recent, max_run; /* the latter is for a new run */
    struct runs runs;
    uint64_t maybe_gone[ENTRY_KINDS]; /* below this id, an entry in a run may have lost its row */

    /* From the hash of a stack's beginning to a stack that has it, tagged with how many bases lie
     * behind that one. Only a cache: a miss costs space, never exactness. */
    struct id_table beginnings;

    struct collection collection;

    /* To undo the transaction in progress. */
    uint64_t committed_id[ENTRY_KINDS];
    struct arena undo_arena;
    VECTOR(struct id_slot) undo;
};

/* `step_bytes` is about how much one step of upkeep may write. */
MUST_CHECK struct error *hash_index_init(struct hash_index *hash_index, struct database *db,
                                         size_t memory, size_t step_bytes);
void hash_index_deinit(struct hash_index *hash_index);
size_t hash_index_memory(const struct hash_index *hash_index);

static inline void hash_index_prefetch(const struct hash_index *hash_index, struct hash hash)
{
    id_table_prefetch(&hash_index->recent, hash);
    id_table_prefetch(&hash_index->cache, hash);
}

/* A guess, for deciding what to prefetch. */
static inline bool hash_index_has_at_hand(const struct hash_index *hash_index, struct hash hash)
{
    return id_table_get(&hash_index->recent, hash).rest ||
           id_table_get(&hash_index->cache, hash).rest;
}

/* `*id` is 0 if there is no such entry. One that is found is safe from the collection in progress.
 * A profile that is found may have been deleted. `location` is as for runs_find. */
MUST_CHECK struct error *hash_index_find_with(struct hash_index *hash_index, enum entry_kind kind,
                                              struct hash hash, uint64_t location, uint64_t *id);

MUST_CHECK static inline struct error *
hash_index_find(struct hash_index *hash_index, enum entry_kind kind, struct hash hash, uint64_t *id)
{
    return hash_index_find_with(hash_index, kind, hash, 0, id);
}

/* Records an entry that the transaction in progress writes. */
MUST_CHECK struct error *hash_index_add(struct hash_index *hash_index, enum entry_kind kind,
                                        struct hash hash, uint64_t id);
/* Saves an entry from the collection in progress. `*is_live` is false if that comes too late. */
MUST_CHECK struct error *hash_index_keep(struct hash_index *hash_index, enum entry_kind kind,
                                         uint64_t id, bool *is_live);

/* Ends the transaction as database_end does, and the hash index's part in it. */
MUST_CHECK struct error *hash_index_end(struct hash_index *hash_index, struct error *err);
/* To be called in each transaction that deletes rows, so that their ids are never given out again.
 */
MUST_CHECK struct error *hash_index_note_deletion(struct hash_index *hash_index);

/* Writes `recent` as a run, if it is full, in a transaction of its own. `can_wait` puts that off
 * for as long as memory allows. */
MUST_CHECK struct error *hash_index_flush(struct hash_index *hash_index, bool can_wait);
/* One step of runs_step. */
MUST_CHECK struct error *hash_index_step(struct hash_index *hash_index, bool *worked);
/* Ends the collection, finished or not, and forgets what it deleted. */
void hash_index_end_collection(struct hash_index *hash_index);
