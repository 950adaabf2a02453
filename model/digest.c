#include "model/digest.h"

#include "model/meaning.h"

#include <endian.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "stored hashes are of little-endian words");

/* An entry is hashed as a list of 128-bit fields. Each is a hash, or two numbers. */
#define FIELDS(...) (const struct hash[]){__VA_ARGS__}, sizeof((const struct hash[]){__VA_ARGS__})

static inline struct hash numbers(uint64_t first, uint64_t second)
{
    return (struct hash){first, second};
}

static inline struct hash hash_unless_empty(const struct hash *fields, size_t size,
                                            enum entry_kind kind)
{
    for (size_t i = 0; i < size / sizeof(*fields); i++)
        if (fields[i].low || fields[i].high)
            return hash_bytes(fields, size, kind);
    return (struct hash){0};
}

static inline struct hash hash_of(const struct digest *digest, enum entry_kind kind, uint32_t index)
{
    return digest->hashes[kind].items[index];
}

static inline struct hash string(const struct digest *digest, uint32_t index)
{
    return hash_of(digest, ENTRY_STRING, index);
}

struct hash digest_value(const struct value *value)
{
    struct hash content = {0};
    switch (value->type) {
    case VALUE_EMPTY:
        return content;
    case VALUE_STRING:
    case VALUE_BYTES:
        content = hash_text(value->text);
        break;
    case VALUE_BOOL:
        content.low = value->boolean;
        break;
    case VALUE_INT:
    case VALUE_DOUBLE:
        content.low = (uint64_t)value->integer;
        break;
    case VALUE_ARRAY:
    case VALUE_MAP:
        vector_each (member, &value->members)
            content =
                hash_pair(content, hash_pair(hash_text(member->key), digest_value(&member->value)));
        break;
    }
    return hash_pair(content, numbers(value->type, 0));
}

static bool repeats_a_key(struct digest *digest, struct indices attributes)
{
    digest->set_number++;
    vector_each (index, &attributes) {
        uint64_t *last_use = &digest->last_use.items[digest->keys.items[*index]];
        if (*last_use == digest->set_number &&
            !hash_is_zero(hash_of(digest, ENTRY_ATTRIBUTE, *index))) {
            struct text key =
                batch_string(digest->batch, digest->batch->attributes.items[*index].key);
            batch_warn(digest->batch, "duplicate attribute key \"%.*s\" was kept as sent",
                       TEXT_ARGS(text_truncate(key, 100)));
            return true;
        }
        *last_use = digest->set_number;
    }
    return false;
}

struct hash digest_set(struct digest *digest, struct indices attributes, bool *repeats)
{
    /* The last of two with one key wins, so then the order matters. */
    bool ordered = attributes.count > 1 && repeats_a_key(digest, attributes);
    if (repeats)
        *repeats = ordered;
    struct hash sum = {0};
    vector_each (index, &attributes) {
        struct hash attribute = hash_of(digest, ENTRY_ATTRIBUTE, *index);
        sum = ordered ? hash_pair(sum, attribute) : hash_add(sum, attribute);
    }
    return attributes.count ? hash_bytes(&sum, sizeof(sum), attributes.count) : sum;
}

struct hash digest_stack(const struct digest *digest, struct indices locations)
{
    struct hash sum = {0};
    for (size_t i = 0; i < locations.count; i++)
        sum = hash_add(sum, digest_frame(digest, locations.items[i], locations.count - 1 - i));
    return sum;
}

static struct hash hash_location(struct digest *digest, const struct location *location)
{
    struct hash lines = {0};
    vector_each (line, &location->lines)
        lines = hash_bytes(FIELDS(lines, hash_of(digest, ENTRY_FUNCTION, line->function),
                                  numbers((uint64_t)line->line, (uint64_t)line->column)),
                           0);
    struct hash set = digest_set(digest, location->attributes, NULL);
    return hash_unless_empty(FIELDS(lines, set, hash_of(digest, ENTRY_MAPPING, location->mapping),
                                    numbers(location->address, 0)),
                             ENTRY_LOCATION);
}

