/* Reads a forest of summaries (blocks.h) wherever it is kept: in a store's file, or in a database
 * that many nodes feed. What a part's id stands for is up to that place. */
#pragma once

#include "storage/summary/blocks.h"

struct part_interval {
    uint64_t first, end;
};

typedef VECTOR(struct part_interval) part_interval_vector;

/* Each takes the reader's `store`. Those with a namesake in blocks.h do as that does. */
struct summary_reader_methods {
    struct error *(*blocks_below)(void *store, struct arena *, uint64_t parent, int64_t from,
                                  int64_t to, block_vector *);
    struct error *(*history_extent)(void *store, int64_t *earliest, int64_t *latest);
    /* The parts that a derived block of level 0 was made from. It has those of their events that
     * lie in [from, to). */
    struct error *(*find_parts)(void *store, const struct summary_block *, struct part_interval *,
                                int64_t *from, int64_t *to);
    /* Appends, in order, at least those parts with events in [from, to) that no block stands for.
     */
    struct error *(*find_unsummarized)(void *store, struct arena *, int64_t from, int64_t to,
                                       part_interval_vector *);

    struct error *(*summaries_of_block)(void *store, struct arena *, uint64_t block,
                                        summary_vector *);
    struct error *(*read_cells)(void *store, struct arena *, struct stored_summary *);
    /* It lasts at least as long as the arena, or the source's session if that ends first. */
    struct error *(*read_layer)(void *store, struct arena *, uint64_t id, struct text *layer);

    /* Both may be NULL. They name what is about to be read, for a store that is far away. */
    struct error *(*expect_blocks)(void *store, const struct summary_block *, size_t count);
    struct error *(*expect_layers)(void *store, const u64_vector *ids);
};

struct summary_reader {
    const struct summary_reader_methods *methods;
    void *store;
};

struct summary_reader summary_reader_of(struct database *db);

MUST_CHECK static inline struct error *summary_reader_expect(struct summary_reader reader,
                                                             const struct summary_block *blocks,
                                                             size_t count)
{
    return count && reader.methods->expect_blocks
               ? reader.methods->expect_blocks(reader.store, blocks, count)
               : NULL;
}

/* Appends the ids of the layers that have so many of its picks. False on failure. */
MUST_CHECK bool summary_list_layers(struct arena *arena, const struct stored_summary *summary,
                                    double picks, u64_vector *layers);

/* Appends the picks of the first `layers` of a summary whose cells were read, and their stacks. */
MUST_CHECK struct error *summary_read_picks(struct summary_reader reader, struct arena *arena,
                                            const struct stored_summary *summary,
                                            uint32_t first_layer, uint32_t layers,
                                            struct stack_list *stacks, pick_vector *picks);
