/* Turns JSON into a message's binary encoding as yajl parses it, guided by the descriptors. */
#include "model/value.h"
#include "proto/json/parser.h"
#include "proto/protobuf/message_json.h"

#include <endian.h>
#include <math.h>
#include <nettle/base64.h>
#include <stdlib.h>

/* A level of a value takes up to four of JSON, and the rest of a request takes a few more. */
#define MAX_DEPTH (4 * VALUE_MAX_DEPTH + 16)

/* An object or an array that is open. */
struct level {
    const ProtobufCMessageDescriptor *type; /* of an object, unless it is being skipped */
    const ProtobufCFieldDescriptor *field;  /* of the values that come next; NULL skips them */
    const struct field_rule *rule;
    bool is_array;
    bool is_strict; /* it lies in a field with such a rule */
    size_t start;   /* of its contents in the output, if they follow a length; else 0 */
};

struct reader {
    const ProtobufCMessageDescriptor *type;
    const struct field_rule *rules;
    void (*other_name)(void *context, struct text name);
    void *context;
    struct buffer out;
    struct error *error;
    size_t depth;
    struct level levels[MAX_DEPTH + 1]; /* the first stands for what is outside the root */
};

/* Notes that a value does not suit its field. Parsing goes on, for the sake of `other_name`. */
static int mismatch(struct reader *reader, const char *wanted)
{
    if (reader->error)
        return true;
    struct buffer path = {.arena = reader->out.arena};
    for (size_t i = 1; i <= reader->depth; i++) {
        char room[JSON_NAME_SIZE];
        if (reader->levels[i].is_array)
            continue;
        buffer_append_string(&path, path.size ? "." : "");
        buffer_append_text(&path, json_name_of(reader->levels[i].field, room));
    }
    struct text name = path.size ? buffer_text(&path) : TEXT("the JSON");
    reader->error = error_new(ERROR_INVALID, "%.*s must be %s", TEXT_ARGS(name), wanted);
    return true;
}

/* It outweighs a mismatch, since what is not understood may be what explains that. */
static int unknown(struct reader *reader, const char *what, struct text name)
{
    error_destroy(reader->error);
    reader->error = error_new(ERROR_UNSUPPORTED, "the %s '%.*s' is not known here", what,
                              TEXT_ARGS(text_truncate(name, 100)));
    return false;
}

static const char *describe(const struct level *level)
{
    static const char *const forms[] = {
        [BYTES_BASE64] = "a string in base64",
        [BYTES_TEXT] = "a string",
        [BYTES_HEX] = "a string of hexadecimal digits",
    };
    const ProtobufCFieldDescriptor *field = level->field;
    if (field->label == PROTOBUF_C_LABEL_REPEATED && !level->is_array)
        return "an array";
    if (type_of(field, level->rule))
        return "an object";
    if (wire_type_of(field) == WIRE_BYTES)
        return forms[level->rule->form];
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        return "true or false";
    if (field->type == PROTOBUF_C_TYPE_DOUBLE || field->type == PROTOBUF_C_TYPE_FLOAT)
        return "a number";
    struct integer_kind kind = integer_kind_of(field);
    if (kind.is_signed)
        return kind.is_wide ? "a 64-bit integer" : "a 32-bit integer";
    return kind.is_wide ? "an unsigned 64-bit integer" : "an unsigned 32-bit integer";
}

static struct level *top(struct reader *reader)
{
    return &reader->levels[reader->depth];
}

/* Refuses the value at hand, unless it is being skipped. */
static int unsuitable(struct reader *reader)
{
    if (!reader->depth)
        return mismatch(reader, "an object");
    return !top(reader)->field || mismatch(reader, describe(top(reader)));
}

/* Whether one value of a field may come now. */
static bool takes_value(const struct level *level)
{
    return level->field && level->is_array == (level->field->label == PROTOBUF_C_LABEL_REPEATED);
}

/* Starts a field whose length is not known yet. Most lengths take one byte. */
static size_t open_field(struct reader *reader, const ProtobufCFieldDescriptor *field)
{
    wire_append_tag(&reader->out, field->id, WIRE_BYTES);
    wire_append_varint(&reader->out, 0);
    return reader->out.size;
}

static void close_field(struct reader *reader, size_t start)
{
    struct buffer *out = &reader->out;
    size_t size = out->size - start;
    wire_append_varint(out, size);
    if (out->failed)
        return;
    char length[10];
    size_t length_size = out->size - start - size;
    memcpy(length, out->data + start + size, length_size);
    if (length_size > 1)
        memmove(out->data + start - 1 + length_size, out->data + start, size);
    memcpy(out->data + start - 1, length, length_size);
    out->size--;
}

