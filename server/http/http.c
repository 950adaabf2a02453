/* Runs libmicrohttpd from the loop, through its epoll descriptor, and keeps clients that are slow,
 * silent or gone from holding on to anything. */
#include "server/http/exchange.h"

#include "base/log.h"
#include "server/http/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define SWEEP_MILLISECONDS 50
#define ROUNDS_AT_A_TIME 16
/* Longer than Go's 90 s, so that a Collector closes an idle connection before we do. */
#define IDLE_SECONDS 120U
#define LINGER_TIME (5 * SECOND)
#define MOST_LINGERING 256
#define SPARE_CONNECTIONS 64
#define PRIVATE_CONNECTIONS 64

/* A closed connection whose client is still sending. Were the socket closed now, the reset would
 * destroy the refusal before the client had read it. */
struct lingerer {
    struct list link;
    uv_poll_t poll;
    struct http *http;
    int socket;
    int64_t deadline;
};

static void free_lingerer(uv_handle_t *handle)
{
    struct lingerer *lingerer = CONTAINER_OF(handle, struct lingerer, poll);
    close(lingerer->socket);
    free(lingerer);
}

static void stop_lingering(struct lingerer *lingerer)
{
    list_remove(&lingerer->link);
    lingerer->http->lingering_count--;
    uv_close((uv_handle_t *)&lingerer->poll, free_lingerer);
}

static void discard_input(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct lingerer *lingerer = CONTAINER_OF(poll, struct lingerer, poll);
    char scrap[64 * KIB];
    ssize_t size = status ? 0 : recv(lingerer->socket, scrap, sizeof(scrap), 0);
    if (!size || (size < 0 && errno != EAGAIN && errno != EINTR))
        stop_lingering(lingerer);
}

static void linger(struct http *http, int socket)
{
    struct lingerer *lingerer =
        http->lingering_count < MOST_LINGERING ? malloc(sizeof(*lingerer)) : NULL;
    if (!lingerer)
        return;
    *lingerer = (struct lingerer){.http = http,
                                  .socket = fcntl(socket, F_DUPFD_CLOEXEC, 0),
                                  .deadline = clock_monotonic() + LINGER_TIME};
    if (lingerer->socket < 0 || uv_poll_init(http->loop, &lingerer->poll, lingerer->socket)) {
        close_descriptor(&lingerer->socket);
        free(lingerer);
        return;
    }
    uv_poll_start(&lingerer->poll, UV_READABLE, discard_input);
    list_append(&http->lingering, &lingerer->link);
    http->lingering_count++;
    http_start_sweeping(http);
}

void connection_touch(struct connection *connection)
{
    if (!connection->link.next)
        return;
    list_remove(&connection->link);
    list_append(&connection->port->connections, &connection->link);
}

static void forget(struct connection *connection)
{
    connection->port->connection_count -= connection->link.next != NULL;
    list_remove(&connection->link);
}

/* libmicrohttpd then finds the socket dead, and cleans up as usual. */
static void cut_off(struct connection *connection)
{
    connection->lingers = false;
    shutdown(connection->socket, SHUT_RDWR);
    forget(connection);
}

static void make_room(struct port *port)
{
    const struct list *all = &port->connections;
    for (struct list *at = list_first(all); at; at = list_next(all, at)) {
        struct connection *connection = CONTAINER_OF(at, struct connection, link);
        if (!connection->exchange || !connection->exchange->is_suspended) {
            cut_off(connection);
            return;
        }
    }
}

/* libmicrohttpd knows only the certificate that it was started with. */
static void use_latest_identity(struct connection *connection, struct MHD_Connection *handle)
{
    gnutls_session_t session =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    connection->identity = certificates_take(connection->port->http->setup.certificates);
    if (gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, connection->identity->credentials))
        cut_off(connection);
}

