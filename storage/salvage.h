/* Copies all that is intact in a damaged store into a new one. The damaged one is only read. */
#pragma once

#include "base/error.h"

struct salvage_options {
    const char *path, *destination;
    size_t memory;
    /* Gets a sentence about something that was lost. */
    void (*on_loss)(void *context, const char *loss);
    /* Called now and then, with the profiles saved so far. Returning false cancels. */
    bool (*proceed)(void *context, uint64_t profiles);
    void *context;
};

struct salvage_result {
    uint64_t profiles, samples; /* saved */
    uint64_t lost_profiles;     /* at least this many */
};

/* The destination must not exist, and does so only once it is whole. */
MUST_CHECK struct error *salvage(const struct salvage_options *options,
                                 struct salvage_result *result);
