#include "storage/read/reader.h"

#include "storage/format/packed.h"
#include "storage/format/schema.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Stepping over this many rows costs about as much as a seek. */
#define NEAR 6

struct reader {
    struct database db;
    bool is_borrowed;
    void (*on_close)(void *context);
    void *context;
    struct rows snapshot; /* a statement in progress holds the snapshot */
    struct rows stacks;
    uint64_t stack; /* the row that `stacks` is on */
    struct arena arena;
    u64_vector frames;
};

static struct error *verify(struct database *db)
{
    int64_t version;
    struct error *err = schema_verify(db, &version);
    if (!err && !version)
        err =
            error_new(ERROR_NOT_FOUND, "it is empty; `profstore serve` or `import` makes a store");
    return err;
}

/* SQLite reads a file in WAL mode only with a WAL, even an empty one. A store that was closed under
 * a reader, or by release 0.1.0, is in that mode and has none. */
static bool needs_impossible_wal(struct database *db)
{
    sqlite3_filename path = sqlite3_db_filename(db->connection, "main");
    if (sqlite3_exec(db->connection, "PRAGMA user_version", NULL, NULL, NULL) == SQLITE_OK)
        return false;
    int status = sqlite3_errcode(db->connection);
    return (status == SQLITE_READONLY || status == SQLITE_CANTOPEN) &&
           access(sqlite3_filename_wal(path), F_OK) && access(sqlite3_filename_journal(path), F_OK);
}

struct error *reader_connect(const char *path, struct database *db)
{
    struct stat file;
    if (stat(path, &file) || access(path, R_OK)) {
        struct error *err = error_from_errno("cannot read it");
        if (err->code != ERROR_NOT_FOUND)
            return err;
        error_destroy(err);
        return error_new(ERROR_NOT_FOUND,
                         "no such file; name the store with --db, or make one with "
                         "`profstore serve` or `profstore import`");
    }
    if (!S_ISREG(file.st_mode))
        return error_new(ERROR_INVALID, "it is not a file");

    struct error *err = database_open(db, path, SQLITE_OPEN_READONLY);
    if (err)
        return err;
    sqlite3_busy_timeout(db->connection, 10000);
    if (!needs_impossible_wal(db))
        return NULL;
    database_close(db);
    return database_open_with(db, path, SQLITE_OPEN_READONLY, "immutable=1");
}

struct error *reader_adopt(struct database *db, void (*on_close)(void *context), void *context,
                           struct reader **reader)
{
    if (!(*reader = malloc(sizeof(**reader)))) {
        database_close(db);
        if (on_close)
            on_close(context);
        return error_no_memory();
    }
    **reader = (struct reader){.db = *db, .on_close = on_close, .context = context};
    struct error *err = verify(&(*reader)->db);
    /* A commit empties a reader's cache, so a large one would be of little use. */
    if (err || (err = database_script(&(*reader)->db, "PRAGMA cache_size = -4096"))) {
        reader_close(*reader);
        *reader = NULL;
    }
    return err;
}

struct error *reader_open_as_is(const char *path, struct reader **reader)
{
    struct database db;
    *reader = NULL;
    struct error *err = reader_connect(path, &db);
    return error_wrap(err ? err : reader_adopt(&db, NULL, NULL, reader), "%s", path);
}

struct error *reader_is_current(struct reader *reader, bool *is_current)
{
    int64_t version, is_backfilling = false;
    struct error *err = schema_verify(&reader->db, &version);
    if (!err && version == SCHEMA_VERSION)
        err = database_integer(&reader->db, &is_backfilling,
                               "SELECT 1 FROM _upgrade WHERE is_backfill AND next <= last", "");
    *is_current = !err && version == SCHEMA_VERSION && !is_backfilling;
    return err;
}

bool reader_is_overlay(const struct reader *reader)
{
    return reader->on_close;
}

struct error *reader_borrow(struct sqlite3 *connection, struct reader **reader)
{
    if (!(*reader = calloc(1, sizeof(**reader))))
        return error_no_memory();
    (*reader)->db.connection = connection;
    (*reader)->is_borrowed = true;
    struct error *err = verify(&(*reader)->db);
    if (err) {
        reader_close(*reader);
        *reader = NULL;
    }
    return err;
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    reader_end(reader);
    if (reader->is_borrowed)
        database_forget(&reader->db);
    else
        database_close(&reader->db);
    if (reader->on_close)
        reader->on_close(reader->context);
    free(reader);
}

/* Unlike BEGIN, this also works inside the transaction or the statement of a connection's owner. */
struct error *reader_begin(struct reader *reader)
{
    reader_end(reader);
    reader->snapshot = rows_start(&reader->db, "SELECT 'snapshot' FROM _store", "");
    return rows_next(&reader->snapshot) ? NULL : rows_finish(&reader->snapshot);
}

