#include "storage/hash_index/rebuild.h"

struct error *hash_stored(struct batch_reader *batch_reader, struct digest *digest,
                          enum entry_kind kind, uint64_t id, struct hash *hash)
{
    struct error *err;
    struct indices list = {0};
    struct series series;
    uint32_t index = 0;
    if (kind == ENTRY_SERIES)
        err = batch_reader_series(batch_reader, id, &series);
    else if (kind == ENTRY_STACK)
        err = batch_reader_frames(batch_reader, id, &list);
    else if (kind == ENTRY_SET)
        err = batch_reader_attribute_set(batch_reader, id, &list);
    else
        err = batch_reader_entry(batch_reader, kind, id, &index);
    if (err || (err = digest_dictionary(digest)))
        return err;

    *hash = kind == ENTRY_SERIES  ? digest_series(digest, &series.profile)
            : kind == ENTRY_STACK ? digest_stack(digest, list)
            : kind == ENTRY_SET   ? digest_set(digest, list, NULL)
                                  : digest->hashes[kind].items[index];
    return NULL;
}

static struct error *remember(struct hash_index *hash_index, enum entry_kind kind, struct hash hash,
                              uint64_t id)
{
    return id_table_put(&hash_index->recent, id_slot(hash, kind, id)) ? NULL : error_no_memory();
}

/* The entries that were loaded are kept for those that refer to them, up to `memory`. */
static struct error *recover_some(struct hash_index *hash_index, struct reader *reader,
                                  size_t memory, enum entry_kind *kind, uint64_t *next, bool *done)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct batch batch;
    struct digest digest = {.batch = &batch};
    struct batch_reader *batch_reader;
    struct error *err;
    if ((err = batch_init(&batch, &arena)) ||
        (err = batch_reader_create(reader, &batch, false, &batch_reader)))
        return err;

    for (; *kind > ENTRY_PROFILE; *next = hash_index->in_runs[--*kind]) {
        SCOPED(rows_deinit)
        struct rows rows = rows_start(hash_index->db, entry_tables[*kind].ids, "i", *next);
        while (rows_next(&rows)) {
            uint64_t id = (uint64_t)rows_integer(&rows, 0);
            struct hash hash;
            if ((err = hash_stored(batch_reader, &digest, *kind, id, &hash)) ||
                (err = remember(hash_index, *kind, hash, id)))
                return err;
            *next = id + 1;
            if (arena.size > memory)
                return NULL;
        }
        if ((err = rows_finish(&rows)))
            return err;
    }
    *done = true;
    return NULL;
}

static struct error *recover_profiles(struct hash_index *hash_index)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        hash_index->db, "SELECT id, identity FROM _parts WHERE id >= ? AND profile_offset = 0", "i",
        hash_index->in_runs[ENTRY_PROFILE]);
    while (rows_next(&rows)) {
        struct text identity = rows_text(&rows, 1);
        struct hash fingerprint;
        if (identity.size < sizeof(fingerprint))
            continue;
        memcpy(&fingerprint, identity.data + identity.size - sizeof(fingerprint),
               sizeof(fingerprint));
        struct error *err = remember(hash_index, ENTRY_PROFILE, digest_key(fingerprint),
                                     (uint64_t)rows_integer(&rows, 0));
        if (err)
            return err;
    }
    return rows_finish(&rows);
}

struct error *hash_index_rebuild(struct hash_index *hash_index)
{
    struct reader *reader;
    struct error *err = reader_borrow(hash_index->db->connection, &reader);
    if (err)
        return err;
    err = reader_begin(reader);
    enum entry_kind kind = ENTRY_KINDS - 1;
    uint64_t next = hash_index->in_runs[kind];
    /* The caches are still empty, so their memory is free. */
    size_t memory = hash_index->cache.max_bytes + hash_index->beginnings.max_bytes;
    for (bool done = false; !err && !done;)
        err = recover_some(hash_index, reader, memory, &kind, &next, &done);
    if (!err)
        err = recover_profiles(hash_index);
    reader_close(reader);
    return err;
}
