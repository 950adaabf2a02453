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

struct serving {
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
    struct serving *serving = context;
    if (--serving->closing)
        return;
    pipeline_close(serving->server.pipeline);
    for (size_t i = 0; i < ARRAY_SIZE(serving->signals); i++)
        uv_unref((uv_handle_t *)&serving->signals[i]);
}

static void join_threads(uv_work_t *work)
{
    struct serving *serving = CONTAINER_OF(work, struct serving, work);
    receiver_destroy(serving->receiver);
    services_join(&serving->server);
}

static void after_joining(uv_work_t *work, int status)
{
    (void)status;
    on_part_closed(CONTAINER_OF(work, struct serving, work));
}

static void stop(struct serving *serving)
{
    serving->server.stopping = true;
    serving->is_serving = false;
    serving->closing = serving->http ? 2 : 1;
    uv_timer_stop(&serving->tick);
    if (serving->http)
        http_close(serving->http, on_part_closed, serving);
    uv_queue_work(&serving->loop, &serving->work, join_threads, after_joining);
}

static struct error *create_receiver(struct serving *serving)
{
    struct receiver_setup setup = {
        .options = serving->server.options,
        .endpoints = &serving->endpoints,
        .certificates = serving->server.certificates,
        .tokens = &serving->tokens,
        .limits = &serving->limits,
        .pipeline = serving->server.pipeline,
        .activity = serving->server.activity,
    };
    return receiver_create(setup, &serving->receiver);
}

static void close_receiver(uv_work_t *work)
{
    struct serving *serving = CONTAINER_OF(work, struct serving, work);
    receiver_destroy(serving->receiver);
    serving->receiver = NULL;
}

static void reopen_receiver(uv_work_t *work, int status)
{
    (void)status;
    static struct log_limit limit;
    struct serving *serving = CONTAINER_OF(work, struct serving, work);
    if (serving->server.stopping) {
        stop(serving);
        return;
    }
    serving->is_serving = true;
    struct error *err = create_receiver(serving);
    if (!err)
        err = receiver_start(serving->receiver);
    if (err)
        close_receiver(work);
    log_limited(&limit, LOG_LEVEL_WARNING, "the gRPC port had stopped accepting connections; %s",
                err ? err->message : "it was opened again");
    error_destroy(err);
}

static void on_tick(uv_timer_t *timer)
{
    struct serving *serving = CONTAINER_OF(timer, struct serving, tick);
    pipeline_tick(serving->server.pipeline);
    if (serving->is_serving && (!serving->receiver || receiver_has_stopped_accepting())) {
        serving->is_serving = false;
        uv_queue_work(&serving->loop, &serving->work, close_receiver, reopen_receiver);
    }

    uint64_t requests = activity_count(serving->server.activity);
    serving->quiet_ticks = requests == serving->requests ? serving->quiet_ticks + 1 : 0;
    serving->requests = requests;
    if (serving->quiet_ticks == 2 || ++serving->ticks % TICKS_BETWEEN_TRIMS == 0)
        malloc_trim(0);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct serving *serving = handle->data;
    if (!serving->server.stopping)
        log_info("stopping on SIG%s, once the requests under way are stored", sigabbrev_np(number));
    serving->server.stopping = true;
    if (serving->is_serving)
        stop(serving);
}

static void announce(const struct serving *serving)
{
    const struct server *server = &serving->server;
    const struct endpoints *endpoints = &serving->endpoints;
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
    struct serving *serving = context;
    if (serving->is_serving && serving->receiver)
        receiver_adopt(serving->receiver, socket);
    else
        close(socket);
}

static struct error *open_ports(struct serving *serving)
{
    struct error *err;
    struct server *server = &serving->server;
    struct endpoints *endpoints = &serving->endpoints;
    struct http_setup setup = {
        .routes = route_table,
        .server = server,
        .options = server->options,
        .endpoints = endpoints,
        .certificates = server->certificates,
        .tokens = &serving->tokens,
        .limits = &serving->limits,
        .pipeline = server->pipeline,
        .activity = server->activity,
        .readers = server->readers,
        .stopping = &server->stopping,
        .take_http2 = hand_to_grpc,
        .context = serving,
    };
    if ((err = create_receiver(serving)) ||
        (err = http_create(setup, &serving->loop, &serving->http)))
        return err;
    snprintf(serving->url, sizeof(serving->url), "%s://%s", endpoints->has_tls ? "https" : "http",
             endpoints->http.text);
    return receiver_start(serving->receiver);
}

/* Off the loop, since a service may wait for the writer. */
static void start_services(uv_work_t *work)
{
    struct serving *serving = CONTAINER_OF(work, struct serving, work);
    if (!(serving->error = tokens_load(&serving->tokens, serving->server.options)))
        serving->error = services_start(&serving->server);
}

static void after_starting(uv_work_t *work, int status)
{
    (void)status;
    struct serving *serving = CONTAINER_OF(work, struct serving, work);
    if (serving->error || serving->server.stopping || (serving->error = open_ports(serving))) {
        stop(serving);
        return;
    }
    serving->is_serving = true;
    uv_timer_start(&serving->tick, on_tick, 0, TICK_MILLISECONDS);
    announce(serving);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    uv_close(handle, NULL);
}

static struct error *serve(struct serving *serving, size_t workers)
{
    struct server *server = &serving->server;
    int status = uv_loop_init(&serving->loop);
    if (status)
        return error_new(ERROR_FAILED, "cannot start the event loop: %s", uv_strerror(status));
    uv_timer_init(&serving->loop, &serving->tick);
    for (size_t i = 0; i < ARRAY_SIZE(serving->signals); i++) {
        uv_signal_init(&serving->loop, &serving->signals[i]);
        serving->signals[i].data = serving;
        uv_signal_start(&serving->signals[i], on_signal, i ? SIGINT : SIGTERM);
    }

    struct pipeline_setup setup = {server->options, &serving->limits, server->activity, workers};
    if (!(serving->error = pipeline_create(setup, &serving->loop, &server->pipeline))) {
        uv_queue_work(&serving->loop, &serving->work, start_services, after_starting);
        uv_run(&serving->loop, UV_RUN_DEFAULT);
    }

    /* The writer closes last, and so can fold the WAL into the file. */
    services_destroy(server);
    readers_trim(server->readers, 0);
    pipeline_destroy(server->pipeline);
    uv_walk(&serving->loop, close_handle, NULL);
    uv_run(&serving->loop, UV_RUN_DEFAULT);
    status = uv_loop_close(&serving->loop);
    assert(!status);
    return serving->error;
}

struct error *server_run(const struct options *options)
{
    struct error *err;
    struct serving serving = {.server = {
                                  .options = options,
                                  .path = options_text(options, OPTION_DB),
                                  .tokens = &serving.tokens,
                                  .endpoints = &serving.endpoints,
                                  .limits = &serving.limits,
                                  .query_budget = &serving.limits.queries,
                                  .background_budget = &serving.limits.background,
                                  .http_url = serving.url,
                                  .started = clock_unix(),
                              }};
    limits_init(&serving.limits, options);
    size_t workers = prepare_process(serving.limits.memory.limit);
    if ((err = endpoints_init(&serving.endpoints, options)) ||
        (err = certificates_create(options, &serving.server.certificates)))
        return err;
    serving.server.activity = activity_create();
    serving.server.readers = readers_create(serving.server.path);
    err = serving.server.activity && serving.server.readers ? serve(&serving, workers)
                                                            : error_no_memory();
    activity_destroy(serving.server.activity);
    certificates_destroy(serving.server.certificates);
    readers_destroy(serving.server.readers);
    return err;
}
