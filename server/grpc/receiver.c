/* gRPC's set-up, its completion queue, and the watch on calls that are slow to arrive. */
#include "server/grpc/call.h"

#include "base/log.h"
#include "base/units.h"

#include <grpc/grpc_posix.h>
#include <grpc/grpc_security.h>
#include <grpc/support/log.h>
#include <malloc.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPECTED_CALLS 16
#define WATCH_INTERVAL (20 * MILLISECOND)
/* After the last answer, clients get this long to hang up: a reset could overtake the answer. */
#define FAREWELL_TIME (100 * MILLISECOND)

static struct call *call_of(struct list *link)
{
    return link ? CONTAINER_OF(link, struct call, link) : NULL;
}

static void refuse_older_than(struct receiver *receiver, int64_t start, const char *why)
{
    for (struct call *call;
         (call = call_of(list_first(&receiver->receiving))) && call->started < start;)
        call_refuse(call,
                    error_new(ERROR_UNAVAILABLE, "the request was slow to arrive, and %s", why));
}

/* A health check needs no token, and a real one is a few bytes. Returns whether there were any. */
static bool refuse_health_checks(struct receiver *receiver)
{
    bool found = false;
    for (struct list *at = list_first(&receiver->receiving), *next; at; at = next) {
        next = list_next(&receiver->receiving, at);
        if (call_of(at)->method != METHOD_EXPORT) {
            call_refuse(call_of(at), error_new(ERROR_UNAVAILABLE, "memory is short; try again"));
            found = true;
        }
    }
    return found;
}

/* gRPC buffers a whole message of any size before it reports it, and has no way to ask how much it
 * holds. So while calls are slow to arrive, this watches the part of the heap that no budget
 * accounts for. When that has grown too much, stalled calls go first, and then the newest.
 * tests/server/test_grpc_library.py fails if gRPC's messages leave the heap that this sees. */
static void watch_memory(struct receiver *receiver, int64_t now)
{
    const struct limits *limits = receiver->setup.limits;
    struct mallinfo2 heap = mallinfo2();
    size_t used = heap.uordblks + heap.hblkhd, accounted = limits->memory.used;
    size_t unaccounted = used - MIN(used, accounted);
    struct call *oldest = call_of(list_first(&receiver->receiving));
    bool alone = &oldest->link == list_last(&receiver->receiving);
    receiver->heap_baseline = MIN(receiver->heap_baseline, unaccounted);
    receiver->heap_is_shared |= !alone;
    if (unaccounted - receiver->heap_baseline <= limits->receive_limit ||
        refuse_health_checks(receiver))
        return;

    if (!receiver->heap_is_shared) {
        call_refuse(oldest, request_too_large(limits->max_request_size, ""));
    } else if (alone || now - oldest->started > STALLED_AFTER) {
        refuse_older_than(receiver, MAX(now - STALLED_AFTER, oldest->started + 1),
                          "memory is short; try again");
    } else {
        for (struct call *call; (call = call_of(list_last(&receiver->receiving))) != oldest;)
            call_refuse(call, error_new(ERROR_UNAVAILABLE, "too much is arriving at once for the "
                                                           "memory budget (--memory); try again"));
    }
}

static void watch(struct receiver *receiver, int64_t now)
{
    int64_t timeout = receiver->setup.limits->client_timeout;
    refuse_older_than(receiver, now - timeout, "ran out of time (--client-timeout)");
    struct call *oldest = call_of(list_first(&receiver->receiving));
    if (oldest && now - oldest->started >= WATCH_INTERVAL) {
        watch_memory(receiver, now);
    } else {
        receiver->heap_baseline = SIZE_MAX;
        receiver->heap_is_shared = false;
    }
}

static void drain(struct receiver *receiver, int64_t now)
{
    for (struct call *call; (call = call_of(list_first(&receiver->watching)));)
        call_refuse(call, server_is_stopping());
    if (now > receiver->drain_deadline)
        refuse_older_than(receiver, now, "the server is stopping; try again");
    if (receiver->in_pipeline || (receiver->live && now <= receiver->drain_deadline))
        receiver->quiet_since = now;
    if (now - receiver->quiet_since >= FAREWELL_TIME)
        grpc_server_cancel_all_calls(receiver->grpc);
}

