#include "storage/index/id_list.h"

#include "base/containers/sort.h"

bool id_list_sort(struct arena *arena, u64_vector *ids)
{
    if (!sort_by_leading_u64(arena, ids->items, ids->count, sizeof(*ids->items)))
        return false;
    size_t kept = 0;
    vector_each (id, ids)
        if (!kept || ids->items[kept - 1] != *id)
            ids->items[kept++] = *id;
    ids->count = kept;
    return true;
}

size_t id_list_seek(const u64_vector *ids, uint64_t id)
{
    return lower_bound_u64(ids->items, ids->count, id);
}

static void retain(u64_vector *ids, const u64_vector *others, bool if_present)
{
    size_t kept = 0, at = 0;
    vector_each (id, ids) {
        while (at < others->count && others->items[at] < *id)
            at++;
        if ((at < others->count && others->items[at] == *id) == if_present)
            ids->items[kept++] = *id;
    }
    ids->count = kept;
}

void id_list_intersect(u64_vector *ids, const u64_vector *others)
{
    retain(ids, others, true);
}

void id_list_subtract(u64_vector *ids, const u64_vector *others)
{
    retain(ids, others, false);
}

bool id_list_append(struct arena *arena, u64_vector *ids, const u64_vector *others)
{
    if (!vector_reserve(arena, ids, others->count))
        return false;
    vector_each (id, others)
        ids->items[ids->count++] = *id;
    return true;
}
