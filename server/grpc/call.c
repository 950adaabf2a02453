/* One gRPC call, from its headers to its status. Each operation under way holds a reference, and so
 * does the pipeline. */
#include "server/grpc/call.h"

#include "control/status_codes.h"
#include "proto/otlp/otlp.h"
#include "proto/schema/health.pb-c.h"
#include "server/auth/rights.h"
#include "server/ingest/activity.h"

#include <grpc/support/alloc.h>
#include <stdlib.h>

#define PROFILES_SERVICE "opentelemetry.proto.collector.profiles.v1development.ProfilesService"
#define HEALTH_SERVICE "grpc.health.v1.Health"

#define MOST_WATCHERS 1024
#define LONGEST_HEALTH_REQUEST KIB
/* A client fails a call whose trailers pass 8 KiB, and a byte may take three there. */
#define LONGEST_STATUS_MESSAGE KIB

static struct text text_of_slice(const grpc_slice *slice)
{
    return (struct text){(const char *)GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice)};
}

static grpc_slice slice_of(struct text text)
{
    return grpc_slice_from_copied_buffer(text.size ? text.data : "", text.size);
}

static void release(struct call *call)
{
    if (--call->references)
        return;
    struct receiver *receiver = call->receiver;
    bool came = call->grpc;
    if (came)
        grpc_call_unref(call->grpc);
    grpc_byte_buffer_destroy(call->message);
    grpc_byte_buffer_destroy(call->response);
    grpc_slice_unref(call->status_message);
    grpc_slice_unref(call->trailer.value);
    grpc_call_details_destroy(&call->details);
    grpc_metadata_array_destroy(&call->metadata);
    arena_deinit(&call->arena);
    free(call);
    receiver->live -= came;
}

static void start(struct call *call, struct event *event, const grpc_op *ops, size_t count)
{
    call->references++;
    grpc_call_error status = grpc_call_start_batch(call->grpc, ops, count, event, NULL);
    assert(status == GRPC_CALL_OK);
}

/* Adds the headers if they are still due, and `response` unless it is NULL. Returns the count. */
static size_t add_response(struct call *call, grpc_op *ops, const struct text *response)
{
    size_t count = 0;
    if (!call->sent_headers)
        ops[count++] = (grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA};
    call->sent_headers = true;
    if (response) {
        grpc_slice slice = slice_of(*response);
        grpc_byte_buffer_destroy(call->response);
        call->response = grpc_raw_byte_buffer_create(&slice, 1);
        grpc_slice_unref(slice);
        ops[count++] =
            (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = call->response};
    }
    return count;
}

/* Sends `response` unless it is NULL, and then the status of `err`. */
static void answer(struct call *call, const struct text *response, const struct error *err)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    int code = err ? grpc_status_of(err->code) : GRPC_STATUS_OK;
    struct text message = {0}, details = {0};
    if (err)
        message = text_mend(&arena, text_truncate(text_of(err->message), LONGEST_STATUS_MESSAGE));
    if (message.data && retry_delay_of(err->code))
        error_destroy(otlp_encode_status(&arena, OTLP_PROTOBUF, code, message.data,
                                         retry_delay_of(err->code), &details));

    /* gRPC may read these until the operation ends. */
    call->status_message = slice_of(message);
    call->trailer.key = grpc_slice_from_static_string("grpc-status-details-bin");
    call->trailer.value = slice_of(details);
    call->is_answered = true;

    grpc_op ops[3];
    size_t count = add_response(call, ops, response);
    ops[count++] = (grpc_op){
        .op = GRPC_OP_SEND_STATUS_FROM_SERVER,
        .data.send_status_from_server = {details.size > 0, &call->trailer, code,
                                         &call->status_message},
    };
    start(call, &call->answered, ops, count);
}

static void on_answered(struct event *event, bool succeeded)
{
    (void)succeeded;
    release(CONTAINER_OF(event, struct call, answered));
}

static void unlist(struct call *call)
{
    call->receiver->watchers -= call->is_watching;
    call->is_watching = false;
    list_remove(&call->link);
}

