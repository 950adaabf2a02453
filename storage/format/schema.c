#include "storage/format/schema.h"

#include <endian.h>
#include <unistd.h>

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

struct error *schema_verify(struct database *db, int64_t *version)
{
    int64_t application_id, pages;
    struct error *err;
    if ((err = database_integer(db, &application_id, "PRAGMA application_id", "")) ||
        (err = database_integer(db, version, "PRAGMA user_version", "")) ||
        (err = database_integer(db, &pages, "PRAGMA page_count", ""))) {
        if (sqlite3_errcode(db->connection) != SQLITE_NOTADB)
            return err;
        error_destroy(err);
        return foreign();
    }
    return pages ? verify(application_id, *version) : NULL;
}
