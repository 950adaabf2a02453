#include "proto/otlp/any_value.h"

#include "base/vector.h"
#include "proto/compression/compression.h"
#include "proto/protobuf/message.h"

static struct error *read_value(struct value_reader *reader, const Otlp__AnyValue *message,
                                int depth, struct value *value);

struct error *value_resolve(struct value_reader *reader, const char *field, int32_t index,
                            struct text *string)
{
    if (!reader->strings || (uint32_t)index >= reader->string_count) {
        *string = (struct text){0};
        reader->bad_field = field;
        reader->bad_index = index;
        return NULL;
    }
    *string = reader->strings[index];
    reader->size += string->size;
    if (reader->size > reader->limit)
        return request_too_large(reader->limit, " once its string references are resolved");
    return NULL;
}

static struct error *copy_bytes(struct arena *arena, ProtobufCBinaryData bytes, struct text *copy)
{
    *copy = (struct text){arena_copy(arena, bytes.data, bytes.len), bytes.len};
    return copy->data ? NULL : arena_error(arena);
}

static struct error *read_member(struct value_reader *reader, const Otlp__KeyValue *message,
                                 int depth, struct value_member *member)
{
    struct error *err =
        message->key.len || !message->key_strindex
            ? copy_bytes(reader->arena, message->key, &member->key)
            : value_resolve(reader, "key_strindex", message->key_strindex, &member->key);
    return err ? err : read_value(reader, message->value, depth, &member->value);
}

static struct error *read_members(struct value_reader *reader, ProtobufCBinaryData encoded,
                                  int depth, struct value *value)
{
    if (depth == VALUE_MAX_DEPTH)
        return value_too_deep();
    Otlp__ArrayValue *array = NULL;
    Otlp__KeyValueList *map = NULL;
    struct text data = text_of_bytes(encoded);
    bool is_array = value->type == VALUE_ARRAY;
    struct error *err =
        is_array ? message_unpack(reader->arena, &otlp__array_value__descriptor, data, &array)
                 : message_unpack(reader->arena, &otlp__key_value_list__descriptor, data, &map);
    if (err)
        return err;
    if (depth) /* the level above made this copy, and each level would keep one */
        arena_release(reader->arena, encoded.data, encoded.len);

    size_t count = is_array ? array->n_values : map->n_values;
    struct value_member *members = arena_array(reader->arena, count, sizeof(*members));
    if (!members)
        return arena_error(reader->arena);
    value->members.items = members;
    value->members.count = count;
    for (size_t i = 0; i < count && !err; i++)
        err = is_array ? read_value(reader, array->values[i], depth + 1, &members[i].value)
                       : read_member(reader, map->values[i], depth + 1, &members[i]);
    return err;
}

static struct error *read_value(struct value_reader *reader, const Otlp__AnyValue *message,
                                int depth, struct value *value)
{
    *value = (struct value){0};
    switch (message ? message->value_case : OTLP__ANY_VALUE__VALUE__NOT_SET) {
    case OTLP__ANY_VALUE__VALUE_STRING_VALUE:
        value->type = VALUE_STRING;
        return copy_bytes(reader->arena, message->string_value, &value->text);
    case OTLP__ANY_VALUE__VALUE_STRING_VALUE_STRINDEX:
        value->type = VALUE_STRING;
        return value_resolve(reader, "string_value_strindex", message->string_value_strindex,
                             &value->text);
    case OTLP__ANY_VALUE__VALUE_BYTES_VALUE:
        value->type = VALUE_BYTES;
        return copy_bytes(reader->arena, message->bytes_value, &value->text);
    case OTLP__ANY_VALUE__VALUE_BOOL_VALUE:
        *value = (struct value){.type = VALUE_BOOL, .boolean = message->bool_value};
        return NULL;
    case OTLP__ANY_VALUE__VALUE_INT_VALUE:
        *value = value_of_integer(message->int_value);
        return NULL;
    case OTLP__ANY_VALUE__VALUE_DOUBLE_VALUE:
        *value = (struct value){.type = VALUE_DOUBLE, .real = message->double_value};
        return NULL;
    case OTLP__ANY_VALUE__VALUE_ARRAY_VALUE:
        value->type = VALUE_ARRAY;
        return read_members(reader, message->array_value, depth, value);
    case OTLP__ANY_VALUE__VALUE_KVLIST_VALUE:
        value->type = VALUE_MAP;
        return read_members(reader, message->kvlist_value, depth, value);
    default:
        return NULL;
    }
}

