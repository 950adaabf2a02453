#include "control/endpoints.h"

#include "base/units.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <unistd.h>

unsigned endpoint_port(const struct endpoint *endpoint)
{
    return ntohs(endpoint->address.v4.sin_port); /* both families keep it in the same place */
}

void endpoint_set_port(struct endpoint *endpoint, unsigned port)
{
    char host[INET6_ADDRSTRLEN];
    address_to_text(&endpoint->address, host);
    endpoint->address.v4.sin_port = htons((uint16_t)port);
    endpoint->is_loopback = host_is_loopback(text_of(host));
    endpoint->is_wildcard = !strcmp(host, "0.0.0.0") || !strcmp(host, "::");
    snprintf(endpoint->text, sizeof(endpoint->text), strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
             port);
}

static struct error *resolve(struct endpoint *endpoint)
{
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int status = getaddrinfo(endpoint->host, NULL, &hints, &found);
    if (status)
        return error_new(ERROR_FAILED, "cannot resolve %s: %s", endpoint->host,
                         gai_strerror(status));
    /* Clients of "localhost" try both families, but those of 127.0.0.1 only one. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(&endpoint->address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return NULL;
}

static struct error *parse_endpoint(struct arena *arena, const char *typed,
                                    struct endpoint *endpoint)
{
    struct text address = text_trim(text_of(typed)), digits;
    struct text host = address_split(address, &digits);
    if (!memchr(address.data, ':', address.size)) {
        digits = address;
        host = TEXT("127.0.0.1");
    }
    int64_t port = -1;
    struct error *err = parse_integer(digits, &port);
    if (err || port < 0 || port > UINT16_MAX) {
        error_destroy(err);
        return error_new(
            ERROR_USAGE,
            "'%s' is not HOST:PORT, such as 127.0.0.1:4317, 0.0.0.0:4317 or [::1]:4317", typed);
    }
    if (!(endpoint->host = host.size ? text_copy(arena, host).data : "0.0.0.0"))
        return arena_error(arena);
    if ((err = resolve(endpoint)))
        return err;
    endpoint_set_port(endpoint, (unsigned)port);
    return NULL;
}

struct error *endpoints_init(struct endpoints *endpoints, const struct options *options)
{
    struct error *err;
    *endpoints = (struct endpoints){
        .has_tls = options_given(options, OPTION_TLS_CERT),
        .needs_client_certificate = options_given(options, OPTION_TLS_CLIENT_CA),
        .open_send = options_flag(options, OPTION_OPEN_SEND),
    };
    if ((err =
             parse_endpoint(options->arena, options_text(options, OPTION_GRPC), &endpoints->grpc)))
        return error_wrap(err, "--grpc");
    err = parse_endpoint(options->arena, options_text(options, OPTION_HTTP), &endpoints->http);
    return error_wrap(err, "--http");
}

struct error *endpoint_bind(const struct endpoint *endpoint, int *result)
{
    int family = endpoint->address.any.sa_family, on = 1;
    int bound = *result = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bound >= 0 && !setsockopt(bound, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
        !bind(bound, &endpoint->address.any, sizeof(endpoint->address)))
        return NULL;

    struct error *err =
        errno == EADDRINUSE
            ? error_new(ERROR_FAILED,
                        "%s is in use, perhaps by a Collector, which has the same default ports; "
                        "choose others, such as --grpc 127.0.0.1:14317 --http 127.0.0.1:14318",
                        endpoint->text)
            : error_from_errno("cannot listen on %s (see --grpc and --http)", endpoint->text);
    close_descriptor(&bound);
    *result = -1;
    return err;
}