void reader_end(struct reader *reader)
{
    rows_deinit(&reader->stacks);
    rows_deinit(&reader->snapshot);
    arena_deinit(&reader->arena);
    reader->frames = (u64_vector){0};
}

struct database *reader_database(struct reader *reader)
{
    return &reader->db;
}

struct error *reader_versions(struct reader *reader, struct reader_versions *versions)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(&reader->db,
                   "SELECT symbols, deletions, siblings, (SELECT max(id) FROM _parts),"
                   " identity FROM _store",
                   "");
    *versions = (struct reader_versions){0};
    if (rows_next(&rows))
        *versions = (struct reader_versions){
            (uint64_t)rows_integer(&rows, 0), (uint64_t)rows_integer(&rows, 1),
            (uint64_t)rows_integer(&rows, 2), (uint64_t)rows_integer(&rows, 3),
            (uint64_t)rows_integer(&rows, 4)};
    return rows_finish(&rows);
}

static struct error *seek_stack(struct reader *reader, uint64_t id)
{
    struct rows *rows = &reader->stacks;
    if (!rows->statement || reader->stack - id > NEAR) {
        rows_deinit(rows);
        *rows = rows_start(
            &reader->db,
            "SELECT id, leaf, base, shape, middle FROM _stacks WHERE id <= ? ORDER BY id DESC", "i",
            id);
        reader->stack = UINT64_MAX;
    }
    while (reader->stack > id && rows_next(rows))
        reader->stack = (uint64_t)rows_integer(rows, 0);
    if (reader->stack == id)
        return NULL;
    struct error *err = rows_finish(rows);
    return err ? err : database_damaged("no stack", id);
}

struct error *reader_stack(struct reader *reader, uint64_t id, struct stack_row *row)
{
    *row = (struct stack_row){0};
    struct error *err = id ? seek_stack(reader, id) : NULL;
    if (err || !id)
        return err;

    struct rows *rows = &reader->stacks;
    uint64_t base = (uint64_t)rows_integer(rows, 2), shape = (uint64_t)rows_integer(rows, 3);
    unsigned width = shape & 7;
    struct text middle = rows_text(rows, 4);
    if (rows->error)
        return rows_finish(rows);
    if (!width || base >= id || !base != !(shape >> 3) || shape >> 35)
        return database_damaged("stack", id);

    size_t count = middle.size / width;
    if (!vector_reserve(&reader->arena, &reader->frames, count + 1))
        return error_no_memory();
    packed_read_column(middle, 0, width, width, count, (int64_t *)reader->frames.items);
    reader->frames.items[count] = (uint64_t)rows_integer(rows, 1);
    *row = (struct stack_row){base, shape >> 3, reader->frames.items, count + 1};
    return NULL;
}

static uint64_t size_of(const char *path)
{
    struct stat file;
    return stat(path, &file) ? 0 : (uint64_t)file.st_size;
}

struct error *reader_summarize(struct reader *reader, struct reader_summary *summary)
{
    sqlite3_filename path = sqlite3_db_filename(reader->db.connection, "main");
    *summary = (struct reader_summary){.file_bytes = size_of(path),
                                       .wal_bytes = size_of(sqlite3_filename_wal(path))};
    struct statvfs disk;
    if (!statvfs(path, &disk))
        summary->disk_free_bytes = disk.f_bavail * disk.f_frsize;

    int64_t free_pages;
    struct error *err = database_integer(&reader->db, &free_pages, "PRAGMA freelist_count", "");
    if (err)
        return err;
    summary->unused_bytes = (uint64_t)free_pages * SCHEMA_PAGE_SIZE;

    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        &reader->db,
        "SELECT sum(profiles), sum(samples), min(earliest), max(latest),"
        " (SELECT count(*) FROM _resources), (SELECT arrival FROM _windows NOT INDEXED ORDER BY id "
        "LIMIT 1),"
        " (SELECT arrival FROM _windows NOT INDEXED ORDER BY id DESC LIMIT 1) FROM _epochs",
        "");
    if (rows_next(&rows)) {
        summary->profiles = (uint64_t)rows_integer(&rows, 0);
        summary->samples = (uint64_t)rows_integer(&rows, 1);
        summary->earliest = rows_integer(&rows, 2);
        summary->latest = rows_integer(&rows, 3);
        summary->resources = (uint64_t)rows_integer(&rows, 4);
        summary->first_arrival = rows_integer(&rows, 5);
        summary->last_arrival = rows_integer(&rows, 6);
    }
    return rows_finish(&rows);
}
