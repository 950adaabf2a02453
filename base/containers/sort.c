#include "base/containers/sort.h"

#include <string.h>

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)

/* A radix sort, from the lowest digit up, that skips those in which all keys agree. */
bool sort_by_leading_u64(struct arena *arena, void *items, size_t count, size_t item_size)
{
    size_t words = item_size / sizeof(uint64_t);
    uint64_t *from = items, differing = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= from[i * words] ^ from[0];
        is_sorted &= from[(i - 1) * words] <= from[i * words];
    }
    if (is_sorted)
        return true;
    uint64_t *spare = arena_alloc(arena, count * item_size), *to = spare;
    if (!spare)
        return false;

    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!(differing >> shift & (DIGITS - 1)))
            continue;
        size_t next[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            next[(from[i * words] >> shift & (DIGITS - 1)) + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++) {
            uint64_t *place = to + next[from[i * words] >> shift & (DIGITS - 1)]++ * words;
            place[0] = from[i * words];
            for (size_t word = 1; word < words; word++)
                place[word] = from[i * words + word];
        }
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * item_size);
    arena_release(arena, spare, count * item_size);
    return true;
}
