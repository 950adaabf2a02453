#include "query/costs/noise.h"

#include "base/statistics.h"

/* A summary's picks leave a function off by about two of them (summarize/halving.h). */
#define PICK_VARIANCE 4

/* Its variance for each unit of its value. Neighbours are compared, so a step adds little. */
static double dispersion_of(const cost_cell_vector *cells, uint32_t function)
{
    double values = 0, totals = 0, squares = 0;
    vector_each (cell, cells) {
        values += cell_value(cell, function, COST_SELF), totals += cell->total;
        if (cell == cells->items)
            continue;
        double difference =
            share_in_cell(cell, function, COST_SELF) - share_in_cell(cell - 1, function, COST_SELF);
        squares += difference * difference / (1 / cell->total + 1 / cell[-1].total);
    }
    return values > 0 ? squares / (double)(cells->count - 1) / (values / totals) : NAN;
}

struct error *noise_guess_quantum(struct costs *costs, enum side side, double *quantum)
{
    const cost_cell_vector *cells = &costs->cells[side];
    VECTOR(double) dispersions = {0};
    bool is_stated = true;
    vector_each (cell, cells)
        is_stated &= cell->quantum != 0;
    for (uint32_t i = 1; !is_stated && cells->count > 1 && i < costs->functions.count; i++) {
        double dispersion = dispersion_of(cells, i);
        if (!isnan(dispersion) && !vector_push(&costs->arena, &dispersions, dispersion))
            return arena_error(&costs->arena);
    }
    vector_sort(&dispersions, compare_doubles);
    *quantum = dispersions.count ? dispersions.items[(dispersions.count - 1) / 2] : 0;
    return NULL;
}

struct noise noise_of_cells(const struct cost_cell *cells, size_t count, double guessed_quantum)
{
    struct noise noise = {0};
    double total = 0;
    for (const struct cost_cell *cell = cells; cell < cells + count; cell++) {
        total += cell->total;
        noise.of_samples += cell->total * (cell->quantum ? cell->quantum : guessed_quantum);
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
