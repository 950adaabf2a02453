/* Each overlay is a SQLite VFS of its own. It reads the database through the base connection's
 * handles, since closing a descriptor of its own would drop the process's locks on the file. */
#include "storage/sqlite/overlay.h"

#include <pthread.h>
#include <stdlib.h>

#define WAL_HEADER_SIZE 32
#define COPY_SIZE (64 * KIB)

struct overlay {
    sqlite3_vfs vfs;
    char name[32];
    sqlite3_vfs *system;
    struct database base;
    struct rows snapshot;
    size_t page_size;

    pthread_mutex_t lock; /* guards the rest */
    struct arena arena;
    sqlite3_file *original, *changes, *wal; /* the last is a copy, until it has been applied */
    VECTOR(bool) is_changed;                /* by page */
    sqlite3_int64 size;
};

struct overlay_file {
    sqlite3_file file;
    struct overlay *overlay;
    bool is_wal;
};

static struct overlay_file *file_of(sqlite3_file *file)
{
    return CONTAINER_OF(file, struct overlay_file, file);
}

static struct error *error_of(int status)
{
    if (status == SQLITE_NOMEM)
        return error_no_memory();
    return status ? error_new(ERROR_UNAVAILABLE, "%s", sqlite3_errstr(status)) : NULL;
}

/* SQLite reads no more than a page at a time. */
static int read_database(struct overlay *overlay, void *data, int size, sqlite3_int64 offset)
{
    size_t page = (size_t)offset / overlay->page_size;
    pthread_mutex_lock(&overlay->lock);
    sqlite3_file *file = page < overlay->is_changed.count && overlay->is_changed.items[page]
                             ? overlay->changes
                             : overlay->original;
    int status = file->pMethods->xRead(file, data, size, offset);
    pthread_mutex_unlock(&overlay->lock);
    return status;
}

static int write_database(struct overlay *overlay, const void *data, int size, sqlite3_int64 offset)
{
    size_t page = (size_t)offset / overlay->page_size;
    if ((size_t)size != overlay->page_size)
        return SQLITE_CORRUPT;
    if (page >= overlay->is_changed.count &&
        !vector_extend(&overlay->arena, &overlay->is_changed, page + 1))
        return SQLITE_NOMEM;
    overlay->is_changed.items[page] = true;
    overlay->size = MAX(overlay->size, offset + size);
    return overlay->changes->pMethods->xWrite(overlay->changes, data, size, offset);
}

static int file_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    struct overlay *overlay = file_of(file)->overlay;
    return file_of(file)->is_wal ? overlay->wal->pMethods->xRead(overlay->wal, data, size, offset)
                                 : read_database(overlay, data, size, offset);
}

static int file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    struct overlay *overlay = file_of(file)->overlay;
    return file_of(file)->is_wal ? overlay->wal->pMethods->xWrite(overlay->wal, data, size, offset)
                                 : write_database(overlay, data, size, offset);
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    struct overlay *overlay = file_of(file)->overlay;
    if (file_of(file)->is_wal)
        return overlay->wal->pMethods->xTruncate(overlay->wal, size);
    overlay->size = size;
    return SQLITE_OK;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct overlay *overlay = file_of(file)->overlay;
    *size = overlay->size;
    return file_of(file)->is_wal ? overlay->wal->pMethods->xFileSize(overlay->wal, size)
                                 : SQLITE_OK;
}

static int file_nothing(sqlite3_file *file)
{
    (void)file;
    return SQLITE_OK;
}

/* Nothing needs a lock or a sync. */
static int file_ignore(sqlite3_file *file, int level)
{
    (void)level;
    return file_nothing(file);
}

static int file_is_reserved(sqlite3_file *file, int *reserved)
{
    *reserved = false;
    return file_nothing(file);
}

