/* What the parts of a running server share. All of it may be used from any thread. */
#pragma once

#include "config/options.h"
#include "storage/read/reader.h"

#include <stdatomic.h>

/* How long shutdown waits for clients to finish sending and reading. */
#define DRAIN_TIME (3 * SECOND)
/* When memory is short, a request that has been arriving for this long gives way to newer ones. */
#define STALLED_AFTER (2 * SECOND)

struct server {
    const struct options *options;
    const char *path;            /* of the store */
    struct budget *memory;       /* all of it; the next two are shares */
    struct budget *query_budget; /* for queries, their caches, and background jobs */
    struct budget *ingest_budget;
    size_t max_request_size;
    size_t receive_limit; /* bytes that each port may hold of requests that are not yet stored */
    size_t backlog_limit; /* past this many, a port adds no request to those that wait already */
    struct tokens *tokens;
    struct pipeline *pipeline;
    struct activity *activity;
    struct services *services;
    struct readers *readers;
    const char *grpc_address; /* HOST:PORT, as bound */
    const struct endpoints *endpoints;
    const char *http_url;
    int64_t started;
    atomic_bool stopping; /* set when shutdown begins: long work should end */
};

/* Lends a reader from a pool, outside any snapshot. */
MUST_CHECK struct error *server_take_reader(struct server *server, struct reader **reader);
/* Ends its snapshot, if it has one. Accepts NULL. */
void server_return_reader(struct server *server, struct reader *reader);

/* The ERROR_UNAVAILABLE for a full queue, and for work that shutdown cuts short. */
MUST_CHECK struct error *server_is_overloaded(void);
MUST_CHECK struct error *server_is_stopping(void);

/* For the server's lifecycle. */
MUST_CHECK struct error *readers_create(struct server *server);
/* Closes the readers that nobody has taken for this long. */
void readers_trim(struct server *server, int64_t idle);
void readers_destroy(struct server *server);

/* Serves until SIGTERM or SIGINT, and then drains. Prints its addresses to standard output. */
MUST_CHECK struct error *server_run(const struct options *options);
