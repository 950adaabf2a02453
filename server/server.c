/* The server's life: open the store, start the services, open the ports, serve, drain, close. */
#include "server/server.h"

#include "base/log.h"
#include "base/units.h"
#include "server/grpc/receiver.h"
#include "server/http/http.h"
#include "server/ingest/activity.h"
#include "server/services/service.h"
#include "storage/read/user_sql.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define TICK_MILLISECONDS 1000
#define TICKS_BETWEEN_TRIMS 30
#define MOST_WORKERS 64

#define ROUTES(name) extern const struct route name##_routes[];
#include "server/routes.def"
#undef ROUTES

static const struct route *const route_table[] = {
#define ROUTES(name) name##_routes,
#include "server/routes.def"
#undef ROUTES
    NULL,
};

struct life {
    struct server server;
    struct limits limits;
    struct endpoints endpoints;
    struct tokens tokens;
    char url[80];

    uv_loop_t loop;
    uv_signal_t signals[2];
    uv_timer_t tick;
    uv_work_t work;
    struct receiver *receiver;
    struct http *http;
    struct error *error;
    bool is_serving; /* and `work` is free */
    int closing;     /* parts that have yet to say that they are done */
    uint64_t requests;
    unsigned ticks, quiet_ticks;
};

/* Returns how many workers to use. */
static size_t prepare_process(size_t memory)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then an error like a full disk */
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files)) {
        files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 1 << 16));
        setrlimit(RLIMIT_NOFILE, &files);
    }

    /* Each request frees some megabytes that the next one needs. Left to itself, malloc would hand
     * them to the kernel and fault them in again, or keep a separate stock for every thread. */
    size_t workers = MIN(uv_available_parallelism(), MOST_WORKERS);
    mallopt(M_MMAP_THRESHOLD, (int)MIN(memory / 64, 4 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)MIN(memory / 16, 32 * MIB));
    mallopt(M_ARENA_MAX, (int)(workers + 1) / 2);
    sql_meter_memory();
    receiver_prepare_process();

    /* The writer needs a thread too, and so do starting and stopping. */
    char size[24];
    snprintf(size, sizeof(size), "%zu", workers + 2);
    setenv("UV_THREADPOOL_SIZE", size, true);
    return workers;
}

static void on_part_closed(void *context)
{
    struct life *life = context;
    if (--life->closing)
        return;
    pipeline_close(life->server.pipeline);
    for (size_t i = 0; i < ARRAY_SIZE(life->signals); i++)
        uv_unref((uv_handle_t *)&life->signals[i]);
}

static void join_threads(uv_work_t *work)
{
    struct life *life = CONTAINER_OF(work, struct life, work);
    receiver_destroy(life->receiver);
    services_join(&life->server);
}

static void after_joining(uv_work_t *work, int status)
{
    (void)status;
    on_part_closed(CONTAINER_OF(work, struct life, work));
}

static void stop(struct life *life)
{
    life->server.stopping = true;
    life->is_serving = false;
    life->closing = life->http ? 2 : 1;
    uv_timer_stop(&life->tick);
    if (life->http)
        http_close(life->http, on_part_closed, life);
    uv_queue_work(&life->loop, &life->work, join_threads, after_joining);
}

static struct error *create_receiver(struct life *life)
{
    struct receiver_setup setup = {
        .options = life->server.options,
        .endpoints = &life->endpoints,
        .certificates = life->server.certificates,
        .tokens = &life->tokens,
        .limits = &life->limits,
        .pipeline = life->server.pipeline,
        .activity = life->server.activity,
    };
    return receiver_create(setup, &life->receiver);
}

static void close_receiver(uv_work_t *work)
{
    struct life *life = CONTAINER_OF(work, struct life, work);
    receiver_destroy(life->receiver);
    life->receiver = NULL;
}

static void reopen_receiver(uv_work_t *work, int status)
{
    (void)status;
    static struct log_limit limit;
    struct life *life = CONTAINER_OF(work, struct life, work);
    if (life->server.stopping) {
        stop(life);
        return;
    }
    life->is_serving = true;
    struct error *err = create_receiver(life);
    if (!err)
        err = receiver_start(life->receiver);
    if (err)
        close_receiver(work);
    log_limited(&limit, LOG_LEVEL_WARNING, "the gRPC port had stopped accepting connections; %s",
                err ? err->message : "it was opened again");
    error_destroy(err);
}

static void on_tick(uv_timer_t *timer)
{
    struct life *life = CONTAINER_OF(timer, struct life, tick);
    pipeline_tick(life->server.pipeline);
    if (life->is_serving && (!life->receiver || receiver_is_deaf())) {
        life->is_serving = false;
        uv_queue_work(&life->loop, &life->work, close_receiver, reopen_receiver);
    }

    uint64_t requests = activity_count(life->server.activity);
    life->quiet_ticks = requests == life->requests ? life->quiet_ticks + 1 : 0;
    life->requests = requests;
    if (life->quiet_ticks == 2 || ++life->ticks % TICKS_BETWEEN_TRIMS == 0)
        malloc_trim(0);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct life *life = handle->data;
    if (!life->server.stopping)
        log_info("stopping on SIG%s, once the requests under way are stored", sigabbrev_np(number));
    life->server.stopping = true;
    if (life->is_serving)
        stop(life);
}

