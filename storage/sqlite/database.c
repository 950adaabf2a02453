#include "storage/sqlite/database.h"

#include "base/buffer.h"

#include <stdarg.h>
#include <sys/stat.h>

static bool has_content(const char *path)
{
    struct stat file;
    return !stat(path, &file) && file.st_size;
}

/* SQLite applies whatever WAL lies beside a file. That of a killed server would wreck a backup
 * which was copied over its store. A backup's header says that it uses no WAL. */
static struct error *refuse_foreign_wal(sqlite3 *connection)
{
    static const int write_version_offset = 18, without_wal = 1;
    const char *wal = sqlite3_filename_wal(sqlite3_db_filename(connection, "main"));
    sqlite3_file *file = NULL;
    unsigned char version = 0;
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    /* A writer that starts or stops meanwhile changes both, so the WAL is looked at twice. */
    if (!has_content(wal) || file->pMethods->xRead(file, &version, 1, write_version_offset) ||
        version != without_wal || !has_content(wal))
        return NULL;
    return error_new(ERROR_INVALID,
                     "%s is of another file, which had this name before; move it and the -shm away",
                     wal);
}

struct error *database_open(struct database *db, const char *path, int flags)
{
    struct error *err = database_open_with(db, path, flags, "");
    if (!err && (err = refuse_foreign_wal(db->connection)))
        database_close(db);
    return err;
}

struct error *database_open_with(struct database *db, const char *path, int flags,
                                 const char *parameters)
{
    *db = (struct database){0};
    struct buffer uri = {.arena = &db->arena};
    buffer_printf(&uri, "file:%s", path[0] == '/' ? "//" : "./");
    buffer_append_url_path(&uri, text_of(path));
    buffer_printf(&uri, "?%s", parameters);
    struct error *err = NULL;
    if (!buffer_text(&uri).data ||
        sqlite3_open_v2(uri.data, &db->connection, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
                        NULL)) {
        err = database_error(db);
        database_close(db);
    }
    return err;
}

void database_forget(struct database *db)
{
    vector_each (statement, &db->statements)
        sqlite3_finalize(*statement);
    arena_deinit(&db->arena);
    *db = (struct database){.connection = db->connection};
}

void database_close(struct database *db)
{
    database_forget(db);
    sqlite3_close(db->connection);
    db->connection = NULL;
}

struct error *database_error(const struct database *db)
{
    const char *message = sqlite3_errmsg(db->connection);
    switch (sqlite3_errcode(db->connection) & 0xff) {
    case SQLITE_NOMEM:
        return error_no_memory();
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR: {
        char cause[128];
        int number = sqlite3_system_errno(db->connection);
        return error_new(ERROR_UNAVAILABLE, "%s%s%s", message, number ? ": " : "",
                         number ? strerror_r(number, cause, sizeof(cause)) : "");
    }
    case SQLITE_BUSY:
    case SQLITE_FULL:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
    case SQLITE_READONLY:
        return error_new(ERROR_UNAVAILABLE, "%s", message);
    case SQLITE_INTERRUPT:
        return error_new(ERROR_CANCELLED, "%s", message);
    case SQLITE_TOOBIG:
        return error_new(ERROR_TOO_LARGE, "%s", message);
    case SQLITE_CORRUPT:
        return database_damaged(message, 0);
    default:
        return error_new(ERROR_FAILED, "%s", message);
    }
}

struct error *database_damaged(const char *what, uint64_t id)
{
    char number[32] = "";
    if (id)
        snprintf(number, sizeof(number), " %llu", (unsigned long long)id);
    return error_new(ERROR_FAILED,
                     "the store is damaged (%s%s); see `profstore check` and `profstore salvage`",
                     what, number);
}

struct error *database_script(struct database *db, const char *sql)
{
    return sqlite3_exec(db->connection, sql, NULL, NULL, NULL) ? database_error(db) : NULL;
}

static struct error *prepare(struct database *db, const char *sql, sqlite3_stmt **statement)
{
    uint32_t *slot = map_slot(&db->arena, &db->by_address, map_key((uintptr_t)sql, 0));
    if (!slot)
        return error_no_memory();
    if (*slot == MAP_ABSENT) {
        if (!vector_reserve(&db->arena, &db->statements, 1))
            return error_no_memory();
        if (sqlite3_prepare_v3(db->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                               &db->statements.items[db->statements.count], NULL))
            return database_error(db);
        *slot = (uint32_t)db->statements.count++;
    }
    *statement = db->statements.items[*slot];
    return NULL;
}

