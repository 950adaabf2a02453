/* A growing array in an arena. Zeroed is empty. Growth moves the items.
 *
 *     VECTOR(struct row) rows = {0};
 *     if (!vector_push(arena, &rows, (struct row){.total = 1}))
 *         return arena_error(arena);
 *     vector_each (row, &rows)
 *         total += row->total;
 *
 * The macros evaluate `vector` more than once. */
#pragma once

#include "base/arena.h"

#include <string.h>

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `more` further items. False on failure. */
#define vector_reserve(arena, vector, more)                                                        \
    ((vector)->capacity - (vector)->count >= (size_t)(more) ||                                     \
     vector_grow(arena, &(vector)->items, &(vector)->capacity, (vector)->count + (more),           \
                 sizeof(*(vector)->items)))

/* Appends one item. False on failure. */
#define vector_push(arena, vector, ...)                                                            \
    (vector_reserve(arena, vector, 1) &&                                                           \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))

/* Grows to at least `size` items, and clears the new ones. False on failure. */
#define vector_extend(arena, vector, size)                                                         \
    ((vector)->count >= (size_t)(size) ||                                                          \
     (vector_reserve(arena, vector, (size) - (vector)->count) &&                                   \
      vector_clear_to((vector)->items, &(vector)->count, size, sizeof(*(vector)->items))))

/* Empties it, and gives its memory back if that is large. */
#define vector_release(arena, vector)                                                              \
    (arena_release(arena, (vector)->items, (vector)->capacity * sizeof(*(vector)->items)),         \
     memset(vector, 0, sizeof(*(vector))))

/* Points `item` at each item in turn. Also suits any struct with `items` and `count`. */
#define vector_each(item, vector)                                                                  \
    for (__typeof__((vector)->items[0]) *item = (vector)->items,                                   \
                                        *item##_end = item ? item + (vector)->count : item;        \
         item != item##_end; item++)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

/* Sorts with a qsort comparison. */
#define vector_sort(vector, compare)                                                               \
    vector_sort_items((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;

int compare_u64(const void *a, const void *b);

/* The index of the first of the ascending `values` that is at least `value`, or else `count`. */
size_t lower_bound_u64(const uint64_t *values, size_t count, uint64_t value);

/* For the macros alone. */
bool vector_grow(struct arena *arena, void *items, size_t *capacity, size_t needed,
                 size_t item_size);
bool vector_clear_to(void *items, size_t *count, size_t size, size_t item_size);
void vector_sort_items(void *items, size_t count, size_t item_size,
                       int (*compare)(const void *, const void *));
