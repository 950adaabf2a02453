/* OTLP/gRPC. Bodies are compressed already, so gRPC is only told to flag them. It knows gzip and
 * deflate alone, and cannot name another in `grpc-encoding`: zstd and snappy go out unnamed, which
 * is also how a server on gRPC's C core receives them from a Collector. */
#include "bench/transport.h"

#include "bench/common/tool.h"

#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/compression.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <stdio.h>

#define METHOD "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"

struct client {
    const struct endpoint *endpoint;
    struct arena *arena;
    grpc_compression_algorithm compression;
    grpc_completion_queue *queue;
    grpc_channel **channels;
    grpc_metadata authorization;
};

struct exchange {
    grpc_call *call;
    grpc_byte_buffer *request, *reply;
    grpc_metadata_array headers, trailers;
    grpc_status_code code;
    grpc_slice details;
};

static const char *read_pem(struct arena *arena, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        fail("cannot open %s: %m", path);
    struct buffer pem = {.arena = arena};
    char chunk[4096];
    for (size_t size; (size = fread(chunk, 1, sizeof(chunk), file));)
        buffer_append(&pem, chunk, size);
    fclose(file);
    const char *text = buffer_text(&pem).data;
    need_memory(text);
    return text;
}

static grpc_channel_credentials *create_credentials(const struct endpoint *endpoint,
                                                    struct arena *arena)
{
    if (!endpoint->ca)
        return grpc_insecure_credentials_create();
    grpc_ssl_pem_key_cert_pair identity = {0};
    if (endpoint->certificate) {
        identity.cert_chain = read_pem(arena, endpoint->certificate);
        identity.private_key = read_pem(arena, endpoint->key);
    }
    return grpc_ssl_credentials_create(read_pem(arena, endpoint->ca),
                                       endpoint->certificate ? &identity : NULL, NULL, NULL);
}

static void *open_client(const struct endpoint *endpoint, struct arena *arena)
{
    struct client *client = arena_array(arena, 1, sizeof(*client));
    need_memory(client);
    grpc_init();
    *client = (struct client){endpoint, arena, GRPC_COMPRESS_NONE,
                              .queue = grpc_completion_queue_create_for_next(NULL)};
    grpc_compression_algorithm_parse(grpc_slice_from_static_string(endpoint->encoding->name),
                                     &client->compression);
    if (endpoint->token) {
        const char *value = arena_printf(arena, "Bearer %s", endpoint->token);
        need_memory(value);
        client->authorization.key = grpc_slice_from_static_string("authorization");
        client->authorization.value = grpc_slice_from_static_string(value);
    }

    grpc_arg settings[] = {
        {GRPC_ARG_INTEGER, GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, {.integer = 1}}, /* own socket */
        {GRPC_ARG_INTEGER, GRPC_ARG_ENABLE_HTTP_PROXY, {.integer = 0}},
        {GRPC_ARG_INTEGER, GRPC_ARG_ENABLE_RETRIES, {.integer = 0}},
        {GRPC_ARG_INTEGER, GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, {.integer = 100}},
        {GRPC_ARG_INTEGER, GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, {.integer = 500}},
        {GRPC_ARG_INTEGER,
         GRPC_COMPRESSION_CHANNEL_DEFAULT_ALGORITHM,
         {.integer = (int)client->compression}},
    };
    grpc_channel_args arguments = {ARRAY_SIZE(settings), settings};
    grpc_channel_credentials *credentials = create_credentials(endpoint, arena);
    client->channels = allocated(arena_array(arena, endpoint->connections, sizeof(void *)));
    for (size_t i = 0; i < endpoint->connections; i++)
        client->channels[i] = grpc_channel_create(endpoint->address, credentials, &arguments);
    grpc_channel_credentials_release(credentials);
    return client;
}

static gpr_timespec after(int64_t duration)
{
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(duration, GPR_TIMESPAN));
}

static void start_call(void *self, struct call *call)
{
    struct client *client = self;
    if (!call->state)
        call->state = allocated(arena_alloc(client->arena, sizeof(struct exchange)));
    struct exchange *exchange = call->state;
    /* A copy, since gRPC may still be writing when an early refusal ends the call. */
    grpc_slice body = grpc_slice_from_copied_buffer(call->body.data, call->body.size);
    *exchange = (struct exchange){
        .call = grpc_channel_create_call(
            client->channels[call->number % client->endpoint->connections], NULL, 0, client->queue,
            grpc_slice_from_static_string(METHOD), NULL, after(client->endpoint->timeout), NULL),
        .request = grpc_raw_compressed_byte_buffer_create(&body, 1, client->compression),
    };
    grpc_slice_unref(body);

    const grpc_op steps[] = {
        {GRPC_OP_SEND_INITIAL_METADATA,
         .data.send_initial_metadata = {.count = client->endpoint->token != NULL,
                                        .metadata = &client->authorization}},
        {GRPC_OP_SEND_MESSAGE, .data.send_message = {exchange->request}},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&exchange->headers}},
        {GRPC_OP_RECV_MESSAGE, .data.recv_message = {&exchange->reply}},
        {GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&exchange->trailers, &exchange->code, &exchange->details,
                                        NULL}},
    };
    grpc_call_error error =
        grpc_call_start_batch(exchange->call, steps, ARRAY_SIZE(steps), call, NULL);
    if (error != GRPC_CALL_OK)
        fail("gRPC refused the call: %s", grpc_call_error_to_string(error));
}

static void append_slice(struct buffer *buffer, grpc_slice slice)
{
    buffer_append(buffer, GRPC_SLICE_START_PTR(slice), GRPC_SLICE_LENGTH(slice));
}

static void finish_call(struct call *call)
{
    struct exchange *exchange = call->state;
    if (exchange->code != GRPC_STATUS_OK) {
        buffer_printf(&call->status, "gRPC status %d: ", exchange->code);
        append_slice(&call->status, exchange->details);
    }
    call->retryable = exchange->code == GRPC_STATUS_UNAVAILABLE ||
                      exchange->code == GRPC_STATUS_DEADLINE_EXCEEDED ||
                      exchange->code == GRPC_STATUS_CANCELLED;
    grpc_byte_buffer_reader reader;
    if (exchange->reply && grpc_byte_buffer_reader_init(&reader, exchange->reply)) {
        grpc_slice reply = grpc_byte_buffer_reader_readall(&reader);
        append_slice(&call->reply, reply);
        grpc_slice_unref(reply);
        grpc_byte_buffer_reader_destroy(&reader);
    }
    grpc_slice_unref(exchange->details);
    grpc_metadata_array_destroy(&exchange->headers);
    grpc_metadata_array_destroy(&exchange->trailers);
    grpc_byte_buffer_destroy(exchange->request);
    grpc_byte_buffer_destroy(exchange->reply);
    grpc_call_unref(exchange->call);
}

static struct call *wait_for_call(void *self, int64_t deadline)
{
    struct client *client = self;
    grpc_event event =
        grpc_completion_queue_next(client->queue, after(deadline - clock_monotonic()), NULL);
    if (event.type != GRPC_OP_COMPLETE)
        return NULL;
    finish_call(event.tag);
    return event.tag;
}

static void close_client(void *self)
{
    struct client *client = self;
    for (size_t i = 0; i < client->endpoint->connections; i++)
        grpc_channel_destroy(client->channels[i]);
    grpc_completion_queue_destroy(client->queue);
    grpc_shutdown();
}

const struct transport transport_grpc = {open_client, start_call, wait_for_call, close_client};