static inline struct hash hash_entry(struct digest *digest, enum entry_kind kind, size_t index)
{
    const struct batch *batch = digest->batch;
    switch (kind) {
    case ENTRY_STRING:
        return digest_text(batch->strings.items[index]);
    case ENTRY_ATTRIBUTE: {
        const struct attribute *it = &batch->attributes.items[index];
        struct hash value = digest_value(&it->value);
        return hash_unless_empty(FIELDS(string(digest, it->key), string(digest, it->unit), value),
                                 kind);
    }
    case ENTRY_MAPPING: {
        const struct mapping *it = &batch->mappings.items[index];
        struct hash set = digest_set(digest, it->attributes, NULL);
        return hash_unless_empty(FIELDS(string(digest, it->filename), set,
                                        numbers(it->memory_start, it->memory_limit),
                                        numbers(it->file_offset, 0)),
                                 kind);
    }
    case ENTRY_FUNCTION: {
        const struct function *it = &batch->functions.items[index];
        return hash_unless_empty(FIELDS(string(digest, it->name), string(digest, it->system_name),
                                        string(digest, it->filename),
                                        numbers((uint64_t)it->start_line, 0)),
                                 kind);
    }
    case ENTRY_LOCATION:
        return hash_location(digest, &batch->locations.items[index]);
    case ENTRY_STACK:
        return digest_stack(digest, batch->stacks.items[index].locations);
    case ENTRY_SCOPE: {
        const struct scope *it = &batch->scopes.items[index];
        struct hash set = digest_set(digest, it->attributes, NULL);
        return hash_bytes(FIELDS(digest_text(it->name), digest_text(it->version),
                                 digest_text(it->schema_url), set,
                                 numbers(it->dropped_attributes, 0)),
                          kind);
    }
    default: {
        assert(kind == ENTRY_RESOURCE);
        const struct resource *it = &batch->resources.items[index];
        struct hash set = digest_set(digest, it->attributes, NULL);
        return hash_bytes(FIELDS(digest_text(it->schema_url), digest_text(it->entity_refs), set,
                                 numbers(it->dropped_attributes, 0)),
                          kind);
    }
    }
}

static inline bool hash_table(struct digest *digest, enum entry_kind kind, size_t count)
{
    __auto_type hashes = &digest->hashes[kind];
    if (!vector_reserve(digest->batch->arena, hashes, count - hashes->count))
        return false;
    for (; hashes->count < count; hashes->count++)
        hashes->items[hashes->count] = hash_entry(digest, kind, hashes->count);
    return true;
}

static bool group_keys(struct digest *digest)
{
    const struct batch *batch = digest->batch;
    for (size_t i = digest->keys.count; i < batch->attributes.count; i++) {
        uint32_t *first = map_slot(batch->arena, &digest->keys_by_hash,
                                   string(digest, batch->attributes.items[i].key));
        if (!first)
            return false;
        if (*first == MAP_ABSENT)
            *first = (uint32_t)i;
        if (!vector_push(batch->arena, &digest->keys, *first))
            return false;
    }
    return vector_extend(batch->arena, &digest->last_use, batch->attributes.count);
}

static bool name_leaves(struct digest *digest)
{
    const struct batch *batch = digest->batch;
    for (size_t i = digest->leaf_names.count; i < batch->stacks.count; i++) {
        struct indices frames = batch->stacks.items[i].locations;
        const struct location *leaf =
            frames.count ? &batch->locations.items[frames.items[0]] : NULL;
        uint32_t name =
            leaf && leaf->lines.count
                ? function_name_of(batch, &batch->functions.items[leaf->lines.items[0].function])
                : MAP_ABSENT;
        if (!vector_push(batch->arena, &digest->leaf_names, name))
            return false;
    }
    return true;
}

struct error *digest_dictionary(struct digest *digest)
{
    const struct batch *batch = digest->batch;
    bool ok = hash_table(digest, ENTRY_STRING, batch->strings.count) &&
              hash_table(digest, ENTRY_ATTRIBUTE, batch->attributes.count) && group_keys(digest) &&
              hash_table(digest, ENTRY_MAPPING, batch->mappings.count) &&
              hash_table(digest, ENTRY_FUNCTION, batch->functions.count) &&
              hash_table(digest, ENTRY_LOCATION, batch->locations.count) &&
              hash_table(digest, ENTRY_STACK, batch->stacks.count) && name_leaves(digest) &&
              hash_table(digest, ENTRY_SCOPE, batch->scopes.count) &&
              hash_table(digest, ENTRY_RESOURCE, batch->resources.count);
    return ok ? NULL : arena_error(batch->arena);
}

static struct hash hash_sent_series(struct digest *digest, const struct profile *profile)
{
    struct hash set = digest_set(digest, profile->attributes, NULL);
    return hash_bytes(
        FIELDS(hash_of(digest, ENTRY_RESOURCE, profile->resource),
               hash_of(digest, ENTRY_SCOPE, profile->scope), set,
               string(digest, profile->sample_type.type), string(digest, profile->sample_type.unit),
               string(digest, profile->period_type.type), string(digest, profile->period_type.unit),
               digest_text(profile->payload_format),
               numbers((uint64_t)profile->period, profile->dropped_attributes)),
        ENTRY_SERIES);
}

static struct hash with_variant(struct hash series, unsigned variant)
{
    return variant ? hash_pair(series, numbers(variant, 0)) : series;
}

