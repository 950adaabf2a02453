/* Self and total values by frame. A recursive function counts once in a stack, at its outermost. */
#pragma once

#include "query/stacks/stack_walk.h"

struct amounts {
    int64_t self, total;
};

typedef VECTOR(struct amounts) amounts_vector;

/* Each is by frame, and those that are not 0 have a symbol in the naming. */
struct tally {
    amounts_vector all;
    amounts_vector callers, callees; /* totals through the calls to and from the function */
    int64_t total;
};

/* Counts a plan's stacks, into the session's arena. `function` may be empty. */
MUST_CHECK struct error *plan_tally(struct plan *plan, struct naming *naming, struct text function,
                                    struct tally *tally);