struct error *value_from_message(struct value_reader *reader, const Otlp__AnyValue *message,
                                 struct value *value)
{
    return read_value(reader, message, 0, value);
}

struct error *value_member_from_message(struct value_reader *reader, const Otlp__KeyValue *message,
                                        struct value_member *member)
{
    return read_member(reader, message, 0, member);
}

struct error *value_decode(struct arena *arena, struct text encoded, struct value *value)
{
    Otlp__AnyValue *message;
    struct error *err = message_unpack(arena, &otlp__any_value__descriptor, encoded, &message);
    return err ? err : value_from_message(&(struct value_reader){.arena = arena}, message, value);
}

struct error *value_append_member(struct buffer *out, uint32_t number, struct text key,
                                  const struct value *value)
{
    Otlp__AnyValue held;
    Otlp__KeyValue message = OTLP__KEY_VALUE__INIT;
    message.key = bytes_of_text(key);
    message.value = &held;
    struct error *err = value_to_message(out->arena, value, &held);
    if (!err)
        message_append(out, number, &message.base);
    return err;
}

static struct error *encode_members(struct arena *arena, const struct value *value,
                                    ProtobufCBinaryData *encoded)
{
    enum {
        VALUES = 1 /* the only field of an ArrayValue or a KeyValueList */
    };
    struct buffer out = {.arena = arena};
    vector_each (member, &value->members) {
        Otlp__AnyValue item;
        struct error *err = value->type == VALUE_MAP
                                ? value_append_member(&out, VALUES, member->key, &member->value)
                                : value_to_message(arena, &member->value, &item);
        if (err)
            return err;
        if (value->type == VALUE_ARRAY)
            message_append(&out, VALUES, &item.base);
    }
    *encoded = bytes_of_text(buffer_text(&out));
    return buffer_error(&out);
}

struct error *value_to_message(struct arena *arena, const struct value *value,
                               Otlp__AnyValue *message)
{
    otlp__any_value__init(message);
    switch (value->type) {
    case VALUE_EMPTY:
        break;
    case VALUE_STRING:
        message->value_case = OTLP__ANY_VALUE__VALUE_STRING_VALUE;
        message->string_value = bytes_of_text(value->text.size ? value->text : TEXT(""));
        break;
    case VALUE_BYTES:
        message->value_case = OTLP__ANY_VALUE__VALUE_BYTES_VALUE;
        message->bytes_value = bytes_of_text(value->text.size ? value->text : TEXT(""));
        break;
    case VALUE_BOOL:
        message->value_case = OTLP__ANY_VALUE__VALUE_BOOL_VALUE;
        message->bool_value = value->boolean;
        break;
    case VALUE_INT:
        message->value_case = OTLP__ANY_VALUE__VALUE_INT_VALUE;
        message->int_value = value->integer;
        break;
    case VALUE_DOUBLE:
        message->value_case = OTLP__ANY_VALUE__VALUE_DOUBLE_VALUE;
        message->double_value = value->real;
        break;
    case VALUE_ARRAY:
        message->value_case = OTLP__ANY_VALUE__VALUE_ARRAY_VALUE;
        return encode_members(arena, value, &message->array_value);
    case VALUE_MAP:
        message->value_case = OTLP__ANY_VALUE__VALUE_KVLIST_VALUE;
        return encode_members(arena, value, &message->kvlist_value);
    }
    return NULL;
}

struct error *value_encode(struct arena *arena, const struct value *value, struct text *encoded)
{
    Otlp__AnyValue message;
    struct error *err = value_to_message(arena, value, &message);
    return err ? err : message_pack(arena, &message.base, encoded);
}
