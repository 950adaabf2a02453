/* What a source that has summaries gives to query/estimate, by the end of its `begin`. */
#pragma once

#include "storage/summary/summary_reader.h"

struct source_methods;

struct summarized_source {
    const struct source_methods *samples; /* these read samples alone */
    struct summary_reader reader;
    struct summary_state state;
    /* Its samples have no index that gives their series, spans and totals over a long range, so an
     * estimate takes those from the cells. */
    bool lacks_totals;
};
