/* The source that reads a store's file with its summaries. It is the local source (local.h), and
 * where a filter's estimation allows it or the samples are gone, it adds the picks of summaries as
 * so many more weighted stacks. docs/summaries.md says what that means for results. */
#pragma once

#include "query/source/source.h"

struct sqlite3;

/* As local_source_create. */
MUST_CHECK struct error *estimating_source_create(const char *path, struct sqlite3 *connection,
                                                  struct source **source);
