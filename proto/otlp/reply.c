#include "proto/otlp/otlp.h"

#include "proto/otlp/decoder.h"
#include "proto/schema/status.pb-c.h"

#define RETRY_INFO_URL "type.googleapis.com/google.rpc.RetryInfo"

struct error *otlp_encode_response(struct arena *arena, enum otlp_encoding encoding,
                                   const struct batch *batch, struct text *response)
{
    struct buffer text = {.arena = arena};
    if (batch->rejection)
        buffer_append_string(&text, batch->rejection);
    if (batch->rejected > 1)
        buffer_printf(&text, " (and %zu more rejected)", batch->rejected - 1);
    if (batch->warning)
        buffer_printf(&text, "%s%s", text.size ? "; " : "", batch->warning);
    if (text.failed)
        return buffer_error(&text);

    Otlp__ExportProfilesPartialSuccess partial = OTLP__EXPORT_PROFILES_PARTIAL_SUCCESS__INIT;
    partial.rejected_profiles = (int64_t)batch->rejected;
    partial.error_message = bytes_of_text((struct text){text.data, text.size});
    Otlp__ExportProfilesServiceResponse message = OTLP__EXPORT_PROFILES_SERVICE_RESPONSE__INIT;
    message.partial_success = batch->rejected || text.size ? &partial : NULL;
    struct error *err = message_pack(arena, &message.base, response);
    if (err || encoding == OTLP_PROTOBUF)
        return err;
    return otlp_to_json(arena, message.base.descriptor, response);
}

struct error *otlp_decode_response(struct arena *arena, struct text response, size_t *rejected,
                                   const char **message)
{
    *rejected = 0;
    *message = NULL;
    Otlp__ExportProfilesServiceResponse *reply;
    struct error *err = message_unpack(arena, &otlp__export_profiles_service_response__descriptor,
                                       response, &reply);
    if (err || !reply->partial_success)
        return err;
    *rejected = (size_t)reply->partial_success->rejected_profiles;
    struct text text = text_of_bytes(reply->partial_success->error_message);
    if (text.size && !(*message = text_mend(arena, text).data))
        return arena_error(arena);
    return NULL;
}

/* By hand, since JSON has forms of its own for Any and Duration. */
static struct error *write_json_status(struct arena *arena, int code, struct text message,
                                       int64_t retry_delay, struct text *status)
{
    struct buffer out = {.arena = arena};
    struct sink sink = sink_to_buffer(&out);
    SCOPED(json_deinit) struct json json;
    json_init(&json, &sink);
    json_begin_object(&json);
    json_key(&json, "code"), json_integer(&json, code);
    json_key(&json, "message"), json_text(&json, message);
    if (retry_delay) {
        char delay[32];
        snprintf(delay, sizeof(delay), "%.3fs", (double)retry_delay / SECOND);
        json_key(&json, "details"), json_begin_array(&json), json_begin_object(&json);
        json_key(&json, "@type"), json_string(&json, RETRY_INFO_URL);
        json_key(&json, "retryDelay"), json_string(&json, delay);
        json_end_object(&json), json_end_array(&json);
    }
    json_end_object(&json);
    *status = (struct text){out.data, out.size};
    return sink_finish(&sink);
}

struct error *otlp_encode_status(struct arena *arena, enum otlp_encoding encoding, int code,
                                 const char *message, int64_t retry_delay, struct text *status)
{
    struct text mended = text_mend(arena, text_of(message));
    if (!mended.data)
        return arena_error(arena);
    if (encoding == OTLP_JSON)
        return write_json_status(arena, code, mended, retry_delay, status);

    Google__Rpc__Duration delay = GOOGLE__RPC__DURATION__INIT;
    delay.seconds = retry_delay / SECOND;
    delay.nanos = (int32_t)(retry_delay % SECOND);
    Google__Rpc__RetryInfo hint = GOOGLE__RPC__RETRY_INFO__INIT;
    hint.retry_delay = &delay;
    struct text encoded_hint;
    struct error *err = message_pack(arena, &hint.base, &encoded_hint);
    if (err)
        return err;

    Google__Rpc__Any detail = GOOGLE__RPC__ANY__INIT, *details = &detail;
    detail.type_url = bytes_of_text(TEXT(RETRY_INFO_URL));
    detail.value = bytes_of_text(encoded_hint);
    Google__Rpc__Status reply = GOOGLE__RPC__STATUS__INIT;
    reply.code = code;
    reply.message = bytes_of_text(mended);
    reply.details = &details;
    reply.n_details = retry_delay ? 1 : 0;
    return message_pack(arena, &reply.base, status);
}

struct error *otlp_decode_status(struct arena *arena, struct text status, const char **message)
{
    *message = NULL;
    Google__Rpc__Status *reply;
    struct error *err = message_unpack(arena, &google__rpc__status__descriptor, status, &reply);
    if (err || !reply->message.len)
        return err;
    *message = text_mend(arena, text_of_bytes(reply->message)).data;
    return *message ? NULL : arena_error(arena);
}
