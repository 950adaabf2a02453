/* The sampled part of a summary comes in layers. A layer is a list of picks, with their stacks as
 * location ids, so that reading one touches no row of _stacks. */
#pragma once

#include "storage/summary/encoding/cells.h"

#define LAYER_MAX_PICKS (1 << 19)

/* From the root: the first `kept` locations of stack `base`, then `count` from `first` on. As in
 * struct stack_row, location `kept - 1` is one of the base's own. */
struct listed_stack {
    uint32_t base, kept, first, count;
};

/* Stack 0 is the empty one, and a base comes before the stacks that hang from it. */
struct stack_list {
    VECTOR(struct listed_stack) stacks;
    u64_vector locations;
};

/* False on failure. */
MUST_CHECK bool stack_list_init(struct arena *arena, struct stack_list *list);

struct summary_pick {
    uint32_t stack, cell; /* indices */
    uint64_t set;         /* the id of the sample's attributes */
    double weight;
};

typedef VECTOR(struct summary_pick) pick_vector;

/* With `has_weights`, these are whole numbers, and are stored. The picks then keep their order;
 * otherwise they are put in the one that takes least space. */
MUST_CHECK struct error *layer_encode(struct arena *arena, const cell_vector *cells,
                                      const struct stack_list *stacks, const pick_vector *picks,
                                      bool has_weights, struct text *layer);

/* Appends a layer's picks, whose stacks count from `first_stack`, or are 0. Those that have no
 * weight of their own get `weight`. */
MUST_CHECK struct error *layer_decode_picks(struct arena *arena, struct text layer,
                                            const cell_vector *cells, uint32_t first_stack,
                                            double weight, pick_vector *picks);
/* Appends a layer's stacks. */
MUST_CHECK struct error *layer_decode_stacks(struct arena *arena, struct text layer,
                                             struct stack_list *stacks);
/* Only the ids that it refers to. */
MUST_CHECK struct error *layer_decode_references(struct arena *arena, struct text layer,
                                                 u64_vector *locations, u64_vector *sets);
