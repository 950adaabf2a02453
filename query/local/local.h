/* The source that reads a store's file. */
#pragma once

#include "query/source/source.h"

struct sqlite3;

extern const struct source_methods local_methods;

/* Opens `path` for each connection, or if that is NULL, borrows `connection`. The methods are those
 * above, or ones that build on them. */
MUST_CHECK struct error *local_source_create(const char *path, struct sqlite3 *connection,
                                             const struct source_methods *methods,
                                             struct source **source);
