/* Numbers 64-bit ids from 0, in the order met. It takes a quarter of a map's memory, which counts
 * with millions of stacks, and keeps neighbouring ids in one cache line. Zeroed is empty. */
#pragma once

#include "base/vector.h"

#define ID_ABSENT UINT32_MAX

struct numbering {
    u64_vector ids;  /* by number */
    uint32_t *slots; /* a number plus 1, or 0 */
    size_t capacity;
};

/* Where in a table to look for `id` first. Fibonacci hashing spreads runs of ids with hardly a
 * collision. */
static inline size_t id_home(uint64_t id, size_t capacity)
{
    uint64_t spread = (id >> 3) * 0x9e3779b97f4a7c15;
    return ((spread >> 32) * capacity >> 32 & ~(size_t)7) | (id & 7);
}

/* From there, probes go on in steps of this. */
#define ID_PROBE_STEP 9

static inline uint32_t *numbering_probe(const struct numbering *table, uint64_t id)
{
    for (size_t at = id_home(id, table->capacity);; at += ID_PROBE_STEP) {
        uint32_t *slot = &table->slots[at & (table->capacity - 1)];
        if (!*slot || table->ids.items[*slot - 1] == id)
            return slot;
    }
}

/* Its number, or ID_ABSENT. */
static inline uint32_t numbering_find(const struct numbering *table, uint64_t id)
{
    return table->capacity ? *numbering_probe(table, id) - 1 : ID_ABSENT;
}

/* Makes room for `more` further ids. False on failure. */
MUST_CHECK bool numbering_reserve(struct arena *arena, struct numbering *table, size_t more);

/* Its number, which is the next one if it is new. ID_ABSENT on failure. */
MUST_CHECK static inline uint32_t numbering_add(struct arena *arena, struct numbering *table,
                                                uint64_t id)
{
    if (table->ids.count >= table->capacity / 2 && !numbering_reserve(arena, table, 1))
        return ID_ABSENT;
    uint32_t *slot = numbering_probe(table, id);
    if (!*slot && vector_push(arena, &table->ids, id))
        *slot = (uint32_t)table->ids.count;
    return *slot - 1;
}

/* The same for many, which lets their waits for memory overlap. False on failure. */
MUST_CHECK bool numbering_add_many(struct arena *arena, struct numbering *table,
                                   const uint64_t *ids, size_t count, uint32_t *numbers);

/* Empties it, and keeps its memory. */
void numbering_clear(struct numbering *table);

/* The ids numbered `first` and up, until the table next changes. */
static inline u64_vector numbering_since(const struct numbering *table, size_t first)
{
    return (u64_vector){.items = table->ids.items + first, .count = table->ids.count - first};
}
