/* Lists of integers in the indexes' blobs. Unlike samples, these need not be readable by SQL. */
#pragma once

#include "proto/protobuf/wire.h"

/* The blob is in the buffer's arena. */
MUST_CHECK struct error *varints_compress(const struct buffer *plain, struct text *blob);
/* An empty blob is an empty list. */
MUST_CHECK struct error *varints_inflate(struct arena *arena, struct text blob, struct wire *in);

/* Appends the difference from `base`, which may wrap around. */
static inline void varints_append_offset(struct buffer *out, int64_t number, int64_t base)
{
    uint64_t offset = (uint64_t)number - (uint64_t)base;
    wire_append_varint(out, offset << 1 ^ -(offset >> 63));
}

/* Past the end, gives 0 and sets `in->broken`. */
static inline uint64_t varints_next(struct wire *in)
{
    uint64_t number = 0;
    const char *end = in->rest.size ? in->rest.data + in->rest.size : NULL;
    const char *next = end ? wire_varint(in->rest.data, end, &number) : NULL;
    in->broken |= !next;
    in->rest = next ? (struct text){next, (size_t)(end - next)} : (struct text){0};
    return next ? number : 0;
}

static inline int64_t varints_next_offset(struct wire *in, int64_t base)
{
    uint64_t number = varints_next(in);
    return (int64_t)((uint64_t)base + (number >> 1 ^ -(number & 1)));
}

/* The length of a list that follows, each item of which takes a byte or more. */
static inline size_t varints_next_count(struct wire *in)
{
    uint64_t count = varints_next(in);
    in->broken |= count > in->rest.size;
    return in->broken ? 0 : count;
}