static void announce(const struct life *life)
{
    const struct server *server = &life->server;
    const struct endpoints *endpoints = &life->endpoints;
    log_info("serving %s within %s of memory", server->path,
             format_size(options_integer(server->options, OPTION_MEMORY)).text);
    if (!endpoints->grpc.is_loopback || !endpoints->http.is_loopback) {
        log_info("beyond loopback, %s a token: `profstore token --db %s` prints them",
                 endpoints->open_send ? "reading needs" : "sending and reading need", server->path);
        if (!endpoints->has_tls)
            log_warning("without --tls-cert, tokens and profiles cross the network in the clear");
    } else {
        unsigned open = rights_without_token(server->tokens, endpoints, true);
        log_info("%s%sadministering needs a token: `profstore token --db %s` prints them",
                 open & RIGHT(ACCESS_SEND) ? "" : "sending or ",
                 open & RIGHT(ACCESS_READ) ? "" : "reading or ", server->path);
    }

    struct sink out = sink_to_file(stdout);
    sink_printf(&out, "OTLP/gRPC  %s\nHTTP       %s\n\n", endpoints->grpc.text, server->http_url);
    write_collector_settings(server->tokens, endpoints, false, &out);
    error_destroy(sink_finish(&out));
}

static void hand_to_grpc(void *context, int socket)
{
    struct life *life = context;
    if (life->is_serving && life->receiver)
        receiver_adopt(life->receiver, socket);
    else
        close(socket);
}

static struct error *open_ports(struct life *life)
{
    struct error *err;
    struct server *server = &life->server;
    struct endpoints *endpoints = &life->endpoints;
    struct http_setup setup = {
        .routes = route_table,
        .server = server,
        .options = server->options,
        .endpoints = endpoints,
        .certificates = server->certificates,
        .tokens = &life->tokens,
        .limits = &life->limits,
        .pipeline = server->pipeline,
        .activity = server->activity,
        .readers = server->readers,
        .stopping = &server->stopping,
        .take_http2 = hand_to_grpc,
        .context = life,
    };
    if ((err = create_receiver(life)) || (err = http_create(setup, &life->loop, &life->http)))
        return err;
    snprintf(life->url, sizeof(life->url), "%s://%s", endpoints->has_tls ? "https" : "http",
             endpoints->http.text);
    return receiver_start(life->receiver);
}

/* Off the loop, since a service may wait for the writer. */
static void start_services(uv_work_t *work)
{
    struct life *life = CONTAINER_OF(work, struct life, work);
    if (!(life->error = tokens_load(&life->tokens, life->server.options)))
        life->error = services_start(&life->server);
}

static void after_starting(uv_work_t *work, int status)
{
    (void)status;
    struct life *life = CONTAINER_OF(work, struct life, work);
    if (life->error || life->server.stopping || (life->error = open_ports(life))) {
        stop(life);
        return;
    }
    life->is_serving = true;
    uv_timer_start(&life->tick, on_tick, 0, TICK_MILLISECONDS);
    announce(life);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    uv_close(handle, NULL);
}

static struct error *serve(struct life *life, size_t workers)
{
    struct server *server = &life->server;
    int status = uv_loop_init(&life->loop);
    if (status)
        return error_new(ERROR_FAILED, "cannot start the event loop: %s", uv_strerror(status));
    uv_timer_init(&life->loop, &life->tick);
    for (size_t i = 0; i < ARRAY_SIZE(life->signals); i++) {
        uv_signal_init(&life->loop, &life->signals[i]);
        life->signals[i].data = life;
        uv_signal_start(&life->signals[i], on_signal, i ? SIGINT : SIGTERM);
    }

    struct pipeline_setup setup = {server->options, &life->limits, server->activity, workers};
    if (!(life->error = pipeline_create(setup, &life->loop, &server->pipeline))) {
        uv_queue_work(&life->loop, &life->work, start_services, after_starting);
        uv_run(&life->loop, UV_RUN_DEFAULT);
    }

    /* The writer closes last, and so can fold the WAL into the file. */
    services_destroy(server);
    readers_trim(server->readers, 0);
    pipeline_destroy(server->pipeline);
    uv_walk(&life->loop, close_handle, NULL);
    uv_run(&life->loop, UV_RUN_DEFAULT);
    status = uv_loop_close(&life->loop);
    assert(!status);
    return life->error;
}

struct error *server_run(const struct options *options)
{
    struct error *err;
    struct life life = {.server = {
                            .options = options,
                            .path = options_text(options, OPTION_DB),
                            .tokens = &life.tokens,
                            .endpoints = &life.endpoints,
                            .limits = &life.limits,
                            .query_budget = &life.limits.queries,
                            .http_url = life.url,
                            .started = clock_unix(),
                        }};
    limits_init(&life.limits, options);
    size_t workers = prepare_process(life.limits.memory.limit);
    if ((err = endpoints_init(&life.endpoints, options)) ||
        (err = certificates_create(options, &life.server.certificates)))
        return err;
    life.server.activity = activity_create();
    life.server.readers = readers_create(life.server.path);
    err = life.server.activity && life.server.readers ? serve(&life, workers) : error_no_memory();
    activity_destroy(life.server.activity);
    certificates_destroy(life.server.certificates);
    readers_destroy(life.server.readers);
    return err;
}