static void on_shut_down(struct event *event, bool succeeded)
{
    (void)succeeded;
    CONTAINER_OF(event, struct receiver, shutdown_event)->shut_down = true;
}

static void on_drain(struct event *event, bool succeeded)
{
    (void)succeeded;
    struct receiver *receiver = CONTAINER_OF(event, struct receiver, drain_event);
    receiver->draining = true;
    receiver->quiet_since = clock_monotonic();
    receiver->drain_deadline = receiver->quiet_since + DRAIN_TIME;
    grpc_server_shutdown_and_notify(receiver->grpc, receiver->queue, &receiver->shutdown_event);
}

static void *run(void *argument)
{
    struct receiver *receiver = argument;
    while (!receiver->shut_down || receiver->live || receiver->expected) {
        while (!receiver->draining && receiver->expected < EXPECTED_CALLS && call_expect(receiver))
            continue;
        bool idle =
            !receiver->draining && receiver->expected && list_is_empty(&receiver->receiving);
        gpr_timespec deadline = idle ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                                     : gpr_time_from_nanos(WATCH_INTERVAL, GPR_TIMESPAN);
        if (!idle)
            deadline = gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), deadline);
        grpc_event next = grpc_completion_queue_next(receiver->queue, deadline, NULL);
        if (next.type == GRPC_OP_COMPLETE)
            ((struct event *)next.tag)->handle(next.tag, next.success);

        int64_t now = clock_monotonic();
        if (now >= receiver->next_watch) {
            receiver->next_watch = now + WATCH_INTERVAL;
            watch(receiver, now);
            if (receiver->draining)
                drain(receiver, now);
        }
    }
    return NULL;
}

/* Only gRPC's log tells of this, and that has no context, so it is global. The log's wording is no
 * interface of gRPC, so tests/server/test_grpc_library.py fails if what is matched here changes. */
static atomic_bool has_stopped_accepting;

bool receiver_has_stopped_accepting(void)
{
    return has_stopped_accepting;
}

static void log_from_grpc(gpr_log_func_args *entry)
{
    static struct log_limit limit;
    if (strstr(entry->message, "Failed accept"))
        has_stopped_accepting = true;
    /* It complains of every zstd or snappy message, which we go on to inflate ourselves. */
    if (!strstr(entry->message, "grpc-encoding") && !strstr(entry->message, "compression"))
        log_limited(&limit, LOG_LEVEL_WARNING, "gRPC: %s", entry->message);
}

void receiver_prepare_process(void)
{
    gpr_set_log_function(log_from_grpc);
    /* This experiment ignores the limit on a connection's read buffer. */
    setenv("GRPC_EXPERIMENTS", "-tcp_read_chunks", false);
}

static grpc_arg integer_argument(const char *key, int64_t value)
{
    return (grpc_arg){GRPC_ARG_INTEGER, (char *)key, .value.integer = (int)value};
}

static grpc_server *create_server(const struct limits *limits)
{
    /* A last limit on memory outside of messages, such as that of very many connections. */
    grpc_resource_quota *quota = grpc_resource_quota_create("profstore");
    grpc_resource_quota_resize(quota, MAX(limits->memory.limit, 256 * MIB) + limits->receive_limit);
    int64_t timeout = limits->client_timeout / MILLISECOND;
    size_t read_size = MAX(limits->memory.limit / (16 * KIB), 8 * KIB);
    grpc_arg arguments[] = {
        {GRPC_ARG_POINTER, GRPC_ARG_RESOURCE_QUOTA,
         .value.pointer = {quota, grpc_resource_quota_arg_vtable()}},
        /* It would inflate a message before it checked the size, and share a port that is taken. */
        integer_argument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0),
        integer_argument(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
        integer_argument(GRPC_ARG_ALLOW_REUSEPORT, 0),
        integer_argument(GRPC_ARG_ENABLE_CHANNELZ, 0),
        /* A fixed window, which most requests fit, instead of pings to measure the link. */
        integer_argument(GRPC_ARG_HTTP2_BDP_PROBE, 0),
        integer_argument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, MIB),
        integer_argument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 256),
        /* Each connection keeps a buffer of this size for as long as it lives. */
        integer_argument(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, MIN(read_size, 32 * KIB)),
        /* Silent and vanished clients lose their connections. Those that ping are welcome to. */
        integer_argument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, timeout),
        integer_argument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 10 * MINUTE / MILLISECOND),
        integer_argument(GRPC_ARG_KEEPALIVE_TIME_MS, 2 * MINUTE / MILLISECOND),
        integer_argument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        integer_argument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        integer_argument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0),
    };
    grpc_server *created =
        grpc_server_create(&(grpc_channel_args){ARRAY_SIZE(arguments), arguments}, NULL);
    grpc_resource_quota_unref(quota);
    return created;
}

