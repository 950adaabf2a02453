/* Sets of ids, as vectors in ascending order with no repeats. */
#pragma once

#include "base/vector.h"

/* Makes any vector such a list. False on failure. */
MUST_CHECK bool id_list_sort(struct arena *arena, u64_vector *ids);
/* The index of the first id that is at least `id`, or the count. */
size_t id_list_seek(const u64_vector *ids, uint64_t id);

static inline bool id_list_has(const u64_vector *ids, uint64_t id)
{
    size_t at = id_list_seek(ids, id);
    return at < ids->count && ids->items[at] == id;
}

void id_list_intersect(u64_vector *ids, const u64_vector *others);
void id_list_subtract(u64_vector *ids, const u64_vector *others);
/* Leaves `ids` to be sorted. False on failure. */
MUST_CHECK bool id_list_append(struct arena *arena, u64_vector *ids, const u64_vector *others);
