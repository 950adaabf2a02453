/* A handler writes into one buffer while the loop sends the one before. A reply that fits the first
 * buffer is sent whole, with its length, and can still be replaced by a refusal until then. */
#include "server/http/exchange.h"

#include "base/log.h"
#include "base/output/table.h"

#include <strings.h>

#define CHUNK_SIZE MIB
/* Health checks, acknowledgements and refusals must go out even when the budget is spent. */
#define FREE_SIZE (64 * KIB)
#define WORTH_COMPRESSING KIB
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

static struct exchange *exchange_of(struct request *request)
{
    return CONTAINER_OF(request, struct exchange, request);
}

static bool has_header(const struct reply *reply, const char *name)
{
    vector_each (header, &reply->headers)
        if (!strcasecmp(header->name.data, name))
            return true;
    return false;
}

void reply_header(struct request *request, const char *name, const char *value)
{
    struct reply *reply = &exchange_of(request)->reply;
    if (reply->is_streamed || !*value)
        return;
    struct buffer safe = {.arena = &reply->arena};
    buffer_append_printable(&safe, text_truncate(text_of(value), 2 * KIB));
    struct field header = {text_copy(&reply->arena, text_of(name)), buffer_text(&safe)};
    if (!header.name.data || !header.value.data ||
        !vector_push(&reply->arena, &reply->headers, header))
        sink_fail(&reply->sink, error_no_memory());
}

struct sink *reply_begin(struct request *request, int status, const char *content_type)
{
    struct reply *reply = &exchange_of(request)->reply;
    reply->status = status;
    reply->content_type =
        content_type ? text_copy(&reply->arena, text_of(content_type)).data : NULL;
    if (content_type && !reply->content_type)
        sink_fail(&reply->sink, error_no_memory());
    return &reply->sink;
}

static bool accepts_gzip(const struct request *request)
{
    for (struct text rest = text_of(request_header(request, "Accept-Encoding")); rest.size;) {
        struct text weight = text_cut(&rest, ','), name = text_trim(text_cut(&weight, ';'));
        weight = text_trim(weight);
        while (text_ends_with(weight, "0") || text_ends_with(weight, "."))
            weight.size--;
        if (text_is(name, "gzip"))
            return !text_is(weight, "q=");
    }
    return false;
}

static bool is_compressible(const struct reply *reply)
{
    const char *type = reply->content_type ? reply->content_type : "";
    return reply->written.size >= WORTH_COMPRESSING && !has_header(reply, "Content-Encoding") &&
           (strstr(type, "text/") || strstr(type, "json") || strstr(type, "javascript") ||
            strstr(type, "xml"));
}

static void complete_headers(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    struct reply *reply = &exchange->reply;
    if (reply->content_type)
        reply_header(request, "Content-Type", reply->content_type);
    if (!has_header(reply, "Cache-Control"))
        reply_header(request, "Cache-Control", "no-store");
    if (!has_header(reply, "X-Content-Type-Options"))
        reply_header(request, "X-Content-Type-Options", "nosniff");
    if (!is_compressible(reply))
        return;
    reply_header(request, "Vary", "Accept-Encoding");
    reply->is_gzip = accepts_gzip(request) &&
                     deflateInit2(&reply->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                  MAX_MEM_LEVEL - 1, Z_DEFAULT_STRATEGY) == Z_OK;
    if (reply->is_gzip)
        reply_header(request, "Content-Encoding", "gzip");
}

static struct error *compress_chunk(struct reply *reply, bool is_last)
{
    const size_t step = 32 * KIB;
    reply->gzip.next_in = (Bytef *)reply->written.data;
    reply->gzip.avail_in = (uInt)reply->written.size;
    do {
        if (!(reply->gzip.next_out = (Bytef *)buffer_extend(&reply->chunk, step)))
            return error_no_memory();
        reply->gzip.avail_out = step;
        deflate(&reply->gzip, is_last ? Z_FINISH : Z_SYNC_FLUSH);
        reply->chunk.size -= reply->gzip.avail_out;
    } while (!reply->gzip.avail_out);
    return NULL;
}

static struct error *wait_for_client(struct exchange *exchange)
{
    struct reply *reply = &exchange->reply;
    pool_step_aside(exchange->pool);
    uv_mutex_lock(&exchange->http->lock);
    while (reply->is_ready && !reply->is_abandoned)
        uv_cond_wait(&reply->drained, &exchange->http->lock);
    bool is_abandoned = reply->is_abandoned;
    uv_mutex_unlock(&exchange->http->lock);
    pool_step_back(exchange->pool);
    return is_abandoned ? error_new(ERROR_CANCELLED, "the client has gone") : NULL;
}

/* Moves what was written into `chunk`. */
static struct error *fill_chunk(struct exchange *exchange, bool is_last)
{
    struct error *err = NULL;
    struct reply *reply = &exchange->reply;
    if (!reply->is_streamed)
        complete_headers(exchange);
    else if ((err = wait_for_client(exchange)))
        return err;

    reply->chunk.size = 0;
    if (reply->is_gzip) {
        err = compress_chunk(reply, is_last);
    } else {
        struct buffer empty = reply->chunk;
        reply->chunk = reply->written;
        reply->written = empty;
    }
    reply->written.size = 0;
    return err;
}

