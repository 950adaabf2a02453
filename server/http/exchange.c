#include "server/http/exchange.h"

#include "base/file.h"
#include "base/units.h"
#include "server/ingest/activity.h"
#include "server/ingest/pipeline.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SMALL_BODY_LIMIT MIB
#define FIRST_BODY_CAPACITY (32 * KIB)
#define SEND_BLOCK_SIZE (64 * KIB)

static void drop_body(struct exchange *exchange)
{
    arena_deinit(&exchange->body_arena);
    if (exchange->request.body_file)
        fclose(exchange->request.body_file);
    exchange->request.body_file = NULL;
    exchange->request.body = (struct text){0};
    exchange->body_capacity = 0;
}

static void destroy(struct exchange *exchange)
{
    list_remove(&exchange->link);
    drop_body(exchange);
    reply_deinit(exchange);
    error_destroy(exchange->refusal);
    arena_deinit(&exchange->head);
    free(exchange);
}

struct field_list {
    struct arena *arena;
    field_vector *fields;
};

static enum MHD_Result collect_field(void *context, enum MHD_ValueKind kind, const char *name,
                                     size_t name_size, const char *value, size_t value_size)
{
    (void)kind;
    struct field_list *list = context;
    if (!name_size && !value_size)
        return MHD_YES;
    struct field field = {text_copy(list->arena, (struct text){name, name_size}),
                          text_copy(list->arena, (struct text){value, value_size})};
    return field.name.data && field.value.data && vector_push(list->arena, list->fields, field)
               ? MHD_YES
               : MHD_NO;
}

/* Copies the request's head, since a handler can outlive its connection. */
static struct exchange *create(struct port *port, struct MHD_Connection *handle, const char *path,
                               const char *method)
{
    struct connection *connection =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct exchange *exchange = connection ? calloc(1, sizeof(*exchange)) : NULL;
    if (!exchange)
        return NULL;
    struct http *http = exchange->http = port->http;
    struct request *request = &exchange->request;
    struct arena *head = &exchange->head;
    request->server = http->setup.server;
    request->arena = &exchange->arena;
    request->method = text_copy(head, text_of(method)).data;
    request->path = text_copy(head, text_of(path)).data;
    request->peer = text_copy(head, text_of(connection->peer)).data;
    MHD_get_connection_values_n(handle, MHD_HEADER_KIND, collect_field,
                                &(struct field_list){head, &request->headers});
    MHD_get_connection_values_n(handle, MHD_GET_ARGUMENT_KIND, collect_field,
                                &(struct field_list){head, &request->parameters});
    reply_init(exchange);
    if (head->failure) {
        destroy(exchange);
        return NULL;
    }

    exchange->handle = handle;
    exchange->connection = connection;
    exchange->body_arena.budget = &http->bodies;
    exchange->started = clock_monotonic();
    exchange->deadline = exchange->started + http->setup.limits->client_timeout;
    connection->exchange = exchange;
    connection_touch(connection);
    list_append(&http->exchanges, &exchange->link);
    http_start_sweeping(http);
    return exchange;
}

static struct error *body_too_large(const struct exchange *exchange)
{
    if (exchange->body_limit == exchange->http->setup.limits->max_request_size)
        return request_too_large(exchange->body_limit, "");
    return error_new(ERROR_TOO_LARGE, "the body is larger than this route's limit of %s",
                     format_size((int64_t)exchange->body_limit).text);
}

static struct error *open_body_file(struct exchange *exchange)
{
    char *path = path_beside_file(&exchange->head, exchange->http->store_path, "-XXXXXX");
    if (!path)
        return error_no_memory();
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0 || unlink(path) || !(exchange->request.body_file = fdopen(file, "w+"))) {
        struct error *err = error_from_errno("cannot make a file for the upload");
        close_descriptor(&file);
        return err;
    }
    struct statvfs disk;
    if (!fstatvfs(file, &disk) && exchange->expected_size > disk.f_bavail * disk.f_frsize / 2)
        return error_new(ERROR_TOO_LARGE, "the upload would take over half of the free disk space");
    return NULL;
}

static struct error *check_room(const struct exchange *exchange)
{
    struct http *http = exchange->http;
    if (exchange->request.route->access != ACCESS_SEND)
        return NULL;
    if (http->bodies.used > http->setup.limits->backlog_limit &&
        pool_has_backlog(&http->pools[ACCESS_SEND]))
        return server_is_overloaded();
    return pipeline_check_room(http->setup.pipeline);
}

static struct error *expect_body(struct exchange *exchange)
{
    struct error *err;
    struct request *request = &exchange->request;
    const char *length = request_header(request, "Content-Length");
    int64_t size = 0;
    exchange->has_body = request_header(request, "Transfer-Encoding");
    if (length && !exchange->has_body && (err = parse_integer(text_of(length), &size)))
        return error_wrap(err, "Content-Length");
    exchange->expected_size = (size_t)size;
    exchange->has_body |= size > 0;
    if ((err = admit_request(exchange)) || (err = check_room(exchange)))
        return err;

