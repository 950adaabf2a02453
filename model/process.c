#include "model/process.h"

#include "model/digest.h"

#define LOCK_SIDES (VARIANT_MUTEX | VARIANT_BLOCK)

static bool names_the_source(struct text key)
{
    return !text_starts_with(key, "pprof.") && !text_starts_with(key, ATTRIBUTE_PREFIX) &&
           !text_is(key, ATTRIBUTE_PYROSCOPE_NAME);
}

/* The same in any order. */
static struct hash hash_attributes(const struct batch *batch, struct indices attributes)
{
    struct hash sum = {0};
    vector_each (index, &attributes) {
        const struct attribute *attribute = &batch->attributes.items[*index];
        struct text key = batch_string(batch, attribute->key);
        if (key.size && names_the_source(key))
            sum = hash_add(sum, hash_extend(digest_value(&attribute->value), key));
    }
    return sum;
}

uint64_t process_of(const struct batch *batch, const struct profile *profile)
{
    const struct resource *resource = &batch->resources.items[profile->resource];
    const struct scope *scope = &batch->scopes.items[profile->scope];
    const struct hash fields[] = {
        hash_attributes(batch, resource->attributes), hash_text(resource->entity_refs),
        hash_extend(hash_text(scope->name), scope->version),
        hash_attributes(batch, scope->attributes), hash_attributes(batch, profile->attributes)};
    return hash_bytes(fields, sizeof(fields), 0).low;
}

uint64_t family_of(const struct batch *batch, const struct profile *profile, uint64_t process)
{
    struct text measurement = measurement_of(batch, profile);
    if (!measurement.size)
        return 0;
    struct hash own = {process,
                       (profile->variant & LOCK_SIDES) << 8 | measure_of(batch, profile).kind};
    return hash_extend(own, measurement).low | 1;
}

uint64_t stream_of(const struct batch *batch, const struct profile *profile, uint64_t process)
{
    const struct hash fields[] = {{process, profile->variant & LOCK_SIDES},
                                  {(uint64_t)profile->period, 0},
                                  hash_text(batch_string(batch, profile->sample_type.type)),
                                  hash_text(batch_string(batch, profile->sample_type.unit))};
    return hash_bytes(fields, sizeof(fields), 0).low;
}
