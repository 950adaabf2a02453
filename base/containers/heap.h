/* A binary heap of numbers in a vector, with the highest first. */
#pragma once

#include "base/vector.h"

/* False on failure. */
MUST_CHECK static inline bool heap_push(struct arena *arena, u64_vector *heap, uint64_t number)
{
    if (!vector_reserve(arena, heap, 1))
        return false;
    size_t at = heap->count++;
    for (; at && number > heap->items[(at - 1) / 2]; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = number;
    return true;
}

/* It must not be empty. */
static inline uint64_t heap_pop(u64_vector *heap)
{
    uint64_t *items = heap->items, highest = items[0], last = items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += items[child + 1] > items[child]; /* at worst, that is `last` */
        if (items[child] <= last)
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return highest;
}
