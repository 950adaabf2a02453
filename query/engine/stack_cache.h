/* Stacks as they are stored, with their bases and the frames of their locations. One thread uses it
 * at a time. Number 0 is the empty stack. */
#pragma once

#include "query/engine/frames.h"

/* From the root: the first `kept` locations of stack `base`, then `count` from `first` in `path`.
 */
struct stack_entry {
    uint32_t base, kept, first, count;
};

struct stack_cache {
    struct arena arena;
    struct numbering ids;
    VECTOR(struct stack_entry) stacks; /* by number */
    u32_vector path;                   /* numbers in `locations` */
    struct location_table locations;   /* which frames_load completes */
};

void stack_cache_init(struct stack_cache *cache, struct budget *budget);
/* Frees its memory. It may then be used again. */
void stack_cache_deinit(struct stack_cache *cache);

struct stack_loading {
    struct source_connection *source;
    size_t at_once; /* as in source_state */
    /* The bytes that the cache may fill, if each of its stacks takes `extra` more to be used. */
    size_t room, extra;
};

/* What counts against that room. */
size_t stack_cache_size(const struct stack_cache *cache, size_t extra);

/* Loads stacks from the start of `sums`, and their bases: as many as there is room for, which it
 * says in `*count`, and at least one. Fills `numbers` for those. It empties the cache if it must.
 * After a failure the cache is empty. */
MUST_CHECK struct error *stack_cache_load(struct stack_cache *cache,
                                          const struct stack_loading *loading,
                                          const struct source_sum *sums, size_t *count,
                                          uint32_t *numbers);

/* For a stack that keeps more frames than its base has. */
MUST_CHECK struct error *stack_cache_damaged(void);
