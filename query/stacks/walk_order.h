/* An order in which to walk summed stacks, so that what they share is walked once.
 *
 * Stored stacks form a tree themselves: each hangs from its base, at the depth that it keeps. A
 * walk order lists that tree depth first, with the branch that keeps the most frames first. So each
 * stack's kept locations are the beginning of the path that the stacks before it have left. */
#pragma once

#include "query/engine/stack_cache.h"

/* At its peak. */
#define WALK_ORDER_BYTES_PER_STACK 36

struct walk_step {
    uint32_t number;             /* in the cache */
    uint32_t kept, first, count; /* as in its stack_entry */
    int64_t value;               /* 0 if it is only a base */
};

/* Zeroed is empty. */
struct walk_order {
    struct arena arena;
    struct walk_step *items; /* the first is the empty stack */
    size_t count;
    size_t locations; /* the sum of their counts */
};

/* `numbers` are those of the sums' stacks in the cache. */
MUST_CHECK struct error *walk_order_init(struct walk_order *order, const struct stack_cache *cache,
                                         const struct source_sum *sums, const uint32_t *numbers,
                                         size_t count);
void walk_order_deinit(struct walk_order *order);
