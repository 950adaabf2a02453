/* From the many functions whose costs change together to the one that is the cause. */
#pragma once

#include "query/costs/changes.h"

#define MOST_CAUSES 20 /* in each direction */

struct cause {
    uint32_t function;
    enum cost_column column;
    double before, after; /* as in a change */
    /* It was there before, and all that it does grew alike, as if it were called more often. */
    bool is_called_more;
};

typedef VECTOR(struct cause) cause_vector;

/* In the costs' arena. A rename or a change of inlining is no cause. */
MUST_CHECK struct error *causes_find(struct costs *costs, const struct changes *changes,
                                     cause_vector *causes);
