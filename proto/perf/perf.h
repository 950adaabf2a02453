/* The text that `perf script` prints, with or without call graphs, in the layouts that -F gives. */
#pragma once

#include "proto/builder/builder.h"
#include "proto/builder/lines.h"

/* Whether a text that starts like this is such output. */
bool perf_is_script(struct text start);
/* Adds a profile for each process and event, and finishes the builder. */
MUST_CHECK struct error *perf_read(struct builder *builder, struct lines lines);