static int bind(sqlite3_stmt *statement, int position, char type, va_list *arguments)
{
    if (type == 'i')
        return sqlite3_bind_int64(statement, position, va_arg(*arguments, int64_t));
    if (type == 'd')
        return sqlite3_bind_double(statement, position, va_arg(*arguments, double));

    struct text text = va_arg(*arguments, struct text);
    if (!text.size && (type == 'T' || type == 'B'))
        return sqlite3_bind_null(statement, position);
    const char *data = text.size ? text.data : "";
    if (type == 't' || type == 'T')
        return sqlite3_bind_text64(statement, position, data, text.size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    assert(type == 'b' || type == 'B');
    return sqlite3_bind_blob64(statement, position, data, text.size, SQLITE_STATIC);
}

static struct rows start(struct database *db, const char *sql, const char *types,
                         va_list *arguments)
{
    struct rows rows = {.db = db};
    if ((rows.error = prepare(db, sql, &rows.statement)))
        return rows;
    for (int i = 0; types[i] && !rows.error; i++)
        if (bind(rows.statement, i + 1, types[i], arguments))
            rows.error = database_error(db);
    return rows;
}

struct rows rows_start(struct database *db, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    struct rows rows = start(db, sql, types, &arguments);
    va_end(arguments);
    return rows;
}

bool rows_next(struct rows *rows)
{
    if (rows->error || !rows->statement)
        return false;
    int status = sqlite3_step(rows->statement);
    if (status == SQLITE_ROW)
        return true;
    if (status != SQLITE_DONE)
        rows->error = database_error(rows->db);
    sqlite3_reset(rows->statement);
    rows->statement = NULL;
    return false;
}

struct error *rows_finish(struct rows *rows)
{
    struct error *err = rows->error;
    if (rows->statement)
        sqlite3_reset(rows->statement);
    *rows = (struct rows){0};
    return err;
}

void rows_deinit(struct rows *rows)
{
    error_destroy(rows_finish(rows));
}

struct text rows_text(struct rows *rows, int column)
{
    const char *data = sqlite3_column_blob(rows->statement, column);
    if (data)
        return (struct text){data, (size_t)sqlite3_column_bytes(rows->statement, column)};
    if (!rows->error && sqlite3_errcode(rows->db->connection) == SQLITE_NOMEM)
        rows->error = error_no_memory();
    return (struct text){0};
}

struct error *database_run(struct database *db, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    struct rows rows = start(db, sql, types, &arguments);
    va_end(arguments);
    while (rows_next(&rows))
        continue;
    return rows_finish(&rows);
}

struct error *database_integer(struct database *db, int64_t *result, const char *sql,
                               const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    struct rows rows = start(db, sql, types, &arguments);
    va_end(arguments);
    *result = rows_next(&rows) ? rows_integer(&rows, 0) : 0;
    return rows_finish(&rows);
}

struct error *database_begin(struct database *db)
{
    return database_run(db, "BEGIN IMMEDIATE", "");
}

struct error *database_end(struct database *db, struct error *err)
{
    if (!err && db->before_commit)
        err = db->before_commit(db);
    if (!err)
        err = database_run(db, "COMMIT", "");
    /* After some failures, SQLite has rolled back already. */
    while (err && !sqlite3_get_autocommit(db->connection))
        error_destroy(database_run(db, "ROLLBACK", ""));
    return err;
}

struct error *database_prepare_rollback(struct database *db)
{
    struct error *err = database_begin(db);
    if (!err)
        err = database_run(db, "ROLLBACK", "");
    return err ? database_end(db, err) : NULL;
}

struct error *database_change(struct database *db, const char *sql, const char *types, ...)
{
    struct error *err = database_begin(db);
    if (err)
        return database_end(db, err);
    va_list arguments;
    va_start(arguments, types);
    struct rows rows = start(db, sql, types, &arguments);
    va_end(arguments);
    while (rows_next(&rows))
        continue;
    return database_end(db, rows_finish(&rows));
}
