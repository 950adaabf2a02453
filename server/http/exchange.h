/* What the files of the HTTP port share.
 *
 *     http.c       libmicrohttpd on the loop: ports, connections and their time limits
 *     listener.c   accepts plain connections, and tells HTTP/1 from HTTP/2
 *     exchange.c   one request: its body, its handler, and the sending of its reply
 *     admission.c  its route, and whether this caller may use it
 *     request.c    what a handler reads
 *     reply.c      what a handler writes
 *
 * Only the loop calls libmicrohttpd. While a handler runs, the request and its arenas are the
 * handler's, and the two threads meet in the reply. */
#pragma once

#include "control/private_socket.h"
#include "server/http/http.h"
#include "server/runtime/thread_pool.h"

#include <microhttpd.h>
#include <zlib.h>

struct port {
    struct http *http;
    struct MHD_Daemon *daemon;
    struct listener *listener; /* NULL if the daemon accepts by itself */
    uv_poll_t poll;
    uv_timer_t timer;
    uv_idle_t idle;
    bool is_private, has_tls;
    struct list connections; /* the one that has been quiet for longest is first */
    size_t connection_count, connection_limit;
};

struct http {
    struct http_setup setup;
    const char *store_path;
    uv_loop_t *loop;
    struct port ports[2];
    struct private_socket private_socket;
    struct pool pools[ACCESS_COUNT];
    struct budget bodies;

    struct list exchanges; /* oldest first */
    struct list lingering;
    size_t lingering_count;
    uv_timer_t sweep;

    uv_async_t wake;
    uv_mutex_t lock;  /* guards `news`, and the shared part of every reply */
    struct list news; /* exchanges whose handlers have something for the loop */

    int64_t drain_deadline; /* 0 until http_close */
    size_t open_handles;
    void (*closed)(void *context);
    void *context;
};

struct connection {
    struct list link;
    struct port *port;
    int socket;
    struct exchange *exchange; /* NULL between requests */
    char peer[INET6_ADDRSTRLEN];
    struct tls_identity *identity; /* NULL without TLS */
    bool has_good_certificate;
    bool lingers; /* the client may still be sending a body that was refused */
};

struct reply {
    /* The handler's. */
    int status;
    field_vector headers;
    struct sink sink;
    struct arena arena;
    struct buffer written;
    size_t charged;
    const char *content_type;
    bool is_gzip;
    bool is_streamed; /* the loop may read this, the status and the headers once it has news */
    bool is_broken;   /* and this once `is_complete` */
    z_stream gzip;

    /* Shared. The handler fills `chunk` only while `is_ready` is false. */
    struct buffer chunk;
    size_t taken;
    bool is_ready, is_complete, is_abandoned;
    uv_cond_t drained;
};

struct exchange {
    struct request request;
    struct http *http;
    struct MHD_Connection *handle; /* NULL once libmicrohttpd is done with it */
    struct connection *connection; /* likewise */
    struct list link, news;
    struct job job;
    struct pool *pool; /* NULL until the body is whole */

    struct arena head, body_arena, arena; /* the first is outside the budget, and small */
    size_t expected_size, received, body_limit, body_capacity;
    int64_t started, deadline; /* for the client; no deadline is INT64_MAX */
    struct error *refusal;
    int refusal_status; /* 0 is that of the error's code */
    const char *allowed_methods;
    struct reader *reader;
    struct reply reply;
    bool has_body, is_handling, is_suspended, is_queued;
};

/* exchange.c. The first two are libmicrohttpd's callbacks, and take the port. */
enum MHD_Result exchange_continue(void *port, struct MHD_Connection *handle, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state);
void exchange_end(void *port, struct MHD_Connection *handle, void **state,
                  enum MHD_RequestTerminationCode reason);
/* Acts on what the handler has done. It may free the exchange. */
void exchange_update(struct exchange *exchange, bool is_complete);

/* admission.c. Sets the request's route, if it has one, and its rights. */
MUST_CHECK struct error *admit_request(struct exchange *exchange);

/* reply.c, for the handler's thread, or the loop if no handler runs. */
void reply_init(struct exchange *exchange);
void reply_deinit(struct exchange *exchange);
/* Takes the handler's outcome, and leaves the rest of the reply in `chunk`. */
void reply_finish(struct exchange *exchange, struct error *err);
/* After that, hands the exchange back to the loop. */
void reply_publish(struct exchange *exchange);

/* http.c. */
void http_start_sweeping(struct http *http);
void connection_touch(struct connection *connection);
