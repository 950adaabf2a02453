#include "base/output/json.h"

#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <yajl/yajl_gen.h>

static void print(void *sink, const char *data, size_t size)
{
    sink_write(sink, data, size);
}

/* yajl crashes if its second allocation fails, so both come from the writer's own room. */
static void *take_room(void *context, size_t size)
{
    struct json *json = context;
    void *memory = json->room + json->used;
    json->used += (size + 15) / 16 * 16;
    assert(json->used <= sizeof(json->room));
    return memory;
}

static void *never_resize(void *context, void *memory, size_t size)
{
    (void)context, (void)memory, (void)size;
    abort(); /* only its own output buffer grows, and the sink replaces that */
}

static void keep_room(void *context, void *memory)
{
    (void)context, (void)memory;
}

void json_init(struct json *json, struct sink *sink)
{
    json->sink = sink;
    json->used = 0;
    json->generator = yajl_gen_alloc(&(yajl_alloc_funcs){take_room, never_resize, keep_room, json});
    yajl_gen_config(json->generator, yajl_gen_print_callback, print, sink);
}

void json_deinit(struct json *json)
{
    if (json->generator)
        yajl_gen_free(json->generator);
    json->generator = NULL;
}

static void check(struct json *json, yajl_gen_status status)
{
    if (status == yajl_max_depth_exceeded)
        sink_fail(json->sink, error_new(ERROR_TOO_LARGE, "JSON would nest more than %d levels deep",
                                        YAJL_MAX_DEPTH - 1));
    else if (status != yajl_gen_status_ok)
        sink_fail(json->sink, error_new(ERROR_FAILED, "cannot write JSON (status %d)", status));
}

static void emit(struct json *json, yajl_gen_status (*token)(yajl_gen))
{
    if (!json->sink->error)
        check(json, token(json->generator));
}

void json_begin_object(struct json *json)
{
    emit(json, yajl_gen_map_open);
}

void json_end_object(struct json *json)
{
    emit(json, yajl_gen_map_close);
}

void json_begin_array(struct json *json)
{
    emit(json, yajl_gen_array_open);
}

void json_end_array(struct json *json)
{
    emit(json, yajl_gen_array_close);
}

void json_null(struct json *json)
{
    emit(json, yajl_gen_null);
}

/* `text` was made in `arena`, or failed to be. */
static void emit_string(struct json *json, const struct arena *arena, struct text text)
{
    if (!text.data)
        sink_fail(json->sink, arena_error(arena));
    if (!json->sink->error)
        check(json, yajl_gen_string(json->generator, (const unsigned char *)text.data, text.size));
}

void json_text(struct json *json, struct text text)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    if (!text.size)
        text = TEXT("");
    emit_string(json, &arena, text_is_clean(text) ? text : text_mend(&arena, text));
}

void json_hex(struct json *json, struct text bytes)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    emit_string(json, &arena, text_to_hex(&arena, bytes));
}

void json_key(struct json *json, const char *key)
{
    json_text(json, text_of(key));
}

void json_string(struct json *json, const char *string)
{
    if (string)
        json_text(json, text_of(string));
    else
        json_null(json);
}

void json_raw(struct json *json, struct text value)
{
    if (!json->sink->error)
        check(json, yajl_gen_number(json->generator, value.data, value.size));
}

void json_integer(struct json *json, int64_t number)
{
    /* Flame graphs are mostly integers, and printf would take most of their time. */
    char digits[20], *first = digits + sizeof(digits);
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--first = '-';
    json_raw(json, (struct text){first, (size_t)(digits + sizeof(digits) - first)});
}

void json_double(struct json *json, double number)
{
    struct formatted formatted = format_double(number);
    if (isfinite(number))
        json_raw(json, text_of(formatted.text));
    else
        json_string(json, formatted.text);
}

void json_bool(struct json *json, bool value)
{
    json_raw(json, value ? TEXT("true") : TEXT("false"));
}