static void send_health(struct call *call,
                        Grpc__Health__V1__HealthCheckResponse__ServingStatus status, bool ends_call,
                        const struct error *err)
{
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = status;
    uint8_t bytes[16];
    struct text encoded = {(const char *)bytes, protobuf_c_message_pack(&response.base, bytes)};
    if (ends_call) {
        answer(call, &encoded, err);
        return;
    }
    grpc_op ops[2];
    start(call, &call->updated, ops, add_response(call, ops, &encoded));
}

void call_refuse(struct call *call, struct error *err)
{
    bool was_watching = call->is_watching;
    unlist(call);
    if (call->method == METHOD_EXPORT)
        activity_refuse(call->receiver->setup.activity, "grpc", call->peer, err);
    if (was_watching)
        send_health(call, GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__NOT_SERVING,
                    true, err);
    else
        answer(call, NULL, err);
    error_destroy(err);
}

/* A watcher has its first answer, and now waits for the server to stop. */
static void on_updated(struct event *event, bool succeeded)
{
    struct call *call = CONTAINER_OF(event, struct call, updated);
    if (succeeded && !call->is_closed) {
        list_append(&call->receiver->watching, &call->link);
        call->receiver->watchers++;
        call->is_watching = true;
    }
    release(call);
}

static bool is_serving(const struct receiver *receiver)
{
    struct error *loss = pipeline_check_file(receiver->setup.pipeline);
    bool is_lost = loss;
    error_destroy(loss);
    return !is_lost && !receiver->draining;
}

static struct error *check_health(struct call *call, struct text message)
{
    Grpc__Health__V1__HealthCheckRequest *request = grpc__health__v1__health_check_request__unpack(
        NULL, message.size, (const uint8_t *)message.data);
    if (!request)
        return error_new(ERROR_INVALID, "this is not a HealthCheckRequest");
    struct text service = {(const char *)request->service.data, request->service.len};
    bool known = !service.size || text_is(service, PROFILES_SERVICE);
    grpc__health__v1__health_check_request__free_unpacked(request, NULL);

    if (!known && call->method == METHOD_CHECK)
        return error_new(ERROR_NOT_FOUND, "the only service is " PROFILES_SERVICE);
    if (call->method == METHOD_WATCH && call->receiver->watchers >= MOST_WATCHERS)
        return error_new(ERROR_UNAVAILABLE, "too many clients watch the health; use Check");
    send_health(call,
                !known ? GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVICE_UNKNOWN
                : !is_serving(call->receiver)
                    ? GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__NOT_SERVING
                    : GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING,
                call->method == METHOD_CHECK, NULL);
    return NULL;
}

/* On the loop. */
static void on_stored(struct submission *submission)
{
    struct call *call = CONTAINER_OF(submission, struct call, submission);
    SCOPED(arena_deinit) struct arena arena = {0};
    struct text response = {0};
    struct error *err =
        submission->write.error
            ? error_copy(submission->write.error)
            : otlp_encode_response(&arena, OTLP_PROTOBUF, &submission->batch, &response);
    submission_deinit(submission);
    arena_deinit(&call->arena);
    answer(call, err ? NULL : &response, err);
    error_destroy(err);
    call->receiver->in_pipeline--;
    release(call);
}

static struct error *decode(void *headers, struct arena *arena, struct text bytes, size_t limit,
                            struct batch *batch)
{
    struct error *err = otlp_decode(arena, OTLP_PROTOBUF, bytes, limit, batch);
    return err ? err : sender_headers_apply(headers, batch);
}

static void submit(struct call *call, struct text message, grpc_compression_algorithm algorithm)
{
    /* gRPC marks an encoding that it does not know, such as zstd or snappy, as none. */
    call->submission = submission_of((struct delivery){
        .bytes = message,
        .compression = algorithm == GRPC_COMPRESS_GZIP      ? COMPRESSION_GZIP
                       : algorithm == GRPC_COMPRESS_DEFLATE ? COMPRESSION_ZLIB
                                                            : compression_by_magic(message),
        .decode = decode,
        .context = &call->headers,
        .transport = "grpc",
        .peer = call->peer,
        .cancelled = &call->cancelled,
        .releases_bytes = true,
    });
    call->references++;
    call->receiver->in_pipeline++;
    pipeline_submit(call->receiver->setup.pipeline, &call->submission, on_stored);
}

