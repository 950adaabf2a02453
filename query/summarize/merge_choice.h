/* Chooses which blocks to merge next. */
#pragma once

#include "storage/summary/blocks.h"

struct merge_choice {
    enum summary_level level;
    block_vector children; /* empty if nothing is due */
};

/* The periods that these name are left alone, since a block of them would soon be replaced. */
struct merge_options {
    bool expires;    /* the oldest samples will soon be gone */
    bool is_filling; /* more late samples are coming after the last chunk */
};

MUST_CHECK struct error *merge_choose(struct database *db, struct arena *arena,
                                      struct merge_options options, struct merge_choice *choice);
