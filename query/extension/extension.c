/* The engine's SQL functions for stock SQLite: `.load /usr/local/lib/profstore/profstore`. */
#include "query/extension/host_sqlite.h"
#include "query/output/table_functions.h"
#include "storage/read/reader.h"

/* The oldest that reads the schema. */
#define OLDEST_SQLITE 3040000

SQLITE_EXTENSION_INIT1

/* The extension has none of the writer, and so cannot upgrade. */
struct error *reader_open(const char *path, struct reader **reader)
{
    return reader_open_as_is(path, reader);
}

/* SQLite looks for this name first, so the file may be called anything. */
__attribute__((visibility("default"))) int
sqlite3_extension_init(sqlite3 *connection, char **message, const sqlite3_api_routines *host);

int sqlite3_extension_init(sqlite3 *connection, char **message, const sqlite3_api_routines *host)
{
    SQLITE_EXTENSION_INIT2(host)
    struct error *err = sqlite3_libversion_number() < OLDEST_SQLITE
                            ? error_new(ERROR_UNSUPPORTED, "it needs SQLite 3.40 or later")
                            : sql_add_functions(connection, &(struct query){0});
    if (!err)
        return SQLITE_OK;
    *message = sqlite3_mprintf("profstore: %s", err->message);
    error_destroy(err);
    return SQLITE_ERROR;
}
