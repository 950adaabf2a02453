/* HTTP routes, and what their handlers see. A module lists its routes in server/routes.def.
 *
 *     static struct error *get_thing(struct request *request)
 *     {
 *         sink_string(reply_begin(request, 200, "text/plain"), "thing\n");
 *         return NULL;
 *     }
 *     const struct route thing_routes[] = {{"GET", "/thing", ACCESS_READ, get_thing}, {0}};
 */
#pragma once

#include "control/status_codes.h"
#include "control/tokens.h"
#include "storage/read/reader.h"

#include <stdatomic.h>

struct request;

struct route {
    const char *method; /* GET also serves HEAD; NULL is any */
    const char *path;   /* exact, or a prefix if it ends in a star; the longest match wins */
    enum access access;

    /* Runs once the whole body is here, on a thread where it may block, and is neither the loop nor
     * an ingest worker. Each class of access has threads of its own. An error replaces a reply of
     * which nothing was sent yet (the first MiB is held back), and else breaks the connection. */
    struct error *(*handle)(struct request *request);

    /* May be NULL, for {"error": MESSAGE}. Words each refusal, the handler's and those before it
     * (401, 403, 413, 415, 503), by calling reply_begin and writing. It must not block. `status` is
     * what the error stands for; Retry-After and WWW-Authenticate are added for it. */
    void (*refuse)(struct request *request, int status, const struct error *err);

    const void *data; /* for a handler that serves several routes */
    size_t max_body;  /* 0 is --max-request-size for SEND and ADMIN, and 1 MiB for the others */
    enum option_id max_body_option; /* if set, gives `max_body` */
    bool raw_body;                  /* leave the Content-Encoding for the pipeline to undo */
    bool body_to_file; /* the body, as sent, goes to `body_file`, and may take any time */
    bool quick;        /* takes no time, so it need not queue behind others of its class */
    bool private; /* only for commands that reach the server through its store: see private_socket.h
                   */
};

/* Both are terminated. A value may hold NULs. */
struct field {
    struct text name, value;
};

typedef VECTOR(struct field) field_vector;

/* All of it lasts until the handler returns. */
struct request {
    struct server *server; /* for the handler alone: see services/context.h */
    const struct route *route;
    const char *method;
    const char *path; /* decoded, without the query */
    const char *peer; /* the client's address, without the port */
    field_vector headers;
    field_vector parameters; /* of the query, decoded and in order */
    struct text body;
    FILE *body_file; /* see `body_to_file`: has no name, lies beside the store, and is rewound */
    unsigned rights; /* `1 << access` for each class that this caller may use */

    /* Charged to the budget for ingest if the route is ACCESS_SEND, else to that for queries. */
    struct arena *arena;
    /* Set when the client has gone, or the server is stopping and the route is not ACCESS_SEND. */
    atomic_bool cancelled;
};

/* The first with this name, in any case for a header. NULL if there is none. */
const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *name);
/* Whether Content-Type is `type`, whatever its case and parameters. */
bool request_has_type(const struct request *request, const char *type);
/* Reads the query's parameters as options. Any other parameter is ERROR_USAGE. */
MUST_CHECK struct error *request_options(struct request *request, const struct option_set *accepted,
                                         struct options *options);
/* A reader that goes back to its pool when the handler returns. Each call gives the same. */
MUST_CHECK struct error *request_reader(struct request *request, struct reader **reader);

/* Starts the reply, and gives the sink for its body. A long one is streamed, so writing may wait
 * for the client, and fails if it stalls or leaves. Text and JSON are compressed if the client
 * accepts that. `content_type` is copied, and may be NULL if there is no body. A handler that
 * succeeds without calling this answers 204. */
struct sink *reply_begin(struct request *request, int status, const char *content_type);
/* Before or after reply_begin, until a MiB is written. Both are copied, and the value is made fit
 * for a header. It may be repeated. Cache-Control is no-store unless it is set here. */
void reply_header(struct request *request, const char *name, const char *value);
