/* Accepts connections, and looks at their first bytes to tell HTTP/2, which gRPC uses, from HTTP/1.
 * All of this is on the loop. */
#pragma once

#include "base/error.h"

#include <uv.h>

struct listener_setup {
    int socket; /* it listens, and does not block */
    /* Connections that may wait for their first bytes. Past that many, or after some seconds, the
     * oldest is taken for HTTP/1. */
    size_t most_silent;
    bool (*is_full)(void *context); /* while it is, new connections stay in the kernel's queue */
    void (*take)(void *context, int socket, bool is_http2);
    void *context;
};

struct listener;

/* Takes the socket, even if it fails. */
MUST_CHECK struct error *listener_open(struct listener_setup setup, uv_loop_t *loop,
                                       struct listener **listener);
/* Closes the connections that are still silent. The loop frees it. Accepts NULL. */
void listener_close(struct listener *listener);
