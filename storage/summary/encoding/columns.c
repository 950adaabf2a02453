/* A column is its size, the size that it is stored in, and those bytes: a zstd frame if they are
 * fewer. */
#include "storage/summary/encoding/columns.h"

#include "proto/compression/compression.h"
#include "storage/sqlite/database.h"

#define LEVEL 3
#define LEAST_WORTH_COMPRESSING 48
/* Far more than any summary has, so that a damaged size asks for no absurd amount of memory. */
#define MAX_COLUMN_SIZE (256 * MIB)

struct error *summary_damaged(void)
{
    return database_damaged("summary", 0);
}

static struct error *append_column(struct buffer *out, const struct buffer *column)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = out->arena->budget};
    struct text stored = {column->data, column->size};
    if (column->size >= LEAST_WORTH_COMPRESSING) {
        struct text frame;
        struct error *err = compression_zstd(&arena, stored, LEVEL, &frame);
        if (err)
            return err;
        if (frame.size < column->size)
            stored = frame;
    }
    column_add(out, column->size);
    column_add(out, stored.size);
    buffer_append_text(out, stored);
    return NULL;
}

struct error *columns_pack(const struct buffer *columns, size_t count, struct text *blob)
{
    struct buffer out = {.arena = columns[0].arena};
    struct error *err;
    for (size_t i = 0; i < count; i++)
        if ((err = buffer_error(&columns[i])) || (err = append_column(&out, &columns[i])))
            return err;
    *blob = (struct text){out.data, out.size};
    return buffer_error(&out);
}

static struct error *inflate(struct arena *arena, struct text frame, size_t size,
                             struct column_reader *column)
{
    struct text plain;
    struct error *err = compression_inflate(arena, COMPRESSION_ZSTD, frame, size, &plain);
    if (err && (arena->failure || err->code == ERROR_UNAVAILABLE))
        return err;
    if (err || plain.size != size) {
        error_destroy(err);
        return summary_damaged();
    }
    *column = (struct column_reader){.at = plain.data, .end = plain.data + size};
    return NULL;
}

struct error *columns_unpack(struct arena *arena, struct text blob, size_t first, size_t count,
                             struct column_reader *columns)
{
    if (!blob.size)
        return summary_damaged();
    struct column_reader rest = {.at = blob.data, .end = blob.data + blob.size};
    for (size_t i = 0; i < first + count; i++) {
        uint64_t size = column_next(&rest), stored_size = column_next(&rest);
        if (rest.overrun || size > MAX_COLUMN_SIZE || stored_size > size ||
            stored_size > (size_t)(rest.end - rest.at))
            return summary_damaged();
        struct text stored = {rest.at, stored_size};
        rest.at += stored_size;
        if (i < first)
            continue;
        columns[i - first] = (struct column_reader){.at = stored.data, .end = rest.at};
        struct error *err =
            stored_size < size ? inflate(arena, stored, size, &columns[i - first]) : NULL;
        if (err)
            return err;
    }
    return NULL;
}

struct error *columns_finish(const struct column_reader *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (columns[i].overrun || column_has_more(&columns[i]))
            return summary_damaged();
    return NULL;
}

bool column_read_ascending(struct arena *arena, struct column_reader *column, u64_vector *numbers)
{
    for (uint64_t number = 0; column_has_more(column);)
        if (!vector_push(arena, numbers, number += column_next(column)))
            return false;
    return true;
}

struct error *ascending_pack(struct arena *arena, const u64_vector *numbers, struct text *blob)
{
    struct buffer column = {.arena = arena};
    for (size_t i = 0; i < numbers->count; i++)
        column_add(&column, numbers->items[i] - (i ? numbers->items[i - 1] : 0));
    return columns_pack(&column, 1, blob);
}

struct error *ascending_unpack(struct arena *arena, struct text blob, u64_vector *numbers)
{
    struct column_reader column = {0};
    struct error *err = columns_unpack(arena, blob, 0, 1, &column);
    *numbers = (u64_vector){0};
    if (!err && !column_read_ascending(arena, &column, numbers))
        return arena_error(arena);
    return err ? err : columns_finish(&column, 1);
}
