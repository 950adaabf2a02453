/* What a source that has summaries gives to query/estimate, by the end of its `begin`. */
#pragma once

#include "query/source/source.h"
#include "storage/summary/summary_reader.h"

struct summarized_source {
    const struct source_methods *samples; /* these read samples alone */
    struct summary_reader reader;
    struct summary_state state;
};
