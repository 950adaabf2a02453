/* What reading and writing messages as JSON have in common. Private to this folder. */
#pragma once

#include "proto/protobuf/message.h"
#include "proto/protobuf/wire.h"

/* Never NULL: a field without a rule has the standard one. */
static inline const struct field_rule *rule_of(const struct field_rule *rules,
                                               const ProtobufCFieldDescriptor *field)
{
    static const struct field_rule standard = {0}, string = {.form = BYTES_TEXT};
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return &string;
    bool is_bytes = field->type == PROTOBUF_C_TYPE_BYTES;
    for (; rules && rules->name; rules++)
        if ((is_bytes || rules->is_strict) && !strcmp(rules->name, field->name))
            return rules;
    return &standard;
}

/* The message that a field holds, or NULL. */
static inline const ProtobufCMessageDescriptor *type_of(const ProtobufCFieldDescriptor *field,
                                                        const struct field_rule *rule)
{
    return field->type == PROTOBUF_C_TYPE_MESSAGE ? field->descriptor : rule->type;
}

static inline enum wire_type wire_type_of(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return WIRE_BYTES;
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return WIRE_FIXED64;
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_SFIXED32:
    case PROTOBUF_C_TYPE_FLOAT:
        return WIRE_FIXED32;
    default:
        return WIRE_VARINT;
    }
}

/* What the integer types are. */
struct integer_kind {
    bool is_signed, is_wide, is_zigzag;
};

static inline struct integer_kind integer_kind_of(const ProtobufCFieldDescriptor *field)
{
    static const struct integer_kind kinds[PROTOBUF_C_TYPE_MESSAGE + 1] = {
        [PROTOBUF_C_TYPE_INT32] = {.is_signed = true},
        [PROTOBUF_C_TYPE_ENUM] = {.is_signed = true},
        [PROTOBUF_C_TYPE_SFIXED32] = {.is_signed = true},
        [PROTOBUF_C_TYPE_SINT32] = {.is_signed = true, .is_zigzag = true},
        [PROTOBUF_C_TYPE_INT64] = {.is_signed = true, .is_wide = true},
        [PROTOBUF_C_TYPE_SFIXED64] = {.is_signed = true, .is_wide = true},
        [PROTOBUF_C_TYPE_SINT64] = {.is_signed = true, .is_wide = true, .is_zigzag = true},
        [PROTOBUF_C_TYPE_UINT64] = {.is_wide = true},
        [PROTOBUF_C_TYPE_FIXED64] = {.is_wide = true},
    };
    return kinds[field->type];
}

#define JSON_NAME_SIZE 64

/* The field's name in lowerCamelCase. */
static inline struct text json_name_of(const ProtobufCFieldDescriptor *field,
                                       char room[JSON_NAME_SIZE])
{
    size_t size = 0;
    for (const char *at = field->name; *at && size < JSON_NAME_SIZE; at++) {
        bool is_initial = at > field->name && at[-1] == '_' && *at >= 'a' && *at <= 'z';
        if (*at != '_')
            room[size++] = is_initial ? (char)(*at - 'a' + 'A') : *at;
    }
    return (struct text){room, size};
}
