/* How far chance alone moves a function's share of some cells. */
#pragma once

#include "query/costs/costs.h"

/* Each of the first two is the variance of a share, for each unit of that share. */
struct noise {
    double of_samples;
    double of_picks;      /* if those of summaries were drawn at random */
    double most_of_picks; /* a variance that they do not pass, as they are chosen */
};

/* For cells whose profiles do not state what a sample is worth: what the spread of a typical
 * function from one cell to the next suggests. 0 if they all state it. */
MUST_CHECK struct error *noise_guess_quantum(struct costs *costs, enum side side, double *quantum);

struct noise noise_of_cells(const struct cost_cell *cells, size_t count, double guessed_quantum);

/* The variance of the difference between two shares, if they are in truth the same. With
 * `is_upper_bound`, it also holds where the series are only a part of their summaries. */
double noise_of_difference(const struct noise noises[2], const double shares[2],
                           bool is_upper_bound);
