/* Deletes the dictionary entries that no profile uses, a step at a time, between writes.
 *
 * It marks what the parts refer to, and then goes down each table in the order of enum entry_kind.
 * Whatever refers to a row has been dealt with by then, so the row is either marked, and marks what
 * it refers to, or is deleted at once. An entry that a write finds meanwhile is marked too, unless
 * it is gone already (hash_index_keep). Nothing is counted, and a crash merely ends the collection.
 */
#pragma once

#include "storage/hash_index/hash_index.h"

struct gc {
    struct hash_index *hash_index;
    size_t step_bytes;    /* about how much one step may write */
    enum entry_kind kind; /* being dealt with; ENTRY_KINDS while the runs are cleaned */
    uint64_t next_part;
    uint64_t next_summary; /* 0 once history has marked what it uses */
    int64_t deletions;     /* the store's counter at the start */
    uint64_t collected;    /* entries, since the store was opened */
};

static inline bool gc_is_running(const struct gc *gc)
{
    return gc->hash_index->collection.is_running;
}

MUST_CHECK struct error *gc_start(struct gc *gc);
/* After a failure, the step can be tried again. */
MUST_CHECK struct error *gc_step(struct gc *gc);