static void on_connection(void *context, struct MHD_Connection *handle, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct port *port = context;
    struct connection *connection = *state;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (connection && connection->lingers && !port->http->drain_deadline)
            linger(port->http, connection->socket);
        if (connection) {
            forget(connection);
            tls_identity_release(connection->identity);
        }
        free(connection);
        return;
    }

    if (port->connection_count >= port->connection_limit)
        make_room(port);
    if (!(connection = *state = malloc(sizeof(*connection))))
        return;
    *connection = (struct connection){
        .port = port,
        .socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .peer = "local"};
    union socket_address peer;
    if (!port->is_private &&
        !getpeername(connection->socket, &peer.any, &(socklen_t){sizeof(peer)}))
        address_to_text(&peer, connection->peer);
    list_append(&port->connections, &connection->link);
    port->connection_count++;
    if (port->has_tls)
        use_latest_identity(connection, handle);
}

static void on_port_timer(uv_timer_t *timer);
static void on_port_idle(uv_idle_t *idle);

static void run_port(struct port *port)
{
    MHD_UNSIGNED_LONG_LONG timeout = 0;
    bool has_timeout = true;
    for (int round = 0; round < ROUNDS_AT_A_TIME && has_timeout && !timeout; round++) {
        MHD_run(port->daemon);
        has_timeout = MHD_get_timeout(port->daemon, &timeout) == MHD_YES;
    }
    /* libuv would run a timer of 0 again at once, and starve everything else. An idle handle runs
     * once a turn. */
    if (has_timeout && !timeout)
        uv_idle_start(&port->idle, on_port_idle);
    else
        uv_idle_stop(&port->idle);
    if (has_timeout && timeout)
        uv_timer_start(&port->timer, on_port_timer, timeout, 0);
}

static void on_port_idle(uv_idle_t *idle)
{
    run_port(CONTAINER_OF(idle, struct port, idle));
}

static void on_port_timer(uv_timer_t *timer)
{
    run_port(CONTAINER_OF(timer, struct port, timer));
}

static void on_port_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run_port(CONTAINER_OF(poll, struct port, poll));
}

static void on_news(uv_async_t *wake)
{
    struct http *http = CONTAINER_OF(wake, struct http, wake);
    bool has_news[ARRAY_SIZE(http->ports)] = {0};
    for (;;) {
        uv_mutex_lock(&http->lock);
        struct list *link = list_pop(&http->news);
        struct exchange *exchange = link ? CONTAINER_OF(link, struct exchange, news) : NULL;
        bool is_complete = exchange && exchange->reply.is_complete;
        uv_mutex_unlock(&http->lock);
        if (!exchange)
            break;
        if (exchange->connection)
            has_news[exchange->connection->port - http->ports] = true;
        exchange_update(exchange, is_complete);
    }
    for (size_t i = 0; i < ARRAY_SIZE(http->ports); i++)
        if (has_news[i])
            run_port(&http->ports[i]);
}

/* Readers that have stalled get less time once their replies crowd out other queries. */
static int64_t deadline_of(const struct exchange *exchange)
{
    const struct http *http = exchange->http;
    const struct budget *queries = &http->setup.limits->queries;
    if (exchange->is_queued && !exchange->is_suspended && queries->used > queries->limit / 2)
        return exchange->deadline - MAX(http->setup.limits->client_timeout - STALLED_AFTER, 0);
    return exchange->deadline;
}

static void check_exchange(struct exchange *exchange, int64_t now)
{
    struct http *http = exchange->http;
    struct connection *connection = exchange->connection;
    if (!connection)
        return;
    /* libmicrohttpd does not watch a suspended connection. A sender that only shut its own half
     * still wants its profiles stored. */
    bool sends = exchange->is_handling && exchange->request.route->access == ACCESS_SEND;
    struct pollfd peer = {connection->socket, sends ? 0 : POLLRDHUP, 0};
    if (exchange->is_handling && ((http->drain_deadline && !sends) || poll(&peer, 1, 0) > 0))
        exchange->request.cancelled = true;
    if (now > deadline_of(exchange) ||
        (http->drain_deadline && now > http->drain_deadline && !exchange->is_suspended))
        cut_off(connection);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct http *http = handle->data;
    if (--http->open_handles)
        return;
    uv_mutex_destroy(&http->lock);
    http->closed(http->context);
    free(http);
}

