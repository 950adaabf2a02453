#include "query/output/result_table.h"

#include "base/units.h"

#include <inttypes.h>

void sheet_columns(struct sheet *sheet, const struct sheet_column *columns)
{
    for (; columns->name; columns++)
        sheet->failed = sheet->failed || !vector_push(sheet->arena, &sheet->columns, *columns);
}

static void add(struct sheet *sheet, struct cell cell)
{
    sheet->failed = sheet->failed || !vector_push(sheet->arena, &sheet->cells, cell);
}

void sheet_null(struct sheet *sheet)
{
    add(sheet, (struct cell){0});
}

void sheet_text(struct sheet *sheet, struct text text)
{
    add(sheet, (struct cell){text.size, .text = text});
}

void sheet_integer(struct sheet *sheet, int64_t number)
{
    add(sheet, (struct cell){true, .integer = number});
}

void sheet_real(struct sheet *sheet, double number)
{
    add(sheet, (struct cell){true, .real = number});
}

struct error *sheet_error(const struct sheet *sheet)
{
    return sheet->failed ? arena_error(sheet->arena) : NULL;
}

static struct formatted format_value(struct text unit, int64_t value)
{
    return text_is(unit, "nanoseconds") ? format_duration(value)
           : text_is(unit, "bytes")     ? format_size(value)
                                        : format_integer(value);
}

static void write_cell(const struct sheet *sheet, enum column_type type, struct cell cell,
                       struct table *table)
{
    bool for_people = table->format == TABLE_ALIGNED;
    char shown[64] = "";
    if (!cell.is_set) {
        table_string(table, !for_people ? NULL : type == COLUMN_GROUP ? "(none)" : "");
        return;
    }
    switch (type) {
    case COLUMN_TEXT:
    case COLUMN_GROUP:
        table_text(table, cell.text);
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
    case COLUMN_VALUE:
    case COLUMN_CHANGE:
        if (for_people)
            snprintf(shown, sizeof(shown), "%s%s",
                     type == COLUMN_CHANGE && cell.integer > 0 ? "+" : "",
                     cell.integer ? format_value(sheet->summary.unit, cell.integer).text : "0");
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

static void write_rows(const struct sheet *sheet, struct table *table)
{
    u32_vector order = {0};
    bool for_people = table->format == TABLE_ALIGNED;
    for (int position = 1; position <= (for_people ? SHEET_LAST_POSITION : 1); position++) {
        for (uint32_t i = 0; i < sheet->columns.count; i++) {
            if (for_people && sheet->columns.items[i].position != position)
                continue;
            table_column(table, sheet->columns.items[i].name);
            if (!vector_push(&table->arena, &order, i))
                sink_fail(table->sink, arena_error(&table->arena));
        }
    }
    for (size_t row = 0; row < sheet_rows(sheet) && !table->sink->error; row++)
        vector_each (i, &order)
            write_cell(sheet, sheet->columns.items[*i].type,
                       sheet->cells.items[row * sheet->columns.count + *i], table);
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

void sheet_write(const struct sheet *sheet, enum table_format format, struct sink *sink)
{
    size_t rows = sheet_rows(sheet);
    if (format == TABLE_ALIGNED && !rows && sheet->summary.empty)
        return;
    if (format == TABLE_ALIGNED && (sheet->summary.unit.size || sheet->base.unit.size)) {
        write_heading("base: ", &sheet->base, sink);
        write_heading(sheet->base.type.data ? "new:  " : "", &sheet->summary, sink);
        sink_string(sink, "\n");
    }
    SCOPED(table_deinit) struct table table;
    table_init(&table, sink, format);
    write_rows(sheet, &table);
    if (format == TABLE_ALIGNED && sheet->row_count > rows)
        sink_printf(sink, "(%s of %s rows; --limit 0 shows all)\n",
                    format_integer((int64_t)rows).text,
                    format_integer((int64_t)sheet->row_count).text);
}

void sheet_tell_notes(const struct sheet *sheet, void (*tell)(void *context, const char *note),
                      void *context)
{
    vector_each (note, &sheet->summary.notes)
        tell(context, *note);
    vector_each (note, &sheet->base.notes) {
        char text[1100];
        bool told = false;
        vector_each (other, &sheet->summary.notes)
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
    json_key(json, "total"), json_integer(json, summary->total);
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

void sheet_write_members(const struct sheet *sheet, struct json *json)
{
    summary_write_members(&sheet->summary, &sheet->base, json);
    json_key(json, "row_count");
    json_integer(json, (int64_t)MAX(sheet->row_count, sheet_rows(sheet)));
    if (sheet->base.type.data)
        json_key(json, "failure"), json_string(json, sheet->failure);
    json_key(json, "rows");
    SCOPED(table_deinit) struct table table;
    table_init_nested(&table, json);
    write_rows(sheet, &table);
}
