/* The index from attribute values to series. Each block has its own, so a query for an hour pays
 * nothing for last week's processes, and a block's postings go when its profiles do. */
#pragma once

#include "base/containers/hash.h"
#include "model/search/key.h"
#include "storage/read/reader.h"
#include "storage/sqlite/database.h"

/* The series of a block's indexed epochs, as an id list, less some that fail a condition in all of
 * their samples. While the block waits to be pruned, it may name series that are gone. */
MUST_CHECK struct error *postings_find(struct database *db, struct arena *arena, uint64_t block,
                                       struct key_conditions conditions, u64_vector *series);

/* Appends those series of a block whose samples may have the key, in order. If `among` is set, only
 * those that are in that id list. */
MUST_CHECK struct error *postings_find_sample_key(struct database *db, struct arena *arena,
                                                  uint64_t block, struct text key,
                                                  const u64_vector *among, u64_vector *series);

/* Adds those of an id list that are new to the block, and leaves only those in it. `reader` is on
 * the writer's `db`. */
MUST_CHECK struct error *postings_add(struct database *db, struct reader *reader, uint64_t block,
                                      u64_vector *series);
/* Removes the series that have no part left in a block. */
MUST_CHECK struct error *postings_prune(struct database *db, uint64_t block);

/* What the files of the postings share.
 *
 * A row's `key` is the key's spelling hash, followed by a few bits that tell keys of one spelling
 * apart. Of a series' attributes with one key, only the one that counts is filed. The `value` is
 * its text; or if that is long, a blob with its hash; or an empty blob if any value is possible. */
#define POSTED_SERVICE_NAME 1
#define POSTED_PROCESS_NAME 2
#define POSTED_KEY_BITS (63 - KEY_SPELLING_BITS)
/* Any Kubernetes name fits, and the id of a container does not. */
#define MAX_POSTED_VALUE 63

static inline int64_t posted_key(struct text key)
{
    return key_spelling_hash(key) << POSTED_KEY_BITS |
           (int64_t)(hash_text(key).low >> (64 - POSTED_KEY_BITS));
}

struct posted_value {
    struct text bytes;
    bool is_blob;
};

static inline struct posted_value posted_value(struct text value, struct hash *room)
{
    if (value.size <= MAX_POSTED_VALUE)
        return (struct posted_value){value, false};
    *room = hash_text(value);
    return (struct posted_value){{(const char *)room, sizeof(*room)}, true};
}

/* The value in column 0 of a query. */
struct posted_value postings_row_value(struct rows *rows);
/* Appends the series in columns 1 and 2. A failure goes into `rows`. */
void postings_row_series(struct rows *rows, struct arena *arena, u64_vector *series);

/* Visits at least each series of these parts with the key_spelling_hash of each key that its
 * samples have. Those with one key mostly come together. */
MUST_CHECK struct error *postings_visit_sample_keys(
    struct database *db, uint64_t first_part, uint64_t last_part,
    struct error *(*visit)(void *context, uint64_t series, uint64_t spelling), void *context);
