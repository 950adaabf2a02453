#include "storage/hash_index/rebuild.h"

#include "model/digest.h"
#include "storage/read/batch_reader.h"

static struct error *hash_stored(struct loader *loader, struct digest *digest, enum entry_kind kind,
                                 uint64_t id, struct hash *hash)
{
    struct error *err;
    struct indices list = {0};
    struct series series;
    uint32_t index = 0;
    if (kind == ENTRY_SERIES)
        err = loader_series(loader, id, &series);
    else if (kind == ENTRY_STACK)
        err = loader_frames(loader, id, &list);
    else if (kind == ENTRY_SET)
        err = loader_attribute_set(loader, id, &list);
    else
        err = loader_entry(loader, kind, id, &index);
    if (err || (err = digest_dictionary(digest)))
        return err;

    *hash = kind == ENTRY_SERIES  ? digest_series(digest, &series.profile)
            : kind == ENTRY_STACK ? digest_stack(digest, list)
            : kind == ENTRY_SET   ? digest_set(digest, list, NULL)
                                  : digest->hashes[kind].items[index];
    return NULL;
}

static struct error *remember(struct catalog *catalog, enum entry_kind kind, struct hash hash,
                              uint64_t id)
{
    return id_table_put(&catalog->recent, id_slot(hash, kind, id)) ? NULL : error_no_memory();
}

/* The entries that were loaded are kept for those that refer to them, up to `memory`. */
static struct error *recover_some(struct catalog *catalog, struct reader *reader, size_t memory,
                                  enum entry_kind *kind, uint64_t *next, bool *done)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct batch batch;
    struct digest digest = {.batch = &batch};
    struct loader *loader;
    struct error *err;
    if ((err = batch_init(&batch, &arena)) || (err = loader_create(reader, &batch, false, &loader)))
        return err;

    for (; *kind > ENTRY_PROFILE; *next = catalog->in_runs[--*kind]) {
        SCOPED(rows_deinit)
        struct rows rows = rows_start(catalog->db, entry_tables[*kind].ids, "i", *next);
        while (rows_next(&rows)) {
            uint64_t id = (uint64_t)rows_integer(&rows, 0);
            struct hash hash;
            if ((err = hash_stored(loader, &digest, *kind, id, &hash)) ||
                (err = remember(catalog, *kind, hash, id)))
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

static struct error *recover_profiles(struct catalog *catalog)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        catalog->db, "SELECT id, identity FROM _parts WHERE id >= ? AND profile_offset = 0", "i",
        catalog->in_runs[ENTRY_PROFILE]);
    while (rows_next(&rows)) {
        struct text identity = rows_text(&rows, 1);
        struct hash fingerprint;
        if (identity.size < sizeof(fingerprint))
            continue;
        memcpy(&fingerprint, identity.data + identity.size - sizeof(fingerprint),
               sizeof(fingerprint));
        struct error *err = remember(catalog, ENTRY_PROFILE, digest_key(fingerprint),
                                     (uint64_t)rows_integer(&rows, 0));
        if (err)
            return err;
    }
    return rows_finish(&rows);
}

struct error *recover_catalog(struct catalog *catalog)
{
    struct reader *reader;
    struct error *err = reader_borrow(catalog->db->connection, &reader);
    if (err)
        return err;
    err = reader_begin(reader);
    enum entry_kind kind = ENTRY_KINDS - 1;
    uint64_t next = catalog->in_runs[kind];
    /* The caches are still empty, so their memory is free. */
    size_t memory = catalog->cache.max_bytes + catalog->beginnings.max_bytes;
    for (bool done = false; !err && !done;)
        err = recover_some(catalog, reader, memory, &kind, &next, &done);
    if (!err)
        err = recover_profiles(catalog);
    reader_close(reader);
    return err;
}
