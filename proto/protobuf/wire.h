/* Cuts an encoded protobuf message into its fields, and joins fields into one.
 *
 * protobuf-c unpacks a message whole, into many times its size. So the long repeated fields of a
 * request are cut apart here, and protobuf-c unpacks their entries one at a time, within the CPU's
 * cache. Wire types also tell the revisions of OTLP apart, and protobuf-c does not show them.
 *
 *     struct wire wire = {data};
 *     for (struct wire_field field; wire_next(&wire, &field);)
 *         use(field.number, field.value);
 *     if (wire.broken)
 *         return message_malformed(type);
 */
#pragma once

#include "base/buffer.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

struct wire {
    struct text rest;
    bool broken;
};

struct wire_field {
    uint32_t number;
    enum wire_type type;
    struct text value; /* without its tag and length */
};

/* Returns the end of the varint at `at`, or NULL if it is cut short or too long. */
static inline const char *wire_varint(const char *at, const char *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; at < end && shift < 70; shift += 7) {
        *number |= (uint64_t)(*at & 0x7f) << shift;
        if (!(*at++ & 0x80))
            return at;
    }
    return NULL;
}

/* False at the end, or at a field that is `broken`, which then stays in `rest`. */
static inline bool wire_next(struct wire *wire, struct wire_field *field)
{
    if (!wire->rest.size)
        return false;
    uint64_t tag, size = UINT64_MAX, ignored;
    const char *end = wire->rest.data + wire->rest.size, *after;
    const char *at = wire_varint(wire->rest.data, end, &tag);
    if (at && (tag & 7) == WIRE_BYTES)
        at = wire_varint(at, end, &size);
    else if (at && (tag & 7) == WIRE_VARINT && (after = wire_varint(at, end, &ignored)))
        size = (uint64_t)(after - at);
    else if ((tag & 7) == WIRE_FIXED64 || (tag & 7) == WIRE_FIXED32)
        size = (tag & 7) == WIRE_FIXED64 ? 8 : 4;

    if (!at || size > (uint64_t)(end - at) || tag < 8 || tag > UINT32_MAX) {
        wire->broken = true;
        return false;
    }
    *field = (struct wire_field){(uint32_t)(tag >> 3), (enum wire_type)(tag & 7), {at, size}};
    wire->rest = (struct text){at + size, (size_t)(end - at) - size};
    return true;
}

/* The value of the next field with this number and WIRE_BYTES. */
static inline bool wire_next_of(struct wire *wire, uint32_t number, struct text *value)
{
    for (struct wire_field field; wire_next(wire, &field);) {
        if (field.number == number && field.type == WIRE_BYTES) {
            *value = field.value;
            return true;
        }
    }
    return false;
}

static inline void wire_append_varint(struct buffer *out, uint64_t number)
{
    char *at = buffer_extend(out, (size_t)(70 - __builtin_clzll(number | 1)) / 7);
    if (!at)
        return;
    for (; number > 0x7f; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at = (char)number;
}

static inline void wire_append_tag(struct buffer *out, uint32_t number, enum wire_type type)
{
    wire_append_varint(out, (uint64_t)number << 3 | type);
}

static inline void wire_append_bytes(struct buffer *out, uint32_t number, struct text value)
{
    wire_append_tag(out, number, WIRE_BYTES);
    wire_append_varint(out, value.size);
    buffer_append_text(out, value);
}
