/* Writes the profiles of batches within one transaction. */
#pragma once

#include "storage/format/layout.h"
#include "storage/index/indexer.h"
#include "storage/write/dictionary.h"
#include "storage/write/page_fill.h"
#include "storage/write/siblings.h"

/* What the writer remembers having written, to save asking again. Zeroed is empty. It must be
 * cleared when a transaction is rolled back. */
struct ingest_memory {
    struct arena arena;
    struct map layouts;
    struct page_fill parts_page;
    struct indexer indexer;
    bool has_link_epoch;
    int64_t link_epoch, links_in_epoch;

    struct {
        struct arena arena;
        struct map by_series;
        VECTOR(struct series_meaning) list;
    } meanings;
    struct siblings siblings; /* of the times that came in more than one batch */
    size_t largest_time;      /* the most profiles that one of those had when it was read */
    int64_t deletions;        /* the store's counter, as of then */
    bool is_partial;          /* see siblings_read */
};

void ingest_memory_clear(struct ingest_memory *memory);

struct ingest {
    struct hash_index *hash_index;
    struct ingest_memory *memory;
    uint64_t store_identity;
    int64_t arrival;

    /* The window that the last profile joined, not yet written. Its `first_part` is 0 if none. */
    struct window window;
    char id_prefix[BATCH_MAX_ID_SIZE];
    size_t id_prefix_size;
    uint64_t window_profiles, window_samples;
};

/* Counts in `*stored` the profiles that were not there already. */
MUST_CHECK struct error *ingest_batch(struct ingest *ingest, struct digest *digest, size_t *stored);
/* The window of the profile, with no parts and no events yet. */
struct window ingest_window_of(const struct ingest *ingest, const struct profile *profile,
                               enum revision revision);
/* Writes the open window. Must come before the commit. */
MUST_CHECK struct error *ingest_close_window(struct ingest *ingest);

/* Writes a profile's samples as the next parts, the first with the header in `first`. */
MUST_CHECK struct error *ingest_parts(struct ingest *ingest, struct dictionary *dictionary,
                                      size_t profile, struct text identity,
                                      const struct part *first);

/* A profile of the batch that is not a retry. */
struct new_profile {
    uint32_t index;
    uint64_t series;
    struct sibling sibling;
    struct siblings *siblings; /* of its time */
};

/* What lasts while one batch is written. */
struct arriving {
    struct amender amender;
    struct siblings new_times; /* of the times that the store does not have */
    dump_vector dumps;         /* in the dictionary's arena */
};

/* Comes before each batch. */
MUST_CHECK struct error *ingest_siblings_begin(struct ingest *ingest);
/* Fills in the rest of a profile that has its index and series, and calls siblings_expect. It must
 * be called for all of a batch's new profiles before any is written. */
MUST_CHECK struct error *ingest_siblings_expect(struct ingest *ingest, struct arriving *arriving,
                                                struct dictionary *dictionary,
                                                struct new_profile *new);
