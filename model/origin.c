#include "model/origin.h"

/* Adds the labels whose keys `attributes` lack. False on failure. */
static bool add_labels(struct batch *batch, struct labels labels, struct indices *attributes)
{
    if (!labels.count)
        return true;
    struct arena *arena = batch->arena;
    struct map taken = {0};
    u32_vector all = {0};
    vector_each (index, attributes) {
        struct text key = batch_string(batch, batch->attributes.items[*index].key);
        if (!map_put(arena, &taken, hash_text(key), 0) || !vector_push(arena, &all, *index))
            return false;
    }
    for (size_t i = labels.count; i--;) {
        const struct label *label = &labels.items[i];
        if (map_get(&taken, hash_text(label->key)) != MAP_ABSENT)
            continue;
        struct text value = text_copy(arena, label->value);
        uint32_t index;
        if (!value.data || !map_put(arena, &taken, hash_text(label->key), 0) ||
            !batch_add_attribute(batch, label->key, value_of_string(value), &index) ||
            !vector_push(arena, &all, index))
            return false;
    }
    *attributes = (struct indices){all.items, all.count};
    return true;
}

static bool is_absent(const struct batch *batch, struct value_kind kind)
{
    return !batch_string(batch, kind.type).size && !batch_string(batch, kind.unit).size;
}

static bool set_kind(struct batch *batch, struct value_kind *kind, struct text type,
                     struct text unit)
{
    return batch_intern(batch, type, &kind->type) && batch_intern(batch, unit, &kind->unit);
}

static struct text or_else(struct text text, const char *fallback)
{
    return text.size ? text : text_of(fallback);
}

static bool fill_profile(const struct origin *origin, struct batch *batch, struct profile *profile)
{
    profile->time = profile->time ? profile->time : origin->time;
    profile->duration = profile->duration ? profile->duration : origin->duration;
    if (origin->sample_type.size && is_absent(batch, profile->sample_type) &&
        !set_kind(batch, &profile->sample_type, origin->sample_type,
                  or_else(origin->sample_unit, "count")))
        return false;

    if (origin->period && !profile->period) {
        struct text unit = or_else(origin->period_unit, "nanoseconds");
        if (is_absent(batch, profile->period_type) &&
            !set_kind(batch, &profile->period_type, or_else(origin->period_type, "cpu"), unit))
            return false;
        /* A time is no period for a heap profile, which counts bytes. */
        if (text_equal(batch_string(batch, profile->period_type.unit), unit))
            profile->period = origin->period;
    }
    return add_labels(batch, origin->profile, &profile->attributes);
}

struct error *origin_apply(const struct origin *origin, struct batch *batch, size_t first)
{
    for (size_t i = first; i < batch->profiles.count; i++) {
        struct profile *profile = &batch->profiles.items[i];
        struct resource *resource = &batch->resources.items[profile->resource];
        bool is_new_resource = i == first || profile->resource != profile[-1].resource;
        if (!fill_profile(origin, batch, profile) ||
            (is_new_resource && !add_labels(batch, origin->resource, &resource->attributes)))
            return arena_error(batch->arena);
    }
    return NULL;
}