static struct error *check_room(const struct receiver *receiver)
{
    const struct receiver_setup *setup = &receiver->setup;
    if (receiver->messages.used > setup->limits->backlog_limit &&
        pipeline_stats(setup->pipeline).waiting)
        return server_is_overloaded();
    return pipeline_check_room(setup->pipeline);
}

static struct error *take_message(struct call *call)
{
    if (!call->message)
        return call->is_closed
                   ? error_new(ERROR_CANCELLED, "the sender left before it had finished")
                   : error_new(ERROR_INVALID, "the call ended without a whole message");
    const grpc_slice_buffer *slices = &call->message->data.raw.slice_buffer;
    size_t limit = call->method == METHOD_EXPORT ? call->receiver->setup.limits->max_request_size
                                                 : LONGEST_HEALTH_REQUEST;
    if (slices->length > limit)
        return request_too_large(limit, "");
    if (call->method == METHOD_EXPORT) {
        /* Again, since a burst of calls is all admitted before any of it waits. */
        struct error *err = check_room(call->receiver);
        if (err)
            return err;
        call->arena.budget = &call->receiver->messages;
    }
    char *bytes = arena_alloc(&call->arena, slices->length);
    if (!bytes)
        return arena_error(&call->arena);

    struct text message = {bytes, 0};
    for (size_t i = 0; i < slices->count; i++) {
        struct text slice = text_of_slice(&slices->slices[i]);
        if (slice.size)
            memcpy(bytes + message.size, slice.data, slice.size);
        message.size += slice.size;
    }
    if (call->method != METHOD_EXPORT)
        return check_health(call, message);
    submit(call, message, call->message->data.raw.compression);
    return NULL;
}

static void on_received(struct event *event, bool succeeded)
{
    (void)succeeded;
    struct call *call = CONTAINER_OF(event, struct call, received);
    unlist(call);
    struct error *err = call->is_answered ? NULL : take_message(call);
    if (err)
        call_refuse(call, err);
    grpc_byte_buffer_destroy(call->message);
    call->message = NULL;
    release(call);
}

static void on_closed(struct event *event, bool succeeded)
{
    (void)succeeded;
    struct call *call = CONTAINER_OF(event, struct call, closed);
    call->cancelled = call->was_cancelled;
    call->is_closed = true;
    if (call->is_watching)
        unlist(call);
    release(call);
}

/* Returns how many times the call has this header. */
static size_t find_header(const struct call *call, const char *name, struct text *value)
{
    size_t count = 0;
    *value = (struct text){0};
    for (size_t i = 0; i < call->metadata.count; i++)
        if (text_is(text_of_slice(&call->metadata.metadata[i].key), name) && !count++)
            *value = text_of_slice(&call->metadata.metadata[i].value);
    return count;
}

/* From such as ipv4:10.0.0.1:5555 or ipv6:%5B::1%5D:5555. */
static void note_address(struct call *call, const char *uri)
{
    const char *port = strrchr(uri, ':');
    struct text host = {uri, port ? (size_t)(port - uri) : 0};
    text_cut(&host, ':');
    size_t bracket = text_starts_with(host, "%5B") ? 3 : text_starts_with(host, "[");
    if (bracket && host.size > 2 * bracket)
        host = (struct text){host.data + bracket, host.size - 2 * bracket};
    snprintf(call->peer, sizeof(call->peer), "%.*s", TEXT_ARGS(host));
}

