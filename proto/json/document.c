#include "proto/json/document.h"

#include "base/units.h"
#include "base/vector.h"
#include "proto/json/parser.h"

/* An integer of so many digits is exact as a double. */
#define EXACT_DIGITS 15

struct reader {
    struct arena *arena;
    struct text json;
    VECTOR(struct json_node) nodes;
    u32_vector open; /* the arrays and objects that the parser is in */
    struct error *error;
};

static bool add(struct reader *reader, struct json_node node)
{
    if (reader->open.count)
        reader->nodes.items[*vector_last(&reader->open)].size++;
    return vector_push(reader->arena, &reader->nodes, node);
}

static int on_null(void *reader)
{
    return add(reader, (struct json_node){.type = JSON_NULL});
}

static int on_boolean(void *reader, int value)
{
    return add(reader, (struct json_node){.type = JSON_BOOLEAN, .size = value != 0});
}

static int on_number(void *context, const char *digits, size_t size)
{
    struct reader *reader = context;
    struct json_node node = {.type = JSON_NUMBER};
    size_t at = 0;
    for (; at < MIN(size, EXACT_DIGITS) && digits[at] >= '0' && digits[at] <= '9'; at++)
        node.number = node.number * 10 + (digits[at] - '0');
    struct error *err = at < size ? parse_number((struct text){digits, size}, &node.number) : NULL;
    if (err)
        reader->error = error_new(ERROR_INVALID, "the number %.*s is out of range",
                                  TEXT_ARGS(text_truncate((struct text){digits, size}, 40)));
    error_destroy(err);
    return !reader->error && add(reader, node);
}

static int on_string(void *context, const unsigned char *bytes, size_t size)
{
    struct reader *reader = context;
    const char *string = (const char *)bytes;
    /* One that had escapes is in the parser's own buffer. */
    if ((uintptr_t)string - (uintptr_t)reader->json.data >= reader->json.size)
        string = arena_copy(reader->arena, string, size);
    return string && add(reader, (struct json_node){JSON_STRING, (uint32_t)size, .string = string});
}

static int begin(struct reader *reader, struct json_node node)
{
    return add(reader, node) &&
           vector_push(reader->arena, &reader->open, (uint32_t)reader->nodes.count - 1);
}

static int on_array(void *reader)
{
    return begin(reader, (struct json_node){.type = JSON_ARRAY});
}

static int on_object(void *reader)
{
    return begin(reader, (struct json_node){.type = JSON_OBJECT});
}

static int on_end(void *context)
{
    struct reader *reader = context;
    size_t index = reader->open.items[--reader->open.count];
    reader->nodes.items[index].descendants = reader->nodes.count - index - 1;
    return true;
}

struct error *json_read_document(struct arena *arena, struct text json,
                                 const struct json_node **root)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_string,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    if (json.size > UINT32_MAX)
        return error_new(ERROR_TOO_LARGE, "the JSON is larger than 4 GiB");
    struct reader reader = {.arena = arena, .json = json};
    struct error *err = json_parse(arena, &callbacks, &reader, json);
    *root = reader.nodes.items;
    if (err || reader.error)
        return err ? err : reader.error;
    return arena->failure ? arena_error(arena) : NULL;
}

const struct json_node *json_member(const struct json_node *object, const char *name)
{
    struct text wanted = text_of(name);
    json_each_key (key, object)
        if (text_equal(json_string_of(key), wanted))
            return key + 1;
    return NULL;
}
