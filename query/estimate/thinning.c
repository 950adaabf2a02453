#include "query/estimate/thinning.h"

#include "base/containers/map.h"
#include "base/random.h"
#include "query/estimate/cell_filter.h"

#include <math.h>

/* The most that this adds to the standard deviation of a share: 0.004 points. */
#define DEVIATION 4e-5
/* Keeps the sum of a bundle far from overflowing. */
#define LARGEST_STEP 0x1p60

/* A share of sums that weigh `light` together has at most a quarter of `light` times the weight of
 * a bundle as its variance. */
static double choose_step(const sum_vector *sums, struct thinning thinning)
{
    double most = fmin(thinning.most_noise / 2, LARGEST_STEP), light = 0;
    vector_each (sum, sums)
        light += fabs((double)sum->value) < most ? fabs((double)sum->value) : 0;
    double deviation = DEVIATION * thinning.whole;
    return light > 0 ? fmin(4 * deviation * deviation / light, most) : 0;
}

bool sums_thin(struct arena *arena, sum_vector *sums, struct thinning thinning,
               struct sum_error *error)
{
    double step = choose_step(sums, thinning);
    struct map open_bundles = {0}; /* by group and sign: where the one that is not yet full is */
    uint64_t random = sums->count;
    size_t kept = 0;
    vector_each (sum, sums) {
        double weight = fabs((double)sum->value);
        if (weight >= step) {
            sums->items[kept++] = *sum;
            continue;
        }
        uint32_t *open = map_slot(arena, &open_bundles, map_key(sum->group, sum->value < 0));
        if (!open)
            return false;
        sum_error_add(error, weight, 2 * step);
        if (*open == MAP_ABSENT || fabs((double)sums->items[*open].value) >= step) {
            *open = (uint32_t)kept;
            sums->items[kept++] = *sum;
            continue;
        }
        struct source_sum *bundle = &sums->items[*open];
        bundle->value += sum->value;
        if (random_unit(&random) * fabs((double)bundle->value) < weight)
            bundle->key = sum->key;
    }
    sums->count = kept;
    return true;
}
