/* Orders stacks by the names of their frames, from the root, as reports show them. The stacks below
 * any frame of a flame graph are then neighbours, which is what keeps its error so small
 * (storage/summary/encoding/sampling.h). */
#pragma once

#include "query/engine/session.h"
#include "storage/summary/encoding/layer.h"

/* The weight of a stack that is picked once on average. */
#define WEIGHT_OF_A_PICK 1024

struct name_order {
    const struct stack_list *stacks;
    /* For each stack. Below a frame that weighs less than a pick, all have the same rank: their
     * order could not make a frame more exact, and most stacks end in such frames. */
    uint32_t *ranks;
    /* The locations that it had to name, with the frames of `cache`. */
    struct location_table locations;
    const struct cache *cache;
};

/* `weights` has one for each stack, and is used up. */
MUST_CHECK struct error *name_order_init(struct name_order *order, struct session *session,
                                         struct arena *arena, const struct stack_list *stacks,
                                         uint64_t *weights);
