/* Inserts rows into the tables that grow fastest, many to a statement. Starting and ending a
 * statement costs SQLite as much as the insert itself. */
#pragma once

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

/* Zeroed is NULL. */
struct column_value {
    enum {
        BIND_NULL,
        BIND_INTEGER,
        BIND_TEXT,
        BIND_BLOB
    } type;
    union {
        int64_t integer;
        struct text bytes; /* must last until the flush */
    };
};

#define INTEGER_COLUMN(number) ((struct column_value){BIND_INTEGER, .integer = (int64_t)(number)})
#define TEXT_COLUMN(text) ((struct column_value){BIND_TEXT, .bytes = (text)})
#define BLOB_COLUMN(blob) ((struct column_value){BIND_BLOB, .bytes = (blob)})
#define NULL_COLUMN ((struct column_value){BIND_NULL, .integer = 0})

/* Set `db`, and clear `rows`. */
struct appender {
    struct database *db;
    size_t rows[APPENDED_TABLES];
    struct column_value values[APPENDED_TABLES][APPEND_ROWS * APPEND_MAX_COLUMNS];
};

/* `row` has a cell for each column. SQL sees it only after appender_flush. */
MUST_CHECK struct error *appender_add(struct appender *appender, enum appended_table table,
                                      const struct column_value *row);
MUST_CHECK struct error *appender_flush(struct appender *appender);
