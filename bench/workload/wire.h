/* Writes protobuf fields to a buffer. */
#pragma once

#include "base/buffer.h"
#include "bench/common/tool.h"

#include <endian.h>

#define MAX_VARINT 10

enum wire_type {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_LENGTH,
};

static inline size_t wire_encode_varint(char *bytes, uint64_t number)
{
    size_t size = 0;
    for (; number > 127; number >>= 7)
        bytes[size++] = (char)(number | 128);
    bytes[size] = (char)number;
    return size + 1;
}

static inline void wire_varint(struct buffer *out, uint64_t number)
{
    if (out->capacity - out->size <= MAX_VARINT) {
        need_memory(buffer_extend(out, MAX_VARINT));
        out->size -= MAX_VARINT;
    }
    out->size += wire_encode_varint(out->data + out->size, number);
}

static inline void wire_fixed64(struct buffer *out, uint64_t number)
{
    number = htole64(number);
    buffer_append(out, &number, sizeof(number));
}

static inline void wire_tag(struct buffer *out, unsigned field, enum wire_type type)
{
    wire_varint(out, field << 3 | type);
}

/* Zero is left out. */
static inline void wire_number(struct buffer *out, unsigned field, uint64_t number)
{
    if (number) {
        wire_tag(out, field, WIRE_VARINT);
        wire_varint(out, number);
    }
}

static inline void wire_text(struct buffer *out, unsigned field, struct text text)
{
    wire_tag(out, field, WIRE_LENGTH);
    wire_varint(out, text.size);
    buffer_append_text(out, text);
}

/* Starts a message or a packed list. Returns the mark that wire_end needs. */
static inline size_t wire_begin(struct buffer *out, unsigned field)
{
    wire_tag(out, field, WIRE_LENGTH);
    wire_varint(out, 0);
    return out->size;
}

static inline void wire_end(struct buffer *out, size_t mark)
{
    char length[MAX_VARINT];
    size_t size = out->size - mark, extra = wire_encode_varint(length, size) - 1;
    if (extra) {
        need_memory(buffer_extend(out, extra));
        memmove(out->data + mark + extra, out->data + mark, size);
        memcpy(out->data + mark, length + 1, extra);
    }
    out->data[mark - 1] = length[0];
}
