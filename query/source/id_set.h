/* A set of 64-bit ids. Neighbours share a word, so a store's own ids, which are dense, take about
 * half a byte each. Zeroed is empty. */
#pragma once

#include "query/source/numbering.h"

struct id_set {
    struct numbering blocks; /* of ids divided by 64 */
    u64_vector bits;         /* for each block */
    size_t count;
};

static inline bool id_set_has(const struct id_set *set, uint64_t id)
{
    uint32_t block = numbering_find(&set->blocks, id / 64);
    return block != ID_ABSENT && set->bits.items[block] >> id % 64 & 1;
}

/* False on failure. */
MUST_CHECK bool id_set_add(struct arena *arena, struct id_set *set, uint64_t id);
/* Appends its ids, in no order. False on failure. */
MUST_CHECK bool id_set_list(struct arena *arena, const struct id_set *set, u64_vector *ids);
/* The same for its blocks from `first` up to `end`, of which it has `bits.count`. */
MUST_CHECK bool id_set_list_blocks(struct arena *arena, const struct id_set *set, size_t first,
                                   size_t end, u64_vector *ids);