static void close_handle(struct http *http, void *handle)
{
    ((uv_handle_t *)handle)->data = http;
    http->open_handles++;
    uv_close(handle, on_handle_closed);
}

static void finish_closing(struct http *http)
{
    for (struct port *port = http->ports; port < http->ports + ARRAY_SIZE(http->ports); port++) {
        if (!port->daemon)
            continue;
        listener_close(port->listener);
        close_handle(http, &port->poll);
        close_handle(http, &port->timer);
        close_handle(http, &port->idle);
        MHD_stop_daemon(port->daemon);
    }
    for (size_t i = 0; i < ACCESS_COUNT; i++)
        pool_deinit(&http->pools[i]);
    close_handle(http, &http->sweep);
    close_handle(http, &http->wake);
}

static void sweep(uv_timer_t *timer)
{
    struct http *http = CONTAINER_OF(timer, struct http, sweep);
    int64_t now = clock_monotonic();
    for (struct list *at = list_first(&http->exchanges); at; at = list_next(&http->exchanges, at))
        check_exchange(CONTAINER_OF(at, struct exchange, link), now);
    for (struct list *first; (first = list_first(&http->lingering));) {
        struct lingerer *lingerer = CONTAINER_OF(first, struct lingerer, link);
        if (now < lingerer->deadline && !http->drain_deadline)
            break;
        stop_lingering(lingerer);
    }

    if (!list_is_empty(&http->exchanges) || http->lingering_count)
        return;
    uv_timer_stop(timer);
    if (http->drain_deadline)
        finish_closing(http);
}

void http_start_sweeping(struct http *http)
{
    if (!uv_is_active((uv_handle_t *)&http->sweep))
        uv_timer_start(&http->sweep, sweep, SWEEP_MILLISECONDS, SWEEP_MILLISECONDS);
}

static bool is_full(void *context)
{
    const struct port *port = context;
    return MHD_get_daemon_info(port->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)
               ->num_connections >= port->connection_limit + SPARE_CONNECTIONS;
}

static void take_connection(void *context, int socket, bool is_http2)
{
    struct port *port = context;
    const struct http_setup *setup = &port->http->setup;
    union socket_address peer;
    socklen_t size = sizeof(peer);
    if (is_http2) {
        setup->take_http2(setup->context, socket);
    } else if (getpeername(socket, &peer.any, &size)) {
        close(socket);
    } else {
        MHD_add_connection(port->daemon, socket, &peer.any, size); /* closes it if it fails */
        run_port(port);
    }
}

