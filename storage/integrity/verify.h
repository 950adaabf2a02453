/* Reads profiles back, and tells by their fingerprints which are still as they were sent. It needs
 * no index and no checksum, and goes on past what it cannot read. */
#pragma once

#include "model/digest.h"
#include "storage/read/reader.h"

struct verifier {
    struct reader *reader; /* begun */
    uint64_t id_limit;     /* only the profiles below this id */
    /* May be NULL. Gets some intact profiles, in order, with a digest that is ready to be written:
     * it has their arrivals, revisions and stored fingerprints. */
    struct error *(*on_intact)(void *context, struct digest *digest);
    /* Gets the id of a profile's first part. */
    void (*on_damaged)(void *context, uint64_t profile);
    void *context;
};

MUST_CHECK struct error *verify_profiles(const struct verifier *verifier);
