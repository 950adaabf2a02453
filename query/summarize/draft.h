/* A summary in the making: all of its cells, and what its picks will be drawn from. */
#pragma once

#include "storage/summary/changes.h"

struct draft {
    uint64_t subject;
    unsigned flags;         /* its sign and redundancy */
    u64_vector sample_keys; /* in any order, and perhaps more than once */
    cell_vector cells;      /* in any order */
    pick_vector picks;      /* each with some weight */
    double noise;           /* that these have already; with 0 they are exact, and whole numbers */
};

/* What decides the size of a block's summaries. */
struct sizing {
    size_t memory;     /* for making one */
    uint64_t max_size; /* of the store, or 0 */
};

/* How many picks a summary of so many events deserves, as one of `summaries` in a block whose level
 * and events are set. */
size_t sizing_picks(const struct sizing *sizing, const struct summary_block *block,
                    size_t summaries, uint64_t events);

/* Draws at most `picks`, and appends the summary to a block. `ranks` are those of the stacks
 * (name_order.h). The draft is used up. */
MUST_CHECK struct error *draft_pack(struct draft *draft, const struct stack_list *stacks,
                                    const u32_vector *ranks, size_t picks, struct arena *arena,
                                    struct packed_block *block);
