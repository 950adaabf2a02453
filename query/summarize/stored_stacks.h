/* Reads many rows of _stacks, with all the bases behind them, in one pass down the table. */
#pragma once

#include "query/source/id_set.h"
#include "query/source/query.h"
#include "storage/read/reader.h"
#include "storage/summary/encoding/layer.h"

/* Zeroed, apart from its arena, is empty. */
struct stored_stacks {
    struct arena *arena;
    struct id_set ids;
    /* Once they are read: all of them by id, and for each block of `ids` the index of its first. */
    struct stack_list list;
    u32_vector first_indices;
};

/* Asks for a stack, and returns its key. ID_ABSENT on failure. */
MUST_CHECK uint32_t stored_stacks_add(struct stored_stacks *stacks, uint64_t id);
MUST_CHECK struct error *stored_stacks_read(struct stored_stacks *stacks, struct reader *reader,
                                            const struct query *query);

/* Where the list has the stack with this key. */
static inline uint32_t stored_stacks_index(const struct stored_stacks *stacks, uint32_t key)
{
    uint64_t lower = stacks->ids.bits.items[key / 64] & (((uint64_t)1 << key % 64) - 1);
    return stacks->first_indices.items[key / 64] + (uint32_t)__builtin_popcountll(lower);
}
