/* Which functions' costs differ between two sides of cells, beyond what load and chance explain.
 *
 * Load, and the speed of a host, multiply all costs alike. So a function is judged by its share of
 * each cell, against the base's share times the ratio that most functions have. */
#pragma once

#include "query/costs/costs.h"

/* A smaller change is not reported, as a part of the service's total. */
#define SMALLEST_CHANGE 0.003
#define FEWEST_CELLS 3

/* All of these are shares of the main side's total. */
struct change {
    double before, after;
    double error; /* of their difference */
    double
        score; /* in standard errors, with the change's sign; 0 if it is not lasting, or is load */
};

static inline double change_amount(const struct change *change)
{
    return change->after - change->before;
}

struct changes {
    struct change (*of_function)[COST_COLUMNS];
    double scales[SIDE_COUNT]; /* turn a side's summed values into such shares */
    double bound;              /* the score beyond which a change counts */
    bool is_settled;           /* more samples would show nothing further of much size */
    bool has_suspect;          /* a change is large enough, and may prove certain enough */
};

/* Both sides need FEWEST_CELLS, in order of time. The result is in the costs' arena. */
MUST_CHECK struct error *changes_find(struct costs *costs, struct changes *changes);

/* Whether it is large and certain enough to be a finding. */
bool change_counts(const struct changes *changes, const struct change *change);
