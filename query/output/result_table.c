#include "query/output/result_table.h"

#include "base/units.h"

#include <inttypes.h>
#include <stdlib.h>

void result_table_deinit(struct result_table *result)
{
    if (result->rows)
        row_spool_deinit(result->rows);
    error_destroy(result->error);
    *result = (struct result_table){0};
}

void result_table_columns(struct result_table *result, const struct result_table_column *columns)
{
    for (; columns->name && !result->error; columns++)
        if (!vector_push(result->arena, &result->columns, *columns))
            result->error = arena_error(result->arena);
}

static void add(struct result_table *result, struct cell cell)
{
    if (result->error)
        return;
    if (!result->rows) {
        if (!(result->rows = arena_alloc(result->arena, sizeof(*result->rows)))) {
            result->error = arena_error(result->arena);
            return;
        }
        if ((result->error = row_spool_init(result->rows, result->spooling, result->columns.count)))
            return;
    }
    int *position = &result->columns.items[result->rows->column].position;
    *position = cell.type == CELL_NULL ? *position : abs(*position);
    result->error = row_spool_add(result->rows, cell);
}

void result_table_null(struct result_table *result)
{
    add(result, (struct cell){0});
}

void result_table_text(struct result_table *result, struct text text)
{
    add(result, (struct cell){text.size ? CELL_TEXT : CELL_NULL, .text = text});
}

void result_table_text_or_empty(struct result_table *result, struct text text)
{
    add(result, (struct cell){text.data ? CELL_TEXT : CELL_NULL, .text = text});
}

void result_table_integer(struct result_table *result, int64_t number)
{
    add(result, (struct cell){CELL_INTEGER, .integer = number});
}

void result_table_real(struct result_table *result, double number)
{
    add(result, (struct cell){CELL_REAL, .real = number});
}

struct error *result_table_error(const struct result_table *result)
{
    return result->error ? error_copy(result->error) : NULL;
}

struct formatted format_value(struct text unit, int64_t value)
{
    return text_is(unit, "nanoseconds") ? format_duration(value)
           : text_is(unit, "bytes")     ? format_size(value)
                                        : format_integer(value);
}

/* Without memory, the tabs stay. */
static struct text expand_tabs(struct arena *arena, struct text line)
{
    struct buffer expanded = {.arena = arena};
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] == '\t')
            buffer_printf(&expanded, "%*s", (int)(4 - expanded.size % 4), "");
        else
            buffer_append(&expanded, &line.data[i], 1);
    return expanded.failed ? line : (struct text){expanded.data, expanded.size};
}

static void write_cell(const struct result_table *result, enum column_type type, struct cell cell,
                       struct table *table)
{
    bool for_people = table->format == TABLE_ALIGNED;
    char shown[64] = "";
    if (cell.type == CELL_NULL) {
        table_string(table, !for_people ? NULL : type == COLUMN_GROUP ? "(none)" : "");
        return;
    }
    switch (type) {
    case COLUMN_TEXT:
    case COLUMN_GROUP:
        table_text(table, cell.text);
        break;
    case COLUMN_CODE:
        table_text(table, for_people ? expand_tabs(result->arena, cell.text) : cell.text);
        break;
    case COLUMN_BOOLEAN:
        if (for_people)
            table_string(table, cell.integer ? "yes" : "");
        else
            table_boolean(table, cell.integer);
        break;
    case COLUMN_INTEGER:
        table_integer(table, cell.integer);
        break;
    case COLUMN_COUNT:
        table_count(table, cell.integer);
        break;
    case COLUMN_COST:
    case COLUMN_VALUE:
    case COLUMN_CHANGE:
        if (for_people && (cell.integer || type != COLUMN_COST))
            snprintf(shown, sizeof(shown), "%s%s",
                     type == COLUMN_CHANGE && cell.integer > 0 ? "+" : "",
                     cell.integer ? format_value(result->summary.unit, cell.integer).text : "0");
        table_integer_as(table, cell.integer, shown);
        break;
    case COLUMN_TIME:
        table_time(table, cell.integer);
        break;
    case COLUMN_DURATION:
        table_duration(table, cell.integer);
        break;
    case COLUMN_PERCENT:
        table_percent(table, cell.real);
        break;
    case COLUMN_POINTS:
    case COLUMN_NUMBER:
        snprintf(shown, sizeof(shown), type == COLUMN_POINTS ? "%+.2f" : "%.3f", cell.real);
        table_double_as(table, cell.real, shown);
        break;
    }
}