    const struct route *route = request->route;
    bool writes = route->access == ACCESS_SEND || route->access == ACCESS_ADMIN;
    exchange->body_limit =
        route->max_body_option
            ? (size_t)options_integer(exchange->http->setup.options, route->max_body_option)
        : route->max_body ? route->max_body
        : writes          ? exchange->http->setup.limits->max_request_size
                          : SMALL_BODY_LIMIT;
    if (exchange->expected_size > exchange->body_limit)
        return body_too_large(exchange);
    return route->body_to_file ? open_body_file(exchange) : NULL;
}

/* Takes the memory of the oldest upload that has stalled. False if there is none. */
static bool evict_stalled_upload(const struct exchange *newcomer)
{
    const struct list *all = &newcomer->http->exchanges;
    int64_t now = clock_monotonic();
    for (struct list *at = list_first(all); at != &newcomer->link; at = list_next(all, at)) {
        struct exchange *other = CONTAINER_OF(at, struct exchange, link);
        if (now - other->started < STALLED_AFTER)
            break;
        if (!other->pool && other->body_capacity) {
            other->refusal = error_new(ERROR_UNAVAILABLE, "the request was slow to arrive, and "
                                                          "memory is short; try again");
            drop_body(other);
            return true;
        }
    }
    return false;
}

/* Memory is charged as the bytes come, so a length that is only claimed costs nothing. */
static struct error *grow_body(struct exchange *exchange, size_t needed)
{
    size_t most = exchange->expected_size ? exchange->expected_size : exchange->body_limit;
    size_t doubled = MAX(2 * exchange->body_capacity, FIRST_BODY_CAPACITY);
    size_t capacity = MAX(needed, MIN(doubled, most));
    char *grown;
    while (!(grown = arena_resize(&exchange->body_arena, (char *)exchange->request.body.data,
                                  exchange->body_capacity, capacity)))
        if (exchange->body_arena.failure != ARENA_BUDGET_IN_USE || !evict_stalled_upload(exchange))
            return arena_error(&exchange->body_arena);
    exchange->request.body.data = grown;
    exchange->body_capacity = capacity;
    return NULL;
}

static struct error *add_to_body(struct exchange *exchange, const char *data, size_t size)
{
    struct error *err;
    struct request *request = &exchange->request;
    size_t before = exchange->received;
    if (size > exchange->body_limit - before)
        return body_too_large(exchange);
    exchange->received += size;
    if (request->body_file) {
        exchange->deadline = clock_monotonic() + exchange->http->setup.limits->client_timeout;
        return fwrite(data, 1, size, request->body_file) == size
                   ? NULL
                   : error_from_errno("cannot keep the upload");
    }
    if (exchange->received > exchange->body_capacity &&
        (err = grow_body(exchange, exchange->received)))
        return err;
    memcpy((char *)request->body.data + before, data, size);
    request->body.size = exchange->received;
    return NULL;
}

static struct error *call_handler(struct exchange *exchange)
{
    struct error *err;
    struct request *request = &exchange->request;
    enum compression compression;
    if (request->cancelled && request->route->access != ACCESS_OPEN)
        return error_new(ERROR_CANCELLED, "the client left before its turn came");
    if (request->body_file && fseek(request->body_file, 0, SEEK_SET))
        return error_from_errno("cannot keep the upload");
    if (!request->body.data)
        request->body = TEXT("");
    if (!request->route->raw_body && request->body.size &&
        ((err = compression_by_name(text_of(request_header(request, "Content-Encoding")),
                                    &compression)) ||
         (err = compression_inflate(request->arena, compression, request->body,
                                    exchange->body_limit, &request->body))))
        return err;
    return request->route->handle(request);
}

static void note_refusal(const struct exchange *exchange, const struct error *err)
{
    const struct request *request = &exchange->request;
    if (request->route && request->route->access == ACCESS_SEND)
        activity_refuse(exchange->http->setup.activity, "http", request->peer, err);
}

/* On a thread of the pool. */
static void handle(struct job *job)
{
    struct exchange *exchange = CONTAINER_OF(job, struct exchange, job);
    uint64_t ingested = pipeline_calls_of_thread();
    struct error *err = call_handler(exchange);
    if (err && ingested == pipeline_calls_of_thread())
        note_refusal(exchange, err);

    readers_return(exchange->http->setup.readers, exchange->reader);
    reply_finish(exchange, err);
    arena_deinit(&exchange->arena);
    drop_body(exchange);
    reply_publish(exchange);
}

static void suspend(struct exchange *exchange)
{
    MHD_suspend_connection(exchange->handle);
    exchange->is_suspended = true;
    exchange->deadline = INT64_MAX;
}

