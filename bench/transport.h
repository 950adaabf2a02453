/* The ways in which the load client reaches a server. One thread drives all calls. */
#pragma once

#include "base/buffer.h"
#include "bench/common/encoding.h"

struct endpoint {
    const char *address; /* HOST:PORT */
    const struct encoding *encoding;
    bool json;
    const char *ca, *certificate, *key; /* PEM files; TLS is on with `ca` */
    const char *token;
    uint64_t connections;
    int64_t timeout;
};

struct call {
    struct buffer body;
    size_t number; /* among the calls that can be under way; decides the connection */
    void *state;   /* the transport's */

    /* The outcome. */
    struct buffer status; /* empty on success */
    struct buffer reply;
    bool retryable;
};

struct transport {
    /* Returns the `self` of the other functions. */
    void *(*open)(const struct endpoint *endpoint, struct arena *arena);
    void (*start)(void *self, struct call *call);
    /* The next call to end, or NULL by the deadline, which is of clock_monotonic. */
    struct call *(*wait)(void *self, int64_t deadline);
    /* No call may be under way. */
    void (*close)(void *self);
};

extern const struct transport transport_grpc, transport_http;
