#include "storage/store.h"

#include "storage/format/definitions.h"
#include "storage/format/schema.h"
#include "storage/hash_index/rebuild.h"
#include "storage/summary/erase.h"
#include "storage/summary/history.h"
#include "storage/upkeep/deletion.h"
#include "storage/upkeep/upkeep.h"
#include "storage/write/ingest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long a write may spend making room before it is refused. */
#define ROOM_TIME (300 * MILLISECOND)
/* So that it keeps up, upkeep gets a quarter of the time that the writes took, up to this. */
#define UPKEEP_TIME (200 * MILLISECOND)

struct store {
    int descriptor; /* holds the lock */
    struct database db;
    struct files files;
    struct checksums checksums;
    uint64_t identity;
    struct hash_index hash_index;
    struct ingest_memory ingest_memory;
    struct space space;
    struct upkeep upkeep;
    struct store_stats stats;
    int64_t time_writing; /* since the last upkeep */
};

/* A flock belongs to the file, under any name, and SQLite's own locks do not touch it. */
static struct error *lock_file(struct store *store, const char *path)
{
    struct stat file;
    if ((store->descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
        fstat(store->descriptor, &file))
        return error_from_errno("cannot open it for writing");
    if (!S_ISREG(file.st_mode))
        return error_new(ERROR_INVALID, "it is not a file");
    if (!flock(store->descriptor, LOCK_EX | LOCK_NB))
        return schema_verify_header(store->descriptor);
    if (errno != EWOULDBLOCK)
        return error_from_errno("cannot lock it");
    return error_new(ERROR_BUSY, "it is in use by another profstore; stop that one, or choose "
                                 "another file with --db");
}

static struct error *open_database(struct store *store, const char *path, size_t cache)
{
    struct database *db = &store->db;
    int64_t version;
    struct error *err = database_open(db, path, SQLITE_OPEN_READWRITE);
    if (err)
        return err;
    sqlite3_busy_timeout(db->connection, 10000);
    /* Until the file is known to be ours, closing must not copy its WAL into it. */
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if ((err = schema_verify(db, &version)) || (!version && (err = definitions_create(db))))
        return err;
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

