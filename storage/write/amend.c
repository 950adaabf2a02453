#include "storage/write/amend.h"

#include "storage/format/schema.h"
#include "storage/hash_index/rebuild.h"
#include "storage/index/indexer.h"
#include "storage/index/tasks.h"
#include "storage/summary/changes.h"
#include "storage/write/series_meaning.h"

#define UPDATE_PROFILE(assignments)                                                                \
    "UPDATE _parts NOT INDEXED SET " assignments " WHERE id >= ?1 AND id < coalesce("              \
    "(SELECT id FROM _parts WHERE id > ?1 AND profile_offset = 0 ORDER BY id LIMIT 1), 1 << 62)"

void amender_init(struct amender *amender, struct database *db, struct hash_index *hash_index)
{
    *amender = (struct amender){.db = db, .hash_index = hash_index};
    amender->digest.batch = &amender->batch;
}

void amender_deinit(struct amender *amender)
{
    reader_close(amender->reader);
    arena_deinit(&amender->arena);
}

/* Most transactions load nothing. */
static struct error *open_reader(struct amender *amender)
{
    struct error *err;
    if (amender->reader)
        return NULL;
    if ((err = reader_borrow(amender->db->connection, &amender->reader)) ||
        (err = batch_init(&amender->batch, &amender->arena)))
        return err;
    return batch_reader_create(amender->reader, &amender->batch, false, &amender->batch_reader);
}

struct error *amender_series(struct amender *amender, uint64_t id, struct series *series)
{
    struct error *err = open_reader(amender);
    return err ? err : batch_reader_series(amender->batch_reader, id, series);
}

struct error *amender_hash(struct amender *amender, enum entry_kind kind, uint64_t id,
                           struct hash *hash)
{
    struct error *err = open_reader(amender);
    return err ? err : hash_stored(amender->batch_reader, &amender->digest, kind, id, hash);
}

struct error *amend_announce(struct amender *amender, uint64_t profile)
{
    if (amender->hash_index && profile >= amender->hash_index->committed_id[ENTRY_PROFILE])
        return NULL; /* nothing has read it yet */
    struct error *err = index_task_add(amender->db, TASK_INDEX_EPOCH, profile >> EPOCH_BITS);
    err = err ? err : summaries_invalidate(amender->db, profile, &(struct invalidated_parts){0});
    return err ? err : database_run(amender->db, "UPDATE _store SET siblings = siblings + 1", "");
}

struct error *amend_redundancy(struct amender *amender, uint64_t profile, bool redundant)
{
    struct error *err =
        database_run(amender->db, UPDATE_PROFILE("flags = flags & ~?2 | ?3"), "iii", profile,
                     (int64_t)PART_REDUNDANT, (int64_t)(redundant ? PART_REDUNDANT : 0));
    return err ? err : amend_announce(amender, profile);
}

/* An `*id` of 0 takes the next that is free. */
static struct error *copy_series(struct amender *amender, uint64_t original,
                                 const struct profile *profile, uint64_t *id)
{
    struct error *err = database_run(
        amender->db,
        "INSERT INTO _series (id, " SERIES_SENT_COLUMNS ", kind, rank) "
        "SELECT nullif(?, 0), " SERIES_SENT_COLUMNS ", kind, rank FROM _series WHERE id = ?",
        "ii", *id, original);
    *id = (uint64_t)sqlite3_last_insert_rowid(amender->db->connection);
    return err ? err : series_meaning_update(amender->db, *id, &amender->batch, profile);
}

/* `profile` is the series `original` with another variant. */
static struct error *find_variant(struct amender *amender, uint64_t original,
                                  const struct profile *profile, uint64_t *id)
{
    struct hash_index *hash_index = amender->hash_index;
    *id = 0;
    if (!hash_index)
        return copy_series(amender, original, profile, id);

    /* A collection in progress reaches a copy's strings and sets only through the original. */
    struct error *err;
    if ((err = hash_index_keep(hash_index, ENTRY_SERIES, original, &(bool){false})) ||
        (err = digest_dictionary(&amender->digest)))
        return err;
    struct hash hash = digest_series(&amender->digest, profile);
    if ((err = hash_index_find(hash_index, ENTRY_SERIES, hash, id)) || *id)
        return err;
    *id = hash_index->next_id[ENTRY_SERIES]++;
    err = hash_index_add(hash_index, ENTRY_SERIES, hash, *id);
    return err ? err : copy_series(amender, original, profile, id);
}

struct error *amend_variant(struct amender *amender, uint64_t profile, unsigned bits)
{
    int64_t original;
    struct series series;
    struct error *err;
    if ((err = database_integer(amender->db, &original, "SELECT series_id FROM _parts WHERE id = ?",
                                "i", profile)) ||
        (err = amender_series(amender, (uint64_t)original, &series)) ||
        !(bits & ~series.profile.variant))
        return err;

    series.profile.variant |= bits;
    struct hash key = map_key((uint64_t)original, bits);
    if (map_get(&amender->variants, key) == MAP_ABSENT) {
        uint64_t id;
        if ((err = find_variant(amender, (uint64_t)original, &series.profile, &id)))
            return err;
        if (!map_put(&amender->arena, &amender->variants, key,
                     (uint32_t)amender->variant_ids.count) ||
            !vector_push(&amender->arena, &amender->variant_ids, id))
            return error_no_memory();
    }
    if ((err = database_run(amender->db, UPDATE_PROFILE("series_id = ?2"), "ii", profile,
                            amender->variant_ids.items[map_get(&amender->variants, key)])) ||
        (err = index_invalidate(amender->db, profile)) ||
        (err = indexer_note_stored(amender->db, amender->reader, profile, profile)))
        return err;
    return amend_announce(amender, profile);
}
