#include "model/time/increase.h"

struct error *find_increases(const counter_vector *previous, const counter_vector *dump,
                             int64_t *increases, bool *grew)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct map places = {0};
    int64_t *left = arena_array(&arena, previous->count, sizeof(*left));
    if (!left || !map_reserve(&arena, &places, previous->count))
        return arena_error(&arena);
    *grew = true;
    for (uint32_t i = 0; i < previous->count; i++) {
        uint32_t *place = map_slot(&arena, &places, previous->items[i].key);
        if (!place)
            return arena_error(&arena);
        *place = MIN(*place, i);
        left[*place] = saturating_add(left[*place], previous->items[i].value);
        *grew &= previous->items[i].value >= 0;
    }

    for (size_t i = 0; i < dump->count && *grew; i++) {
        uint32_t place = map_get(&places, dump->items[i].key);
        increases[i] = dump->items[i].value;
        *grew = increases[i] >= 0;
        if (*grew && place != MAP_ABSENT) {
            int64_t counted = MIN(left[place], increases[i]);
            left[place] -= counted;
            increases[i] -= counted;
        }
    }
    for (size_t i = 0; i < previous->count; i++)
        *grew &= !left[i];
    for (size_t i = 0; i < dump->count && !*grew; i++)
        increases[i] = dump->items[i].value;
    return NULL;
}