static void write_rows(const struct result_table *result, struct table *table)
{
    u32_vector order = {0};
    bool for_people = table->format == TABLE_ALIGNED;
    for (int position = 1; position <= (for_people ? TABLE_LAST_POSITION : 1); position++) {
        for (uint32_t i = 0; i < result->columns.count; i++) {
            if (for_people && result->columns.items[i].position != position)
                continue;
            table_column(table, result->columns.items[i].name);
            if (!vector_push(&table->arena, &order, i))
                sink_fail(table->sink, arena_error(&table->arena));
        }
    }
    SCOPED(row_reader_deinit) struct row_reader reader;
    sink_fail(table->sink, row_reader_init(&reader, result->rows));
    while (!table->sink->error && reader.cells) {
        vector_each (i, &order)
            write_cell(result, result->columns.items[*i].type, reader.cells[*i], table);
        sink_fail(table->sink, row_reader_next(&reader));
    }
    table_finish(table);
}

static void write_heading(const char *lead, const struct summary *summary, struct sink *sink)
{
    if (!summary->unit.size)
        return;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer line = {.arena = &arena};
    bool names_unit = !text_is(summary->unit, "nanoseconds") && !text_is(summary->unit, "bytes") &&
                      !text_is(summary->unit, "count");
    buffer_append_string(&line, lead);
    buffer_append_printable(&line, summary->type);
    buffer_printf(&line, ": %s ", format_value(summary->unit, summary->total).text);
    buffer_append_printable(&line, names_unit ? summary->unit : TEXT(""));
    buffer_printf(&line, "%s%s %s profile%s", names_unit ? " " : "",
                  summary->averaged ? "on average over" : "in",
                  format_integer((int64_t)summary->profiles).text,
                  summary->profiles == 1 ? "" : "s");
    if (summary->profiles) {
        /* Whole seconds are easier to read, where they say enough. */
        int64_t grain = (__int128)summary->to - summary->from < 10 * SECOND ? MILLISECOND : SECOND;
        buffer_printf(&line, ", from %s to %s", format_time(summary->from / grain * grain).text,
                      format_time(summary->to / grain * grain).text);
    }
    buffer_append_string(&line, "\n");
    if (line.failed)
        sink_fail(sink, buffer_error(&line));
    sink_write(sink, line.data, line.size);
}

static int64_t change_of(const struct diff_row *row)
{
    return saturate((__int128)row->total[SIDE_MAIN] - row->total[SIDE_BASE]);
}

/* How a diff compares its sides, and what came of that for the whole. */
static void write_comparison(const struct result_table *result, struct sink *sink)
{
    static const char *const ways[] = {[PER_PROFILE] = "per profile",
                                       [PER_SECOND] = "per second of profiling",
                                       [PER_TOTAL] = "in total",
                                       [PER_MEAN] = "as means",
                                       [PER_SHARE] = "as shares"};
    const struct diff_row *whole = &result->whole;
    if (!whole->frame.name.data || !result->summary.profiles || !result->base.profiles)
        return;
    sink_printf(sink, "compared %s", ways[result->scaling.per]);
    if (result->scaling.scale != 1)
        sink_printf(sink, ", with the base times %.3g", result->scaling.scale);
    if (result->scaling.per != PER_SHARE && change_of(whole))
        sink_printf(sink, ": %s%s (%+.1f%%), %s", change_of(whole) > 0 ? "+" : "",
                    format_value(result->summary.unit, change_of(whole)).text, whole->total_points,
                    whole->significant ? "significant" : "which chance could explain");
    sink_string(sink, "\n");
}

