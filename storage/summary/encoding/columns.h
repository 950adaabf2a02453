/* Blobs made of columns of varints. Each column is compressed by itself, since each has numbers of
 * its own sort, and a reader inflates only those that it needs. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "proto/protobuf/wire.h"

static inline void column_add(struct buffer *column, uint64_t number)
{
    wire_append_varint(column, number);
}

/* For a difference, which may be negative, and may have wrapped around. */
static inline void column_add_difference(struct buffer *column, uint64_t number, uint64_t base)
{
    uint64_t difference = number - base;
    column_add(column, difference << 1 ^ -(difference >> 63));
}

/* The blob is in the first column's arena. */
MUST_CHECK struct error *columns_pack(const struct buffer *columns, size_t count,
                                      struct text *blob);

/* Past its end it gives zeros, and is `overrun`. */
struct column_reader {
    const char *at, *end;
    bool overrun;
};

/* Opens `count` columns of a blob, from number `first` on. They may point into the blob. */
MUST_CHECK struct error *columns_unpack(struct arena *arena, struct text blob, size_t first,
                                        size_t count, struct column_reader *columns);
/* Fails if a column was overrun, or has numbers left. */
MUST_CHECK struct error *columns_finish(const struct column_reader *columns, size_t count);
MUST_CHECK struct error *summary_damaged(void);

/* Appends the rest of a column that holds how much each number exceeds the one before. False on
 * failure. */
MUST_CHECK bool column_read_ascending(struct arena *arena, struct column_reader *column,
                                      u64_vector *numbers);

/* A blob of one such column. */
MUST_CHECK struct error *ascending_pack(struct arena *arena, const u64_vector *numbers,
                                        struct text *blob);
MUST_CHECK struct error *ascending_unpack(struct arena *arena, struct text blob,
                                          u64_vector *numbers);

static inline bool column_has_more(const struct column_reader *column)
{
    return column->at < column->end;
}

static inline uint64_t column_next(struct column_reader *column)
{
    uint64_t number = 0;
    const char *after = wire_varint(column->at, column->end, &number);
    column->overrun |= !after;
    column->at = after ? after : column->end;
    return after ? number : 0;
}

static inline uint64_t column_next_difference(struct column_reader *column, uint64_t base)
{
    uint64_t number = column_next(column);
    return base + (number >> 1 ^ -(number & 1));
}
