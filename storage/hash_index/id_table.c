#include "storage/hash_index/id_table.h"

#include <sys/mman.h>

/* The slots are mapped apart from the heap, so that they can have huge pages: every look-up lands
 * at random, and would otherwise miss the TLB as well as the cache. */
static struct id_slot *map_slots(size_t capacity)
{
    size_t size = capacity * sizeof(struct id_slot);
    void *slots = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        return NULL;
    madvise(slots, size, MADV_HUGEPAGE);
    return slots;
}

void id_table_clear(struct id_table *table)
{
    if (table->slots)
        munmap(table->slots, id_table_bytes(table));
    *table = (struct id_table){.max_bytes = table->max_bytes};
}

/* The position of the slot with this hash, or of the empty one where it belongs. */
static size_t probe(const struct id_table *table, struct id_slot wanted)
{
    size_t mask = table->capacity - 1, at = wanted.key & mask;
    while (table->slots[at].rest && !id_slot_same_hash(table->slots[at], wanted))
        at = (at + 1) & mask;
    return at;
}

struct id_slot id_table_get(const struct id_table *table, struct hash hash)
{
    return table->count ? table->slots[probe(table, id_slot(hash, 0, 0))] : (struct id_slot){0};
}

/* Closes the gap by moving back the entries that were pushed past it. */
static void remove_at(struct id_table *table, size_t gap)
{
    size_t mask = table->capacity - 1;
    for (size_t at = (gap + 1) & mask; table->slots[at].rest; at = (at + 1) & mask) {
        if (((at - table->slots[at].key) & mask) >= ((at - gap) & mask)) {
            table->slots[gap] = table->slots[at];
            gap = at;
        }
    }
    table->slots[gap] = (struct id_slot){0};
    table->count--;
}

static bool grow(struct id_table *table)
{
    struct id_table grown = *table;
    grown.capacity = MAX(2 * table->capacity, 1024);
    if (!(grown.slots = map_slots(grown.capacity)))
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].rest)
            grown.slots[probe(&grown, table->slots[i])] = table->slots[i];
    id_table_clear(table);
    *table = grown;
    return true;
}

/* Displacing a neighbour keeps the table evenly filled. */
static void evict_near(struct id_table *table, uint64_t key)
{
    size_t mask = table->capacity - 1, at = key & mask;
    while (!table->slots[at].rest)
        at = (at + 1) & mask;
    remove_at(table, at);
}

bool id_table_put(struct id_table *table, struct id_slot slot)
{
    if (table->count >= table->capacity / 4 * 3) {
        if (table->count && table->max_bytes && 2 * id_table_bytes(table) > table->max_bytes)
            evict_near(table, slot.key);
        else if (!grow(table))
            return false;
    }
    struct id_slot *place = &table->slots[probe(table, slot)];
    table->count += !place->rest;
    *place = slot;
    return true;
}

void id_table_remove(struct id_table *table, struct id_slot slot)
{
    size_t at = table->count ? probe(table, slot) : 0;
    if (table->count && table->slots[at].rest)
        remove_at(table, at);
}

void id_table_purge(struct id_table *table, bool (*is_dead)(void *, struct id_slot), void *context)
{
    for (size_t at = 0; at < table->capacity; at++)
        while (table->slots[at].rest && is_dead(context, table->slots[at]))
            remove_at(table, at);
}
