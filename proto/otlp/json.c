/* OTLP's JSON is turned into protobuf and back, so that one decoder and one encoder serve both. */
#include "proto/otlp/decoder.h"

static const struct field_rule rules[] = {
    {.name = "profile_id", .form = BYTES_HEX},
    {.name = "trace_id", .form = BYTES_HEX},
    {.name = "span_id", .form = BYTES_HEX},
    {.name = "array_value", .form = BYTES_MESSAGE, .type = &otlp__array_value__descriptor},
    {.name = "kvlist_value", .form = BYTES_MESSAGE, .type = &otlp__key_value_list__descriptor},
    {.name = "string_table", .form = BYTES_TEXT},
    {.name = "string_value", .form = BYTES_TEXT},
    {.name = "key", .form = BYTES_TEXT},
    {.name = "name", .form = BYTES_TEXT},
    {.name = "version", .form = BYTES_TEXT},
    {.name = "schema_url", .form = BYTES_TEXT},
    {.name = "type", .form = BYTES_TEXT},
    {.name = "id_keys", .form = BYTES_TEXT},
    {.name = "description_keys", .form = BYTES_TEXT},
    {.name = "original_payload_format", .form = BYTES_TEXT},
    {.name = "error_message", .form = BYTES_TEXT},
    {.name = "samples", .old_name = "sample"},
    {.name = "lines", .old_name = "line"},
    {0},
};

struct names_seen {
    bool of_1_8, of_1_7;
};

static void note_name(void *context, struct text name)
{
    static const char *const too_old[] = {
        "timeNanos",       "time_nanos",       "durationNanos",       "duration_nanos",
        "locationsLength", "locations_length", "locationsStartIndex", "locations_start_index",
    };
    struct names_seen *seen = context;
    if (text_is(name, "sample") || text_is(name, "line"))
        seen->of_1_8 = true;
    for (size_t i = 0; i < ARRAY_SIZE(too_old); i++)
        seen->of_1_7 |= text_is(name, too_old[i]);
}

struct error *otlp_decode_json(struct arena *arena, struct text request, size_t limit,
                               struct batch *batch)
{
    struct names_seen seen = {0};
    struct text binary;
    struct error *err =
        message_transcode_json(arena, &otlp__export_profiles_service_request_v18__descriptor, rules,
                               request, note_name, &seen, &binary);
    if (seen.of_1_7) {
        error_destroy(err);
        return otlp_too_old();
    }
    if (err || (err = otlp_decode_protobuf(arena, binary, limit, 1 << REVISION_1_8, batch)))
        return err;
    arena_release(arena, (void *)binary.data, binary.size);
    /* 1.9 has the same names as 1.10. */
    batch->revision = seen.of_1_8 ? REVISION_1_8 : REVISION_1_10;
    return NULL;
}

struct error *otlp_to_json(struct arena *arena, const ProtobufCMessageDescriptor *type,
                           struct text *message)
{
    struct buffer out = {.arena = arena};
    struct sink sink = sink_to_buffer(&out);
    SCOPED(json_deinit) struct json json;
    json_init(&json, &sink);
    message_write_encoded_json(type, rules, *message, &json);
    *message = (struct text){out.data, out.size};
    return sink_finish(&sink);
}
