/* A result as rows and columns, which tables, CSV, JSON and SQL all show. */
#pragma once

#include "base/output/table.h"
#include "base/units.h"
#include "query/engine/results.h"
#include "query/output/row_spool.h"

/* Decides how people see a number. Scripts get it as it is. */
enum column_type {
    COLUMN_TEXT,
    COLUMN_GROUP, /* the value of an attribute that is grouped by; null where it is missing */
    COLUMN_CODE,  /* a line of source; people see its tabs as spaces */
    COLUMN_BOOLEAN,
    COLUMN_INTEGER,
    COLUMN_COUNT,
    COLUMN_VALUE,  /* in the summary's unit */
    COLUMN_CHANGE, /* the same, with a sign */
    COLUMN_COST,   /* a value that is mostly 0, which people then see as nothing */
    COLUMN_TIME,
    COLUMN_DURATION,
    /* These hold `real`. */
    COLUMN_PERCENT,
    COLUMN_POINTS,
    COLUMN_NUMBER,
};

struct result_table_column {
    const char *name;
    enum column_type type;
    /* Where it stands in a table for people, from 1 to TABLE_LAST_POSITION; 0 leaves it out. */
    int position;
};

#define TABLE_LAST_POSITION 15
/* The position of a column that people see only once one of its cells is not null. */
#define UNLESS_EMPTY(position) (-(position))

/* A list for result_table_columns. */
#define COLUMNS(...) ((const struct result_table_column[]){__VA_ARGS__, {0}})

/* Its rows need not fit in memory. After a failure, adding does nothing. */
struct result_table {
    struct arena *arena;
    struct spool_options spooling;
    struct summary summary, base; /* the second's `type` has no data unless this is a diff */
    struct scaling scaling;       /* of a diff */
    struct diff_row whole;        /* of a diff's table; its `frame.name` has no data otherwise */
    VECTOR(struct result_table_column) columns;
    struct row_spool *rows; /* NULL until the first cell */
    size_t row_count;       /* before the limit, if that is more */
    const char *failure;    /* of a diff's gate */
    struct error *error;
};

static inline struct result_table result_table_for(const struct query *query,
                                                   struct summary summary)
{
    return (struct result_table){query->arena, engine_spool_options(query->engine),
                                 .summary = summary};
}

/* Also accepts a zeroed one. */
void result_table_deinit(struct result_table *result);

/* The list ends with a NULL name. Names are not copied. All columns come before any cell. */
void result_table_columns(struct result_table *result, const struct result_table_column *columns);
void result_table_null(struct result_table *result);
/* Empty is null. */
void result_table_text(struct result_table *result, struct text text);
/* Only one without `data` is null. */
void result_table_text_or_empty(struct result_table *result, struct text text);
void result_table_integer(struct result_table *result, int64_t number);
void result_table_real(struct result_table *result, double number);
MUST_CHECK struct error *result_table_error(const struct result_table *result);

static inline size_t result_table_rows(const struct result_table *result)
{
    return result->rows ? result->rows->rows : 0;
}

/* Writes the rows, and for people a heading that says what they are about. */
void result_table_write(const struct result_table *result, enum table_format format,
                        struct sink *sink);
/* Calls `tell` for each note, those of the base too. */
void result_table_tell_notes(const struct result_table *result,
                             void (*tell)(void *context, const char *note), void *context);

/* These write members of an object. */
void result_table_write_members(const struct result_table *result, struct json *json);
void summary_write_members(const struct summary *summary, const struct summary *base,
                           struct json *json);
/* As a string, since nanoseconds are past what JavaScript's numbers hold. */
void json_time(struct json *json, int64_t time);
void scaling_write_members(struct scaling scaling, struct json *json);

/* A value as people read it: a time, a size, or a plain number. */
struct formatted format_value(struct text unit, int64_t value);
