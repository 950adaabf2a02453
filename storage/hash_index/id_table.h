/* A table in memory from a content hash to an id, at 16 bytes a slot. It keeps 80 bits of the hash:
 * among a billion entries, the chance that any two agree in them is under one in a million. */
#pragma once

#include "base/containers/hash.h"

#define ID_BITS 43
#define TAG_BITS 5

struct id_slot {
    uint64_t key;  /* 64 bits of the hash */
    uint64_t rest; /* 16 more, a tag, and an id that is not 0 */
};

static inline struct id_slot id_slot(struct hash hash, unsigned tag, uint64_t id)
{
    return (struct id_slot){hash.low, hash.high >> 48 << 48 | (uint64_t)tag << ID_BITS | id};
}

static inline uint64_t id_slot_id(struct id_slot slot)
{
    return slot.rest & (((uint64_t)1 << ID_BITS) - 1);
}

static inline unsigned id_slot_tag(struct id_slot slot)
{
    return slot.rest >> ID_BITS & ((1 << TAG_BITS) - 1);
}

static inline bool id_slot_same_hash(struct id_slot a, struct id_slot b)
{
    return a.key == b.key && a.rest >> 48 == b.rest >> 48;
}

/* Zeroed is empty, and grows without limit. */
struct id_table {
    struct id_slot *slots;
    size_t capacity, count;
    size_t max_bytes; /* if set, the table is a cache: when full, a new entry displaces another */
};

/* Empties it. It may be used again. */
void id_table_clear(struct id_table *table);

/* A search often runs on into the next cache line. */
static inline void id_table_prefetch(const struct id_table *table, struct hash hash)
{
    if (table->capacity) {
        prefetch(&table->slots[hash.low & (table->capacity - 1)]);
        prefetch(&table->slots[(hash.low + 4) & (table->capacity - 1)]);
    }
}

/* The slot with this hash; its id is 0 if there is none. */
struct id_slot id_table_get(const struct id_table *table, struct hash hash);
/* Replaces any entry with the same hash. False without memory, which a cache's user may ignore. */
bool id_table_put(struct id_table *table, struct id_slot slot);
void id_table_remove(struct id_table *table, struct id_slot slot);
/* Removes the entries for which `is_dead` is true. */
void id_table_purge(struct id_table *table, bool (*is_dead)(void *, struct id_slot), void *context);

static inline size_t id_table_bytes(const struct id_table *table)
{
    return table->capacity * sizeof(struct id_slot);
}
