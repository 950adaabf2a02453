/* The HTTP port, and the same routes on the private socket (holder.h). All of this is on the loop.
 */
#pragma once

#include "server/holder.h"

#include <uv.h>

struct http;

/* Listens, and gives `endpoint` the port that it got. Sets `*http` even if it fails. */
MUST_CHECK struct error *http_create(struct server *server, uv_loop_t *loop,
                                     struct endpoint *endpoint, struct http **http);
/* Refuses new requests, lets those under way end, frees everything, and then calls `done`.
 * `server->stopping` must be set. */
void http_close(struct http *http, void (*done)(void *context), void *context);
