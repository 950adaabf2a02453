/* Turns a message's binary encoding into JSON, guided by the descriptors. */
#include "proto/protobuf/message_json.h"

#include <endian.h>
#include <nettle/base64.h>
#include <unistr.h>
#include <yajl/yajl_gen.h>

static void write_integer(const ProtobufCFieldDescriptor *field, uint64_t bits, struct json *json)
{
    struct integer_kind kind = integer_kind_of(field);
    if (kind.is_zigzag)
        bits = bits >> 1 ^ -(bits & 1);
    if (!kind.is_wide) {
        json_integer(json, kind.is_signed ? (int64_t)(int32_t)bits : (int64_t)(uint32_t)bits);
        return;
    }
    bool is_negative = kind.is_signed && (int64_t)bits < 0;
    char quoted[24], *first = quoted + sizeof(quoted);
    uint64_t rest = is_negative ? -bits : bits;
    *--first = '"';
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (is_negative)
        *--first = '-';
    *--first = '"';
    json_raw(json, (struct text){first, (size_t)(quoted + sizeof(quoted) - first)});
}

static void write_scalar(const ProtobufCFieldDescriptor *field, uint64_t bits, struct json *json)
{
    const ProtobufCEnumValue *named = NULL;
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        named = protobuf_c_enum_descriptor_get_value(field->descriptor, (int)bits);
    double real;
    float single;
    memcpy(&real, &bits, sizeof(real));
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof(single));

    if (named)
        json_string(json, named->name);
    else if (field->type == PROTOBUF_C_TYPE_BOOL)
        json_bool(json, bits);
    else if (field->type == PROTOBUF_C_TYPE_DOUBLE || field->type == PROTOBUF_C_TYPE_FLOAT)
        json_double(json, field->type == PROTOBUF_C_TYPE_DOUBLE ? real : single);
    else
        write_integer(field, bits, json);
}

/* One, or several if they are packed. */
static void write_scalars(const ProtobufCFieldDescriptor *field, struct text data,
                          struct json *json)
{
    enum wire_type type = wire_type_of(field);
    size_t width = type == WIRE_FIXED64 ? 8 : 4;
    for (const char *at = data.data, *end = at + data.size; at && at < end;) {
        uint64_t bits = 0;
        if (type == WIRE_VARINT) {
            at = wire_varint(at, end, &bits);
        } else {
            memcpy(&bits, at, MIN(width, (size_t)(end - at)));
            bits = le64toh(bits);
            at += width;
        }
        write_scalar(field, bits, json);
    }
}

static void write_base64(struct text bytes, struct json *json)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    size_t size = BASE64_ENCODE_RAW_LENGTH(bytes.size);
    char *text = arena_alloc(&arena, size);
    if (!text) {
        sink_fail(json->sink, arena_error(&arena));
        return;
    }
    base64_encode_raw(text, bytes.size, (const uint8_t *)bytes.data);
    json_text(json, (struct text){text, size});
}

/* json_text would mend a NUL, which JSON can hold. */
static void write_text(struct text text, struct json *json)
{
    const uint8_t *data = (const uint8_t *)text.data;
    if (memchr(data, 0, text.size) && !u8_check(data, text.size) && !json->sink->error)
        yajl_gen_string(json->generator, data, text.size);
    else
        json_text(json, text);
}

/* With a generator of its own, since one cannot nest as deep as values may. */
static void write_apart(const ProtobufCMessageDescriptor *type, const struct field_rule *rules,
                        struct text data, struct json *json)
{
    json_raw(json, TEXT(""));
    SCOPED(json_deinit) struct json inner;
    json_init(&inner, json->sink);
    message_write_encoded_json(type, rules, data, &inner);
}

static void write_value(const ProtobufCFieldDescriptor *field, const struct field_rule *rule,
                        const struct field_rule *rules, struct text data, struct json *json)
{
    if (wire_type_of(field) != WIRE_BYTES)
        write_scalars(field, data, json);
    else if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        message_write_encoded_json(field->descriptor, rules, data, json);
    else if (rule->form == BYTES_MESSAGE)
        write_apart(rule->type, rules, data, json);
    else if (rule->form == BYTES_TEXT)
        write_text(data, json);
    else if (rule->form == BYTES_HEX)
        json_hex(json, data);
    else
        write_base64(data, json);
}

void message_write_encoded_json(const ProtobufCMessageDescriptor *type,
                                const struct field_rule *rules, struct text data, struct json *json)
{
    json_begin_object(json);
    struct wire wire = {.rest = data};
    struct wire_field sent;
    for (bool more = wire_next(&wire, &sent); more && !json->sink->error;) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, sent.number);
        if (!field) {
            more = wire_next(&wire, &sent);
            continue;
        }
        const struct field_rule *rule = rule_of(rules, field);
        bool is_repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        char room[JSON_NAME_SIZE];
        json_text(json, json_name_of(field, room));
        if (is_repeated)
            json_begin_array(json);
        do
            write_value(field, rule, rules, sent.value, json);
        while ((more = wire_next(&wire, &sent)) && is_repeated && sent.number == field->id);
        if (is_repeated)
            json_end_array(json);
    }
    json_end_object(json);
}
