/* The increase of a cumulative dump over the one before it. */
#pragma once

#include "base/containers/map.h"
#include "base/vector.h"

/* One value of a dump. The key stands for its stack and attributes, and may occur more than once.
 */
struct counter {
    struct hash key;
    int64_t value;
};

typedef VECTOR(struct counter) counter_vector;

/* Dumps that share a start repeat their earlier events, so there a timestamp is part of the key. It
 * is 0 otherwise. */
static inline struct hash counter_key(uint64_t stack, uint64_t attributes, int64_t timestamp)
{
    const uint64_t fields[] = {stack, attributes, (uint64_t)timestamp};
    return hash_bytes(fields, sizeof(fields), 0);
}

/* Fills `increases` with one for each of the dump's counters. If any counter fell, the process was
 * restarted, or these are no dumps after all: then they are the dump's own values, and `*grew` is
 * false. */
MUST_CHECK struct error *find_increases(const counter_vector *previous, const counter_vector *dump,
                                        int64_t *increases, bool *grew);
