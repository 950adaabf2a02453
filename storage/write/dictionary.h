/* Merges a batch's entries into the store's, within a transaction. It works from the top down, so
 * that a known stack costs one look-up, and what no profile uses is never stored. */
#pragma once

#include "model/digest.h"
#include "storage/hash_index/hash_index.h"
#include "storage/write/appender.h"

struct dictionary {
    struct hash_index *hash_index;
    struct database *db;
    struct digest *digest;
    const struct batch *batch;
    struct arena arena;
    uint64_t *ids[ENTRY_KINDS]; /* by index in the batch: the id plus 1, once it is known */
    uint64_t *key_lists;        /* for indexer_note */
    struct appender *appender;  /* the user flushes it */
};

MUST_CHECK struct error *dictionary_init(struct dictionary *dictionary,
                                         struct hash_index *hash_index, struct digest *digest);
void dictionary_deinit(struct dictionary *dictionary);

/* The id of the entry at `index` in the digest's hashes. Not for profiles or series. */
MUST_CHECK struct error *dictionary_id(struct dictionary *dictionary, enum entry_kind kind,
                                       uint32_t index, uint64_t *id);
MUST_CHECK struct error *dictionary_set(struct dictionary *dictionary, struct indices attributes,
                                        uint64_t *id);
/* The id of one of a stack's locations that spares its look-up the most reads, or 0 if it needs
 * none. The stacks of a new build have new locations, and so are in no run from before it. */
MUST_CHECK struct error *dictionary_recent_location(struct dictionary *dictionary, uint32_t index,
                                                    uint64_t *location);
/* Merges many stacks faster than dictionary_id would one by one. */
MUST_CHECK struct error *dictionary_stacks(struct dictionary *dictionary, struct indices stacks);
MUST_CHECK struct error *dictionary_series(struct dictionary *dictionary,
                                           const struct profile *profile, struct hash hash,
                                           uint64_t *id);

/* A location's lines, as its columns hold them. */
struct stored_lines {
    uint64_t function; /* of the first */
    struct text json;  /* empty unless there are several; in the dictionary's arena */
};

MUST_CHECK struct error *dictionary_lines(struct dictionary *dictionary,
                                          const struct location *location,
                                          struct stored_lines *lines);

/* These write the row of a new entry. Each has a file of its own. */
MUST_CHECK struct error *dictionary_write_stack(struct dictionary *dictionary, uint32_t index,
                                                uint64_t id);
MUST_CHECK struct error *dictionary_write_attribute(struct dictionary *dictionary, uint32_t index,
                                                    uint64_t id);
MUST_CHECK struct error *dictionary_write_set(struct dictionary *dictionary,
                                              struct indices attributes, uint64_t id);
