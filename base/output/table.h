/* Writes rows to a sink, as they come, for people or for scripts. Failures end up in the sink.
 *
 *     SCOPED(table_deinit) struct table table;
 *     table_init(&table, sink, TABLE_ALIGNED);
 *     table_column(&table, "function"), table_column(&table, "self");
 *     table_text(&table, name), table_duration(&table, self);    a row ends with its last cell
 *     table_finish(&table);
 *
 * Text stays text: a terminal gets no control character, and a spreadsheet no formula. */
#pragma once

#include "base/output/json.h"
#include "base/vector.h"

/* In the order of TABLE_FORMATS. */
enum table_format {
    TABLE_ALIGNED, /* with human units; the first thousand rows decide the widths */
    TABLE_CSV,     /* RFC 4180 with a header line, but LF ends a line */
    TABLE_JSON,    /* one array of objects; a repeated column name gets a suffix, as in "a:2" */
};

#define TABLE_FORMATS "table|csv|json"

struct table {
    struct sink *sink;
    enum table_format format;
    size_t rows; /* complete ones */

    struct json *json, own_json;
    struct arena arena;
    VECTOR(struct table_column) columns;
    size_t column;
    struct buffer cells; /* those not yet written */
    bool has_header;
};

void table_init(struct table *table, struct sink *sink, enum table_format format);
/* As TABLE_JSON, but the array is the next value of a larger document. */
void table_init_nested(struct table *table, struct json *json);
void table_deinit(struct table *table);

/* Add all columns before the first cell. The name is copied. */
void table_column(struct table *table, const char *name);

/* As JSON has it, once the first cell or the end has been written. */
struct text table_column_name(const struct table *table, size_t column);

void table_null(struct table *table);
void table_text(struct table *table, struct text text);
/* NULL is null. */
void table_string(struct table *table, const char *string);
void table_hex(struct table *table, struct text bytes);
void table_boolean(struct table *table, bool value);
void table_integer(struct table *table, int64_t number);
void table_double(struct table *table, double number);

/* Scripts get the number, and people `shown`. */
void table_integer_as(struct table *table, int64_t number, const char *shown);
void table_double_as(struct table *table, double number, const char *shown);
/* The same, shown as base/units.h formats them. */
void table_count(struct table *table, int64_t count);
void table_duration(struct table *table, int64_t duration);
void table_time(struct table *table, int64_t time);
/* From 0 to 100. */
void table_percent(struct table *table, double percent);

/* Writes what is left. Call it once, after the last row. */
void table_finish(struct table *table);

/* Appends text that is safe on one line of a terminal: mended, with escapes such as \n and \x1b. */
void buffer_append_printable(struct buffer *buffer, struct text text);