void result_table_write(const struct result_table *result, enum table_format format,
                        struct sink *sink)
{
    size_t rows = result_table_rows(result);
    if (format == TABLE_ALIGNED && !rows && result->summary.empty)
        return;
    if (format == TABLE_ALIGNED && (result->summary.unit.size || result->base.unit.size)) {
        write_heading("base: ", &result->base, sink);
        write_heading(result->base.type.data ? "new:  " : "", &result->summary, sink);
        write_comparison(result, sink);
        sink_string(sink, "\n");
    }
    SCOPED(table_deinit) struct table table;
    table_init(&table, sink, format);
    write_rows(result, &table);
    if (format == TABLE_ALIGNED && result->row_count > rows)
        sink_printf(sink, "(%s of %s rows; --limit 0 shows all)\n",
                    format_integer((int64_t)rows).text,
                    format_integer((int64_t)result->row_count).text);
}

void result_table_tell_notes(const struct result_table *result,
                             void (*tell)(void *context, const char *note), void *context)
{
    vector_each (note, &result->summary.notes)
        tell(context, *note);
    vector_each (note, &result->base.notes) {
        char text[1100];
        bool told = false;
        vector_each (other, &result->summary.notes)
            told |= !strcmp(*note, *other);
        snprintf(text, sizeof(text), "base: %s", *note);
        if (!told)
            tell(context, text);
    }
}

void json_time(struct json *json, int64_t time)
{
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, time);
    json_string(json, digits);
}

void summary_write_members(const struct summary *summary, const struct summary *base,
                           struct json *json)
{
    json_key(json, "type"), json_text(json, summary->type);
    json_key(json, "unit"), json_text(json, summary->unit);
    json_key(json, "averaged"), json_bool(json, summary->averaged);
    json_key(json, "empty"), json_bool(json, summary->empty);
    json_key(json, "history"), json_bool(json, summary->history);
    json_key(json, "margin"), json_double(json, summary->margin);
    json_key(json, "total"), json_integer(json, summary->total);
    json_key(json, "whole"), json_integer(json, summary->whole);
    json_key(json, "covered"), json_integer(json, summary->covered);
    json_key(json, "profiles"), json_integer(json, (int64_t)summary->profiles);
    json_key(json, "from"), json_time(json, summary->from);
    json_key(json, "to"), json_time(json, summary->to);
    json_key(json, "notes"), json_begin_array(json);
    vector_each (note, &summary->notes)
        json_string(json, *note);
    json_end_array(json);
    if (base && base->type.data) {
        json_key(json, "base"), json_begin_object(json);
        summary_write_members(base, NULL, json);
        json_end_object(json);
    }
}

void scaling_write_members(struct scaling scaling, struct json *json)
{
    json_key(json, "per"), json_string(json, per_name(scaling.per));
    json_key(json, "scale"), json_double(json, scaling.scale);
}

void result_table_write_members(const struct result_table *result, struct json *json)
{
    summary_write_members(&result->summary, &result->base, json);
    json_key(json, "row_count");
    json_integer(json, (int64_t)MAX(result->row_count, result_table_rows(result)));
    if (result->whole.frame.name.data) {
        scaling_write_members(result->scaling, json);
        json_key(json, "total_change"), json_integer(json, change_of(&result->whole));
        json_key(json, "total_points"), json_double(json, result->whole.total_points);
        json_key(json, "significant"), json_bool(json, result->whole.significant);
        json_key(json, "failure"), json_string(json, result->failure);
    }
    json_key(json, "rows");
    SCOPED(table_deinit) struct table table;
    table_init_nested(&table, json);
    write_rows(result, &table);
}
