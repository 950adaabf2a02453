/* Seeded random numbers (SplitMix64). A state is any 64-bit number, and gives the same sequence on
 * every machine. */
#pragma once

#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* A number that depends on both arguments and their order: a derived seed, or a key. */
static inline uint64_t random_mix(uint64_t seed, uint64_t value)
{
    uint64_t state = random_next(&seed) + value;
    return random_next(&state);
}

/* In [0, 1). */
static inline double random_unit(uint64_t *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}

/* In [0, limit). */
static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    return (uint64_t)(random_unit(state) * (double)limit);
}