static void notify(struct exchange *exchange, bool is_ready, bool is_last)
{
    struct http *http = exchange->http;
    uv_mutex_lock(&http->lock);
    exchange->reply.is_ready |= is_ready;
    exchange->reply.is_complete = is_last;
    list_remove(&exchange->news);
    list_append(&http->news, &exchange->news);
    /* With the lock held, since the loop may close the handle as soon as it sees the last news. */
    uv_async_send(&http->wake);
    uv_mutex_unlock(&http->lock);
}

void reply_publish(struct exchange *exchange)
{
    notify(exchange, !exchange->reply.is_broken, true);
}

/* A slow client keeps both buffers alive, so a long reply counts among the queries. */
static struct error *charge(struct exchange *exchange, size_t size)
{
    struct reply *reply = &exchange->reply;
    const struct route *route = exchange->request.route;
    if (size <= MAX(FREE_SIZE, reply->charged / 2) || !route || route->access == ACCESS_OPEN)
        return NULL;
    size_t wanted = 2 * MIN(2 * size, CHUNK_SIZE);
    if (!budget_claim(&exchange->http->setup.limits->queries, wanted - reply->charged))
        return error_new(ERROR_UNAVAILABLE, "the memory budget (--memory) is in use; try again");
    reply->charged = wanted;
    return NULL;
}

static struct error *write_body(void *target, const void *data, size_t size)
{
    struct error *err;
    struct exchange *exchange = target;
    struct reply *reply = &exchange->reply;
    while (size) {
        if (reply->written.size == CHUNK_SIZE) {
            if ((err = fill_chunk(exchange, false)))
                return err;
            if (!reply->is_streamed)
                reply->is_streamed = true;
            notify(exchange, true, false);
        }
        size_t part = MIN(size, CHUNK_SIZE - reply->written.size);
        if ((err = charge(exchange, reply->written.size + part)))
            return err;
        buffer_append(&reply->written, data, part);
        if (reply->written.failed)
            return error_no_memory();
        data = (const char *)data + part;
        size -= part;
    }
    return NULL;
}

void reply_init(struct exchange *exchange)
{
    struct reply *reply = &exchange->reply;
    *reply = (struct reply){.status = MHD_HTTP_NO_CONTENT,
                            .sink = {.write = write_body, .target = exchange},
                            .written.arena = &reply->arena,
                            .chunk.arena = &reply->arena};
    uv_cond_init(&reply->drained);
}

void reply_deinit(struct exchange *exchange)
{
    struct reply *reply = &exchange->reply;
    if (reply->is_gzip)
        deflateEnd(&reply->gzip);
    error_destroy(sink_finish(&reply->sink));
    budget_give(&exchange->http->setup.limits->queries, reply->charged);
    arena_deinit(&reply->arena);
    uv_cond_destroy(&reply->drained);
}

static void refuse_as_json(struct request *request, int status, const struct error *err)
{
    struct sink *sink = reply_begin(request, status, "application/json");
    SCOPED(json_deinit) struct json json;
    json_init(&json, sink);
    json_begin_object(&json);
    json_key(&json, "error"), json_string(&json, err->message);
    json_end_object(&json);
    sink_string(sink, "\n");
}

static void replace_with_refusal(struct exchange *exchange, const struct error *err)
{
    struct request *request = &exchange->request;
    struct reply *reply = &exchange->reply;
    if (reply->is_gzip)
        deflateEnd(&reply->gzip);
    reply->is_gzip = false;
    reply->headers.count = 0;
    reply->written = reply->chunk = (struct buffer){.arena = &reply->arena};

    int status = exchange->refusal_status ? exchange->refusal_status : http_status_of(err->code);
    if (retry_delay_of(err->code)) {
        char seconds[24];
        snprintf(seconds, sizeof(seconds), "%d", (int)(retry_delay_of(err->code) / SECOND));
        reply_header(request, "Retry-After", seconds);
    }
    if (status == MHD_HTTP_UNAUTHORIZED)
        reply_header(request, "WWW-Authenticate", "Bearer realm=\"profstore\"");
    if (exchange->allowed_methods)
        reply_header(request, "Allow", exchange->allowed_methods);

    struct error brief = {err->code, err->message};
    if (strlen(err->message) > FREE_SIZE / 8)
        brief.message =
            text_copy(&reply->arena, text_truncate(text_of(err->message), FREE_SIZE / 8)).data;
    reply->status = status;
    if (brief.message)
        (request->route && request->route->refuse ? request->route->refuse
                                                  : refuse_as_json)(request, status, &brief);
    error_destroy(fill_chunk(exchange, true));
}

void reply_finish(struct exchange *exchange, struct error *err)
{
    static struct log_limit failures;
    struct request *request = &exchange->request;
    struct reply *reply = &exchange->reply;
    struct error *unwritten = sink_finish(&reply->sink);
    if (err)
        error_destroy(unwritten);
    else if (!(err = unwritten) && !(err = fill_chunk(exchange, true)))
        return;

    if (err->code == ERROR_CANCELLED && *exchange->http->setup.stopping) {
        error_destroy(err);
        err = server_is_stopping();
    }
    if (!request->cancelled && (err->code == ERROR_FAILED || reply->is_streamed))
        log_limited(&failures, LOG_LEVEL_ERROR, "%s %s failed: %s", request->method, request->path,
                    err->message);
    if (reply->is_streamed)
        reply->is_broken = true;
    else
        replace_with_refusal(exchange, err);
    error_destroy(err);
}
