#include "server/http/exchange.h"

#include "server/auth/rights.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

/* How well a route's path fits: 0 if it does not, and most if it is exact. */
static size_t fit_of(const char *pattern, const char *path)
{
    size_t size = strlen(pattern);
    if (pattern[size - 1] == '*')
        return strncmp(pattern, path, size - 1) ? 0 : size;
    return strcmp(pattern, path) ? 0 : SIZE_MAX;
}

static bool takes_method(const struct route *route, const char *method)
{
    return !route->method || !strcmp(route->method, method) ||
           (!strcmp(method, "HEAD") && !strcmp(route->method, "GET"));
}

static struct error *find_route(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    struct buffer allowed = {.arena = &exchange->head};
    const struct route *other = NULL;
    size_t best = 0;
    for (const struct route *const *list = exchange->http->setup.routes; *list; list++) {
        for (const struct route *route = *list; route->path; route++) {
            size_t fit = fit_of(route->path, request->path);
            if (!fit || (route->private && !exchange->connection->port->is_private))
                continue;
            if (takes_method(route, request->method)) {
                request->route = fit > best ? route : request->route;
                best = MAX(best, fit);
            } else if (fit == SIZE_MAX) {
                buffer_printf(&allowed, "%s%s", other ? ", " : "", route->method);
                other = route;
            }
        }
    }
    if (other && best < SIZE_MAX) {
        request->route = other;
        exchange->refusal_status = MHD_HTTP_METHOD_NOT_ALLOWED;
        exchange->allowed_methods = buffer_text(&allowed).data;
        return error_new(ERROR_UNSUPPORTED, "%s takes %s", other->path, other->method);
    }
    return best ? NULL : error_new(ERROR_NOT_FOUND, "there is nothing at this path");
}

/* In DNS rebinding, a page points its own name at 127.0.0.1, but its Host still has that name.
 * `*is_local` is whether the caller can be trusted to be on this machine. */
static struct error *check_host(const struct exchange *exchange, bool *is_local)
{
    const struct request *request = &exchange->request;
    const struct http_setup *setup = &exchange->http->setup;
    const struct endpoint *endpoint = &setup->endpoints->http;
    const char *header = request_header(request, "Host");
    struct text port, host = address_split(text_of(header), &port);
    *is_local = endpoint->is_loopback && !host_is_of_proxy(setup->options, text_of(header));
    if (!*is_local || !header || host_is_loopback(host) ||
        text_equal_caseless(host, text_of(endpoint->host)))
        return NULL;
    host = text_truncate(host, 100);
    return error_new(ERROR_FORBIDDEN,
                     "this server is for localhost, but was called as '%.*s'; if that is your "
                     "proxy, name it with --allow-host",
                     TEXT_ARGS(host));
}

/* Browsers say where a request comes from: always in Sec-Fetch-Site, and in Origin unless it is a
 * plain GET. A link from elsewhere may still open the page, which is an open route. */
static struct error *check_origin(const struct request *request)
{
    const char *origin = request_header(request, "Origin");
    const char *site = request_header(request, "Sec-Fetch-Site");
    const char *authority = origin ? strstr(origin, "://") : NULL;
    bool foreign_origin =
        origin && !(authority && text_equal_caseless(text_of(authority + 3),
                                                     text_of(request_header(request, "Host"))));
    bool foreign_site = site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    /* A proxy may rewrite Host, so Sec-Fetch-Site overrules the comparison. */
    if (site && !strcmp(site, "same-origin"))
        foreign_origin = false;
    if (foreign_origin || (foreign_site && request->route->access != ACCESS_OPEN))
        return error_new(ERROR_FORBIDDEN, "pages of another origin may not call this server");
    return NULL;
}

/* libmicrohttpd asks for a certificate but does not need one, which suits health checks. */
static struct error *check_certificate(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    if (!exchange->http->setup.endpoints->needs_client_certificate ||
        connection->has_good_certificate || exchange->request.route->access == ACCESS_OPEN)
        return NULL;
    gnutls_session_t session =
        MHD_get_connection_info(exchange->handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID,
                                     (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    unsigned faults;
    if (gnutls_certificate_verify_peers(session, &purpose, 1, &faults) || faults)
        return error_new(ERROR_FORBIDDEN, "this server needs a valid client certificate, signed by "
                                          "its --tls-client-ca");
    connection->has_good_certificate = true;
    return NULL;
}

static struct error *check_access(struct exchange *exchange, bool is_local)
{
    struct error *err;
    struct request *request = &exchange->request;
    const struct http_setup *setup = &exchange->http->setup;
    const char *authorization = request_header(request, "Authorization");
    unsigned of_port = RIGHT(ACCESS_OPEN), of_token;
    if (exchange->connection->port->is_private) {
        struct tokens tokens = {.values[ACCESS_ADMIN] = exchange->http->private_socket.token};
        of_token = tokens_rights(&tokens, text_of(authorization));
    } else {
        if ((err = check_origin(request)) || (err = check_certificate(exchange)))
            return err;
        vector_each (header, &request->headers)
            is_local = is_local && !header_shows_proxy(header->name);
        of_port = rights_without_token(setup->tokens, setup->endpoints, is_local);
        of_token = tokens_rights(setup->tokens, text_of(authorization));
    }
    request->rights = of_port | of_token;
    return rights_check(request->route->access, of_port, of_token, authorization);
}

struct error *admit_request(struct exchange *exchange)
{
    struct error *err;
    struct request *request = &exchange->request;
    bool is_local = false;
    if ((err = find_route(exchange)) ||
        (!exchange->connection->port->is_private && (err = check_host(exchange, &is_local))) ||
        (err = check_access(exchange, is_local)))
        return err;
    if (*exchange->http->setup.stopping && request->route->access != ACCESS_OPEN)
        return server_is_stopping();
    return NULL;
}
