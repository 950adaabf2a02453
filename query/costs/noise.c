#include "query/costs/noise.h"

#include <math.h>

/* A summary's picks leave a function off by about two of them (summarize/halving.h). */
#define PICK_VARIANCE 4

/* How a cell differs from one neighbour, times how it differs from another, is on average its own
 * variance: theirs cancel, and so does a step between them. Large functions count less than their
 * shares, since most of their variance is not that of sampling. */
static double guess_quantum(const struct cost_cell *cell, const struct cost_cell *one,
                            const struct cost_cell *other, const double *shares, size_t count)
{
    double found = 0, per_unit = 0;
    for (uint32_t function = 1; function < count; function++) {
        if (shares[function] <= 0)
            continue;
        double own = share_in_cell(cell, function, COST_SELF), root = sqrt(shares[function]);
        found += (own - share_in_cell(one, function, COST_SELF)) *
                 (own - share_in_cell(other, function, COST_SELF)) / root;
        per_unit += root * fmax(1 - shares[function], 0);
    }
    return found > 0 && per_unit > 0 ? found / per_unit * cell->total : 0;
}

struct error *noise_guess_quanta(struct costs *costs, enum side side)
{
    struct cost_cell *cells = costs->cells[side].items;
    size_t count = costs->cells[side].count, functions = costs->functions.count;
    bool are_stated = true;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        are_stated &= cells[i].quantum != 0, total += cells[i].total;
    if (are_stated || count < 3)
        return NULL;
    double *shares = arena_array(&costs->arena, functions, sizeof(*shares));
    if (!shares)
        return arena_error(&costs->arena);
    for (size_t i = 0; i < count; i++)
        for (uint32_t function = 1; function < functions; function++)
            shares[function] += cell_value(&cells[i], function, COST_SELF) / total;
    for (size_t i = 0; i < count; i++)
        if (!cells[i].quantum)
            cells[i].quantum =
                guess_quantum(&cells[i], &cells[i ? i - 1 : 2],
                              &cells[i + 1 < count ? i + 1 : i - 2], shares, functions);
    return NULL;
}

struct noise noise_of_cells(const struct cost_cell *cells, size_t count)
{
    struct noise noise = {0};
    double total = 0;
    for (const struct cost_cell *cell = cells; cell < cells + count; cell++) {
        total += cell->total;
        noise.of_samples += cell->total * cell->quantum;
        noise.of_picks += cell->total * cell->pick;
        noise.most_of_picks += PICK_VARIANCE * (double)cell->blocks * cell->pick * cell->pick;
    }
    return (struct noise){noise.of_samples / total / total, noise.of_picks / total / total,
                          noise.most_of_picks / total / total};
}

double noise_of_difference(const struct noise noises[2], const double shares[2],
                           bool is_upper_bound)
{
    double first = noises[0].of_samples + noises[0].of_picks;
    double second = noises[1].of_samples + noises[1].of_picks;
    if (first + second <= 0)
        return 0;
    /* Each counts by its number of samples. */
    double share = (shares[0] * second + shares[1] * first) / (first + second);
    double binomial = share * fmax(1 - share, 0), variance = 0;
    for (size_t i = 0; i < 2; i++) {
        double of_picks = binomial * noises[i].of_picks;
        variance += binomial * noises[i].of_samples +
                    (is_upper_bound ? of_picks : fmin(of_picks, noises[i].most_of_picks));
    }
    return variance;
}
