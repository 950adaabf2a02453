/* Makes each cumulative dump read as its increase over the one before it in its chain, in whatever
 * order they arrive. storage/format/meaning.sql has the tables. */
#pragma once

#include "storage/write/amend.h"

struct dump {
    uint64_t profile;
    uint64_t stream;
    int64_t start; /* the time that the chain's dumps share, or 0 if each has its own */
    int64_t taken; /* its time plus its duration */
    bool first_is_baseline;
};

typedef VECTOR(struct dump) dump_vector;

/* Puts stored profiles into their chains, unless they are there. That may also change the dump that
 * follows each. Sorts `dumps`. */
MUST_CHECK struct error *dumps_add_all(struct amender *amender, dump_vector *dumps);

/* Must come before any profile is deleted. If that is the last of a chain, its counters are kept
 * for the next dump. The oldest of those give way once they take more than `room` bytes. */
MUST_CHECK struct error *dumps_remove(struct amender *amender, uint64_t profile, uint64_t last_part,
                                      size_t room);
