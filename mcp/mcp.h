/* The Model Context Protocol, for coding assistants: read-only tools that are the engine's reports
 * and SQL. It keeps no state between messages, so every revision is served alike, with or without a
 * handshake. docs/mcp.md is the manual. */
#pragma once

#include "query/engine/engine.h"
#include "storage/read/user_sql.h"

#define MCP_PATH "/mcp"
/* A parameter of that route: the message came from standard input, and so has no HTTP headers. */
#define MCP_RELAYED "relayed"
#define MCP_MAX_MESSAGE MIB

/* What tools run on. */
struct mcp_host {
    struct query query; /* its arena holds the answer too */
    const char *path;   /* of the store, for SQL */
    struct sql_limits sql_limits;

    /* If set, tools run on a server instead: this sends it the message, and writes its answer. */
    struct error *(*relay)(void *context, struct text message, struct sink *answer);
    void *context;
};

/* What HTTP repeats of a message. Each is NULL if it was not sent. */
struct mcp_headers {
    const char *version, *method, *name;
};

struct mcp_answer {
    struct text json; /* one line; empty if the message needs no answer */
    int status;       /* for HTTP */
};

/* `headers` is NULL on standard input. What is wrong with a message or a query is in the answer, so
 * this fails only for lack of memory. */
MUST_CHECK struct error *mcp_handle(const struct mcp_host *host, struct text message,
                                    const struct mcp_headers *headers, struct mcp_answer *answer);