struct hash digest_series(struct digest *digest, const struct profile *profile)
{
    return with_variant(hash_sent_series(digest, profile), profile->variant);
}

static bool find_sample_set(struct digest *digest, struct indices attributes, uint32_t *index)
{
    struct arena *arena = digest->batch->arena;
    struct hash hash = digest_set(digest, attributes, NULL);
    uint32_t *slot = map_slot(arena, &digest->sets_by_hash, hash);
    if (!slot)
        return false;
    if (*slot == MAP_ABSENT)
        *slot = (uint32_t)digest->sets.count;
    *index = *slot;
    return *index < digest->sets.count || (vector_push(arena, &digest->sets, attributes) &&
                                           vector_push(arena, &digest->hashes[ENTRY_SET], hash));
}

static void note_observations(struct profile_digest *result, const struct sample *sample)
{
    if (!sample->timestamps) {
        result->has_untimed = true;
        return;
    }
    result->is_recognizable = true;
    for (size_t i = 0; i < sample->observations; i++) {
        result->earliest = MIN(result->earliest, (int64_t)sample->timestamps[i]);
        result->latest = MAX(result->latest, (int64_t)sample->timestamps[i]);
    }
}

static bool hash_profile(struct digest *digest, struct profile *profile, const struct hash *links,
                         struct profile_digest *result)
{
    uint32_t *sets = arena_alloc(digest->batch->arena, profile->samples.count * sizeof(*sets));
    if (!sets)
        return false;
    struct hash series = hash_sent_series(digest, profile);
    profile->variant = variant_of(digest->batch, profile);
    *result = (struct profile_digest){
        .series = with_variant(series, profile->variant),
        .is_recognizable = profile->time || profile->id.size,
        .sets = sets,
        .earliest = INT64_MAX,
        .latest = INT64_MIN,
        .has_untimed = !profile->samples.count,
    };

    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, FIELDS(series, numbers(profile->time, profile->duration),
                                       digest_text(profile->id), digest_text(profile->payload)));
    __int128 total = 0;
    vector_each (sample, &profile->samples) {
        if (!find_sample_set(digest, sample->attributes, sets))
            return false;
        size_t values = sample->values ? sample->observations : 0;
        size_t times = sample->timestamps ? sample->observations : 0;
        XXH3_128bits_update(&state, FIELDS(hash_of(digest, ENTRY_STACK, sample->stack),
                                           hash_of(digest, ENTRY_SET, *sets), links[sample->link],
                                           numbers(values, times)));
        if (values)
            XXH3_128bits_update(&state, sample->values, values * sizeof(int64_t));
        if (times)
            XXH3_128bits_update(&state, sample->timestamps, times * sizeof(int64_t));
        note_observations(result, sample);
        total += sample_sum(sample);
        sets++;
    }
    XXH128_hash_t content = XXH3_128bits_digest(&state);
    result->content = (struct hash){content.low64, content.high64};
    result->total = saturate(total);
    return true;
}

struct hash digest_fingerprint(const struct profile *profile, struct hash content, uint32_t copy)
{
    struct hash fingerprint = copy ? hash_pair(content, numbers(copy, 0)) : content;
    if (profile->time && !profile->id.size)
        memcpy(&fingerprint, &(uint64_t){htobe64(profile->time)}, ID_PREFIX_SIZE);
    return fingerprint;
}

struct hash digest_unique(struct hash fingerprint, uint64_t store, int64_t arrival, uint64_t key)
{
    return hash_pair(fingerprint, numbers(store ^ (uint64_t)arrival, key));
}

struct error *digest_profiles(struct digest *digest)
{
    const struct batch *batch = digest->batch;
    struct arena *arena = batch->arena;
    struct hash *links = arena_array(arena, batch->links.count, sizeof(*links));
    if (!links || !vector_extend(arena, &digest->profiles, batch->profiles.count))
        return arena_error(arena);
    for (size_t i = 0; i < batch->links.count; i++) {
        const struct link *link = &batch->links.items[i];
        if (!link_is_absent(link))
            links[i] = hash_pair(hash_text(link->trace_id), hash_text(link->span_id));
    }

    struct map copies = {0};
    for (size_t i = 0; i < batch->profiles.count; i++) {
        struct profile_digest *result = &digest->profiles.items[i];
        uint32_t *copy = hash_profile(digest, &batch->profiles.items[i], links, result)
                             ? map_slot(arena, &copies, result->content)
                             : NULL;
        if (!copy)
            return arena_error(arena);
        *copy = *copy == MAP_ABSENT ? 0 : *copy + 1;
        result->fingerprint = digest_fingerprint(&batch->profiles.items[i], result->content, *copy);
    }
    return NULL;
}
