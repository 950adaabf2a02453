/* The two ports: where they listen, and what they ask of a caller. */
#pragma once

#include "config/options.h"
#include "net/address.h"

struct endpoint {
    const char *host; /* as typed, without brackets */
    union socket_address address;
    char text[64]; /* numeric HOST:PORT */
    bool is_loopback, is_wildcard;
};

struct endpoints {
    struct endpoint grpc, http;
    bool has_tls, needs_client_certificate, open_send;
};

/* Resolves the addresses. */
MUST_CHECK struct error *endpoints_init(struct endpoints *endpoints, const struct options *options);

/* A socket that is bound, but does not listen yet. */
MUST_CHECK struct error *endpoint_bind(const struct endpoint *endpoint, int *socket);
unsigned endpoint_port(const struct endpoint *endpoint);
void endpoint_set_port(struct endpoint *endpoint, unsigned port);
