/* How far chance alone moves a function's share of some cells. */
#pragma once

#include "query/costs/costs.h"

/* Each of the first two is the variance of a share, for each unit of that share. */
struct noise {
    double of_samples;
    double of_picks;      /* if those of summaries were drawn at random */
    double most_of_picks; /* a variance that they do not pass, as they are chosen */
};

/* Gives each cell whose profiles state no quantum the one that its functions' spread suggests. The
 * cells must be in order of time. */
MUST_CHECK struct error *noise_guess_quanta(struct costs *costs, enum side side);

struct noise noise_of_cells(const struct cost_cell *cells, size_t count);

/* The variance of the difference between two shares, if they are in truth the same. With
 * `is_upper_bound`, it also holds where the series are only a part of their summaries. */
double noise_of_difference(const struct noise noises[2], const double shares[2],
                           bool is_upper_bound);
