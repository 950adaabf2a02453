/* The HTTP port, and the same routes on the private socket. All of this is on the loop. */
#pragma once

#include "server/auth/certificates.h"
#include "server/http/route.h"
#include "server/ingest/activity.h"
#include "server/runtime/limits.h"
#include "server/runtime/readers.h"

#include <uv.h>

struct http;

struct http_setup {
    const struct route *const *routes; /* lists that each end with a zeroed entry, and then NULL */
    struct server *server;             /* only handed on to their handlers */
    const struct options *options;
    struct endpoints *endpoints;       /* its `http` is given the port that was bound */
    struct certificates *certificates; /* NULL without TLS */
    const struct tokens *tokens;
    struct limits *limits;
    struct pipeline *pipeline;
    struct activity *activity;
    struct readers *readers;
    const atomic_bool *stopping;
    /* Takes each connection that begins with HTTP/2, as those of gRPC do. Never with TLS. */
    void (*take_http2)(void *context, int socket);
    void *context;
};

/* Listens. Sets `*http` even if it fails. */
MUST_CHECK struct error *http_create(struct http_setup setup, uv_loop_t *loop, struct http **http);
/* Refuses new requests, lets those under way end, frees everything, and then calls `done`.
 * `*stopping` must be set. */
void http_close(struct http *http, void (*done)(void *context), void *context);
