#include "base/containers/map.h"

bool map_reserve(struct arena *arena, struct map *map, size_t count)
{
    struct map grown = {.capacity = MAX(map->capacity, 16), .count = map->count};
    while (count > grown.capacity / 4 * 3)
        grown.capacity *= 2;
    if (grown.capacity == map->capacity)
        return true;
    if (!(grown.entries = arena_array(arena, grown.capacity, sizeof(*grown.entries))))
        return false;

    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].used)
            *map_probe(&grown, map->entries[i].key) = map->entries[i];
    map_clear(arena, map);
    *map = grown;
    return true;
}

void map_clear(struct arena *arena, struct map *map)
{
    arena_release(arena, map->entries, map->capacity * sizeof(*map->entries));
    *map = (struct map){0};
}
