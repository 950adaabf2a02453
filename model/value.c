/* How values are shown. any_value.c has their wire form. */
#include "model/value.h"

#include "base/vector.h"

#include <math.h>

void value_write_json(const struct value *value, struct json *json)
{
    switch (value->type) {
    case VALUE_EMPTY:
        json_null(json);
        break;
    case VALUE_STRING:
        json_text(json, value->text);
        break;
    case VALUE_BYTES:
        json_hex(json, value->text);
        break;
    case VALUE_BOOL:
        json_bool(json, value->boolean);
        break;
    case VALUE_INT:
        json_integer(json, value->integer);
        break;
    case VALUE_DOUBLE:
        json_double(json, value->real);
        break;
    case VALUE_ARRAY:
        json_begin_array(json);
        vector_each (member, &value->members)
            value_write_json(&member->value, json);
        json_end_array(json);
        break;
    case VALUE_MAP:
        json_begin_object(json);
        vector_each (member, &value->members)
            json_text(json, member->key), value_write_json(&member->value, json);
        json_end_object(json);
        break;
    }
}

struct text value_to_text(struct arena *arena, const struct value *value)
{
    if (value->type == VALUE_EMPTY)
        return TEXT("");
    if (value->type == VALUE_STRING)
        return text_mend(arena, value->text);
    if (value->type == VALUE_BYTES)
        return text_to_hex(arena, value->text);

    struct buffer out = {.arena = arena};
    struct sink sink = sink_to_buffer(&out);
    SCOPED(json_deinit) struct json json;
    json_init(&json, &sink);
    value_write_json(value, &json);
    struct error *err = sink_finish(&sink);
    struct text text = err ? (struct text){0} : buffer_text(&out);
    error_destroy(err);
    if (text.data && value->type == VALUE_DOUBLE && !isfinite(value->real))
        return text_copy(arena, (struct text){text.data + 1, text.size - 2}); /* no quotes */
    return text;
}

struct error *value_too_deep(void)
{
    return error_new(ERROR_INVALID, "values are nested deeper than the limit of %d levels",
                     VALUE_MAX_DEPTH);
}
