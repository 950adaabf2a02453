/* A hash table in an arena, from a 128-bit key to a 32-bit value, usually an index into a vector.
 * A key is a hash, or up to two numbers: map_key(id, 0). Zeroed is empty.
 *
 *     uint32_t *slot = map_slot(arena, &map, hash_text(name));
 *     if (!slot)
 *         return arena_error(arena);
 *     if (*slot == MAP_ABSENT)
 *         *slot = next_index;
 */
#pragma once

#include "base/containers/hash.h"

#define MAP_ABSENT UINT32_MAX

struct map_entry {
    struct hash key;
    uint32_t value;
    bool used;
};

struct map {
    struct map_entry *entries;
    size_t capacity, count;
};

static inline struct hash map_key(uint64_t first, uint64_t second)
{
    return (struct hash){first, second};
}

/* The entry that holds `key`, or the unused one where it belongs. The map must have capacity. */
static inline struct map_entry *map_probe(const struct map *map, struct hash key)
{
    uint64_t mixed = (key.low ^ key.high * 0xc2b2ae3d27d4eb4f) * 0x9e3779b97f4a7c15;
    for (size_t at = mixed ^ mixed >> 32;; at++) {
        struct map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->used || hash_equal(entry->key, key))
            return entry;
    }
}

/* The value of `key`, or MAP_ABSENT. */
static inline uint32_t map_get(const struct map *map, struct hash key)
{
    const struct map_entry *entry = map->count ? map_probe(map, key) : NULL;
    return entry && entry->used ? entry->value : MAP_ABSENT;
}

/* Makes room for `count` entries in all. False on failure. */
MUST_CHECK bool map_reserve(struct arena *arena, struct map *map, size_t count);

/* Where the value of `key` is, until the next call. A new key has MAP_ABSENT. NULL on failure. */
MUST_CHECK static inline uint32_t *map_slot(struct arena *arena, struct map *map, struct hash key)
{
    if (map->count >= map->capacity / 4 * 3 && !map_reserve(arena, map, map->count + 1))
        return NULL;
    struct map_entry *entry = map_probe(map, key);
    if (!entry->used) {
        *entry = (struct map_entry){key, MAP_ABSENT, true};
        map->count++;
    }
    return &entry->value;
}

/* False on failure. */
MUST_CHECK static inline bool map_put(struct arena *arena, struct map *map, struct hash key,
                                      uint32_t value)
{
    uint32_t *slot = map_slot(arena, map, key);
    if (slot)
        *slot = value;
    return slot;
}

/* Empties the map, and gives its memory back. */
void map_clear(struct arena *arena, struct map *map);