static int push(struct reader *reader, struct level level)
{
    if (reader->depth == MAX_DEPTH) {
        error_destroy(reader->error);
        reader->error = value_too_deep();
        return false;
    }
    const struct level *outer = top(reader);
    level.is_strict = outer->is_strict || (outer->rule && outer->rule->is_strict);
    reader->levels[++reader->depth] = level;
    return !reader->out.failed;
}

static int on_object(void *context)
{
    struct reader *reader = context;
    struct level *level = top(reader), inner = {.type = reader->depth ? NULL : reader->type};
    if (takes_value(level) && (inner.type = type_of(level->field, level->rule)))
        inner.start = open_field(reader, level->field);
    else if (reader->depth)
        unsuitable(reader);
    return push(reader, inner);
}

static int on_array(void *context)
{
    struct reader *reader = context;
    struct level *level = top(reader), inner = {.is_array = true};
    if (level->field && level->field->label == PROTOBUF_C_LABEL_REPEATED && !level->is_array) {
        inner.field = level->field;
        inner.rule = level->rule;
        if (wire_type_of(level->field) != WIRE_BYTES)
            inner.start = open_field(reader, level->field);
    } else {
        unsuitable(reader);
    }
    return push(reader, inner);
}

static int on_end(void *context)
{
    struct reader *reader = context;
    if (top(reader)->start)
        close_field(reader, top(reader)->start);
    reader->depth--;
    return !reader->out.failed;
}

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *type,
                                                  struct text name)
{
    for (unsigned i = 0; name.size && i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        char room[JSON_NAME_SIZE];
        if (field->name[0] == name.data[0] &&
            (text_equal(name, json_name_of(field, room)) || text_is(name, field->name)))
            return field;
    }
    return NULL;
}

static int on_key(void *context, const unsigned char *data, size_t size)
{
    struct reader *reader = context;
    struct level *level = top(reader);
    struct text name = {(const char *)data, size};
    if (!level->type)
        return true;
    level->field = find_field(level->type, name);
    if (!level->field && reader->other_name)
        reader->other_name(reader->context, name);
    for (const struct field_rule *rule = reader->rules; !level->field && rule && rule->name; rule++)
        if (rule->old_name && text_is(name, rule->old_name))
            level->field = find_field(level->type, text_of(rule->name));
    level->rule = level->field ? rule_of(reader->rules, level->field) : NULL;
    return level->field || !level->is_strict || unknown(reader, "field", name);
}

/* Writes a scalar from its bits. */
static int put_scalar(struct reader *reader, uint64_t bits)
{
    const struct level *level = top(reader);
    enum wire_type type = wire_type_of(level->field);
    if (!level->is_array)
        wire_append_tag(&reader->out, level->field->id, type);
    if (type == WIRE_VARINT)
        wire_append_varint(&reader->out, bits);
    else
        buffer_append(&reader->out, &(uint64_t){htole64(bits)}, type == WIRE_FIXED64 ? 8 : 4);
    return !reader->out.failed;
}

static bool parse_real(struct text text, double *number)
{
    char digits[512], *end;
    if (!text.size || text.size >= sizeof(digits))
        return false;
    *(char *)mempcpy(digits, text.data, text.size) = '\0';
    *number = strtod(digits, &end);
    return end == digits + text.size;
}

static bool parse_integer(struct text text, __int128 *number)
{
    bool is_negative = text.size && text.data[0] == '-';
    size_t at = is_negative;
    for (*number = 0; at < text.size && at < 30 && (unsigned)(text.data[at] - '0') < 10; at++)
        *number = *number * 10 + (text.data[at] - '0');
    *number = is_negative ? -*number : *number;
    if (at == text.size)
        return at > is_negative;

    /* Such as 1e3 or 5.0, while that is exact. */
    double real;
    if (!parse_real(text, &real) || !(fabs(real) <= 0x1p53) || real != trunc(real))
        return false;
    *number = (int64_t)real;
    return true;
}

static int put_number(struct reader *reader, struct text text)
{
    const ProtobufCFieldDescriptor *field = top(reader)->field;
    if (field->type == PROTOBUF_C_TYPE_DOUBLE || field->type == PROTOBUF_C_TYPE_FLOAT) {
        union {
            double real;
            float single;
            uint64_t bits;
            uint32_t low_bits;
        } number;
        if (!parse_real(text, &number.real))
            return unsuitable(reader);
        if (field->type == PROTOBUF_C_TYPE_DOUBLE)
            return put_scalar(reader, number.bits);
        number.single = (float)number.real;
        return put_scalar(reader, number.low_bits);
    }

    struct integer_kind kind = integer_kind_of(field);
    __int128 number, end = (__int128)1 << ((kind.is_wide ? 64 : 32) - kind.is_signed);
    if (field->type == PROTOBUF_C_TYPE_BOOL || wire_type_of(field) == WIRE_BYTES ||
        !parse_integer(text, &number) || number >= end || number < (kind.is_signed ? -end : 0))
        return unsuitable(reader);
    if (kind.is_zigzag)
        number = number < 0 ? -2 * number - 1 : 2 * number;
    return put_scalar(reader, (uint64_t)number);
}

