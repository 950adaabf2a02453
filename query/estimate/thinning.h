/* The samples that are read beside summaries, at a range's ends, have many rare stacks. Loading
 * those would take longer than all the picks, so where they are a small part of the whole, each few
 * give their sum to one of them. That keeps each group's total, and any other sum unbiased. */
#pragma once

#include "query/source/source.h"

struct thinning {
    double whole;      /* the magnitude of all that is summed beside these */
    double most_noise; /* as in struct sum_error */
};

/* Takes sums by stack, and adds to `error`. False on failure. */
MUST_CHECK bool sums_thin(struct arena *arena, sum_vector *sums, struct thinning thinning,
                          struct sum_error *error);