    /* Debian's SQLite would overwrite every page that is freed. */
    char pragmas[256];
    snprintf(pragmas, sizeof(pragmas),
             "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
             "PRAGMA cache_size = -%zu",
             cache / KIB);
    if ((err = database_script(db, pragmas)) ||
        (err = files_init(&store->files, db, store->descriptor)) ||
        (version == 1 && (err = upgrade_begin(db))) ||
        (err = checksums_init(&store->checksums, db)))
        return err;
    checksums_follow_changes(&store->checksums);
    return NULL;
}

static struct error *start(struct store *store, const struct store_options *options)
{
    size_t cache = MIN(options->memory / 16, 8 * MIB);
    int64_t identity;
    struct upkeep_options upkeep = {.files = &store->files,
                                    .hash_index = &store->hash_index,
                                    .indexer = &store->ingest_memory.indexer,
                                    .space = &store->space,
                                    .retention = options->retention,
                                    .works_in_background = options->works_in_background};
    struct error *err;
    if ((err = lock_file(store, options->path)) ||
        (err = open_database(store, options->path, cache)) ||
        (err = database_integer(&store->db, &identity, "SELECT identity FROM _store", "")) ||
        (err = space_init(&store->space, &store->db, store->descriptor, options->max_size)) ||
        (err = hash_index_init(&store->hash_index, &store->db, options->memory - cache,
                               store->space.step_bytes)) ||
        (err = hash_index_rebuild(&store->hash_index)) ||
        (options->history && (err = history_set(&store->db, *options->history))) ||
        (err = upkeep_init(&store->upkeep, &upkeep)))
        return err;
    store->identity = (uint64_t)identity;
    sqlite3_db_release_memory(store->db.connection);
    return NULL;
}

struct error *store_open(const struct store_options *options, struct store **store)
{
    *store = NULL;
    if (options->max_size && options->max_size < SPACE_MIN_SIZE)
        return error_new(ERROR_USAGE, "--max-size must be at least %dMB", SPACE_MIN_SIZE / 1000000);
    if (!(*store = calloc(1, sizeof(**store))))
        return error_no_memory();
    struct error *err = start(*store, options);
    if (err) {
        store_close(*store);
        *store = NULL;
    }
    return error_wrap(err, "%s", options->path);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    ingest_memory_clear(&store->ingest_memory);
    upkeep_deinit(&store->upkeep);
    hash_index_deinit(&store->hash_index);
    checksums_deinit(&store->checksums);
    files_deinit(&store->files);
    database_close(&store->db);
    close_descriptor(&store->descriptor);
    free(store);
}

struct error *store_prepare(struct batch *batch, struct store_write *write)
{
    *write = (struct store_write){.digest = arena_array(batch->arena, 1, sizeof(*write->digest))};
    if (!write->digest)
        return arena_error(batch->arena);
    write->digest->batch = batch;
    struct error *err = digest_dictionary(write->digest);
    return err ? err : digest_profiles(write->digest);
}

typedef struct error *change_fn(struct store *store, void *context);

/* `*refused` becomes the bytes that there was no room for, if that is why it failed. */
static struct error *try_commit(struct store *store, change_fn *change, void *context,
                                uint64_t *refused)
{
    struct usage before;
    struct error *err;
    uint64_t growth = 0;
    if ((err = files_verify(&store->files)) ||
        (err = space_prepare(&store->space, MAX(*refused, store->space.step_bytes))) ||
        (err = space_usage(&store->space, &before)) ||
        (err = hash_index_flush(&store->hash_index,
                                upkeep_is_short_of_room(&store->upkeep, before)))) {
        *refused = 0;
        return err;
    }
    *refused = 0;
    if (!(err = database_begin(&store->db)) && !(err = space_usage(&store->space, &before)) &&
        !(err = change(store, context)) && (err = space_admit(&store->space, before, &growth)) &&
        err->code == ERROR_UNAVAILABLE)
        *refused = growth + 1;

    int64_t began = clock_monotonic();
    if ((err = hash_index_end(&store->hash_index, err))) {
        ingest_memory_clear(&store->ingest_memory);
        return err;
    }
    store->stats.commits++;
    store->stats.commit_time += clock_monotonic() - began;
    return files_verify(&store->files);
}

static struct error *do_upkeep(struct store *store, int64_t time, bool *more)
{
    int64_t deadline = clock_monotonic() + time;
    struct error *err;
    do
        err = upkeep_step(&store->upkeep, more);
    while (!err && *more && clock_monotonic() < deadline);
    return err;
}

/* A transaction that adds to the store. At the size limit, it first tries to make room; but if the
 * change `can_split` and is large, it fails with TOO_LARGE, since its pieces will need less. */
static struct error *commit(struct store *store, change_fn *change, void *context, bool can_split)
{
    uint64_t refused = 0;
    int64_t began = clock_thread();
    struct error *err = try_commit(store, change, context, &refused);
    store->time_writing += clock_thread() - began;
    if (refused && store->space.max_file != UINT64_MAX) {
        error_destroy(err);
        if (can_split && refused > store->space.max_file / 32)
            return error_new(ERROR_TOO_LARGE, "too much for one commit");
        store->upkeep.wanted = MAX(store->upkeep.wanted, refused);
        error_destroy(do_upkeep(store, ROOM_TIME, &(bool){false})); /* the status shows it */
        err = try_commit(store, change, context, &refused);
    }
    store->stats.paused = refused;
    return err;
}

struct writes {
    struct store_write *const *items;
    size_t count;
};

static struct error *write_batches(struct store *store, void *context)
{
    const struct writes *writes = context;
    struct ingest ingest = {&store->hash_index, &store->ingest_memory, store->identity,
                            clock_unix(), .window = {0}};
    vector_each (write, writes) {
        struct error *err = ingest_batch(&ingest, (*write)->digest, &(*write)->stored);
        if (err)
            return err;
        (*write)->duplicates = (*write)->digest->profiles.count - (*write)->stored;
    }
    return ingest_close_window(&ingest);
}

static void fail_writes(struct store_write *const *writes, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        writes[i]->stored = writes[i]->duplicates = 0;
        writes[i]->error = error_new(err->code == ERROR_TOO_LARGE ? err->code : ERROR_UNAVAILABLE,
                                     "cannot store the request: %s", err->message);
    }
    error_destroy(err);
}

void store_write(struct store *store, struct store_write *const *writes, size_t count)
{
    for (size_t done = 0, group = count; done < count;) {
        group = MIN(group, count - done);
        struct error *err =
            commit(store, write_batches, &(struct writes){writes + done, group}, group > 1);
        if (err && err->code == ERROR_TOO_LARGE && group > 1) {
            error_destroy(err);
            group /= 2;
            continue;
        }
        /* A passing failure, such as a full disk, would fail the remaining writes too. */
        if (err && err->code != ERROR_TOO_LARGE)
            group = count - done;
        if (err)
            fail_writes(writes + done, group, err);
        done += group;
    }
}

struct error *store_maintain(struct store *store, bool *more)
{
    struct error *err = do_upkeep(store, MIN(store->time_writing / 4, UPKEEP_TIME), more);
    store->time_writing = 0;
    /* Senders may wait for the pause to end before they try again. */
    struct usage usage;
    if (!err && store->stats.paused && !(err = space_usage(&store->space, &usage))) {
        struct error *refusal = space_admit(&store->space, usage, &(uint64_t){0});
        store->stats.paused = refusal;
        error_destroy(refusal);
    }
    return err;
}

