#include "model/batch.h"

#include <stdarg.h>

struct error *batch_init(struct batch *batch, struct arena *arena)
{
    *batch = (struct batch){.arena = arena};
    bool ok =
        vector_extend(arena, &batch->strings, 1) && vector_extend(arena, &batch->attributes, 1) &&
        vector_extend(arena, &batch->mappings, 1) && vector_extend(arena, &batch->functions, 1) &&
        vector_extend(arena, &batch->locations, 1) && vector_extend(arena, &batch->stacks, 1) &&
        vector_extend(arena, &batch->links, 1) && vector_extend(arena, &batch->resources, 1) &&
        vector_extend(arena, &batch->scopes, 1);
    return ok ? NULL : arena_error(arena);
}

bool batch_intern(struct batch *batch, struct text text, uint32_t *index)
{
    *index = 0;
    if (!text.size && !batch_string(batch, 0).size)
        return true;
    uint32_t *slot = map_slot(batch->arena, &batch->interned, hash_text(text));
    if (!slot)
        return false;
    if (*slot == MAP_ABSENT) {
        struct text copy = text_copy(batch->arena, text);
        if (!copy.data || !vector_push(batch->arena, &batch->strings, copy))
            return false;
        *slot = (uint32_t)batch->strings.count - 1;
    }
    *index = *slot;
    return true;
}

bool batch_add_attribute(struct batch *batch, struct text key, struct value value, uint32_t *index)
{
    struct attribute attribute = {.value = value};
    *index = (uint32_t)batch->attributes.count;
    return batch_intern(batch, key, &attribute.key) &&
           batch_intern(batch, TEXT(""), &attribute.unit) &&
           vector_push(batch->arena, &batch->attributes, attribute);
}

bool batch_append_attribute(struct batch *batch, struct indices *attributes, struct text key,
                            struct value value)
{
    uint32_t *indices = arena_array(batch->arena, attributes->count + 1, sizeof(*indices));
    if (!indices || !batch_add_attribute(batch, key, value, &indices[attributes->count]))
        return false;
    for (size_t i = 0; i < attributes->count; i++)
        indices[i] = attributes->items[i];
    *attributes = (struct indices){indices, attributes->count + 1};
    return true;
}

bool batch_remove_attribute(struct batch *batch, struct indices *attributes, const char *key)
{
    if (!batch_find(batch, *attributes, key))
        return true;
    u32_vector kept = {0};
    vector_each (index, attributes)
        if (!text_is(batch_string(batch, batch->attributes.items[*index].key), key) &&
            !vector_push(batch->arena, &kept, *index))
            return false;
    *attributes = (struct indices){kept.items, kept.count};
    return true;
}

const struct value *batch_find(const struct batch *batch, struct indices attributes,
                               const char *key)
{
    struct text wanted = text_of(key);
    for (size_t i = attributes.count; i--;) {
        const struct attribute *attribute = &batch->attributes.items[attributes.items[i]];
        if (text_equal(batch_string(batch, attribute->key), wanted))
            return &attribute->value;
    }
    return NULL;
}

struct text batch_find_string(const struct batch *batch, struct indices attributes, const char *key)
{
    const struct value *value = batch_find(batch, attributes, key);
    return value && value->type == VALUE_STRING ? value->text : (struct text){0};
}

void batch_warn(struct batch *batch, const char *format, ...)
{
    if (batch->warning)
        return;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    batch->warning = text_mend(batch->arena, text_of(message)).data;
}

bool link_is_absent(const struct link *link)
{
    return text_is_all_zero(link->trace_id) && text_is_all_zero(link->span_id);
}

size_t link_id_size(struct text key)
{
    if (text_is(key, "trace_id"))
        return 16;
    return text_is(key, "span_id") || text_is(key, "profile_id") ? 8 : 0;
}

int64_t sample_sum(const struct sample *sample)
{
    if (!sample->values)
        return (int64_t)sample->observations;
    __int128 sum = 0;
    for (size_t i = 0; i < sample->observations; i++)
        sum += sample->values[i];
    return saturate(sum);
}

const char *revision_name(enum revision revision)
{
    static const char *const names[REVISION_COUNT] = {"1.10", "1.9",  "1.8", "pprof",     "folded",
                                                      "jfr",  "perf", "v8",  "speedscope"};
    return names[revision];
}
