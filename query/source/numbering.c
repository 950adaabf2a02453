#include "query/source/numbering.h"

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
        size_t at = id_home(table->ids.items[i], capacity);
        while (slots[at & (capacity - 1)])
            at += ID_PROBE_STEP;
        slots[at & (capacity - 1)] = (uint32_t)i + 1;
    }
    return true;
}

bool numbering_add_many(struct arena *arena, struct numbering *table, const uint64_t *ids,
                        size_t count, uint32_t *numbers)
{
    enum {
        AHEAD = 16
    };
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * AHEAD < count && table->ids.count) {
            prefetch(&table->slots[id_home(ids[i + 2 * AHEAD], table->capacity)]);
            uint32_t slot = table->slots[id_home(ids[i + AHEAD], table->capacity)];
            prefetch(&table->ids.items[slot - (slot != 0)]);
        }
        if ((numbers[i] = numbering_add(arena, table, ids[i])) == ID_ABSENT)
            return false;
    }
    return true;
}

void numbering_clear(struct numbering *table)
{
    if (table->ids.count)
        memset(table->slots, 0, table->capacity * sizeof(*table->slots));
    table->ids.count = 0;
}
