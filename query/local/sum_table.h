/* Adds up values by group and key, fast. Keys that occur together tend to be neighbours, as the ids
 * of a service's stacks and the buckets of a profile are, so they are kept in blocks: the table
 * that finds a block then stays in the processor's cache. Zeroed is empty. */
#pragma once

#include "query/source/source.h"
#include "storage/format/part.h"

#define SUM_SKIPPED UINT32_MAX

struct sum_table {
    VECTOR(struct sum_block) blocks;
    uint32_t *slots; /* a block's index plus 1, or 0 */
    size_t capacity;
};

/* Adds each of at most PART_MAX_OBSERVATIONS values, times `weight`, unless its group is
 * SUM_SKIPPED. Sums saturate. False on failure. */
MUST_CHECK bool sum_table_add(struct arena *arena, struct sum_table *table, const uint64_t *keys,
                              const uint32_t *groups, const int64_t *values, size_t count,
                              int64_t weight);

/* Adds all of another table. False on failure. */
MUST_CHECK bool sum_table_absorb(struct arena *arena, struct sum_table *table,
                                 const struct sum_table *other);

/* Appends the sums that are not 0. False on failure. */
MUST_CHECK bool sum_table_list(const struct sum_table *table, struct arena *arena,
                               sum_vector *sums);

/* The bytes that it takes for what it holds, with what growing and draining it would add. */
size_t sum_table_size(const struct sum_table *table);

/* Hands all its sums over in order, and empties it. */
MUST_CHECK struct error *sum_table_drain(struct arena *arena, struct sum_table *table,
                                         const struct sum_drain *drain);
