/* Stratified sampling. The weights of the picks are laid end to end and cut into equal steps, and
 * each step yields the pick at a random point in it.
 *
 * Any sum over the result is unbiased, and varies less than under independent draws. The sum of a
 * run of neighbours is off by less than a step at each of its ends, however long the run is. */
#pragma once

#include "storage/summary/encoding/layer.h"

double picks_mass(const pick_vector *picks);

#define MOST_STRATA 8

/* Draws `count` from picks that have some weight. They keep their order, and share that weight.
 * `strata` is NULL, or has one for each cell: the picks of each are then laid end to end in turn,
 * so that its own runs are as exact. False on failure. */
MUST_CHECK bool picks_sample(struct arena *arena, const pick_vector *picks, size_t count,
                             const uint8_t *strata, uint64_t seed, pick_vector *sample);
