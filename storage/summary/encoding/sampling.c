#include "storage/summary/encoding/sampling.h"

#include "base/random.h"

#include <math.h>

double picks_mass(const pick_vector *picks)
{
    double mass = 0;
    vector_each (pick, picks)
        mass += pick->weight;
    return mass;
}

struct stratum {
    double start, mass;
    double passed, point; /* from its start: the end of its picks so far, and its next point */
    size_t next, end;     /* the numbers of its points */
};

static double point_at(uint64_t seed, size_t number, double step)
{
    return ((double)number + random_unit(&(uint64_t){random_mix(seed, number)})) * step;
}

/* Rounding must not put it past the stratum's last pick. */
static void aim(struct stratum *stratum, uint64_t seed, double step)
{
    stratum->point = fmin(point_at(seed, stratum->next, step) - stratum->start, stratum->mass);
}

/* Gives each the points that fall in it, and returns the step. */
static double share_points(struct stratum strata[MOST_STRATA], size_t count, uint64_t seed)
{
    double mass = 0;
    for (size_t i = 0; i < MOST_STRATA; i++) {
        strata[i].start = mass;
        mass += strata[i].mass;
    }
    double step = mass / (double)count;
    size_t end = count;
    for (struct stratum *stratum = strata + MOST_STRATA; stratum-- != strata;) {
        if (stratum->mass <= 0)
            continue;
        size_t first = (size_t)(stratum->start / step);
        stratum->next = MIN(first + (point_at(seed, first, step) < stratum->start), end);
        stratum->end = end;
        end = stratum->next;
        aim(stratum, seed, step);
    }
    return step;
}

bool picks_sample(struct arena *arena, const pick_vector *picks, size_t count,
                  const uint8_t *strata, uint64_t seed, pick_vector *sample)
{
    assert(picks->count && count);
    *sample = (pick_vector){0};
    if (!vector_reserve(arena, sample, count))
        return false;
    struct stratum all[MOST_STRATA] = {0};
    vector_each (pick, picks)
        all[strata ? strata[pick->cell] : 0].mass += pick->weight;
    double step = share_points(all, count, seed);
    vector_each (pick, picks) {
        struct stratum *stratum = &all[strata ? strata[pick->cell] : 0];
        stratum->passed += pick->weight;
        while (stratum->next < stratum->end && stratum->point <= stratum->passed) {
            sample->items[sample->count] = *pick;
            sample->items[sample->count++].weight = step;
            stratum->next++;
            aim(stratum, seed, step);
        }
    }
    return true;
}