/* Takes `socket`. `tls` may be NULL. */
static struct error *open_port(struct http *http, struct port *port, int socket,
                               const struct tls_identity *tls)
{
    bool shares_with_grpc = !tls && !port->is_private;
    struct MHD_OptionItem options[6] = {{MHD_OPTION_END, 0, NULL}};
    if (!shares_with_grpc)
        options[0] = (struct MHD_OptionItem){MHD_OPTION_LISTEN_SOCKET, socket, NULL};
    if (tls) {
        options[1] =
            (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)tls->certificate};
        options[2] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)tls->key};
        options[3] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0,
                                             "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"};
    }
    if (tls && tls->client_ca)
        options[4] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_TRUST, 0, (void *)tls->client_ca};

    port->http = http;
    port->has_tls = tls;
    if (listen(socket, SOMAXCONN)) {
        struct error *err = error_from_errno("cannot listen (see --grpc and --http)");
        close(socket);
        return err;
    }
    port->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0) |
            (shares_with_grpc ? MHD_USE_NO_LISTEN_SOCKET : 0),
        0, NULL, NULL, exchange_continue, port, MHD_OPTION_NOTIFY_COMPLETED, exchange_end, port,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, port, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)port->connection_limit + SPARE_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        IDLE_SECONDS, MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_ARRAY, options,
        MHD_OPTION_END);
    if (!port->daemon && shares_with_grpc)
        close(socket);
    if (!port->daemon)
        return error_new(ERROR_FAILED, "cannot start the HTTP server");
    uv_timer_init(http->loop, &port->timer);
    uv_idle_init(http->loop, &port->idle);
    uv_poll_init(http->loop, &port->poll,
                 MHD_get_daemon_info(port->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_start(&port->poll, UV_READABLE, on_port_ready);
    if (!shares_with_grpc)
        return NULL;
    struct listener_setup setup = {socket, port->connection_limit / 4, is_full, take_connection,
                                   port};
    return listener_open(setup, http->loop, &port->listener);
}

static struct error *open_public_port(struct http *http, struct endpoint *endpoint)
{
    struct error *err;
    int socket;
    if ((err = endpoint_bind(endpoint, &socket)))
        return err;
    getsockname(socket, &endpoint->address.any, &(socklen_t){sizeof(endpoint->address)});
    endpoint_set_port(endpoint, endpoint_port(endpoint));

    /* A connection takes 32 KiB, and the store and gRPC need descriptors too. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    size_t by_memory = MAX(http->setup.limits->memory.limit / (256 * KIB), 1200);
    http->ports[0].connection_limit = MIN(by_memory, files.rlim_cur / 2);
    struct certificates *certificates = http->setup.certificates;
    struct tls_identity *identity = certificates ? certificates_take(certificates) : NULL;
    err = open_port(http, &http->ports[0], socket, identity);
    tls_identity_release(identity);
    return err;
}

static struct error *open_private_port(struct http *http)
{
    struct error *err;
    int socket;
    http->ports[1] = (struct port){.is_private = true, .connection_limit = PRIVATE_CONNECTIONS};
    if ((err = private_socket_bind(&http->private_socket, &socket)) ||
        (err = open_port(http, &http->ports[1], socket, NULL)))
        return err;
    return private_socket_announce(&http->private_socket, http->store_path);
}

struct error *http_create(struct http_setup setup, uv_loop_t *loop, struct http **result)
{
    struct error *err;
    struct http *http = *result = malloc(sizeof(*http));
    if (!http)
        return error_no_memory();
    *http = (struct http){
        .setup = setup,
        .store_path = options_text(setup.options, OPTION_DB),
        .loop = loop,
        .bodies = {.limit = setup.limits->receive_limit, .parent = &setup.limits->ingest},
    };
    size_t cores = uv_available_parallelism();
    pool_init(&http->pools[ACCESS_OPEN], "http-quick", 4);
    pool_init(&http->pools[ACCESS_SEND], "http-send", MAX(32, 4 * cores));
    pool_init(&http->pools[ACCESS_READ], "http-read", MAX(8, 2 * cores));
    pool_init(&http->pools[ACCESS_ADMIN], "http-admin", 4);
    uv_mutex_init(&http->lock);
    uv_async_init(loop, &http->wake, on_news);
    uv_timer_init(loop, &http->sweep);

    if ((err = open_public_port(http, &setup.endpoints->http)))
        return err;
    /* On a full disk, say, the server must still start. */
    if ((err = open_private_port(http)))
        log_warning("commands will need --server to reach this server: %s", err->message);
    error_destroy(err);
    return NULL;
}

void http_close(struct http *http, void (*done)(void *context), void *context)
{
    private_socket_withdraw(http->store_path);
    http->closed = done;
    http->context = context;
    http->drain_deadline = clock_monotonic() + DRAIN_TIME;
    uv_timer_start(&http->sweep, sweep, 0, SWEEP_MILLISECONDS);
}
