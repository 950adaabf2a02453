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
struct cell {
    enum {
        CELL_NULL,
        CELL_INTEGER,
        CELL_TEXT,
        CELL_BLOB
    } type;
    union {
        int64_t integer;
        struct text bytes; /* must last until the flush */
    };
};

#define INTEGER_CELL(number) ((struct cell){CELL_INTEGER, .integer = (int64_t)(number)})
#define TEXT_CELL(text) ((struct cell){CELL_TEXT, .bytes = (text)})
#define BLOB_CELL(blob) ((struct cell){CELL_BLOB, .bytes = (blob)})
#define NULL_CELL ((struct cell){CELL_NULL, .integer = 0})

/* Set `db`, and clear `rows`. */
struct appender {
    struct database *db;
    size_t rows[APPENDED_TABLES];
    struct cell cells[APPENDED_TABLES][APPEND_ROWS * APPEND_MAX_COLUMNS];
};

/* `row` has a cell for each column. SQL sees it only after appender_flush. */
MUST_CHECK struct error *appender_add(struct appender *appender, enum appended_table table,
                                      const struct cell *row);
MUST_CHECK struct error *appender_flush(struct appender *appender);
