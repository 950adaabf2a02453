/* A SQLite connection with the project's errors, and statements that are prepared once.
 *
 *     SCOPED(rows_deinit) struct rows rows =
 *         rows_start(db, "SELECT name FROM t WHERE id > ? AND kind = ?", "it", id, kind);
 *     while (rows_next(&rows))
 *         use(rows_text(&rows, 0));
 *     return rows_finish(&rows);
 *
 * A letter for each parameter says what it is: `i` a 64-bit integer (beware of passing an int),
 * `d` a double, `t` a struct text as text, `b` one as a blob, and `T` and `B` the same but NULL if
 * empty. Texts are not copied. */
#pragma once

#include "base/containers/map.h"
#include "base/vector.h"

#include <sqlite3.h>
#include <stdio.h>

struct database {
    sqlite3 *connection;
    struct arena arena;
    struct map by_address; /* of the SQL, to an index into `statements` */
    VECTOR(sqlite3_stmt *) statements;

    /* The writer's connection has these (format/checksums.h). */
    struct checksums *checksums;
    struct error *(*before_commit)(struct database *db);
};

MUST_CHECK struct error *database_open(struct database *db, const char *path, int flags);
/* The same with the parameters of a SQLite URI, such as "vfs=NAME". */
MUST_CHECK struct error *database_open_with(struct database *db, const char *path, int flags,
                                            const char *parameters);
/* Finalizes the statements, and leaves the connection open. */
void database_forget(struct database *db);
void database_close(struct database *db);

/* The connection's last failure. */
MUST_CHECK struct error *database_error(const struct database *db);
/* For a row that is missing or malformed. An `id` of 0 is left out. */
MUST_CHECK struct error *database_damaged(const char *what, uint64_t id);
/* Runs statements that are not worth keeping. */
MUST_CHECK struct error *database_script(struct database *db, const char *sql);
/* Runs one statement to its end. */
MUST_CHECK struct error *database_run(struct database *db, const char *sql, const char *types, ...);
/* The first column of the first row, or 0 if there is none. */
MUST_CHECK struct error *database_integer(struct database *db, int64_t *result, const char *sql,
                                          const char *types, ...);

/* A write transaction. database_end commits it, unless `err` is set or the commit fails: then it
 * rolls back, and returns the error. Call it even if database_begin failed. */
MUST_CHECK struct error *database_begin(struct database *db);
MUST_CHECK struct error *database_end(struct database *db, struct error *err);

/* Runs an empty transaction, outside any other. Preparing a ROLLBACK takes memory, which may be
 * what has just run out, so call this whenever a change of the schema or a pragma has expired it.
 */
MUST_CHECK struct error *database_prepare_rollback(struct database *db);

/* A transaction of one statement. */
MUST_CHECK struct error *database_change(struct database *db, const char *sql, const char *types,
                                         ...);

/* A statement in progress. After a failure, rows_next is false and rows_finish tells why. */
struct rows {
    struct database *db;
    sqlite3_stmt *statement;
    struct error *error;
};

/* Statements are cached by the address of `sql`, so it must be a literal or static, and only one
 * query may use it at a time. */
struct rows rows_start(struct database *db, const char *sql, const char *types, ...);
MUST_CHECK bool rows_next(struct rows *rows);
/* Ends the query, and hands over its failure, if any. */
MUST_CHECK struct error *rows_finish(struct rows *rows);
/* Ends the query, and drops its failure. */
void rows_deinit(struct rows *rows);

static inline int64_t rows_integer(const struct rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

static inline bool rows_is_null(const struct rows *rows, int column)
{
    return sqlite3_column_type(rows->statement, column) == SQLITE_NULL;
}

/* The bytes of a text or a blob, until the next row. */
struct text rows_text(struct rows *rows, int column);
