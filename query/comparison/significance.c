#include "query/comparison/significance.h"

#include "base/statistics.h"

/* Degrees of freedom are borrowed from other functions up to this many. */
#define ENOUGH_DEGREES 8
#define LOWEST_BOUND 2.0
#define HIGHEST_BOUND 8.0
#define BOUND_STEP 0.05

static double degrees_of(const struct evidence *side)
{
    return side->replicates > 1 ? (double)side->replicates - 1 : 0;
}

static double degrees_in_all(const struct test *test)
{
    return degrees_of(&test->sides[SIDE_MAIN]) + degrees_of(&test->sides[SIDE_BASE]);
}

/* Of the difference, if both sides draw their samples at one rate. */
static double sampling_variance(const struct test *test, const struct contrast *contrast)
{
    double samples = 0, rates = 0, quanta = 0;
    for (int i = 0; i < SIDE_COUNT; i++) {
        const struct evidence *side = &test->sides[i];
        /* A side with no samples would have had the other's. */
        const struct evidence *known = side->samples > 0 && side->total ? side : &test->sides[!i];
        double quantum = fabs(known->total) / known->samples;
        if (!(quantum > 0) || isinf(quantum))
            return INFINITY;
        samples += fabs(contrast->values[i]) / quantum;
        rates += 1 / quantum;
        quanta += quantum;
    }
    double pooled = samples / rates;
    double rest = test->of_shares ? 1 - pooled / fabs(test->sides[SIDE_MAIN].total) : 1;
    return pooled * fmax(rest, 0) * quanta;
}

/* The larger of two estimates: one that takes the sides to vary alike, and one that does not. */
static double spread_variance(const struct test *test, const struct contrast *contrast)
{
    double pooled = 0, apart = 0, inverse_weights = 0;
    for (int i = 0; i < SIDE_COUNT; i++) {
        const struct evidence *side = &test->sides[i];
        inverse_weights += 1 / side->weight;
        if (!degrees_of(side))
            continue;
        double residual =
            contrast->squares[i] - contrast->sums[i] * contrast->sums[i] / side->replicated;
        double variance = fmax(residual, 0) / degrees_of(side) * side->exposure;
        pooled += variance * side->weight * degrees_of(side) / degrees_in_all(test);
        apart += variance;
    }
    return fmax(pooled * inverse_weights, apart);
}

static double size_of(const struct contrast *contrast)
{
    return (fabs(contrast->values[SIDE_MAIN]) + fabs(contrast->values[SIDE_BASE])) / 2;
}

/* Where the samples were not counted, the spread holds their error anyway. */
static double known_variance(const struct test *test, const struct contrast *contrast)
{
    bool is_counted = test->sides[SIDE_MAIN].is_counted && test->sides[SIDE_BASE].is_counted;
    return is_counted || !degrees_in_all(test) ? sampling_variance(test, contrast) : 0;
}

void test_learn(struct test *test, const struct contrast *contrast)
{
    double size = size_of(contrast);
    if (!size || !degrees_in_all(test))
        return;
    test->excess += (spread_variance(test, contrast) - known_variance(test, contrast)) / size;
    test->size += size;
    test->size_squared += size * size;
}

static double beyond_margins(const struct test *test, double change)
{
    return fabs(change) - test->sides[SIDE_MAIN].margin - test->sides[SIDE_BASE].margin;
}

bool test_exceeds_margins(const struct test *test, double change)
{
    return beyond_margins(test, change) >= 1; /* less is rounding */
}

double test_score(const struct test *test, const struct contrast *contrast, double change)
{
    if (!test_exceeds_margins(test, change))
        return 0;
    change = beyond_margins(test, change);
    double known = known_variance(test, contrast), score = change / sqrt(known);
    double degrees = degrees_in_all(test);
    if (!degrees || !score)
        return score;

    double variance = spread_variance(test, contrast);
    if (degrees < ENOUGH_DEGREES && test->size) {
        double others = test->size * test->size / test->size_squared - 1, size = size_of(contrast);
        double borrowed = fmin(others * degrees, ENOUGH_DEGREES - degrees);
        double usual = known + fmax(test->excess / test->size, 0) * size * size;
        variance = (degrees * variance + borrowed * usual) / (degrees + borrowed);
        degrees += borrowed;
    }
    return fmin(score, normal_of_t(change / sqrt(variance), degrees));
}

bool risks_add(struct risks *risks, double reach, double identity)
{
    if (!(reach < HIGHEST_BOUND))
        return true;
    const double key[] = {reach, identity};
    uint32_t *slot = map_slot(risks->arena, &risks->seen, hash_bytes(key, sizeof(key), 0));
    if (!slot || *slot != MAP_ABSENT)
        return slot;
    *slot = 0;
    return vector_push(risks->arena, &risks->chances, normal_tail(reach));
}

double risks_take_bound(struct risks *risks, double chance)
{
    double bound = LOWEST_BOUND;
    while (bound < HIGHEST_BOUND) {
        double most = normal_tail(bound), sum = 0;
        vector_each (risk, &risks->chances)
            sum += fmin(*risk, most);
        if (fmax(sum, most) <= chance)
            break;
        bound += BOUND_STEP;
    }
    risks->chances.count = 0;
    return bound;
}
