#include "query/costs/changes.h"

#include "base/statistics.h"
#include "query/comparison/significance.h"
#include "query/costs/noise.h"

/* How often two sides that do not differ may give a finding. */
#define FALSE_FINDINGS 0.003
/* Nor is a change reported that is less than this part of the function's own cost. */
#define SMALLEST_RATIO 0.025
/* A look at the samples settles it once it rules out changes of this size. */
#define CHANGE_TO_RULE_OUT 0.005
#define RULED_OUT_SCORE 2.3
#define SETTLED_SCORE 7
#define SUSPECT_SCORE 2.5
/* With less than this part of its variance due to chance, a spread is mostly real. */
#define MOSTLY_REAL 0.25
/* A slope that is this clear may be clear in a further look. */
#define HINTED_SCORE 1.5
#define CLARITY_PER_SCORE 0.42

/* Functions that move alike are within this many standard errors and this part of each other. */
#define ALIKE_SCORE 3
#define ALIKE_RATIO 0.02
#define ANCHORS 64
#define CELLS_PER_BLOCK 4
#define LARGE_CHANGE_OF_LOAD 0.2

struct share {
    double value, variance;
    double degrees;
};

struct sides {
    const struct costs *costs;
    struct noise noises[SIDE_COUNT];
    double per_profile[SIDE_COUNT];               /* the mean total */
    double totals[SIDE_COUNT], loads[SIDE_COUNT]; /* the second for each unit of exposure */
    struct share (*shares)[COST_COLUMNS][SIDE_COUNT];
    double ratio; /* of most functions' shares on the main side to those in the base */
};

/* Its share of `count` cells, and that share's variance among runs of `run` of them. */
static struct share share_of(const struct cost_cell *cells, size_t count, size_t run,
                             uint32_t function, enum cost_column column)
{
    double values = 0, totals = 0, squares = 0, runs = 0;
    for (size_t first = 0; first < count; first += run, runs++) {
        double value = 0, total = 0;
        for (size_t i = first; i < MIN(first + run, count); i++)
            value += cell_value(&cells[i], function, column), total += cells[i].total;
        values += value, totals += total, squares += value * value / total;
    }
    double residual = fmax(squares - values * values / totals, 0);
    return (struct share){values / totals, runs > 1 ? residual / (runs - 1) / totals : 0, runs - 1};
}

/* A share that drifts varies more between long runs of cells than single cells let one expect. */
static struct share share_in_side(const cost_cell_vector *cells, uint32_t function,
                                  enum cost_column column)
{
    struct share share = share_of(cells->items, cells->count, 1, function, column);
    if (!share.value || cells->count < CELLS_PER_BLOCK * CELLS_PER_BLOCK)
        return share;
    struct share blocks = share_of(cells->items, cells->count, CELLS_PER_BLOCK, function, column);
    return blocks.variance > 2 * share.variance ? blocks : share;
}

static double sampling_variance(const struct sides *sides, const struct share own[SIDE_COUNT])
{
    return noise_of_difference(sides->noises, (double[]){own[0].value, own[1].value}, false);
}

static double error_of(const struct sides *sides, const struct share own[SIDE_COUNT], double ratio)
{
    return sqrt(fmax(own[SIDE_MAIN].variance + ratio * ratio * own[SIDE_BASE].variance,
                     sampling_variance(sides, own)));
}

static bool moves_by(const struct sides *sides, const struct share own[SIDE_COUNT], double ratio)
{
    double expected = ratio * own[SIDE_BASE].value;
    return fabs(own[SIDE_MAIN].value - expected) <=
           ALIKE_SCORE * error_of(sides, own, ratio) + ALIKE_RATIO * expected;
}

/* The ratio of the functions whose selfs move by about this one, and their part of the base. */
static double refine_ratio(const struct sides *sides, double ratio, double *weight)
{
    double sums[SIDE_COUNT] = {0};
    for (size_t function = 0; function < sides->costs->functions.count; function++) {
        const struct share *own = sides->shares[function][COST_SELF];
        if (moves_by(sides, own, ratio))
            sums[SIDE_MAIN] += own[SIDE_MAIN].value, sums[SIDE_BASE] += own[SIDE_BASE].value;
    }
    *weight = sums[SIDE_BASE];
    return sums[SIDE_MAIN] && sums[SIDE_BASE] ? sums[SIDE_MAIN] / sums[SIDE_BASE] : ratio;
}

