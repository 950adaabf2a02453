/* Calls a server's HTTP routes: at --server URL, or privately on the server that holds --db. */
#pragma once

#include "config/options.h"
#include "storage/store.h"

struct client;

/* For a command that reads. `*client` is NULL without --server: open --db instead. */
MUST_CHECK struct error *client_open(const struct options *options, struct client **client);
/* Likewise, but without --server it is the server that holds --db, if one runs. */
MUST_CHECK struct error *client_open_running(const struct options *options, struct client **client);
/* For a command that writes. Sets one of the two: a client of --server or of the server that holds
 * --db, or else the store itself, locked. Unless `create`, a missing file is ERROR_NOT_FOUND. */
MUST_CHECK struct error *client_open_writer(const struct options *options, bool create,
                                            struct client **client, struct store **store);
/* Accepts NULL. */
void client_close(struct client *client);

struct client_call {
    const char *path; /* such as "/api/v1/top" */
    /* May be NULL. Those that were given, apart from settings and --output, go in the query. */
    const struct options *options;
    const char *const *parameters; /* may be NULL; more of the query: name, value, ..., NULL */
    const char *const *headers;    /* may be NULL; "Name: value", ..., NULL */

    bool post;
    const char *content_type;
    struct text body;
    FILE *body_file; /* if set, is sent instead of `body`, from its position to its end */
    bool retry;      /* while the server is overloaded, wait and try again, for up to 5 minutes */

    struct sink *reply; /* gets the body of a successful reply as it arrives; may be NULL */
    /* May be NULL. Gets each header of a successful reply, before its body. */
    void (*on_header)(void *context, struct text name, struct text value);
    void *context;
};

/* A refusal becomes an error with the server's message, and the code that its status stands for.
 * Profstore-Note headers are printed as notes. Stops with ERROR_CANCELLED on Ctrl-C. */
MUST_CHECK struct error *client_call(struct client *client, const struct client_call *call);
