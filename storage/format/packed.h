/* Packed decimal: two digits to a byte, most significant first, in a fixed width. It is the densest
 * form that plain SQL can read, as CAST(hex(bytes) AS INTEGER). A first digit of F is a minus sign.
 */
#pragma once

#include "base/text.h"

#include <endian.h>

#define PACKED_MAX_WIDTH 10

/* The bytes that every number from `least` to `most` fits in; at least 1. */
static inline unsigned packed_width(int64_t least, int64_t most)
{
    unsigned digits = 1, negative_digits = 1;
    for (int64_t rest = most; rest >= 10; rest /= 10)
        digits++;
    for (int64_t rest = least; rest < 0; rest /= 10)
        negative_digits++;
    return (MAX(digits, negative_digits) + 1) / 2;
}

static inline void packed_write(char *bytes, unsigned width, int64_t number)
{
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    for (unsigned i = width; i--; rest /= 100) {
        unsigned pair = rest % 100;
        bytes[i] = (char)(pair + pair / 10 * 6);
    }
    if (number < 0)
        bytes[0] = (char)(bytes[0] | 0xf0);
}

static inline int64_t packed_read(const char *bytes, unsigned width)
{
    bool negative = width && (uint8_t)bytes[0] >= 0xf0;
    uint64_t number = 0;
    for (unsigned i = 0; i < width; i++) {
        unsigned pair = bytes[i] & (negative && !i ? 0x0f : 0xff);
        number = number * 100 + pair - (pair >> 4) * 6;
    }
    return (int64_t)(negative ? -number : number);
}

/* Reads `count` numbers that lie `stride` bytes apart in `data`, from `offset` on. */
static inline void packed_read_column(struct text data, size_t offset, unsigned width,
                                      size_t stride, size_t count, int64_t *numbers)
{
    for (size_t i = 0; i < count; i++, offset += stride) {
        if (width - 1 >= 8 || offset + 8 > data.size || (uint8_t)data.data[offset] >= 0xf0) {
            numbers[i] = width ? packed_read(data.data + offset, width) : 0;
            continue;
        }
        /* All digits at once: join neighbours into pairs, then fours, eights and sixteen. */
        uint64_t word;
        memcpy(&word, data.data + offset, 8);
        word = be64toh(word) >> (64 - 8 * width);
        word -= (word >> 4 & 0x0f0f0f0f0f0f0f0f) * (0x10 - 10);
        word -= (word >> 8 & 0x00ff00ff00ff00ff) * (0x100 - 100);
        word -= (word >> 16 & 0x0000ffff0000ffff) * (0x10000 - 10000);
        numbers[i] = (int64_t)(word - (word >> 32) * (0x100000000 - 100000000));
    }
}