/* gRPC asks before each handshake. */
static grpc_ssl_certificate_config_reload_status
fetch_identity(void *context, grpc_ssl_server_certificate_config **config)
{
    struct receiver *receiver = context;
    struct tls_identity *identity = certificates_take(receiver->setup.certificates);
    bool is_new =
        atomic_exchange(&receiver->tls_generation, identity->generation) != identity->generation;
    grpc_ssl_pem_key_cert_pair pair = {identity->key, identity->certificate};
    /* Here gRPC asserts that there is an authority, even if it asks no client for a certificate. */
    const char *authority = identity->client_ca ? identity->client_ca : identity->certificate;
    if (is_new)
        *config = grpc_ssl_server_certificate_config_create(authority, &pair, 1);
    tls_identity_release(identity);
    return is_new ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                  : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

static grpc_server_credentials *create_credentials(struct receiver *receiver)
{
    const struct endpoints *endpoints = receiver->setup.endpoints;
    if (!endpoints->has_tls)
        return grpc_insecure_server_credentials_create();
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            endpoints->needs_client_certificate
                ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            fetch_identity, receiver));
}

struct error *receiver_create(struct receiver_setup setup, struct receiver **result)
{
    struct endpoint *endpoint = &setup.endpoints->grpc;
    /* gRPC would not say why it cannot bind. */
    int probe;
    struct error *err = endpoint_bind(endpoint, &probe);
    if (err)
        return err;
    close(probe);

    struct receiver *receiver = *result = malloc(sizeof(*receiver));
    if (!receiver)
        return error_no_memory();
    has_stopped_accepting = false;
    grpc_init();
    *receiver = (struct receiver){
        .setup = setup,
        .grpc = create_server(setup.limits),
        .waker = grpc_server_create(NULL, NULL),
        .queue = grpc_completion_queue_create_for_next(NULL),
        .drain_event = {on_drain},
        .shutdown_event = {on_shut_down},
        .messages = {.limit = setup.limits->receive_limit, .parent = &setup.limits->ingest},
        .heap_baseline = SIZE_MAX,
    };
    grpc_server_register_completion_queue(receiver->grpc, receiver->queue, NULL);

    grpc_server_credentials *credentials = create_credentials(receiver);
    int port = grpc_server_add_http2_port(receiver->grpc, endpoint->text, credentials);
    grpc_server_credentials_release(credentials);
    grpc_server_start(receiver->grpc);
    if (!port)
        return error_new(ERROR_FAILED, "cannot serve gRPC on %s; see --grpc", endpoint->text);
    if (!endpoint_port(endpoint))
        endpoint_set_port(endpoint, (unsigned)port);
    return NULL;
}

struct error *receiver_start(struct receiver *receiver)
{
    if (!(receiver->has_thread = !pthread_create(&receiver->thread, NULL, run, receiver)))
        return error_new(ERROR_UNAVAILABLE, "cannot start a thread for gRPC");
    pthread_setname_np(receiver->thread, "grpc");
    return NULL;
}

void receiver_adopt(struct receiver *receiver, int socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    grpc_server_credentials *credentials = grpc_insecure_server_credentials_create();
    grpc_server_add_channel_from_fd(receiver->grpc, socket, credentials);
    grpc_server_credentials_release(credentials);
}

void receiver_destroy(struct receiver *receiver)
{
    if (!receiver)
        return;
    if (receiver->has_thread) {
        grpc_server_shutdown_and_notify(receiver->waker, receiver->queue, &receiver->drain_event);
        pthread_join(receiver->thread, NULL);
    } else {
        on_drain(&receiver->drain_event, true);
        run(receiver);
    }
    grpc_server_destroy(receiver->waker);
    grpc_server_destroy(receiver->grpc);
    grpc_completion_queue_shutdown(receiver->queue);
    grpc_completion_queue_destroy(receiver->queue);
    grpc_shutdown();
    free(receiver);
}
