/* Divides a query's reading among threads, each with a connection of its own. */
#pragma once

#include "query/source/source.h"

/* One of `count` threads. */
struct thread_share {
    size_t index, count;
};

/* How many threads are worth starting: one for each core, as far as the budget can feed them and
 * the source can serve them. At least 1, and at most SOURCE_MAX_THREADS. */
size_t parallel_threads(const struct source_connection *connection);

/* Calls `work` once for each share from 0 to `shares` - 1, and returns the first failure.
 *
 * Share 0 runs on the caller's thread with `connection`, and so does, after it, any share that got
 * no thread or no connection. So one share must never wait for another to start. Once a share has
 * failed, query_progress on the connections of the others tells them to stop. */
MUST_CHECK struct error *parallel_run(struct source_connection *connection, size_t shares,
                                      struct error *(*work)(void *context, size_t share,
                                                            struct source_connection *connection),
                                      void *context);
