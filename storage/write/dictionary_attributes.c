/* The rows of attributes and their sets, with the JSON that the views show. */
#include "storage/write/dictionary.h"

#include "model/meaning.h"

#include <inttypes.h>
#include <math.h>

#define MAX_CACHED_JSON (2 * KIB)

static struct error *render(const struct value *value, struct buffer *out)
{
    struct sink sink = sink_to_buffer(out);
    SCOPED(json_deinit) struct json json;
    json_init(&json, &sink);
    value_write_json(value, &json);
    return sink_finish(&sink);
}

struct error *dictionary_write_attribute(struct dictionary *dictionary, uint32_t index, uint64_t id)
{
    static const char insert[] = "INSERT INTO _attributes VALUES (?, ?, ?, ?, ?, ?, ?)";
    const struct attribute *attribute = &dictionary->batch->attributes.items[index];
    const struct value *value = &attribute->value;
    struct error *err;
    uint64_t key, unit;
    if ((err = dictionary_id(dictionary, ENTRY_STRING, attribute->key, &key)) ||
        (err = dictionary_id(dictionary, ENTRY_STRING, attribute->unit, &unit)))
        return err;

    SCOPED(arena_deinit) struct arena arena = {0};
    struct database *db = dictionary->db;
    int64_t type = value->type;
    struct text raw = {0};
    struct buffer rendered = {.arena = &arena};
    bool is_exact = type == VALUE_INT || (type == VALUE_STRING && text_is_clean(value->text));
    if (!is_exact && (err = value_encode(&arena, value, &raw)))
        return err;
    if (type != VALUE_INT && type != VALUE_STRING && type != VALUE_BYTES &&
        (err = render(value, &rendered)))
        return err;
    struct text json = {rendered.data, rendered.size};

    if (type == VALUE_INT || type == VALUE_BOOL)
        return database_run(db, insert, "iiiiiTB", id, key, unit, type,
                            type == VALUE_INT ? value->integer : (int64_t)value->boolean, json,
                            raw);
    if (type == VALUE_DOUBLE && !isnan(value->real))
        return database_run(db, insert, "iiiidTB", id, key, unit, type, value->real, json, raw);

    struct text shown = value_to_text(&arena, value);
    if (!shown.data)
        return error_no_memory();
    return database_run(db, insert, type == VALUE_EMPTY ? "iiiiTTB" : "iiiitTB", id, key, unit,
                        type, shown, json, raw);
}

/* Adds to `size` no more than the value takes as JSON, and stops once that is too much to cache. */
static size_t add_size(size_t size, struct text key, const struct value *value)
{
    size += key.size + 2;
    if (value->type == VALUE_STRING || value->type == VALUE_BYTES)
        return size + value->text.size;
    bool has_members = value->type == VALUE_ARRAY || value->type == VALUE_MAP;
    for (size_t i = 0; has_members && i < value->members.count && size <= MAX_CACHED_JSON; i++)
        size = add_size(size, value->members.items[i].key, &value->members.items[i].value);
    return size;
}

/* json_patch would delete a key whose value is null, and merge two maps rather than replace one. */
static bool can_be_patched(const struct batch *batch, struct indices attributes)
{
    size_t size = 0;
    vector_each (index, &attributes) {
        const struct attribute *attribute = &batch->attributes.items[*index];
        struct text key = batch_string(batch, attribute->key);
        enum value_type type = attribute->value.type;
        size = add_size(size, key, &attribute->value);
        /* Two keys that differ may be mended into one. */
        if (type == VALUE_EMPTY || type == VALUE_MAP || size > MAX_CACHED_JSON ||
            !text_is_clean(key))
            return false;
    }
    return true;
}

static struct error *render_object(const struct batch *batch, struct indices attributes,
                                   struct buffer *out)
{
    struct sink sink = sink_to_buffer(out);
    SCOPED(json_deinit) struct json json;
    json_init(&json, &sink);
    json_begin_object(&json);
    vector_each (index, &attributes) {
        const struct attribute *attribute = &batch->attributes.items[*index];
        json_text(&json, batch_string(batch, attribute->key));
        value_write_json(&attribute->value, &json);
    }
    json_end_object(&json);
    return sink_finish(&sink);
}

struct error *dictionary_write_set(struct dictionary *dictionary, struct indices attributes,
                                   uint64_t id)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct batch *batch = dictionary->batch;
    struct buffer members = {.arena = &arena}, object = {.arena = &arena};
    struct error *err;
    vector_each (index, &attributes) {
        uint64_t member;
        if ((err = dictionary_id(dictionary, ENTRY_ATTRIBUTE, *index, &member)))
            return err;
        buffer_printf(&members, "%c%" PRIu64, members.size ? ',' : '[', member);
    }
    buffer_append_string(&members, "]");

    bool repeats;
    digest_set(dictionary->digest, attributes, &repeats);
    if (!repeats && can_be_patched(batch, attributes) &&
        (err = render_object(batch, attributes, &object)))
        return err;

    struct text thread = text_mend(&arena, thread_name_of(batch, attributes));
    struct text executable = text_mend(&arena, executable_name_of(batch, attributes));
    if (members.failed || !thread.data || !executable.data)
        return error_no_memory();
    return database_run(
        dictionary->db, "INSERT INTO _attribute_sets VALUES (?, ?, ?, ?, ?)", "itTTT", id,
        buffer_text(&members), thread, executable,
        (struct text){object.data, object.size <= MAX_CACHED_JSON ? object.size : 0});
}
