#include "base/output/table.h"

#include "base/containers/map.h"
#include "base/units.h"

#include <inttypes.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

/* Aligned rows wait until there are this many, or this much, to be measured together. */
#define MEASURED_ROWS 1000
#define MEASURED_BYTES MIB
/* A wider cell pushes the rest of its own row along, rather than every row. */
#define WIDEST_COLUMN 120

struct table_column {
    struct text name;
    size_t width;
    bool has_text, has_numbers;
};

void table_init(struct table *table, struct sink *sink, enum table_format format)
{
    *table = (struct table){.sink = sink, .format = format, .cells.arena = &table->arena};
    if (format == TABLE_JSON)
        json_init(table->json = &table->own_json, sink);
}

void table_init_nested(struct table *table, struct json *json)
{
    *table = (struct table){
        .sink = json->sink, .format = TABLE_JSON, .json = json, .cells.arena = &table->arena};
}

void table_deinit(struct table *table)
{
    json_deinit(&table->own_json);
    arena_deinit(&table->arena);
}

void table_column(struct table *table, const char *name)
{
    struct table_column column = {.name = text_mend(&table->arena, text_of(name))};
    if (!column.name.data || !vector_push(&table->arena, &table->columns, column))
        sink_fail(table->sink, arena_error(&table->arena));
}

struct text table_column_name(const struct table *table, size_t column)
{
    return table->columns.items[column].name;
}

