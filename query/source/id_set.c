#include "query/source/id_set.h"

bool id_set_add(struct arena *arena, struct id_set *set, uint64_t id)
{
    uint32_t block = numbering_add(arena, &set->blocks, id / 64);
    if (block == ID_ABSENT || !vector_extend(arena, &set->bits, (size_t)block + 1))
        return false;
    set->count += !(set->bits.items[block] >> id % 64 & 1);
    set->bits.items[block] |= (uint64_t)1 << id % 64;
    return true;
}

bool id_set_list_blocks(struct arena *arena, const struct id_set *set, size_t first, size_t end,
                        u64_vector *ids)
{
    for (size_t block = first; block < end; block++)
        for (uint64_t bits = set->bits.items[block]; bits; bits &= bits - 1)
            if (!vector_push(arena, ids,
                             set->blocks.ids.items[block] * 64 + (uint64_t)__builtin_ctzll(bits)))
                return false;
    return true;
}

bool id_set_list(struct arena *arena, const struct id_set *set, u64_vector *ids)
{
    return id_set_list_blocks(arena, set, 0, set->bits.count, ids);
}
