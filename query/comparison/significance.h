/* Whether chance could explain the difference between two sides' values. Two tests must agree: one
 * against the error of sampling, and where a side has several profiles, one against their spread.
 * All values are on the scale that is shown. */
#pragma once

#include "base/containers/map.h"
#include "query/engine/results.h"

/* In standard errors. Among hundreds of functions, a smaller one would be passed by chance. */
#define SIGNIFICANT_SCORE 3.5

/* What is known of a whole side. */
struct evidence {
    double total;
    double samples;  /* how many independent ones it rests on */
    bool is_counted; /* else that is only a lower bound */
    double margin;   /* the error that an estimate adds to any value */
    double weight;   /* a value's variance is inversely proportional to this */
    double exposure; /* in all */
    size_t replicates;
    double replicated; /* their exposure */
};

/* One value of both sides, such as a function's self time. */
struct contrast {
    double values[SIDE_COUNT];
    /* Over each side's replicates: the values, and their squares for each unit of exposure. */
    double sums[SIDE_COUNT], squares[SIDE_COUNT];
};

static inline void contrast_add_replicate(struct contrast *contrast, enum side side, double value,
                                          double exposure)
{
    contrast->sums[side] += value;
    contrast->squares[side] += value * value / exposure;
}

struct test {
    struct evidence sides[SIDE_COUNT];
    bool of_shares;
    /* With few replicates, a value's spread is partly taken from what the others have. */
    double excess, size, size_squared;
};

/* Learns from one of some values that do not overlap. */
void test_learn(struct test *test, const struct contrast *contrast);
/* If not, its score is 0, whatever the spread. */
bool test_exceeds_margins(const struct test *test, double change);
/* How unlikely a change of this size is by chance, in standard errors. Never negative. */
double test_score(const struct test *test, const struct contrast *contrast, double change);

/* Tests that are made together. Each one that chance could carry past the smallest change that
 * matters raises the score that all must reach. One that is too steady for that does not. */
struct risks {
    struct arena *arena;
    VECTOR(double) chances;
    struct map seen;
};

/* `reach` is the score of that smallest change. A test that has the `reach` and `identity` of an
 * earlier one repeats it, as a lone caller does its callee. False on failure. */
MUST_CHECK bool risks_add(struct risks *risks, double reach, double identity);
/* The score that any of the tests added since the last call passes with at most this `chance`. */
double risks_take_bound(struct risks *risks, double chance);
