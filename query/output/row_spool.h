/* Rows of cells that need not fit in memory: appended, and then read in order. A text stores only
 * what it does not share with the one above it, which is little for sorted stacks. */
#pragma once

#include "base/temporary/spool.h"
#include "base/vector.h"

struct cell {
    enum {
        CELL_NULL,
        CELL_INTEGER,
        CELL_REAL,
        CELL_TEXT
    } type;
    union {
        struct text text;
        int64_t integer;
        double real;
    };
};

struct row_spool {
    struct spool spool;
    size_t width, rows;
    size_t column;        /* of the next cell */
    struct buffer row;    /* as far as it has come */
    struct buffer *above; /* each column's last text */
};

/* It must stay in place, and row_spool_deinit must follow, also on failure. */
MUST_CHECK struct error *row_spool_init(struct row_spool *rows, struct spool_options options,
                                        size_t width);
void row_spool_deinit(struct row_spool *rows);
/* Copies a text. */
MUST_CHECK struct error *row_spool_add(struct row_spool *rows, struct cell cell);

struct row_reader {
    const struct row_spool *rows;
    struct arena arena;
    struct cell *cells; /* of the current row; NULL past the last */
    size_t row;         /* its number */
    struct buffer *texts;
    struct buffer window; /* what was read of the spool, up to `offset` */
    struct text unread;   /* in the window */
    uint64_t offset;
};

/* Moves to the first row of `rows`, which may be NULL. The reader must stay in place, and
 * row_reader_deinit must follow, also on failure. */
MUST_CHECK struct error *row_reader_init(struct row_reader *reader, const struct row_spool *rows);
/* Also accepts a zeroed one. */
void row_reader_deinit(struct row_reader *reader);
MUST_CHECK struct error *row_reader_next(struct row_reader *reader);
