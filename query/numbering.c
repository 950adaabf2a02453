#include "query/numbering.h"

bool numbering_reserve(struct arena *arena, struct numbering *table, size_t more)
{
    size_t capacity = MAX(table->capacity, 64);
    while (table->ids.count + more > capacity / 2)
        capacity *= 2;
    if (capacity == table->capacity)
        return true;
    uint32_t *slots = arena_array(arena, capacity, sizeof(*slots));
    if (!slots)
        return false;

    arena_release(arena, table->slots, table->capacity * sizeof(*slots));
    table->slots = slots;
    table->capacity = capacity;
    for (size_t i = 0; i < table->ids.count; i++) {
        size_t at = id_home(table->ids.items[i]);
        while (slots[at & (capacity - 1)])
            at += ID_PROBE_STEP;
        slots[at & (capacity - 1)] = (uint32_t)i + 1;
    }
    return true;
}