static double common_share(const struct sides *sides, uint32_t function)
{
    const struct share *own = sides->shares[function][COST_SELF];
    return fmin(own[SIDE_MAIN].value, own[SIDE_BASE].value);
}

/* The ratio that the most of the largest functions agree on. A tie goes to the nearest to `usual`.
 */
static double vote_on_ratio(const struct sides *sides, double usual)
{
    uint32_t anchors[ANCHORS + 1];
    size_t count = 0;
    for (uint32_t function = 0; function < sides->costs->functions.count; function++) {
        size_t at = count;
        if (!common_share(sides, function))
            continue;
        for (; at && common_share(sides, anchors[at - 1]) < common_share(sides, function); at--)
            anchors[at] = anchors[at - 1];
        anchors[at] = function;
        count = MIN(count + 1, ANCHORS);
    }
    double best = 1, best_merit = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        const struct share *own = sides->shares[anchors[i]][COST_SELF];
        double ratio = own[SIDE_MAIN].value / own[SIDE_BASE].value;
        double merit = -tanh(fabs(log(ratio / usual)));
        for (size_t j = 0; j < count; j++)
            merit += moves_by(sides, sides->shares[anchors[j]][COST_SELF], ratio);
        if (merit > best_merit)
            best = ratio, best_merit = merit;
    }
    return best;
}

static double find_ratio(const struct sides *sides)
{
    /* If a good part costs what it did for each second, then the load is the same. */
    double ratio = sides->loads[SIDE_BASE] / sides->loads[SIDE_MAIN], weight;
    refine_ratio(sides, ratio, &weight);
    if (weight < 0.25)
        ratio = vote_on_ratio(sides, ratio);
    for (int round = 0; round < 4; round++)
        ratio = refine_ratio(sides, ratio, &weight);
    return ratio;
}

static double score_of(const struct sides *sides, const struct share own[SIDE_COUNT], double amount)
{
    double ours = own[SIDE_MAIN].variance,
           base = sides->ratio * sides->ratio * own[SIDE_BASE].variance;
    double score = amount / sqrt(sampling_variance(sides, own));
    if (ours + base <= 0)
        return score;
    /* Welch's test. */
    double degrees = (ours + base) * (ours + base) /
                     (ours * ours / own[SIDE_MAIN].degrees + base * base / own[SIDE_BASE].degrees);
    return fmin(score, normal_of_t(amount / sqrt(ours + base), degrees));
}

/* Whether each third of each side shows it, which a burst or a warm-up does not. */
static bool is_lasting(const struct sides *sides, uint32_t function, enum cost_column column,
                       double amount)
{
    const struct share *own = sides->shares[function][column];
    const double scales[SIDE_COUNT] = {[SIDE_MAIN] = 1, [SIDE_BASE] = -sides->ratio};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const cost_cell_vector *cells = &sides->costs->cells[side];
        double noise = sqrt(3 * own[!side].variance * sides->totals[!side] / sides->totals[side]);
        for (size_t third = 0; third < 3; third++) {
            size_t first = cells->count * third / 3, end = cells->count * (third + 1) / 3;
            double part = share_of(cells->items + first, end - first, 1, function, column).value;
            double shown = scales[side] * part + scales[!side] * own[!side].value;
            if (shown * copysign(1, amount) < fabs(amount) / 3 - noise)
                return false;
        }
    }
    return true;
}

/* Of a function's share against something else about the cells, within each side. */
struct slope {
    double value; /* in parts of the share, for each unit */
    double error; /* infinite if nothing varies */
    double gap;   /* from the base's mean of that something to the main side's */
};

static double log_load_of(const struct cost_cell *cell)
{
    return cell->exposure ? log(cell->total / cell->exposure) : 0;
}

static double hour_of(const struct cost_cell *cell)
{
    return ((double)cell->time.from + (double)cell->time.to) / 2 / HOUR;
}

