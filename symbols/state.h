/* What the symbolizer's parts share. */
#pragma once

#include "storage/read/reader.h"
#include "storage/symbols.h"
#include "symbols/symbolizer.h"

#include <pthread.h>

struct symbolizer {
    struct symbolizer_host host;
    struct symbolizer_stats stats;
    struct arena arena;
    const char *kept_folder;
    string_vector folders, servers;

    /* Held for all that follows, and for changes to the table of files. Never during a download. */
    pthread_mutex_t lock;
    struct reader *reader;
    struct inspector inspector;
    bool scanned;
    int64_t next_scan, next_prune;
    size_t chunk; /* how many locations are named at a time */

    /* From a build id to the first location that has it, so that a new file costs no look at older
     * ones. It is complete once this process has looked at every location. */
    struct arena first_seen_arena;
    struct map first_seen;
    bool seen_all;
};

MUST_CHECK struct error *symbolizer_write(struct symbolizer *symbolizer, store_task_fn *task,
                                          void *context);
/* Runs `change` in one transaction. */
MUST_CHECK struct error *symbolizer_change(struct symbolizer *symbolizer,
                                           struct error *(*change)(struct database *, void *),
                                           void *context);