/* Returns the port that the call came to. gRPC names an adopted connection fd:N. */
static const struct endpoint *note_peer(struct call *call)
{
    const struct endpoints *endpoints = call->receiver->setup.endpoints;
    char *uri = grpc_call_get_peer(call->grpc);
    bool is_adopted = text_starts_with(text_of(uri), "fd:");
    union socket_address peer = {0};
    if (!is_adopted)
        note_address(call, uri);
    else if (!getpeername((int)strtol(uri + 3, NULL, 10), &peer.any, &(socklen_t){sizeof(peer)}) &&
             peer.any.sa_family != AF_UNIX)
        address_to_text(&peer, call->peer);
    gpr_free(uri);
    return is_adopted ? &endpoints->http : &endpoints->grpc;
}

static struct error *check_rights(const struct call *call, const struct endpoint *port)
{
    const struct receiver_setup *setup = &call->receiver->setup;
    bool is_local =
        port->is_loopback && !host_is_of_proxy(setup->options, text_of_slice(&call->details.host));
    for (size_t i = 0; i < call->metadata.count; i++)
        is_local = is_local && !header_shows_proxy(text_of_slice(&call->metadata.metadata[i].key));
    struct text authorization;
    bool has_authorization = find_header(call, "authorization", &authorization);
    return rights_check(ACCESS_SEND,
                        rights_without_token(setup->tokens, setup->endpoints, is_local),
                        tokens_rights(setup->tokens, authorization), has_authorization);
}

static struct error *read_sender_headers(struct call *call)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < call->metadata.count; i++)
        err = sender_headers_add(&call->headers, text_of_slice(&call->metadata.metadata[i].key),
                                 text_of_slice(&call->metadata.metadata[i].value));
    return err;
}

/* Decides from the headers alone, so that a stranger's message is never read. */
static struct error *admit(struct call *call)
{
    struct error *err;
    struct text method = text_of_slice(&call->details.method), version;
    if (text_is(method, "/" HEALTH_SERVICE "/Check") ||
        text_is(method, "/" HEALTH_SERVICE "/Watch")) {
        call->method = text_ends_with(method, "Check") ? METHOD_CHECK : METHOD_WATCH;
        return NULL;
    }
    const struct endpoint *port = note_peer(call);
    if (!text_is(method, "/" PROFILES_SERVICE "/Export")) {
        method = text_truncate(method, 200);
        return error_new(ERROR_UNSUPPORTED,
                         "profstore takes only profiles, by " PROFILES_SERVICE "/Export, not %.*s",
                         TEXT_ARGS(method));
    }

    size_t versions = find_header(call, OTLP_VERSION_HEADER, &version);
    if ((err = check_rights(call, port)) || (err = otlp_check_version(version, versions)) ||
        (err = read_sender_headers(call)))
        return err;
    return check_room(call->receiver);
}

static void on_came(struct event *event, bool succeeded)
{
    struct call *call = CONTAINER_OF(event, struct call, came);
    struct receiver *receiver = call->receiver;
    receiver->expected--;
    if (succeeded) {
        receiver->live++;
        grpc_op close = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                         .data.recv_close_on_server.cancelled = &call->was_cancelled};
        grpc_op receive = {.op = GRPC_OP_RECV_MESSAGE,
                           .data.recv_message.recv_message = &call->message};
        start(call, &call->closed, &close, 1);
        struct error *err = admit(call);
        if (err) {
            call_refuse(call, err);
        } else {
            call->started = clock_monotonic();
            list_append(&receiver->receiving, &call->link);
            start(call, &call->received, &receive, 1);
        }
    }
    release(call);
}

bool call_expect(struct receiver *receiver)
{
    struct call *call = malloc(sizeof(*call));
    if (!call)
        return false;
    *call = (struct call){.receiver = receiver,
                          .references = 1,
                          .came = {on_came},
                          .received = {on_received},
                          .closed = {on_closed},
                          .answered = {on_answered},
                          .updated = {on_updated}};
    grpc_call_details_init(&call->details);
    grpc_metadata_array_init(&call->metadata);
    grpc_call_error status =
        grpc_server_request_call(receiver->grpc, &call->grpc, &call->details, &call->metadata,
                                 receiver->queue, receiver->queue, &call->came);
    assert(status == GRPC_CALL_OK);
    receiver->expected++;
    return true;
}
