#include "storage/summary/encoding/sampling.h"

#include "base/random.h"

double picks_mass(const pick_vector *picks)
{
    double mass = 0;
    vector_each (pick, picks)
        mass += pick->weight;
    return mass;
}

bool picks_sample(struct arena *arena, const pick_vector *picks, size_t count, uint64_t *random,
                  pick_vector *sample)
{
    assert(picks->count && count);
    *sample = (pick_vector){0};
    if (!vector_reserve(arena, sample, count))
        return false;
    double step = picks_mass(picks) / (double)count, end = picks->items[0].weight;
    for (size_t i = 0, at = 0; i < count; i++) {
        double point = ((double)i + random_unit(random)) * step;
        while (end <= point && at + 1 < picks->count)
            end += picks->items[++at].weight;
        sample->items[i] = picks->items[at];
        sample->items[i].weight = step;
    }
    sample->count = count;
    return true;
}
