/* ClickHouse's RowBinary: little-endian numbers, and a varint before each string or array. */
#pragma once

#include "proto/protobuf/wire.h"

static inline void put_number(struct buffer *rows, uint64_t number, size_t size)
{
    buffer_append(rows, &number, size);
}

static inline void put_u64(struct buffer *rows, uint64_t number)
{
    put_number(rows, number, 8);
}

static inline void put_double(struct buffer *rows, double number)
{
    buffer_append(rows, &number, sizeof(number));
}

static inline void put_count(struct buffer *rows, size_t count)
{
    wire_append_varint(rows, count);
}

static inline void put_text(struct buffer *rows, struct text text)
{
    put_count(rows, text.size);
    buffer_append_text(rows, text);
}

/* What is left of a reply. Past its end, everything reads as zero, and `is_cut` is set. */
struct row_reader {
    struct text rest;
    bool is_cut;
};

static inline struct text get_bytes(struct row_reader *rows, size_t size)
{
    if (size > rows->rest.size) {
        *rows = (struct row_reader){.is_cut = true};
        return (struct text){0};
    }
    struct text bytes = {rows->rest.data, size};
    if (size)
        rows->rest = (struct text){bytes.data + size, rows->rest.size - size};
    return bytes;
}

static inline uint64_t get_number(struct row_reader *rows, size_t size)
{
    uint64_t number = 0;
    struct text bytes = get_bytes(rows, size);
    if (bytes.size)
        memcpy(&number, bytes.data, size);
    return number;
}

static inline uint64_t get_u64(struct row_reader *rows)
{
    return get_number(rows, 8);
}

static inline int64_t get_i64(struct row_reader *rows)
{
    return (int64_t)get_number(rows, 8);
}

static inline double get_double(struct row_reader *rows)
{
    double number;
    memcpy(&number, &(uint64_t){get_u64(rows)}, sizeof(number));
    return number;
}

/* Never more than the bytes that are left, so it is safe to allocate by. */
static inline size_t get_count(struct row_reader *rows)
{
    uint64_t count = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 64; shift += 7)
        count |= ((byte = get_number(rows, 1)) & 0x7f) << shift;
    return count <= rows->rest.size ? count : get_bytes(rows, SIZE_MAX).size;
}

/* Points into the reply. */
static inline struct text get_text(struct row_reader *rows)
{
    return get_bytes(rows, get_count(rows));
}

MUST_CHECK static inline struct error *row_reader_error(const struct row_reader *rows)
{
    return rows->is_cut ? error_new(ERROR_UNAVAILABLE, "ClickHouse's reply was cut short") : NULL;
}
