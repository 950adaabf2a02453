/* Blocks of summaries and stretches of samples that together count each event of a range once. */
#pragma once

#include "query/source/summarized.h"

/* Samples that are read as they are: those of these parts, in this time. */
struct stretch {
    uint64_t first_part, end_part;
    int64_t from, to;
};

struct cover {
    struct summary_reader reader;
    struct arena *arena;
    int64_t from, to;
    /* A block is taken only if it has no cell longer than this, or no children. */
    int64_t longest_slot;
    /* Derived blocks lie within the range. History that has no children may stick out. */
    block_vector blocks;
    VECTOR(struct stretch) stretches;
};

struct cover cover_of(struct source_connection *connection, struct arena *arena,
                      const struct source_filter *filter);

/* Adds the blocks for history. */
MUST_CHECK struct error *cover_add_history(struct cover *cover);
/* Adds blocks and stretches for the samples that are not history. */
MUST_CHECK struct error *cover_add_samples(struct cover *cover);
/* Adds what stands for a block in more detail. */
MUST_CHECK struct error *cover_add_children(struct cover *cover, const struct summary_block *block);
