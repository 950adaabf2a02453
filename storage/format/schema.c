#include "storage/format/schema.h"

#include "base/embedded.h"

#include <endian.h>
#include <unistd.h>

extern const struct embedded_file schema_files[];

static struct error *foreign(void)
{
    return error_new(ERROR_INVALID, "it is not a profstore database; choose another with --db");
}

static struct error *verify(int64_t application_id, int64_t version)
{
    if (application_id != SCHEMA_APPLICATION_ID || version < 1)
        return foreign();
    if (version > SCHEMA_VERSION)
        return error_new(ERROR_UNSUPPORTED,
                         "its format, version %lld, is newer than the version %d that this "
                         "profstore reads; upgrade profstore",
                         (long long)version, SCHEMA_VERSION);
    return NULL;
}

struct error *schema_verify_header(int descriptor)
{
    struct {
        char magic[16], unused[44];
        uint32_t user_version, incremental_vacuum, application_id;
    } header = {0};
    ssize_t size = pread(descriptor, &header, sizeof(header), 0);
    if (size < 0)
        return error_from_errno("cannot read it");
    /* Zeros may be a first commit that lost power. SQLite then has a journal, or refuses them. */
    if (text_is_all_zero((struct text){(const char *)&header, (size_t)size}) &&
        (size == 0 || size == sizeof(header)))
        return NULL;
    if (memcmp(header.magic, "SQLite format 3", sizeof(header.magic)) != 0)
        return foreign();
    return verify(be32toh(header.application_id), be32toh(header.user_version));
}

struct error *schema_verify(struct database *db, bool *empty)
{
    int64_t application_id, version, pages;
    struct error *err;
    if ((err = database_integer(db, &application_id, "PRAGMA application_id", "")) ||
        (err = database_integer(db, &version, "PRAGMA user_version", "")) ||
        (err = database_integer(db, &pages, "PRAGMA page_count", ""))) {
        if (sqlite3_errcode(db->connection) != SQLITE_NOTADB)
            return err;
        error_destroy(err);
        return foreign();
    }
    *empty = !pages;
    return *empty ? NULL : verify(application_id, version);
}

static struct error *build(struct database *db)
{
    /* The default cache is for stock clients: a join with `stacks` would thrash their own 2 MB. */
    char pragmas[256];
    snprintf(pragmas, sizeof(pragmas),
             "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = %d;"
             "PRAGMA user_version = %d; PRAGMA default_cache_size = 8192",
             SCHEMA_PAGE_SIZE, SCHEMA_APPLICATION_ID, SCHEMA_VERSION);
    struct error *err = database_script(db, pragmas);
    for (const struct embedded_file *file = schema_files; file->name && !err; file++)
        err = error_wrap(database_script(db, file->data), "%s", file->name);
    return err;
}

/* Choosing auto_vacuum is a commit of its own. So that a crash leaves a file either empty or whole,
 * the schema is built in memory and copied over in one transaction. */
struct error *schema_create(struct database *db)
{
    SCOPED(database_close) struct database model = {0};
    struct error *err =
        sqlite3_open(":memory:", &model.connection) ? error_no_memory() : build(&model);
    if (err)
        return err;
    sqlite3_backup *copy = sqlite3_backup_init(db->connection, "main", model.connection, "main");
    if (!copy)
        return database_error(db);
    int status = sqlite3_backup_step(copy, -1);
    sqlite3_backup_finish(copy);
    return status == SQLITE_DONE ? NULL
                                 : error_new(ERROR_UNAVAILABLE, "%s", sqlite3_errstr(status));
}
