/* Writes the profiles of batches within one transaction. */
#pragma once

#include "storage/format/layout.h"
#include "storage/write/dictionary.h"

/* What the writer remembers having written, to save asking again. Zeroed is empty. It must be
 * cleared when a transaction is rolled back. */
struct ingest_memory {
    struct arena arena, rival_arena;
    struct map layouts, sample_keys;
    struct map has_rival; /* by series */
    bool has_link_epoch;
    int64_t link_epoch, links_in_epoch;
};

void ingest_memory_clear(struct ingest_memory *memory);

struct ingest {
    struct hash_index *hash_index;
    struct ingest_memory *memory;
    uint64_t store_identity;
    int64_t arrival;

    /* Of the batch being written. */
    uint64_t first_of_batch;
    struct map best_ranks; /* among siblings; in its dictionary's arena */

    /* The window that the last profile joined, not yet written. Its `first_part` is 0 if none. */
    struct window window;
    char id_prefix[BATCH_MAX_ID_SIZE];
    size_t id_prefix_size;
    uint64_t window_profiles, window_samples;
};

/* Counts in `*stored` the profiles that were not there already. */
MUST_CHECK struct error *ingest_batch(struct ingest *ingest, struct digest *digest, size_t *stored);
/* Writes the open window. Must come before the commit. */
MUST_CHECK struct error *ingest_close_window(struct ingest *ingest);

/* Writes a profile's samples as the next parts, the first with the header in `first`. */
MUST_CHECK struct error *ingest_parts(struct ingest *ingest, struct dictionary *dictionary,
                                      size_t profile, struct text identity,
                                      const struct part *first);

/* Of the profile about to be written and its stored siblings, leaves only the best not redundant.
 */
MUST_CHECK struct error *ingest_siblings(struct ingest *ingest, struct dictionary *dictionary,
                                         const struct profile *profile, uint64_t series,
                                         bool *redundant);