struct error *store_delete(struct store *store, const uint64_t *profiles, size_t count,
                           size_t *done)
{
    *done = 0;
    size_t step_bytes = store->space.step_bytes;
    struct error *err;
    if ((err = files_verify(&store->files)) ||
        (err = space_prepare(&store->space, 2 * step_bytes)) ||
        (err = delete_profiles(&store->hash_index, step_bytes, profiles, count, done)))
        return err;
    return upkeep_reclaim(&store->upkeep);
}

struct error *store_find(struct store *store, enum entry_kind kind, struct hash hash, uint64_t *id)
{
    return hash_index_find(&store->hash_index, kind, hash, id);
}

struct naming {
    struct digest digest;
    const uint64_t *locations;
    int64_t quality;
};

static struct error *name_locations(struct store *store, void *context)
{
    struct naming *naming = context;
    const struct batch *names = naming->digest.batch;
    SCOPED(dictionary_deinit) struct dictionary dictionary;
    struct error *err = dictionary_init(&dictionary, &store->hash_index, &naming->digest);
    for (size_t i = 1; i < names->locations.count && !err; i++) {
        const struct location *location = &names->locations.items[i];
        uint64_t id = naming->locations[i - 1];
        int64_t is_wanted;
        struct stored_lines lines;
        err = database_integer(
            &store->db, &is_wanted,
            "SELECT 1 FROM _locations WHERE id = ?1 AND function_id IS NULL AND NOT"
            " EXISTS (SELECT 1 FROM _location_symbols WHERE id = ?1 AND quality > ?2)",
            "ii", id, naming->quality);
        if (err || !is_wanted || !location->lines.count ||
            (err = dictionary_lines(&dictionary, location, &lines)))
            continue;
        err = database_run(
            &store->db,
            "REPLACE INTO _location_symbols SELECT ?, ?, ?, ?, ?, ?, symbols + 1 FROM _store",
            "iiiiTi", id, lines.function, location->lines.items[0].line,
            location->lines.items[0].column, lines.json, naming->quality);
    }
    if (err || (err = appender_flush(dictionary.appender)))
        return err;
    return database_run(&store->db, "UPDATE _store SET symbols = symbols + 1", "");
}

struct error *store_name_locations(struct store *store, struct batch *names,
                                   const uint64_t *locations, int quality)
{
    struct naming naming = {{.batch = names}, locations, quality};
    struct error *err = digest_dictionary(&naming.digest);
    return err ? err : commit(store, name_locations, &naming, false);
}

struct dictionary_change {
    struct digest *digest;
    struct error *(*change)(struct dictionary *, void *);
    void *context;
};

static struct error *change_with_dictionary(struct store *store, void *context)
{
    const struct dictionary_change *task = context;
    SCOPED(dictionary_deinit) struct dictionary dictionary;
    struct error *err;
    if ((err = dictionary_init(&dictionary, &store->hash_index, task->digest)) ||
        (err = task->change(&dictionary, task->context)))
        return err;
    return appender_flush(dictionary.appender);
}

struct error *store_with_dictionary(struct store *store, struct digest *digest,
                                    struct error *(*change)(struct dictionary *, void *),
                                    void *context)
{
    return commit(store, change_with_dictionary,
                  &(struct dictionary_change){digest, change, context}, false);
}

struct error *store_transact(struct store *store,
                             struct error *(*change)(struct database *, void *), void *context)
{
    struct error *err;
    if ((err = files_verify(&store->files)) || (err = space_prepare(&store->space, 0)))
        return err;
    err = database_begin(&store->db);
    return database_end(&store->db, err ? err : change(&store->db, context));
}

struct error *store_change_summaries(struct store *store,
                                     struct error *(*change)(struct database *, void *),
                                     void *context)
{
    struct error *err = store_transact(store, change, context);
    err = err ? err : upkeep_note_summaries(&store->upkeep);
    /* While it catches up, the summarizer has a snapshot at all other times. */
    return err ? err : space_checkpoint_early(&store->space);
}

static struct error *erase_history(struct database *db, void *erasure)
{
    return history_erase_step(db, erasure);
}

struct error *store_erase_history(struct store *store, struct erasure *erasure)
{
    struct error *err = store_change_summaries(store, erase_history, erasure);
    return err ? err : upkeep_reclaim(&store->upkeep);
}

void store_pin(struct store *store, uint64_t profile)
{
    store->upkeep.pin = profile;
}

struct store_stats store_stats(const struct store *store)
{
    int cache = 0, unused;
    sqlite3_db_status(store->db.connection, SQLITE_DBSTATUS_CACHE_USED, &cache, &unused, false);
    struct store_stats stats = store->stats;
    stats.expired = store->upkeep.expired;
    stats.collected = store->upkeep.gc.collected;
    stats.memory = hash_index_memory(&store->hash_index) + (size_t)cache;
    stats.handover = upkeep_handover(&store->upkeep);
    stats.health = upkeep_health(&store->upkeep);
    stats.wal_stuck_for = space_stuck_for(&store->space);
    return stats;
}
