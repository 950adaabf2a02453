#include "storage/write/appender.h"

#include "storage/format/checksums.h"

#define FOUR(row) row "," row "," row "," row
/* OR FAIL spares SQLite a journal for the statement: any failure ends the transaction anyway. */
#define TABLE(name, columns, row)                                                                  \
    {                                                                                              \
        name, columns, "INSERT INTO " name " VALUES " row,                                         \
            "INSERT OR FAIL INTO " name " VALUES " FOUR(FOUR(row))                                 \
    }

static const struct {
    const char *name;
    size_t columns;
    const char *one, *many;
} tables[APPENDED_TABLES] = {
    [APPEND_STRINGS] = TABLE("_strings", 3, "(?,?,?)"),
    [APPEND_FUNCTIONS] = TABLE("_functions", 5, "(?,?,?,?,?)"),
    [APPEND_LOCATIONS] = TABLE("_locations", 8, "(?,?,?,?,?,?,?,?)"),
    [APPEND_STACKS] = TABLE("_stacks", 6, "(?,?,?,?,?,?)"),
    [APPEND_PARTS] = TABLE("_parts", 13, "(?,?,?,?,?,?,?,?,?,?,?,?,?)"),
};

static int bind(sqlite3_stmt *statement, int position, const struct column_value *value)
{
    if (value->type == BIND_INTEGER)
        return sqlite3_bind_int64(statement, position, value->integer);
    if (value->type == BIND_NULL)
        return sqlite3_bind_null(statement, position);
    const char *data = value->bytes.size ? value->bytes.data : "";
    if (value->type == BIND_BLOB)
        return sqlite3_bind_blob64(statement, position, data, value->bytes.size, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, position, data, value->bytes.size, SQLITE_STATIC,
                               SQLITE_UTF8);
}

static struct error *insert(struct database *db, enum appended_table table,
                            const struct column_value *values, size_t row_count)
{
    struct rows rows = rows_start(db, row_count == 1 ? tables[table].one : tables[table].many, "");
    for (size_t i = 0; i < row_count * tables[table].columns && !rows.error; i++)
        if (bind(rows.statement, (int)i + 1, &values[i]))
            rows.error = database_error(db);
    checksums_expect_rows(db->checksums, tables[table].name, values, row_count);
    while (rows_next(&rows))
        continue;
    return rows_finish(&rows);
}

struct error *appender_add(struct appender *appender, enum appended_table table,
                           const struct column_value *row)
{
    size_t columns = tables[table].columns;
    memcpy(&appender->values[table][appender->rows[table] * columns], row, columns * sizeof(*row));
    if (++appender->rows[table] < APPEND_ROWS)
        return NULL;
    appender->rows[table] = 0;
    return insert(appender->db, table, appender->values[table], APPEND_ROWS);
}

struct error *appender_flush(struct appender *appender)
{
    struct error *err = NULL;
    for (enum appended_table table = 0; table < APPENDED_TABLES; table++) {
        size_t columns = tables[table].columns;
        for (size_t i = 0; i < appender->rows[table] && !err; i++)
            err = insert(appender->db, table, &appender->values[table][i * columns], 1);
        appender->rows[table] = 0;
    }
    return err;
}
