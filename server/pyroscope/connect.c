#include "server/pyroscope/connect.h"

#include "proto/schema/pprof.pb-c.h"

#define PROTOBUF_TYPE "application/proto"
#define JSON_TYPE "application/json"

static const struct field_rule rules[] = {
    {.name = "ID", .form = BYTES_TEXT},
    {.name = "dot", .form = BYTES_TEXT},
    {.name = "exclude_function_name_regexes", .form = BYTES_TEXT},
    {.name = "exclude_function_names", .form = BYTES_TEXT},
    {.name = "exemplar_type", .is_strict = true},
    {.name = "format", .is_strict = true},
    {.name = "format_options", .is_strict = true},
    {.name = "group_by", .form = BYTES_TEXT},
    {.name = "include_function_name_regexes", .form = BYTES_TEXT},
    {.name = "include_function_names", .form = BYTES_TEXT},
    {.name = "label_names", .form = BYTES_TEXT},
    {.name = "label_selector", .form = BYTES_TEXT},
    {.name = "matchers", .form = BYTES_TEXT},
    {.name = "name", .form = BYTES_TEXT},
    {.name = "names", .form = BYTES_TEXT},
    {.name = "period_type", .form = BYTES_TEXT},
    {.name = "period_unit", .form = BYTES_TEXT},
    {.name = "profile", .form = BYTES_MESSAGE, .type = &pprof__profile__descriptor},
    {.name = "profile_id", .form = BYTES_TEXT},
    {.name = "profile_id_selector", .form = BYTES_TEXT},
    {.name = "profile_typeID", .form = BYTES_TEXT},
    {.name = "query_type", .is_strict = true},
    {.name = "sample_type", .form = BYTES_TEXT},
    {.name = "sample_unit", .form = BYTES_TEXT},
    {.name = "span_id", .form = BYTES_TEXT},
    {.name = "span_selector", .form = BYTES_TEXT},
    {.name = "stack_trace_selector", .is_strict = true},
    {.name = "string_table", .form = BYTES_TEXT},
    {.name = "trace_id", .form = BYTES_TEXT},
    {.name = "trace_id_selector", .form = BYTES_TEXT},
    {.name = "value", .form = BYTES_TEXT},
    {0},
};

struct error *connect_decode(const struct request *request, struct arena *arena, struct text body,
                             const ProtobufCMessageDescriptor *type, void *message)
{
    if (request_has_type(request, JSON_TYPE))
        return message_read_json(arena, type, rules, body, message);
    if (request_has_type(request, PROTOBUF_TYPE))
        return message_unpack(arena, type, body, message);
    return error_new(ERROR_UNSUPPORTED, "Content-Type must be " PROTOBUF_TYPE " or " JSON_TYPE);
}

struct error *connect_read(const struct request *request, const ProtobufCMessageDescriptor *type,
                           void *message)
{
    return connect_decode(request, request->arena, request->body, type, message);
}

static void note_selector(void *found, struct text name)
{
    char spelled[64];
    snprintf(spelled, sizeof(spelled), "%.*s", TEXT_ARGS(name));
    if (strcasestr(spelled, "selector") || strcasestr(spelled, "filter"))
        memcpy(found, spelled, sizeof(spelled));
}

struct error *connect_read_query(const struct request *request,
                                 const ProtobufCMessageDescriptor *type, void *message)
{
    if (!connect_is_json(request))
        return connect_read(request, type, message);
    char selector[64] = "";
    struct text binary;
    struct error *err = message_transcode_json(request->arena, type, rules, request->body,
                                               note_selector, selector, &binary);
    if (!*selector)
        return err ? err : message_unpack(request->arena, type, binary, message);
    error_destroy(err);
    return error_new(ERROR_UNSUPPORTED, "the field '%s' is not known here", selector);
}

bool connect_is_json(const struct request *request)
{
    return request_has_type(request, JSON_TYPE);
}

void connect_reply_packed(struct request *request, const ProtobufCMessageDescriptor *type,
                          struct text packed)
{
    if (request_has_type(request, JSON_TYPE)) {
        SCOPED(json_deinit) struct json json;
        json_init(&json, reply_begin(request, 200, JSON_TYPE));
        message_write_encoded_json(type, rules, packed, &json);
    } else {
        sink_text(reply_begin(request, 200, PROTOBUF_TYPE), packed);
    }
}

struct error *connect_reply(struct request *request, const ProtobufCMessage *message)
{
    struct text packed;
    struct error *err = message_pack(request->arena, message, &packed);
    if (!err)
        connect_reply_packed(request, message->descriptor, packed);
    return err;
}

struct error *connect_reply_empty(struct request *request)
{
    static const Pyroscope__Empty empty = PYROSCOPE__EMPTY__INIT;
    return connect_reply(request, &empty.base);
}

void connect_refuse(struct request *request, int status, const struct error *err)
{
    static const char *const codes[] = {
        [ERROR_INVALID] = "invalid_argument",
        [ERROR_USAGE] = "invalid_argument",
        [ERROR_TOO_LARGE] = "resource_exhausted",
        [ERROR_UNSUPPORTED] = "unimplemented",
        [ERROR_NOT_FOUND] = "not_found",
        [ERROR_UNAUTHENTICATED] = "unauthenticated",
        [ERROR_FORBIDDEN] = "permission_denied",
        [ERROR_UNAVAILABLE] = "unavailable",
        [ERROR_BUSY] = "unavailable",
        [ERROR_CANCELLED] = "deadline_exceeded",
        [ERROR_FAILED] = "internal",
    };
    /* Connect ties a status to each code, and keeps 415 for a call in an unknown encoding. */
    bool is_call = request_has_type(request, JSON_TYPE) || request_has_type(request, PROTOBUF_TYPE);
    if (status == 413 && is_call)
        status = 429;
    if (status == 415 && (is_call || !strcmp(request->method, "GET")))
        status = 501;

    SCOPED(json_deinit) struct json json;
    json_init(&json, reply_begin(request, status, JSON_TYPE));
    json_begin_object(&json);
    json_key(&json, "code"), json_string(&json, codes[err->code]);
    json_key(&json, "message"), json_string(&json, err->message);
    json_end_object(&json);
}

void *connect_messages(struct arena *arena, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **pointers = arena_array(arena, count, sizeof(*pointers));
    char *messages = arena_array(arena, count, type->sizeof_message);
    if (!pointers || !messages)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        pointers[i] = messages + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

Pyroscope__LabelPair **connect_labels(struct arena *arena, struct labels labels)
{
    Pyroscope__LabelPair **pairs =
        connect_messages(arena, &pyroscope__label_pair__descriptor, labels.count);
    for (size_t i = 0; pairs && i < labels.count; i++) {
        pairs[i]->name = bytes_of_text(labels.items[i].key);
        pairs[i]->value = bytes_of_text(labels.items[i].value);
    }
    return pairs;
}
