#include "query/selection/labels.h"

#include "model/meaning.h"

#include <stdlib.h>

struct numbered_label {
    struct label label;
    size_t order;
};

static int compare_numbered(const void *a, const void *b)
{
    const struct numbered_label *x = a, *y = b;
    int order = text_compare(x->label.key, y->label.key);
    return order ? order : x->order < y->order ? -1 : 1;
}

/* Keeps the last label of each key. */
static struct error *sort_labels(struct arena *arena, struct label *items, size_t count,
                                 struct labels *labels)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    struct numbered_label *numbered = arena_array(&scratch, count, sizeof(*numbered));
    if (!numbered)
        return arena_error(&scratch);
    for (size_t i = 0; i < count; i++)
        numbered[i] = (struct numbered_label){items[i], i};
    qsort(numbered, count, sizeof(*numbered), compare_numbered);

    *labels = (struct labels){items, 0};
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || !text_equal(numbered[i].label.key, numbered[i + 1].label.key))
            items[labels->count++] = numbered[i].label;
    return NULL;
}

/* Replaces `*kept`, unless `name` is empty. False on failure. */
static bool keep_name(struct arena *arena, struct text name, struct text *kept)
{
    return !name.size || (*kept = text_mend(arena, name)).data;
}

struct error *label_level_init(struct arena *arena, const struct batch *batch,
                               const struct indices *lists, size_t count, struct label_level *level)
{
    *level = (struct label_level){0};
    size_t total = 0, used = 0;
    for (size_t i = 0; i < count; i++)
        total += lists[i].count;
    struct label *items = arena_array(arena, total, sizeof(*items));
    if (!items)
        return arena_error(arena);

    for (const struct indices *list = lists; list < lists + count; list++) {
        if (!keep_name(arena, executable_name_of(batch, *list), &level->executable) ||
            !keep_name(arena, thread_name_of(batch, *list), &level->thread))
            return arena_error(arena);
        vector_each (index, list) {
            const struct attribute *attribute = &batch->attributes.items[*index];
            struct label label = {text_mend(arena, batch_string(batch, attribute->key)),
                                  value_to_text(arena, &attribute->value)};
            if (!label.key.data || !label.value.data)
                return arena_error(arena);
            items[used++] = label;
        }
    }
    return sort_labels(arena, items, used, &level->labels);
}

struct error *labels_merge(struct arena *arena, struct labels outer, struct labels inner,
                           struct labels *merged)
{
    struct label *items = arena_array(arena, outer.count + inner.count, sizeof(*items));
    if (!items)
        return arena_error(arena);
    size_t count = 0;
    vector_each (label, &outer)
        items[count++] = *label;
    vector_each (label, &inner)
        items[count++] = *label;
    return sort_labels(arena, items, count, merged);
}

const struct text *labels_find(struct labels labels, struct text key)
{
    vector_each (label, &labels)
        if (text_equal(label->key, key))
            return &label->value;
    return NULL;
}

const struct text *labels_find_spelled(struct labels labels, struct text key)
{
    vector_each (label, &labels)
        if (key_has_spelling(label->key, key))
            return &label->value;
    return NULL;
}

struct text label_value(const struct label_level *resource, const struct label_level *series,
                        const struct label_level *sample, struct text key)
{
    static const struct label_level none;
    resource = resource ? resource : &none;
    sample = sample ? sample : &none;
    if (text_is(key, KEY_SERVICE_NAME))
        return series->service_name;

    const struct text *value;
    if ((value = labels_find(sample->labels, key)) || (value = labels_find(series->labels, key)) ||
        (value = labels_find(resource->labels, key)))
        return *value;
    if (text_is(key, KEY_PROCESS_NAME)) {
        const struct text names[] = {sample->executable, series->executable, resource->executable,
                                     sample->thread, series->thread};
        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
            if (names[i].size)
                return names[i];
        return resource->thread;
    }
    if ((value = labels_find_spelled(sample->labels, key)) ||
        (value = labels_find_spelled(series->labels, key)) ||
        (value = labels_find_spelled(resource->labels, key)))
        return *value;
    return (struct text){0};
}
