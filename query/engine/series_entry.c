#include "query/engine/series_entry.h"

#include "base/containers/map.h"

/* What the entries of one batch share. */
struct sharing {
    struct arena *arena; /* the entries' */
    const struct batch *batch;
    struct map text_numbers, first_with_type, first_with_level;
    text_vector texts;
};

/* Gives a mended copy. False on failure. */
static bool share_text(struct sharing *sharing, struct text text, struct text *shared)
{
    struct arena *scratch = sharing->batch->arena;
    uint32_t *number = map_slot(scratch, &sharing->text_numbers, hash_text(text));
    if (number && *number == MAP_ABSENT && (text = text_mend(sharing->arena, text)).data &&
        vector_push(scratch, &sharing->texts, text))
        *number = (uint32_t)sharing->texts.count - 1;
    if (!number || *number == MAP_ABSENT)
        return false;
    *shared = sharing->texts.items[*number];
    return true;
}

/* False on failure. */
static bool share_type(struct sharing *sharing, const struct profile *profile,
                       struct series_entry *entries, uint32_t index)
{
    const struct batch *batch = sharing->batch;
    const struct text names[] = {batch_string(batch, profile->sample_type.type),
                                 batch_string(batch, profile->sample_type.unit),
                                 batch_string(batch, profile->period_type.type),
                                 batch_string(batch, profile->period_type.unit)};
    struct hash key = {0};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        key = hash_extend(key, names[i]);
    uint32_t *first = map_slot(batch->arena, &sharing->first_with_type, key);
    if (!first)
        return false;
    if (*first != MAP_ABSENT) {
        entries[index].type = entries[*first].type;
        return true;
    }
    *first = index;
    struct profile_type *type = arena_alloc(sharing->arena, sizeof(*type));
    entries[index].type = type;
    return type && share_text(sharing, names[0], &type->sample_type) &&
           share_text(sharing, names[1], &type->sample_unit) &&
           share_text(sharing, names[2], &type->period_type) &&
           share_text(sharing, names[3], &type->period_unit);
}

/* The convention has one array of comments; the Collector's translator numbers a key for each. */
static struct text comments_of(struct arena *arena, const struct batch *batch,
                               struct indices attributes)
{
    struct buffer lines = {.arena = arena};
    vector_each (index, &attributes) {
        const struct attribute *attribute = &batch->attributes.items[*index];
        if (!text_starts_with(batch_string(batch, attribute->key), "pprof.profile.comment"))
            continue;
        const struct value *value = &attribute->value;
        bool many = value->type == VALUE_ARRAY;
        for (size_t i = 0; i < (many ? value->members.count : 1); i++) {
            const struct value *comment = many ? &value->members.items[i].value : value;
            if (comment->type != VALUE_STRING)
                continue;
            buffer_append_string(&lines, lines.size ? "\n" : "");
            buffer_append_mended(&lines, comment->text);
        }
    }
    return lines.size || lines.failed ? buffer_text(&lines) : TEXT("");
}

static struct error *share_level(struct sharing *sharing, const struct series *series,
                                 struct series_entry *entries, uint32_t index)
{
    const struct batch *batch = sharing->batch;
    const struct profile *profile = &series->profile;
    struct series_entry *entry = &entries[index];
    struct indices own = profile->attributes;
    struct hash key = hash_bytes(own.items, own.count * sizeof(*own.items), profile->scope);
    uint32_t *first =
        map_slot(batch->arena, &sharing->first_with_level, hash_extend(key, series->service_name));
    if (!first)
        return arena_error(batch->arena);
    if (*first != MAP_ABSENT) {
        entry->level = entries[*first].level;
        entry->comments = entries[*first].comments;
        return NULL;
    }
    *first = index;
    struct indices lists[] = {batch->scopes.items[profile->scope].attributes, own};
    struct label_level *level = arena_alloc(sharing->arena, sizeof(*level));
    if (!level || !(entry->comments = comments_of(sharing->arena, batch, own)).data)
        return arena_error(sharing->arena);
    entry->level = level;
    struct error *err = label_level_init(sharing->arena, batch, lists, ARRAY_SIZE(lists), level);
    if (!err && !(level->service_name = text_mend(sharing->arena, series->service_name)).data)
        return arena_error(sharing->arena);
    return err;
}

struct error *series_entries_init(struct arena *arena, const struct batch *batch,
                                  const u64_vector *ids, const struct series *series,
                                  struct series_entry *entries)
{
    struct sharing sharing = {.arena = arena, .batch = batch};
    for (uint32_t i = 0; i < ids->count; i++) {
        const struct profile *profile = &series[i].profile;
        struct series_entry *entry = &entries[i];
        *entry = (struct series_entry){.id = ids->items[i],
                                       .resource = series[i].resource_id,
                                       .process = series[i].process,
                                       .resource_set = series[i].resource_set,
                                       .measure = series[i].measure,
                                       .period = profile->period};
        struct error *err = share_level(&sharing, &series[i], entries, i);
        if (err)
            return err;
        if (!share_type(&sharing, profile, entries, i) ||
            !share_text(&sharing, series[i].host_name, &entry->host_name))
            return arena_error(arena->failure ? arena : batch->arena);
    }
    return NULL;
}
