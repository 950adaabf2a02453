/* Chooses which blocks to merge next. */
#pragma once

#include "storage/summary/blocks.h"

struct merge_choice {
    enum summary_level level;
    block_vector children; /* empty if nothing is due */
};

/* With `expires`, the oldest samples will soon be gone, so the periods that they are in are left
 * alone: a block of those would be discarded at once. */
MUST_CHECK struct error *merge_choose(struct database *db, struct arena *arena, bool expires,
                                      struct merge_choice *choice);
