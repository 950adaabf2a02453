/* What the parts of a running server share. All of it may be used from any thread. */
#pragma once

#include "config/options.h"
#include "storage/reader.h"

#include <stdatomic.h>

struct server {
    const struct options *options;
    const char *path;            /* of the store */
    struct budget *query_budget; /* for queries, their caches, and background jobs */
    struct pipeline *pipeline;
    struct activity *activity;
    struct services *services;
    struct readers *readers;
    const char *grpc_address; /* HOST:PORT, as bound */
    const char *http_url;
    int64_t started;
    atomic_bool stopping; /* set when shutdown begins: long work should end */
};

/* Lends a reader from a pool, outside any snapshot. */
MUST_CHECK struct error *server_take_reader(struct server *server, struct reader **reader);
/* Ends its snapshot, if it has one. Accepts NULL. */
void server_return_reader(struct server *server, struct reader *reader);

/* Serves until SIGTERM or SIGINT, and then drains. Prints its addresses to standard output. */
MUST_CHECK struct error *server_run(const struct options *options);
