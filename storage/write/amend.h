/* Changes what a stored profile reads as, within a transaction. What was sent never changes.
 * A profile is named by the id of its first part, which must have been flushed. */
#pragma once

#include "model/digest.h"
#include "storage/hash_index/hash_index.h"
#include "storage/read/batch_reader.h"

struct amender {
    struct database *db;
    struct hash_index *hash_index; /* NULL where nothing will be ingested: on a reader's overlay */

    /* The entries that it has loaded. */
    struct reader *reader;
    struct batch_reader *batch_reader;
    struct arena arena;
    struct batch batch;
    struct digest digest;
    struct map variants; /* from a series and a variant to an index into `variant_ids` */
    u64_vector variant_ids;
};

/* It must not be moved afterwards, nor outlast the transaction. */
void amender_init(struct amender *amender, struct database *db, struct hash_index *hash_index);
void amender_deinit(struct amender *amender);

/* Loads a series into the amender's batch. */
MUST_CHECK struct error *amender_series(struct amender *amender, uint64_t id,
                                        struct series *series);
/* The content hash of a series, a stack or an attribute set. */
MUST_CHECK struct error *amender_hash(struct amender *amender, enum entry_kind kind, uint64_t id,
                                      struct hash *hash);

MUST_CHECK struct error *amend_redundancy(struct amender *amender, uint64_t profile,
                                          bool redundant);
/* Moves the profile to the series that has these bits of enum variant as well. */
MUST_CHECK struct error *amend_variant(struct amender *amender, uint64_t profile, unsigned bits);
/* Tells readers, and all that is derived from the profile, that it has changed. The two functions
 * above do so themselves. */
MUST_CHECK struct error *amend_announce(struct amender *amender, uint64_t profile);
