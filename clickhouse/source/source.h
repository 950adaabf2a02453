/* The query engine's second source: the whole fleet, as ClickHouse has it. */
#pragma once

#include "query/engine/engine.h"

struct options;
struct budget;

/* An engine for the fleet if the options name a ClickHouse, and else for the store at `path`.
 * The options must outlast it. */
MUST_CHECK struct error *engine_open_as_set(const struct options *options, const char *path,
                                            struct budget *budget, struct engine **engine);
