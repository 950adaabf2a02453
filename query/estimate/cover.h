/* Blocks of summaries and stretches of samples that together count each event of a range once. */
#pragma once

#include "query/estimate/cell_filter.h"
#include "query/source/source.h"
#include "storage/summary/summarized_source.h"

/* Samples that are read as they are: those of these parts, in this time. */
struct stretch {
    uint64_t first_part, end_part;
    int64_t from, to;
};

typedef VECTOR(struct stretch) stretch_vector;

struct cover {
    struct summary_reader reader;
    struct arena *arena;
    int64_t from, to;
    /* A block is taken only if it has no cell longer than this, or no children. */
    int64_t longest_slot;
    /* Derived blocks lie within the range. History that has no children may stick out. */
    block_vector blocks;
    block_vector ends; /* derived ones that stick out, until cover_add_ends */
    stretch_vector stretches;
};

/* Whether a cell of one of the cover's blocks counts. */
static inline bool block_has_cell(const struct summary_block *block,
                                  const struct summary_cell *cell)
{
    return block->is_history ||
           (cell->earliest >= block->earliest && cell->latest <= block->latest);
}

struct cover cover_of(struct source_connection *connection, struct arena *arena,
                      const struct source_filter *filter);

/* Adds the blocks for history. */
MUST_CHECK struct error *cover_add_history(struct cover *cover);
/* Adds blocks, stretches and ends for the samples that are not history. */
MUST_CHECK struct error *cover_add_samples(struct cover *cover);
/* Replaces each end by stretches. If its cells that lie within the range have at least so many
 * selected events, it also becomes a block, whose bounds are narrowed to them. */
MUST_CHECK struct error *cover_add_ends(struct cover *cover, const struct cell_filter *cell_filter,
                                        uint64_t least_events);
/* Adds what stands for a block in more detail. */
MUST_CHECK struct error *cover_add_children(struct cover *cover, const struct summary_block *block);