static struct error *start_handler(struct exchange *exchange)
{
    struct error *err;
    const struct route *route = exchange->request.route;
    struct limits *limits = exchange->http->setup.limits;
    exchange->arena.budget = route->quick                   ? NULL
                             : route->access == ACCESS_SEND ? &limits->ingest
                                                            : &limits->queries;
    exchange->pool = &exchange->http->pools[route->quick ? ACCESS_OPEN : route->access];
    exchange->job.run = handle;
    if ((err = pool_add(exchange->pool, &exchange->job)))
        return err;
    exchange->is_handling = true;
    suspend(exchange);
    return NULL;
}

static ssize_t read_reply(void *context, uint64_t position, char *buffer, size_t room)
{
    (void)position;
    struct exchange *exchange = context;
    struct reply *reply = &exchange->reply;
    uv_mutex_lock(&exchange->http->lock);
    size_t size = reply->is_ready ? MIN(room, reply->chunk.size - reply->taken) : 0;
    if (size)
        memcpy(buffer, reply->chunk.data + reply->taken, size);
    reply->taken += size;
    if (reply->is_ready && reply->taken == reply->chunk.size) {
        reply->taken = 0;
        reply->is_ready = false;
        uv_cond_signal(&reply->drained);
    }
    bool is_complete = reply->is_complete;
    uv_mutex_unlock(&exchange->http->lock);

    if (size) {
        exchange->deadline = clock_monotonic() + exchange->http->setup.limits->client_timeout;
        return (ssize_t)size;
    }
    if (is_complete)
        return reply->is_broken ? MHD_CONTENT_READER_END_WITH_ERROR
                                : MHD_CONTENT_READER_END_OF_STREAM;
    suspend(exchange);
    return 0;
}

static enum MHD_Result queue_reply(struct exchange *exchange)
{
    struct reply *reply = &exchange->reply;
    struct MHD_Response *response =
        reply->is_streamed ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, SEND_BLOCK_SIZE,
                                                               read_reply, exchange, NULL)
                           : MHD_create_response_from_buffer(reply->chunk.size, reply->chunk.data,
                                                             MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    vector_each (header, &reply->headers)
        MHD_add_response_header(response, header->name.data, header->value.data);
    enum MHD_Result result =
        MHD_queue_response(exchange->handle, (unsigned)reply->status, response);
    MHD_destroy_response(response);
    exchange->is_queued = true;
    exchange->deadline = clock_monotonic() + exchange->http->setup.limits->client_timeout;
    return result;
}

static enum MHD_Result queue_refusal(struct exchange *exchange)
{
    note_refusal(exchange, exchange->refusal);
    drop_body(exchange);
    reply_finish(exchange, exchange->refusal);
    exchange->refusal = NULL;
    return queue_reply(exchange);
}

/* Called for the head, for each piece of the body, at its end, and again once there is a reply. */
enum MHD_Result exchange_continue(void *port, struct MHD_Connection *handle, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
    (void)version;
    struct exchange *exchange = *state;
    if (!exchange) {
        if (!(exchange = *state = create(port, handle, path, method)))
            return MHD_NO;
        /* A reply before the body costs the connection, which is worth it only to skip a body. */
        if (!(exchange->refusal = expect_body(exchange)) || !exchange->has_body)
            return MHD_YES;
        exchange->connection->lingers = true;
        return queue_refusal(exchange);
    }
    if (*size) {
        /* libmicrohttpd takes no reply in mid-body, so the rest of a refused one is read past. */
        if (!exchange->refusal && !exchange->is_queued &&
            (exchange->refusal = add_to_body(exchange, data, *size)))
            drop_body(exchange);
        *size = 0;
        return MHD_YES;
    }
    if (exchange->is_queued)
        return MHD_YES;
    if (exchange->pool)
        return queue_reply(exchange);
    if (exchange->refusal || (exchange->refusal = start_handler(exchange)))
        return queue_refusal(exchange);
    return MHD_YES;
}

void exchange_update(struct exchange *exchange, bool is_complete)
{
    exchange->is_handling = !is_complete;
    if (exchange->is_suspended) {
        exchange->is_suspended = false;
        exchange->deadline = clock_monotonic() + exchange->http->setup.limits->client_timeout;
        MHD_resume_connection(exchange->handle);
    }
    if (!exchange->handle && is_complete)
        destroy(exchange);
}

void exchange_end(void *port, struct MHD_Connection *handle, void **state,
                  enum MHD_RequestTerminationCode reason)
{
    (void)port, (void)handle, (void)reason;
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    *state = NULL;
    exchange->connection->exchange = NULL;
    connection_touch(exchange->connection);
    exchange->connection = NULL;
    exchange->handle = NULL;
    exchange->is_suspended = false;
    if (!exchange->is_handling) {
        destroy(exchange);
        return;
    }
    exchange->request.cancelled = true;
    uv_mutex_lock(&exchange->http->lock);
    exchange->reply.is_abandoned = true;
    uv_cond_signal(&exchange->reply.drained);
    uv_mutex_unlock(&exchange->http->lock);
}
