#include "query/source/estimation.h"

#include <math.h>

/* Standard deviations within which 99.7% of errors lie: variances are themselves estimates, and few
 * picks are not distributed normally. */
#define DEVIATIONS 3

/* A share p of a total has at most p (1 - p) times the total's relative variance. */
double sum_error_margin(const struct sum_error *error, double total)
{
    if (error->noise <= 0)
        return 0;
    double variance = fmin(error->variance, error->noise * total);
    return total > 0 && variance > 0 ? fmin(100 * DEVIATIONS * sqrt(variance / 4) / total, 100)
                                     : 100;
}