/* Those that move the cursor, or reorder the text around them. */
static bool is_unsafe(ucs4_t character)
{
    return uc_is_cntrl(character) || (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* The ASCII characters in `kept` are not escaped, and those in `doubled` are written twice. */
static void append_escaped(struct buffer *buffer, struct text text, const char *kept, char doubled)
{
    if (!text.data)
        return;
    size_t clean = 0;
    for (size_t at = 0, size; at < text.size; at += size) {
        ucs4_t c;
        size = (size_t)u8_mbtouc(&c, (const uint8_t *)text.data + at, text.size - at);
        if (c < 0x7f ? c >= ' ' && c != (ucs4_t)doubled : c != 0xfffd && !is_unsafe(c))
            continue;
        buffer_append(buffer, text.data + clean, at - clean);
        clean = at + size;
        if (!c || c == 0xfffd)
            buffer_append_string(buffer, "\ufffd");
        else if (c == (ucs4_t)doubled)
            buffer_printf(buffer, "%c%c", doubled, doubled);
        else if (c < ' ' && strchr(kept, (int)c))
            buffer_append(buffer, text.data + at, 1);
        else if (c == '\n' || c == '\r' || c == '\t')
            buffer_append_string(buffer, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else
            buffer_printf(buffer, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
    }
    if (clean < text.size)
        buffer_append(buffer, text.data + clean, text.size - clean);
}

void buffer_append_printable(struct buffer *buffer, struct text text)
{
    append_escaped(buffer, text, "", 0);
}

static bool contains_any(struct text text, const char *any)
{
    for (; text.data && *any; any++)
        if (memchr(text.data, *any, text.size))
            return true;
    return false;
}

static void append_csv_text(struct buffer *line, struct text text)
{
    struct text first = {text_trim(text).data, MIN(text_trim(text).size, 1)};
    /* Quotes tell an empty text from null. Some spreadsheets also split at ; and tab. */
    bool quoted = !text.size || contains_any(text, ",\"\r\n;\t");
    if (quoted)
        buffer_append_string(line, "\"");
    if (contains_any(first, "=+-@"))
        buffer_append_string(line, "'");
    append_escaped(line, text, "\r\n\t", '"');
    if (quoted)
        buffer_append_string(line, "\"");
}

static size_t width_of(struct text text)
{
    return text.size ? (size_t)u8_width((const uint8_t *)text.data, text.size, "UTF-8") : 0;
}

/* Spaces are `*owed` until something follows them, so that no line ends in one. */
static void write_aligned_cell(struct table *table, size_t index, struct text cell, size_t *owed)
{
    static const char spaces[] = "                                ";
    const struct table_column *column = &table->columns.items[index];
    size_t padding = column->width - MIN(width_of(cell), column->width);
    bool to_right = column->has_numbers && !column->has_text;

    *owed += to_right ? padding : 0;
    for (size_t size; cell.size && (size = MIN(*owed, sizeof(spaces) - 1)); *owed -= size)
        sink_write(table->sink, spaces, size);
    sink_text(table->sink, cell);
    *owed += (to_right ? 0 : padding) + 2;
    if (index + 1 == table->columns.count) {
        sink_string(table->sink, "\n");
        *owed = 0;
    }
}

static void widen(struct table_column *column, struct text cell)
{
    size_t width = width_of(cell);
    column->width = MAX(column->width, MIN(width, WIDEST_COLUMN));
}

static void write_aligned_header(struct table *table, struct text cells)
{
    for (size_t i = 0; cells.size; i++)
        widen(&table->columns.items[i % table->columns.count], text_cut(&cells, '\n'));
    struct buffer name = {.arena = &table->arena};
    for (size_t i = 0, owed = 0; i < table->columns.count; i++, name.size = 0) {
        buffer_append_printable(&name, table->columns.items[i].name);
        widen(&table->columns.items[i], buffer_text(&name));
        write_aligned_cell(table, i, buffer_text(&name), &owed);
    }
    sink_fail(table->sink, buffer_error(&name));
}

/* In `cells`, a line break ends each aligned cell, and CSV is as it will be written. */
static void flush(struct table *table)
{
    sink_fail(table->sink, buffer_error(&table->cells));
    struct text cells = {table->cells.data, table->cells.size};
    table->cells.size = 0;
    if (table->sink->error || !table->columns.count)
        return;
    if (table->format == TABLE_CSV) {
        sink_text(table->sink, cells);
        return;
    }
    if (!table->has_header)
        write_aligned_header(table, cells);
    table->has_header = true;
    for (size_t i = 0, owed = 0; cells.size; i++)
        write_aligned_cell(table, i % table->columns.count, text_cut(&cells, '\n'), &owed);
}

static bool make_names_distinct(struct table *table)
{
    struct map seen = {0};
    vector_each (column, &table->columns) {
        uint32_t *uses;
        while ((uses = map_slot(&table->arena, &seen, hash_text(column->name))) &&
               *uses != MAP_ABSENT) {
            const char *name = arena_printf(&table->arena, "%s:%u", column->name.data, ++*uses);
            if (!name)
                return false;
            column->name = text_of(name);
        }
        if (!uses)
            return false;
        *uses = 1;
    }
    return true;
}

/* An aligned header comes later, once the widths are known. */
static void begin(struct table *table)
{
    if (table->has_header || table->format == TABLE_ALIGNED)
        return;
    table->has_header = true;
    if (table->format == TABLE_JSON) {
        if (!make_names_distinct(table))
            sink_fail(table->sink, arena_error(&table->arena));
        json_begin_array(table->json);
        return;
    }
    vector_each (column, &table->columns) {
        append_csv_text(&table->cells, column->name);
        buffer_append_string(&table->cells, column == vector_last(&table->columns) ? "\n" : ",");
    }
}

/* False if nothing more is to be written. */
static bool begin_cell(struct table *table)
{
    begin(table);
    if (table->sink->error)
        return false;
    assert(table->column < table->columns.count);
    if (table->format == TABLE_JSON) {
        if (!table->column)
            json_begin_object(table->json);
        json_text(table->json, table->columns.items[table->column].name);
    }
    return true;
}

static void end_cell(struct table *table)
{
    bool ends_row = ++table->column == table->columns.count;
    if (table->format != TABLE_JSON)
        buffer_append(&table->cells, table->format == TABLE_CSV && !ends_row ? "," : "\n", 1);
    if (!ends_row)
        return;
    table->column = 0;
    table->rows++;
    if (table->format == TABLE_JSON)
        json_end_object(table->json);
    else if (table->has_header || table->rows >= MEASURED_ROWS ||
             table->cells.size >= MEASURED_BYTES)
        flush(table);
}

void table_null(struct table *table)
{
    if (!begin_cell(table))
        return;
    if (table->format == TABLE_JSON)
        json_null(table->json);
    end_cell(table);
}

void table_text(struct table *table, struct text text)
{
    if (!begin_cell(table))
        return;
    if (table->format == TABLE_JSON)
        json_text(table->json, text);
    else if (table->format == TABLE_CSV)
        append_csv_text(&table->cells, text);
    else
        buffer_append_printable(&table->cells, text);
    if (!table->has_header)
        table->columns.items[table->column].has_text = true;
    end_cell(table);
}

void table_string(struct table *table, const char *string)
{
    if (string)
        table_text(table, text_of(string));
    else
        table_null(table);
}

void table_boolean(struct table *table, bool value)
{
    if (table->format != TABLE_JSON) {
        table_string(table, value ? "true" : "false");
    } else if (begin_cell(table)) {
        json_bool(table->json, value);
        end_cell(table);
    }
}

void table_hex(struct table *table, struct text bytes)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct text hex = text_to_hex(&arena, bytes);
    if (!hex.data)
        sink_fail(table->sink, arena_error(&arena));
    table_text(table, hex);
}

/* Writes `shown` if the table is for people, and returns whether the cell is then done. */
static bool show_number(struct table *table, const char *shown)
{
    if (!table->has_header)
        table->columns.items[table->column].has_numbers = true;
    if (!shown || table->format != TABLE_ALIGNED)
        return false;
    buffer_append_printable(&table->cells, text_of(shown));
    return true;
}

void table_integer_as(struct table *table, int64_t number, const char *shown)
{
    if (!begin_cell(table))
        return;
    if (table->format == TABLE_JSON)
        json_integer(table->json, number);
    else if (!show_number(table, shown))
        buffer_printf(&table->cells, "%" PRId64, number);
    end_cell(table);
}

void table_double_as(struct table *table, double number, const char *shown)
{
    if (!begin_cell(table))
        return;
    if (table->format == TABLE_JSON)
        json_double(table->json, number);
    else if (!show_number(table, shown))
        buffer_append_string(&table->cells, format_double(number).text);
    end_cell(table);
}

void table_integer(struct table *table, int64_t number)
{
    table_integer_as(table, number, NULL);
}

void table_double(struct table *table, double number)
{
    table_double_as(table, number, NULL);
}

static void add_formatted(struct table *table, int64_t number, struct formatted (*format)(int64_t))
{
    if (table->format == TABLE_ALIGNED)
        table_integer_as(table, number, format(number).text);
    else
        table_integer(table, number);
}

void table_count(struct table *table, int64_t count)
{
    add_formatted(table, count, format_integer);
}

void table_duration(struct table *table, int64_t duration)
{
    add_formatted(table, duration, format_duration);
}

void table_time(struct table *table, int64_t time)
{
    add_formatted(table, time, format_time);
}

void table_percent(struct table *table, double percent)
{
    char shown[32];
    snprintf(shown, sizeof(shown), "%.1f%%", percent);
    table_double_as(table, percent, shown);
}

void table_finish(struct table *table)
{
    begin(table);
    if (table->format != TABLE_JSON) {
        flush(table);
        return;
    }
    json_end_array(table->json);
    if (table->json == &table->own_json)
        sink_string(table->sink, "\n");
}
