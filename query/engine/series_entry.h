/* A series as queries use it. A query may hold a million, so an entry leaves out the attributes of
 * its resource, which are loaded only for the keys that matter (plan/set_classes.h), and shares
 * all that it can with other entries. */
#pragma once

#include "model/series.h"
#include "query/selection/labels.h"

struct series_entry {
    uint64_t id, resource, process;
    uint64_t resource_set;
    const struct profile_type *type;
    struct measure measure;
    int64_t period;
    const struct label_level *level; /* the attributes of its scope and its profiles */
    struct text host_name;
    struct text comments; /* a line each */
};

/* Fills an entry for each of the series, which a source has loaded into `batch`. What they point to
 * is in `arena`. */
MUST_CHECK struct error *series_entries_init(struct arena *arena, const struct batch *batch,
                                             const u64_vector *ids, const struct series *series,
                                             struct series_entry *entries);
