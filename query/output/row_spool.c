/* A row is its size and its cells. A cell is its type, and then a number's bits, or for a text how
 * much it keeps of the one above, how much it adds, and those bytes. All numbers are varints. */
#include "query/output/row_spool.h"

#include "proto/protobuf/wire.h"

#define READ_SIZE (64 * KIB)
#define MAX_VARINT 10

static struct buffer *make_buffers(struct arena *arena, size_t count)
{
    struct buffer *buffers = arena_array(arena, count, sizeof(*buffers));
    for (size_t i = 0; buffers && i < count; i++)
        buffers[i].arena = arena;
    return buffers;
}

struct error *row_spool_init(struct row_spool *rows, struct spool_options options, size_t width)
{
    struct arena *arena = &rows->spool.arena;
    *rows = (struct row_spool){.width = width, .row.arena = arena};
    spool_init(&rows->spool, options);
    return (rows->above = make_buffers(arena, width)) ? NULL : arena_error(arena);
}

void row_spool_deinit(struct row_spool *rows)
{
    spool_deinit(&rows->spool);
}

static void append_text(struct buffer *row, struct buffer *above, struct text text)
{
    size_t kept = above->size = text_shared_size((struct text){above->data, above->size}, text);
    wire_append_varint(row, kept);
    wire_append_varint(row, text.size - kept);
    buffer_append(row, text.data + kept, text.size - kept);
    buffer_append(above, text.data + kept, text.size - kept);
    row->failed |= above->failed;
}

struct error *row_spool_add(struct row_spool *rows, struct cell cell)
{
    struct buffer *row = &rows->row;
    wire_append_varint(row, cell.type);
    if (cell.type == CELL_TEXT)
        append_text(row, &rows->above[rows->column], cell.text);
    else if (cell.type != CELL_NULL)
        wire_append_varint(row, (uint64_t)cell.integer);
    if (row->failed || ++rows->column < rows->width)
        return buffer_error(row);

    wire_append_varint(&rows->spool.tail, row->size);
    buffer_append(&rows->spool.tail, row->data, row->size);
    rows->column = row->size = 0;
    rows->rows++;
    return spool_settle(&rows->spool);
}

/* Reads on until `wanted` bytes are unread, or all that there are. */
static struct error *fill(struct row_reader *reader, size_t wanted)
{
    const struct spool *spool = &reader->rows->spool;
    struct buffer *window = &reader->window;
    size_t left = reader->unread.size;
    size_t size = MIN(MAX(wanted, READ_SIZE), spool_size(spool) - reader->offset);
    if (left >= wanted || !size)
        return NULL;
    if (left)
        memmove(window->data, reader->unread.data, left);
    window->size = left;
    char *room = buffer_extend(window, size);
    if (!room)
        return buffer_error(window);
    reader->unread = (struct text){window->data, window->size};
    reader->offset += size;
    return spool_read(spool, reader->offset - size, room, size);
}

static void skip(struct text *bytes, size_t size)
{
    *bytes = (struct text){bytes->data + size, bytes->size - size};
}

static uint64_t take_number(struct text *bytes)
{
    uint64_t number = 0;
    const char *end = wire_varint(bytes->data, bytes->data + bytes->size, &number);
    assert(end);
    skip(bytes, (size_t)(end - bytes->data));
    return number;
}

static struct text take_text(struct text *bytes, struct buffer *text)
{
    text->size = take_number(bytes);
    size_t added = take_number(bytes);
    buffer_append(text, bytes->data, added);
    skip(bytes, added);
    return buffer_text(text);
}

static struct error *read_row(struct row_reader *reader)
{
    struct text *bytes = &reader->unread;
    struct error *err;
    if (reader->row == reader->rows->rows) {
        reader->cells = NULL;
        return NULL;
    }
    if ((err = fill(reader, MAX_VARINT)) || (err = fill(reader, take_number(bytes))))
        return err;
    for (size_t i = 0; i < reader->rows->width; i++) {
        struct cell *cell = &reader->cells[i];
        cell->type = (unsigned)take_number(bytes);
        if (cell->type == CELL_TEXT && !(cell->text = take_text(bytes, &reader->texts[i])).data)
            return arena_error(&reader->arena);
        if (cell->type == CELL_INTEGER || cell->type == CELL_REAL)
            cell->integer = (int64_t)take_number(bytes);
    }
    return NULL;
}

struct error *row_reader_init(struct row_reader *reader, const struct row_spool *rows)
{
    struct arena *arena = &reader->arena;
    *reader = (struct row_reader){rows, .window.arena = arena};
    if (!rows)
        return NULL;
    arena->budget = rows->spool.options.budget;
    if (!(reader->texts = make_buffers(arena, rows->width)) ||
        !(reader->cells = arena_array(arena, rows->width, sizeof(*reader->cells))))
        return arena_error(arena);
    return read_row(reader);
}

void row_reader_deinit(struct row_reader *reader)
{
    arena_deinit(&reader->arena);
}

struct error *row_reader_next(struct row_reader *reader)
{
    reader->row++;
    return read_row(reader);
}
