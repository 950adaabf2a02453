/* The little that significance tests need. */
#pragma once

#include <math.h>

/* The chance that a standard normal variable exceeds `z`. */
static inline double normal_tail(double z)
{
    return erfc(z / M_SQRT2) / 2;
}

/* The standard normal value that is as unlikely as Student's `t`, by Wallace's approximation. */
static inline double normal_of_t(double t, double degrees)
{
    return copysign((8 * degrees + 1) / (8 * degrees + 3) * sqrt(degrees * log1p(t * t / degrees)),
                    t);
}
