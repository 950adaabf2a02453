/* What a caller knows about profiles that their format may lack. Zeroed knows nothing. */
#pragma once

#include "model/batch.h"
#include "model/label.h"

/* None of it replaces what a profile says itself. Of labels with one key, the last counts. */
struct origin {
    struct labels resource, profile; /* attributes; `service.name` belongs in the first */
    uint64_t time, duration;
    int64_t period;
    struct text period_type, period_unit; /* of `period`; cpu and nanoseconds if empty */
    struct text sample_type, sample_unit; /* samples and count if empty */
    bool ids_are_only_links; /* pprof labels that become a link do not stay attributes too */
};

/* Fills in the batch's profiles from index `first` on, and their resources. Copies what it uses. */
MUST_CHECK struct error *origin_apply(const struct origin *origin, struct batch *batch,
                                      size_t first);