static struct slope find_slope(const struct sides *sides, uint32_t function,
                               enum cost_column column, double (*against)(const struct cost_cell *))
{
    double xx = 0, xy = 0, yy = 0, cells = 0, means[SIDE_COUNT] = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double share = sides->shares[function][column][side].value;
        vector_each (cell, &sides->costs->cells[side])
            means[side] += against(cell) * cell->total / sides->totals[side];
        vector_each (cell, &sides->costs->cells[side]) {
            double x = against(cell) - means[side];
            double y = cell_value(cell, function, column) / (share * cell->total) - 1;
            xx += cell->total * x * x, xy += cell->total * x * y, yy += cell->total * y * y;
            cells++;
        }
    }
    if (xx <= 1e-9 * (sides->totals[0] + sides->totals[1]))
        return (struct slope){.error = INFINITY};
    return (struct slope){xy / xx, sqrt(fmax(yy - xy * xy / xx, 0) / (cells - 3) / xx),
                          means[SIDE_MAIN] - means[SIDE_BASE]};
}

/* Whether a slope of at least `clarity` standard errors, carried on from one side to the other,
 * gives most of the change. */
static bool slope_explains(struct slope slope, double clarity, const struct change *change)
{
    if (!(fabs(slope.value) > clarity * slope.error))
        return false;
    double amount = change_amount(change);
    double expected = change->before * expm1(slope.value * slope.gap);
    double error = hypot(change->error, change->before * slope.error * slope.gap);
    return expected * amount > 0 &&
           fabs(amount) - fabs(expected) < fmax(ALIKE_SCORE * error, fabs(amount) / 2);
}

/* Whether it costs what it did for each of something, of which the service costs `amounts`. */
static bool is_constant_for(const struct sides *sides, const double amounts[SIDE_COUNT],
                            const struct change *change)
{
    double expected = change->before * amounts[SIDE_BASE] / amounts[SIDE_MAIN] / sides->ratio;
    return fabs(change->after - expected) <
           fmax(ALIKE_SCORE * change->error, fabs(change_amount(change)) / 3);
}

/* What a profiler costs for each profile weighs more once the profiles are shorter. */
static bool is_cost_of_profiling(const struct sides *sides, const struct change *change)
{
    double lengths[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++)
        lengths[side] = sides->per_profile[side] / sides->loads[side];
    return fabs(log(lengths[SIDE_MAIN] / lengths[SIDE_BASE])) > LARGE_CHANGE_OF_LOAD &&
           is_constant_for(sides, sides->per_profile, change);
}

/* Background work costs the same at any load, so its share changes when the load does. */
static bool is_explained_otherwise(const struct sides *sides, uint32_t function,
                                   enum cost_column column, double clarity,
                                   const struct change *change)
{
    if (!change->before || !change->after)
        return false;
    struct slope by_load = find_slope(sides, function, column, log_load_of);
    if (is_cost_of_profiling(sides, change) || slope_explains(by_load, clarity, change) ||
        slope_explains(find_slope(sides, function, column, hour_of), clarity, change))
        return true;
    /* The load may also have jumped, and be steady within the sides. */
    double fall = log(sides->loads[SIDE_BASE] / sides->loads[SIDE_MAIN] / sides->ratio);
    bool may_be_constant = (by_load.value < -0.5 || fabs(fall) > LARGE_CHANGE_OF_LOAD) &&
                           by_load.value - ALIKE_SCORE * by_load.error < -1;
    return may_be_constant && is_constant_for(sides, sides->loads, change);
}

static double smallest_for(const struct change *change)
{
    return fmax(SMALLEST_CHANGE, SMALLEST_RATIO * change->before);
}

bool change_counts(const struct changes *changes, const struct change *change)
{
    return fabs(change->score) > changes->bound &&
           fabs(change_amount(change)) >= smallest_for(change);
}