static int file_control(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted)
{
    static const sqlite3_io_methods methods = {.iVersion = 1,
                                               .xClose = file_nothing,
                                               .xRead = file_read,
                                               .xWrite = file_write,
                                               .xTruncate = file_truncate,
                                               .xSync = file_ignore,
                                               .xFileSize = file_size,
                                               .xLock = file_ignore,
                                               .xUnlock = file_ignore,
                                               .xCheckReservedLock = file_is_reserved,
                                               .xFileControl = file_control,
                                               .xDeviceCharacteristics = file_nothing};
    (void)name;
    struct overlay *overlay = CONTAINER_OF(vfs, struct overlay, vfs);
    if (!(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return overlay->system->xOpen(overlay->system, NULL, file,
                                      flags | SQLITE_OPEN_DELETEONCLOSE, granted);
    *file_of(file) = (struct overlay_file){{&methods}, overlay, flags & SQLITE_OPEN_WAL};
    if (granted)
        *granted = flags;
    return SQLITE_OK;
}

static int vfs_delete(sqlite3_vfs *vfs, const char *name, int sync_folder)
{
    (void)vfs, (void)name, (void)sync_folder;
    return SQLITE_OK;
}

/* SQLite opens the WAL without asking, if the header names one. */
static int vfs_access(sqlite3_vfs *vfs, const char *name, int flags, int *exists)
{
    (void)vfs, (void)name, (void)flags;
    *exists = false;
    return SQLITE_OK;
}

static int open_temporary(struct overlay *overlay, sqlite3_file **file)
{
    if (!(*file = arena_array(&overlay->arena, 1, (size_t)overlay->system->szOsFile)))
        return SQLITE_NOMEM;
    return overlay->system->xOpen(overlay->system, NULL, *file,
                                  SQLITE_OPEN_TEMP_DB | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE |
                                      SQLITE_OPEN_EXCLUSIVE | SQLITE_OPEN_DELETEONCLOSE,
                                  &(int){0});
}

static void close_temporary(sqlite3_file *file)
{
    if (file && file->pMethods)
        file->pMethods->xClose(file);
}

static int read_as_far_as_it_goes(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    int status = file->pMethods->xRead(file, data, size, offset);
    return status == SQLITE_IOERR_SHORT_READ ? SQLITE_OK : status;
}

/* The snapshot lets a writer start the WAL over once, which shows in its header. */
static int copy_wal(struct overlay *overlay, sqlite3_file *from)
{
    sqlite3_file *to = overlay->wal;
    char *piece = arena_alloc(&overlay->arena, COPY_SIZE);
    char before[WAL_HEADER_SIZE], after[WAL_HEADER_SIZE];
    int status = piece ? SQLITE_OK : SQLITE_NOMEM;
    do {
        sqlite3_int64 size = 0;
        if (!status && !(status = to->pMethods->xTruncate(to, 0)) &&
            !(status = read_as_far_as_it_goes(from, before, sizeof(before), 0)))
            status = from->pMethods->xFileSize(from, &size);
        for (sqlite3_int64 at = 0; at < size && !status; at += COPY_SIZE)
            if (!(status = read_as_far_as_it_goes(from, piece, COPY_SIZE, at)))
                status = to->pMethods->xWrite(to, piece, COPY_SIZE, at);
        if (!status)
            status = read_as_far_as_it_goes(from, after, sizeof(after), 0);
    } while (!status && memcmp(before, after, sizeof(before)) != 0);
    return status;
}

/* Leaving WAL mode applies the WAL. */
static struct error *apply_wal(struct overlay *overlay)
{
    SCOPED(database_close) struct database db = {0};
    return overlay_connect(overlay, true, &db);
}

static struct error *start(struct overlay *overlay)
{
    /* With a damaged schema, no statement runs and nothing writes; the pages are still there. */
    sqlite3 *base = overlay->base.connection;
    sqlite3_db_config(base, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    overlay->snapshot = rows_start(&overlay->base, "SELECT count(*) FROM sqlite_schema", "");
    bool is_readable = rows_next(&overlay->snapshot);
    if (!is_readable && overlay->snapshot.error->code != ERROR_FAILED)
        return rows_finish(&overlay->snapshot);

    sqlite3_file *wal;
    sqlite3_file_control(base, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&overlay->original);
    sqlite3_file_control(base, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&wal);
    int status;
    if ((status = open_temporary(overlay, &overlay->changes)) ||
        (status = open_temporary(overlay, &overlay->wal)) ||
        (wal->pMethods && (status = copy_wal(overlay, wal))) ||
        (status = overlay->original->pMethods->xFileSize(overlay->original, &overlay->size)) ||
        (status = sqlite3_vfs_register(&overlay->vfs, false)))
        return error_of(status);
    struct error *err = apply_wal(overlay);
    if (err && err->code == ERROR_FAILED && !is_readable) {
        error_destroy(err);
        return NULL;
    }
    return err;
}

struct error *overlay_create(struct database *base, size_t page_size, struct overlay **result)
{
    struct overlay *overlay = *result = calloc(1, sizeof(*overlay));
    if (!overlay) {
        database_close(base);
        return error_no_memory();
    }
    overlay->base = *base;
    *base = (struct database){0};
    overlay->page_size = page_size;
    pthread_mutex_init(&overlay->lock, NULL);
    snprintf(overlay->name, sizeof(overlay->name), "overlay-%p", (void *)overlay);
    overlay->system = sqlite3_vfs_find(NULL);
    overlay->vfs = *overlay->system;
    overlay->vfs.zName = overlay->name;
    overlay->vfs.szOsFile = MAX(overlay->system->szOsFile, (int)sizeof(struct overlay_file));
    overlay->vfs.xOpen = vfs_open;
    overlay->vfs.xDelete = vfs_delete;
    overlay->vfs.xAccess = vfs_access;

    struct error *err = start(overlay);
    if (err) {
        overlay_destroy(overlay);
        *result = NULL;
    }
    return err;
}

void overlay_destroy(struct overlay *overlay)
{
    if (!overlay)
        return;
    sqlite3_vfs_unregister(&overlay->vfs);
    close_temporary(overlay->changes);
    close_temporary(overlay->wal);
    rows_deinit(&overlay->snapshot);
    database_close(&overlay->base);
    arena_deinit(&overlay->arena);
    pthread_mutex_destroy(&overlay->lock);
    free(overlay);
}

struct error *overlay_connect(struct overlay *overlay, bool may_write, struct database *db)
{
    char parameters[64];
    snprintf(parameters, sizeof(parameters), "vfs=%s", overlay->name);
    struct error *err =
        database_open_with(db, sqlite3_db_filename(overlay->base.connection, "main"),
                           may_write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, parameters);
    if (err || !may_write)
        return err;
    /* In this locking mode, SQLite reads a WAL without shared memory. */
    return database_script(db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF");
}

uint32_t overlay_page_count(const struct overlay *overlay)
{
    return (uint32_t)((size_t)overlay->size / overlay->page_size);
}

static sqlite3_int64 offset_of(const struct overlay *overlay, uint32_t page)
{
    return ((sqlite3_int64)page - 1) * (sqlite3_int64)overlay->page_size;
}

struct error *overlay_read_page(struct overlay *overlay, uint32_t number, void *page)
{
    return error_of(
        read_database(overlay, page, (int)overlay->page_size, offset_of(overlay, number)));
}

struct error *overlay_write_page(struct overlay *overlay, uint32_t number, const void *page)
{
    return error_of(
        write_database(overlay, page, (int)overlay->page_size, offset_of(overlay, number)));
}
