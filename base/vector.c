#include "base/vector.h"

#include <stdlib.h>
#include <string.h>

bool vector_grow(struct arena *arena, void *items, size_t *capacity, size_t needed,
                 size_t item_size)
{
    /* Doubling a large vector would take much of a budget for nothing. */
    size_t step = *capacity * item_size < MIB ? MAX(*capacity, 8) : *capacity / 4;
    size_t grown = MAX(needed, *capacity + step), size;
    if (__builtin_mul_overflow(grown, item_size, &size))
        size = SIZE_MAX / 2;

    void *memory;
    memcpy(&memory, items, sizeof(memory));
    if (!(memory = arena_resize(arena, memory, *capacity * item_size, size)))
        return false;
    memcpy(items, &memory, sizeof(memory));
    *capacity = grown;
    return true;
}

bool vector_clear_to(void *items, size_t *count, size_t size, size_t item_size)
{
    memset((char *)items + *count * item_size, 0, (size - *count) * item_size);
    *count = size;
    return true;
}

void vector_sort_items(void *items, size_t count, size_t item_size,
                       int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}

int compare_u64(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

size_t lower_bound_u64(const uint64_t *values, size_t count, uint64_t value)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (values[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