static struct change measure(const struct sides *sides, uint32_t function, enum cost_column column)
{
    const struct share *own = sides->shares[function][column];
    struct change change = {.before = sides->ratio * own[SIDE_BASE].value,
                            .after = own[SIDE_MAIN].value,
                            .error = error_of(sides, own, sides->ratio)};
    double amount = change_amount(&change);
    if (fabs(amount) < SMALLEST_CHANGE / 10)
        return change;
    change.score = copysign(score_of(sides, own, fabs(amount)), amount);
    /* The less certain a change is, the less it takes to explain it. */
    double clarity = fmin(fabs(change.score) * CLARITY_PER_SCORE, ALIKE_SCORE);
    if (fabs(change.score) > 2 &&
        (!is_lasting(sides, function, column, amount) ||
         is_explained_otherwise(sides, function, column, clarity, &change)))
        change.score = 0;
    return change;
}

static bool is_settled(const struct sides *sides, uint32_t function, const struct change *self)
{
    if (fabs(self->score) > SETTLED_SCORE)
        return !is_explained_otherwise(sides, function, COST_SELF, HINTED_SCORE, self);
    if (fabs(change_amount(self)) + RULED_OUT_SCORE * self->error <
        fmax(CHANGE_TO_RULE_OUT, smallest_for(self)))
        return true;
    /* More samples do not help where it is the function itself that varies. */
    double by_chance =
        noise_of_difference(sides->noises, (double[]){self->after, self->before}, true);
    return by_chance < MOSTLY_REAL * self->error * self->error && fabs(self->score) < SUSPECT_SCORE;
}

/* It goes by the error, since a few cells give no high score however large the change. */
static bool is_suspect(const struct change *change)
{
    return change->score &&
           fabs(change_amount(change)) >= fmax(smallest_for(change), SUSPECT_SCORE * change->error);
}

static struct error *measure_side(struct costs *costs, enum side side, struct sides *sides)
{
    const cost_cell_vector *cells = &costs->cells[side];
    double exposure = 0, profiles = 0;
    struct error *err = noise_guess_quanta(costs, side);
    if (err)
        return err;
    vector_each (cell, cells)
        sides->totals[side] += cell->total, exposure += cell->exposure, profiles += cell->profiles;
    sides->loads[side] = sides->totals[side] / fmax(exposure, 1e-9);
    sides->per_profile[side] = sides->totals[side] / fmax(profiles, 1);
    sides->noises[side] = noise_of_cells(cells->items, cells->count);
    for (uint32_t function = 0; function < costs->functions.count; function++)
        for (enum cost_column column = 0; column < COST_COLUMNS; column++)
            sides->shares[function][column][side] = share_in_side(cells, function, column);
    return NULL;
}

struct error *changes_find(struct costs *costs, struct changes *changes)
{
    struct arena *arena = &costs->arena;
    size_t count = costs->functions.count;
    struct sides sides = {.costs = costs,
                          .shares = arena_array(arena, count, sizeof(*sides.shares))};
    *changes =
        (struct changes){.of_function = arena_array(arena, count, sizeof(*changes->of_function)),
                         .is_settled = true};
    if (!sides.shares || !changes->of_function)
        return arena_error(arena);
    struct error *err;
    if ((err = measure_side(costs, SIDE_MAIN, &sides)) ||
        (err = measure_side(costs, SIDE_BASE, &sides)))
        return err;
    sides.ratio = find_ratio(&sides);
    changes->scales[SIDE_MAIN] = 1 / sides.totals[SIDE_MAIN];
    changes->scales[SIDE_BASE] = sides.ratio / sides.totals[SIDE_BASE];

    struct risks risks = {.arena = arena};
    for (uint32_t function = 0; function < count; function++) {
        for (enum cost_column column = 0; column < COST_COLUMNS; column++) {
            struct change *change = &changes->of_function[function][column];
            *change = measure(&sides, function, column);
            changes->has_suspect |= is_suspect(change);
            if (!risks_add(&risks, smallest_for(change) / change->error, change->after))
                return arena_error(arena);
        }
        changes->is_settled &=
            is_settled(&sides, function, &changes->of_function[function][COST_SELF]);
    }
    changes->bound = risks_take_bound(&risks, FALSE_FINDINGS / 2); /* in each direction */
    return NULL;
}
