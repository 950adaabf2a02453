/* Inserts rows into the tables that grow fastest, many to a statement. Starting and ending a
 * statement costs SQLite as much as the insert itself. */
#pragma once

#include "storage/sqlite/column_value.h"
#include "storage/sqlite/database.h"

enum appended_table {
    APPEND_STRINGS,
    APPEND_FUNCTIONS,
    APPEND_LOCATIONS,
    APPEND_STACKS,
    APPEND_PARTS,
    APPENDED_TABLES,
};

#define APPEND_ROWS 16
#define APPEND_MAX_COLUMNS 13

/* Set `db`, and clear `rows`. */
struct appender {
    struct database *db;
    size_t rows[APPENDED_TABLES];
    struct column_value values[APPENDED_TABLES][APPEND_ROWS * APPEND_MAX_COLUMNS];
};

/* `row` has a value for each column, of the type that the column stores, and none is real. SQL sees
 * it only after appender_flush, and its bytes must last until then. */
MUST_CHECK struct error *appender_add(struct appender *appender, enum appended_table table,
                                      const struct column_value *row);
MUST_CHECK struct error *appender_flush(struct appender *appender);
