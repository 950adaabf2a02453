#include "control/otlp_http.h"

#include "proto/otlp/otlp.h"
#include "server/http/route.h"
#include "server/ingest/pipeline.h"
#include "server/ingest/sender_headers.h"
#include "server/services/context.h"

#include <strings.h>

#define PROTOBUF_TYPE "application/x-protobuf"
#define JSON_TYPE "application/json"

static enum otlp_encoding encoding_of(const struct request *request)
{
    return request_has_type(request, JSON_TYPE) ? OTLP_JSON : OTLP_PROTOBUF;
}

static void reply(struct request *request, int status, struct text body)
{
    const char *type = encoding_of(request) == OTLP_JSON ? JSON_TYPE : PROTOBUF_TYPE;
    sink_text(reply_begin(request, status, type), body);
}

static void reply_count(struct request *request, const char *header, size_t count)
{
    char digits[24];
    snprintf(digits, sizeof(digits), "%zu", count);
    reply_header(request, header, digits);
}

static struct error *check_headers(const struct request *request)
{
    if (!request_has_type(request, PROTOBUF_TYPE) && !request_has_type(request, JSON_TYPE) &&
        !request_has_type(request, "application/protobuf"))
        return error_new(ERROR_UNSUPPORTED, "Content-Type must be " PROTOBUF_TYPE " or " JSON_TYPE);
    struct text version = {0};
    size_t count = 0;
    vector_each (header, &request->headers) {
        if (!strcasecmp(header->name.data, OTLP_VERSION_HEADER)) {
            version = header->value;
            count++;
        }
    }
    return otlp_check_version(version, count);
}

static struct error *decode(void *context, struct arena *arena, struct text bytes, size_t limit,
                            struct batch *batch)
{
    const struct request *request = context;
    struct sender_headers headers = {0};
    struct error *err;
    vector_each (header, &request->headers)
        if ((err = sender_headers_add(&headers, header->name, header->value)))
            return err;
    if ((err = otlp_decode(arena, encoding_of(request), bytes, limit, batch)))
        return err;
    const char *origin = request_header(request, REVISION_HEADER);
    for (enum revision revision = 0; origin && revision < REVISION_COUNT; revision++)
        if (!strcmp(origin, revision_name(revision)))
            batch->revision = revision;
    return sender_headers_apply(&headers, batch);
}

static struct error *post_profiles(struct request *request)
{
    struct error *err;
    SCOPED(submission_deinit)
    struct submission submission = submission_of((struct delivery){
        .bytes = request->body,
        .decode = decode,
        .context = request,
        .transport = "http",
        .peer = request->peer,
        .cancelled = &request->cancelled,
        .releases_bytes = true,
    });
    if ((err = check_headers(request)) ||
        (err = compression_by_name(text_of(request_header(request, "Content-Encoding")),
                                   &submission.delivery.compression)) ||
        (err = pipeline_ingest(request->server->pipeline, &submission)))
        return err;

    /* Outside the budget, which must not fail a request that is stored. */
    SCOPED(arena_deinit) struct arena arena = {0};
    struct text response;
    if ((err = otlp_encode_response(&arena, encoding_of(request), &submission.batch, &response)))
        return err;
    reply_count(request, STORED_HEADER, submission.write.stored);
    reply_count(request, DUPLICATES_HEADER, submission.write.duplicates);
    reply(request, 200, response);
    return NULL;
}

static void refuse(struct request *request, int status, const struct error *err)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct text body = {0};
    error_destroy(otlp_encode_status(&arena, encoding_of(request), grpc_status_of(err->code),
                                     err->message, retry_delay_of(err->code), &body));
    reply(request, status, body);
}

static struct error *post_elsewhere(struct request *request)
{
    return error_new(ERROR_NOT_FOUND,
                     "profstore takes only profiles, at " OTLP_HTTP_PATH ", not %s", request->path);
}

const struct route otlp_routes[] = {
    {"POST", OTLP_HTTP_PATH, ACCESS_SEND, post_profiles, .refuse = refuse, .raw_body = true},
    {"POST", "/v1/*", ACCESS_SEND, post_elsewhere, .refuse = refuse, .raw_body = true},
    {0},
};