/* In either alphabet, padded or not. */
static bool decode_base64(struct text text, char *bytes, size_t *size)
{
    struct base64_decode_ctx state;
    if (memchr(text.data, '-', text.size) || memchr(text.data, '_', text.size))
        base64url_decode_init(&state);
    else
        base64_decode_init(&state);
    return base64_decode_update(&state, size, (uint8_t *)bytes, text.size, text.data) &&
           (base64_decode_final(&state) || text.size % 4 > 1);
}

static int put_bytes(struct reader *reader, struct text text)
{
    const struct level *level = top(reader);
    if (level->rule->form == BYTES_TEXT) {
        wire_append_bytes(&reader->out, level->field->id, text);
        return !reader->out.failed;
    }
    size_t start = open_field(reader, level->field), size = text.size / 2;
    char *bytes = buffer_extend(&reader->out, BASE64_DECODE_LENGTH(text.size));
    if (!bytes)
        return false;
    /* Generic encoders write ids in base64. Ids of 8 and 16 bytes then end in padding. */
    bool is_hex = level->rule->form == BYTES_HEX && !text_ends_with(text, "=");
    bool is_valid = is_hex ? text_from_hex(text, bytes) : decode_base64(text, bytes, &size);
    reader->out.size = start + (is_valid ? size : 0);
    close_field(reader, start);
    return is_valid ? !reader->out.failed : unsuitable(reader);
}

static int on_string(void *context, const unsigned char *data, size_t size)
{
    struct reader *reader = context;
    const struct level *level = top(reader);
    struct text text = {(const char *)data, size};
    if (!takes_value(level) || type_of(level->field, level->rule))
        return unsuitable(reader);
    if (wire_type_of(level->field) == WIRE_BYTES)
        return put_bytes(reader, text);
    if (level->field->type == PROTOBUF_C_TYPE_ENUM) {
        const ProtobufCEnumDescriptor *names = level->field->descriptor;
        for (unsigned i = 0; i < names->n_values; i++)
            if (text_is(text, names->values[i].name))
                return put_scalar(reader, (uint64_t)names->values[i].value);
        if (level->rule->is_strict && !parse_integer(text, &(__int128){0}))
            return unknown(reader, level->field->name, text);
    }
    return put_number(reader, text);
}

static int on_number(void *context, const char *data, size_t size)
{
    struct reader *reader = context;
    if (!takes_value(top(reader)))
        return unsuitable(reader);
    return put_number(reader, (struct text){data, size});
}

static int on_boolean(void *context, int value)
{
    struct reader *reader = context;
    if (!takes_value(top(reader)) || top(reader)->field->type != PROTOBUF_C_TYPE_BOOL)
        return unsuitable(reader);
    return put_scalar(reader, value != 0);
}

static int on_null(void *context)
{
    struct reader *reader = context;
    return (reader->depth && !top(reader)->is_array) || unsuitable(reader);
}

static void parse(struct reader *reader, struct text json)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    struct error *err = json_parse(reader->out.arena, &callbacks, reader, json);
    if (reader->error)
        error_destroy(err);
    else
        reader->error = err;
}

struct error *message_transcode_json(struct arena *arena, const ProtobufCMessageDescriptor *type,
                                     const struct field_rule *rules, struct text json,
                                     void (*other_name)(void *context, struct text name),
                                     void *context, struct text *binary)
{
    struct reader reader = {.type = type,
                            .rules = rules,
                            .other_name = other_name,
                            .context = context,
                            .out.arena = arena};
    parse(&reader, json);
    if (reader.error || reader.out.failed)
        return reader.error ? reader.error : buffer_error(&reader.out);

    binary->size = reader.out.size;
    binary->data = arena_resize(arena, reader.out.data, reader.out.capacity, reader.out.size);
    return binary->data ? NULL : arena_error(arena);
}

struct error *message_read_json(struct arena *arena, const ProtobufCMessageDescriptor *type,
                                const struct field_rule *rules, struct text json, void *message)
{
    struct text binary = {0};
    struct error *err = message_transcode_json(arena, type, rules, json, NULL, NULL, &binary);
    if (err)
        return err;
    err = message_unpack(arena, type, binary, message);
    arena_release(arena, (void *)binary.data, binary.size);
    return err;
}
