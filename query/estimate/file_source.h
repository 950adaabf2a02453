/* The source that reads a store's file: the local source (local.h), with its summaries. */
#pragma once

#include "query/source/source.h"

struct sqlite3;

/* As local_source_create. */
MUST_CHECK struct error *estimating_source_create(const char *path, struct sqlite3 *connection,
                                                  struct source **source);
