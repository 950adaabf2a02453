/* The source that reads a store's file. */
#pragma once

#include "query/source/source.h"

struct sqlite3;

/* Opens `path` for each connection, or if that is NULL, borrows `connection`. */
MUST_CHECK struct error *local_source_create(const char *path, struct sqlite3 *connection,
                                             struct source **source);
