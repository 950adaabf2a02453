/* Whether a series of measurements keeps growing, unlike a sawtooth or a cache that levels off. */
#pragma once

#include "base/base.h"

#define GROWTH_FEWEST_POINTS 10
#define GROWTH_MOST_POINTS 48

struct measurement {
    double time, value;
};

/* A straight line from point `first` to the last. */
struct growth {
    size_t first;
    double start, end; /* its values */
    double slope;
    double score; /* of the slope, in standard errors; 0 if the series does not keep growing */
};

/* The points are in order of time. `quantum` is the value of one sample, or 0. The growth may
 * begin late, but must then end well above all that came before. */
struct growth growth_find(const struct measurement *points, size_t count, double quantum);
