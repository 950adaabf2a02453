/* The list of what the indexes do not reflect yet. A change to the store adds to it, in the same
 * transaction. Upkeep works it off, and until then readers do without that part of the indexes. */
#pragma once

#include "storage/format/schema.h"

/* A block is the epochs whose numbers agree above these bits. */
#define BLOCK_BITS 5

/* In the order in which they are done. The store keeps these numbers. */
enum index_task {
    TASK_INDEX_EPOCH = 0, /* its segments are missing or wrong, and some of its postings missing */
    TASK_PRUNE_BLOCK = 1, /* its postings may name series that have left it */
    TASK_INDEX_SETS = 2,  /* a chunk of attribute sets has lost its columns */
};

MUST_CHECK struct error *index_task_add(struct database *db, enum index_task kind, uint64_t number);
MUST_CHECK struct error *index_task_remove(struct database *db, enum index_task kind,
                                           uint64_t number);
/* Appends the numbers, in order. */
MUST_CHECK struct error *index_tasks_list(struct database *db, struct arena *arena,
                                          enum index_task kind, u64_vector *numbers);

/* To be called when the profile that begins with this part is deleted, or leaves its series. */
MUST_CHECK struct error *index_invalidate(struct database *db, uint64_t profile);

/* Appends the first column of each row, and ends the query. */
MUST_CHECK struct error *index_collect(struct rows rows, struct arena *arena, u64_vector *numbers);
