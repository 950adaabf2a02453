#include "server/http/listener.h"

#include "base/containers/list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How the preface of HTTP/2 begins. It is no method of HTTP/1. */
#define PREFACE "PRI "
#define LONGEST_SILENCE (10 * SECOND)
#define CHECK_MILLISECONDS 50
#define ACCEPTS_AT_A_TIME 32

struct listener {
    struct listener_setup setup;
    uv_poll_t poll;
    uv_timer_t timer;   /* runs while a connection is silent, or accepting is paused */
    struct list silent; /* oldest first */
    size_t silent_count;
};

struct silent_connection {
    struct list link;
    uv_poll_t poll;
    struct listener *listener;
    int socket;
    int64_t deadline;
};

static struct silent_connection *oldest_silent(const struct listener *listener)
{
    struct list *first = list_first(&listener->silent);
    return first ? CONTAINER_OF(first, struct silent_connection, link) : NULL;
}

static void free_silent(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct silent_connection, poll));
}

/* Returns its socket. */
static int stop_waiting(struct silent_connection *connection)
{
    list_remove(&connection->link);
    connection->listener->silent_count--;
    uv_close((uv_handle_t *)&connection->poll, free_silent);
    return connection->socket;
}

/* False if nothing has come yet. */
static bool peek(int socket, bool *is_http2)
{
    char start[sizeof(PREFACE) - 1];
    ssize_t size = recv(socket, start, sizeof(start), MSG_PEEK);
    *is_http2 = size == sizeof(start) && !memcmp(start, PREFACE, sizeof(start));
    return size >= 0 || errno != EAGAIN;
}

static void hand_over(struct silent_connection *connection)
{
    const struct listener_setup *setup = &connection->listener->setup;
    bool is_http2;
    peek(connection->socket, &is_http2);
    setup->take(setup->context, stop_waiting(connection), is_http2);
}

static void on_first_bytes(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    hand_over(CONTAINER_OF(poll, struct silent_connection, poll));
}

static void on_timer(uv_timer_t *timer);

static void start_timer(struct listener *listener)
{
    if (!uv_is_active((uv_handle_t *)&listener->timer))
        uv_timer_start(&listener->timer, on_timer, CHECK_MILLISECONDS, CHECK_MILLISECONDS);
}

/* False without memory. */
static bool wait_for_bytes(struct listener *listener, int socket)
{
    struct silent_connection *connection = malloc(sizeof(*connection));
    if (!connection)
        return false;
    *connection = (struct silent_connection){
        .listener = listener, .socket = socket, .deadline = clock_monotonic() + LONGEST_SILENCE};
    if (uv_poll_init(listener->poll.loop, &connection->poll, socket)) {
        free(connection);
        return false;
    }
    uv_poll_start(&connection->poll, UV_READABLE, on_first_bytes);
    list_append(&listener->silent, &connection->link);
    if (++listener->silent_count > listener->setup.most_silent)
        hand_over(oldest_silent(listener));
    start_timer(listener);
    return true;
}

static void on_connections(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct listener *listener = CONTAINER_OF(poll, struct listener, poll);
    const struct listener_setup *setup = &listener->setup;
    for (int i = 0; i < ACCEPTS_AT_A_TIME; i++) {
        bool is_full = setup->is_full(setup->context), is_http2;
        int socket =
            is_full ? -1 : accept4(setup->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            /* As when descriptors have run out: the socket stays ready, so the loop would spin. */
            if (is_full || (errno != EAGAIN && errno != ECONNABORTED)) {
                uv_poll_stop(poll);
                start_timer(listener);
            }
            return;
        }
        if (peek(socket, &is_http2) || !wait_for_bytes(listener, socket))
            setup->take(setup->context, socket, is_http2);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct listener *listener = CONTAINER_OF(timer, struct listener, timer);
    int64_t now = clock_monotonic();
    for (struct silent_connection *oldest;
         (oldest = oldest_silent(listener)) && oldest->deadline < now;)
        hand_over(oldest);
    if (!uv_is_active((uv_handle_t *)&listener->poll))
        uv_poll_start(&listener->poll, UV_READABLE, on_connections);
    if (!listener->silent_count)
        uv_timer_stop(timer);
}

struct error *listener_open(struct listener_setup setup, uv_loop_t *loop, struct listener **result)
{
    struct listener *listener = calloc(1, sizeof(*listener));
    if (!listener || uv_poll_init(loop, &listener->poll, setup.socket)) {
        free(listener);
        close(setup.socket);
        return error_no_memory();
    }
    listener->setup = setup;
    uv_timer_init(loop, &listener->timer);
    uv_poll_start(&listener->poll, UV_READABLE, on_connections);
    *result = listener;
    return NULL;
}

static void free_listener(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct listener, timer));
}

static void close_timer(uv_handle_t *handle)
{
    uv_close((uv_handle_t *)&CONTAINER_OF(handle, struct listener, poll)->timer, free_listener);
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    for (struct silent_connection *oldest; (oldest = oldest_silent(listener));)
        close(stop_waiting(oldest));
    uv_timer_stop(&listener->timer);
    uv_close((uv_handle_t *)&listener->poll, close_timer);
    close(listener->setup.socket);
}
