/* What services and the handlers of routes see of the running server, from any thread. The ports
 * and the pipeline know nothing of it: each is given only what it needs. */
#pragma once

#include "server/runtime/limits.h"
#include "server/runtime/readers.h"

#include <stdatomic.h>

struct server {
    const struct options *options;
    const char *path; /* of the store */
    struct limits *limits;
    struct budget *query_budget, *background_budget; /* those of `limits` */
    const struct tokens *tokens;
    const struct endpoints *endpoints;
    struct certificates *certificates; /* NULL without TLS */
    const char *http_url;
    struct pipeline *pipeline;
    struct activity *activity;
    struct readers *readers;
    struct services *services;
    int64_t started;
    atomic_bool stopping; /* set when shutdown begins: long work should end */
};
