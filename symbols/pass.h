/* Names the locations that are new, and the older ones that fresh files serve. */
#pragma once

#include "symbols/state.h"

struct pass_outcome {
    size_t named;
    bool had_fresh_files;

    /* The caller may set `watched` to the path of a file, to learn how it fared. */
    const char *watched;
    bool watched_was_read;
    struct error *watched_error; /* the caller's to destroy */
};

/* The caller holds the lock. A file that cannot be read is set aside, and is no error. Work that is
 * cut short is done again by the next call. */
MUST_CHECK struct error *pass_run(struct symbolizer *symbolizer, struct pass_outcome *outcome);
