/* How the server divides its memory, and how long it waits for clients. Any thread may read it. */
#pragma once

#include "config/options.h"

/* How long shutdown waits for clients to finish sending and reading. */
#define DRAIN_TIME (3 * SECOND)
/* When memory is short, a request that has been arriving for this long gives way to newer ones. */
#define STALLED_AFTER (2 * SECOND)

struct limits {
    struct budget memory; /* all of it; the next two are shares */
    struct budget ingest;
    struct budget queries;    /* also for their caches, and for background jobs */
    struct budget background; /* a share of that, for jobs that give way and try again later */
    size_t max_request_size;
    size_t receive_limit; /* bytes that each port may hold of requests that are not yet stored */
    size_t backlog_limit; /* past this many, a port adds no request to those that wait already */
    int64_t client_timeout;
};

/* The shares point to the whole, so `limits` must not move afterwards. */
void limits_init(struct limits *limits, const struct options *options);

/* The ERROR_UNAVAILABLE for a full queue, and for work that shutdown cuts short. */
MUST_CHECK struct error *server_is_overloaded(void);
MUST_CHECK struct error *server_is_stopping(void);
