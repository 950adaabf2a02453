/* A summary in the making: all of its cells, and what its picks will be drawn from. */
#pragma once

#include "query/summarize/name_order.h"
#include "storage/summary/changes.h"

struct draft {
    uint64_t subject;
    unsigned flags;         /* its sign and redundancy */
    u64_vector sample_keys; /* in any order, and perhaps more than once */
    cell_vector cells;      /* in any order */
    pick_vector picks;      /* each with some weight */
    double noise;           /* that these have already; with 0 they are exact, and whole numbers */
    size_t most_picks;      /* that it gets */
    /* If not 0, a range may end at any multiple of this time. Its cells then lie within an hour. */
    int64_t slot;
};

/* What decides the size of a block's summaries. */
struct sizing {
    size_t memory;     /* for making one */
    uint64_t max_size; /* of the store, or 0 */
};

/* The most time that a cell has, in a block that is made from the samples of so many minutes. */
int64_t sizing_slot(uint64_t samples, uint64_t minutes);

/* How many picks a summary of so many events deserves, as one of `summaries` in a block whose level
 * and events are set. */
size_t sizing_picks(const struct sizing *sizing, const struct summary_block *block,
                    size_t summaries, uint64_t events);

/* Adds to each stack's weight for name_order_init. */
void draft_weigh_stacks(const struct draft *draft, uint64_t *weights);

/* Draws the picks, and appends the summary to a block. The draft is used up. */
MUST_CHECK struct error *draft_pack(struct draft *draft, const struct name_order *order,
                                    struct arena *arena, struct packed_block *block);
