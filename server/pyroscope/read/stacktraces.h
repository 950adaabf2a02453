/* What the calls of stacktraces.c share with /pyroscope/render. */
#pragma once

#include "server/pyroscope/read/selector.h"

/* The call graph of `max_nodes` functions, where less than 1 is Pyroscope's default. */
MUST_CHECK struct error *stacktraces_dot(struct request *request, const struct selector *selector,
                                         int64_t max_nodes, struct text *dot);
