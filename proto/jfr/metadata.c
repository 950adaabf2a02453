/* The metadata is a table of strings, then a tree of elements like XML's. Only the elements `class`
 * and their `field`s matter here. */
#include "proto/jfr/chunk.h"

#include <ctype.h>

#define MAX_DEPTH 16

struct metadata {
    struct jfr_cursor *cursor;
    VECTOR(struct text) strings;
};

static struct text read_name(struct metadata *metadata)
{
    uint64_t index = jfr_read_varint(metadata->cursor);
    if (index < metadata->strings.count)
        return metadata->strings.items[index];
    jfr_fail(metadata->cursor, "the metadata refers to a string that it lacks");
    return (struct text){0};
}

static uint64_t id_of(struct text digits)
{
    uint64_t id = 0;
    for (size_t i = 0; i < MIN(digits.size, 20) && isdigit((unsigned char)digits.data[i]); i++)
        id = id * 10 + (uint64_t)(digits.data[i] - '0');
    return id;
}

static enum jfr_encoding encoding_of(struct text name)
{
    static const struct {
        const char *name;
        enum jfr_encoding encoding;
    } primitives[] = {
        {"boolean", JFR_BYTE}, {"byte", JFR_BYTE},     {"char", JFR_VARINT},
        {"short", JFR_VARINT}, {"int", JFR_VARINT},    {"long", JFR_VARINT},
        {"float", JFR_FLOAT},  {"double", JFR_DOUBLE}, {"java.lang.String", JFR_STRING}};
    for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
        if (text_is(name, primitives[i].name))
            return primitives[i].encoding;
    return JFR_RECORD;
}

/* `owner` is the class that the element is a child of, or NULL. False if there was no memory. */
static bool read_element(struct metadata *metadata, struct jfr_type *owner, unsigned depth)
{
    struct jfr_cursor *cursor = metadata->cursor;
    struct jfr_chunk *chunk = cursor->chunk;
    if (depth > MAX_DEPTH)
        jfr_fail(cursor, "the metadata is nested too deeply");
    struct text element = read_name(metadata);
    struct jfr_type type = {0};
    struct jfr_field field = {0};
    for (size_t count = jfr_read_count(cursor); count-- && !chunk->fault;) {
        struct text key = read_name(metadata);
        struct text value = read_name(metadata);
        if (text_is(key, "name"))
            type.name = field.name = value;
        else if (text_is(key, "id"))
            type.id = id_of(value);
        else if (text_is(key, "class"))
            field.type_id = id_of(value);
        else if (text_is(key, "constantPool"))
            field.is_constant = text_is(value, "true");
        else if (text_is(key, "dimension"))
            field.is_array = id_of(value);
    }
    if (owner && text_is(element, "field") && !vector_push(chunk->arena, &owner->fields, field))
        return false;

    bool is_class = text_is(element, "class");
    for (size_t count = jfr_read_count(cursor); count-- && !chunk->fault;)
        if (!read_element(metadata, is_class ? &type : NULL, depth + 1))
            return false;
    if (!is_class)
        return true;
    type.encoding = encoding_of(type.name);
    return map_put(chunk->arena, &chunk->type_index, map_key(type.id, 0),
                   (uint32_t)chunk->types.count) &&
           vector_push(chunk->arena, &chunk->types, type);
}

bool jfr_read_metadata(struct jfr_cursor *cursor)
{
    struct jfr_chunk *chunk = cursor->chunk;
    struct metadata metadata = {.cursor = cursor};
    for (int i = 0; i < 3; i++) /* its time, its duration and its number */
        jfr_read_varint(cursor);
    for (size_t count = jfr_read_count(cursor); count-- && !chunk->fault;)
        if (!vector_push(chunk->arena, &metadata.strings, jfr_read_string(cursor, chunk->arena)))
            return false;
    if (!read_element(&metadata, NULL, 0) || chunk->arena->failure)
        return false;

    vector_each (type, &chunk->types) {
        type->is_flat = type->encoding == JFR_RECORD && type->fields.count &&
                        type->fields.count <= JFR_MAX_FIELDS;
        vector_each (field, &type->fields) {
            if (!(field->type = jfr_type_by_id(chunk, field->type_id)))
                jfr_fail(cursor, "a field has a type that the metadata lacks");
            else if (field->is_array ||
                     (!field->is_constant && field->type->encoding != JFR_VARINT))
                type->is_flat = false;
        }
    }
    chunk->string_type = jfr_type_by_name(chunk, "java.lang.String");
    return true;
}
