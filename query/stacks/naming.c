#include "query/stacks/naming.h"

#include <inttypes.h>

struct error *naming_extend(struct naming *naming)
{
    struct session *session = naming->session;
    struct arena *arena = &session->arena;
    bool ok = vector_extend(arena, &naming->of_frame, session->cache->frames.count) &&
              vector_extend(arena, &naming->of_string, session->cache->strings.count);
    return ok ? NULL : arena_error(arena);
}

struct error *naming_meet(struct naming *naming, uint32_t frame)
{
    if (naming->of_frame.items[frame])
        return NULL;
    const struct cache *cache = naming->session->cache;
    struct arena *arena = &naming->session->arena;
    const struct frame_entry *entry = &cache->frames.items[frame];

    /* A frame with no file is grouped by its binary, or without one by its own name. */
    uint32_t name = naming->raw_names ? entry->name : entry->stable_name;
    if (naming->granularity == GRANULARITY_FILE)
        name = entry->file ? entry->file : entry->binary ? entry->binary : name;
    if (naming->granularity == GRANULARITY_BINARY)
        name = entry->named ? 0 : entry->binary;
    bool has_line =
        naming->granularity == GRANULARITY_LINE && (entry->file || entry->line) &&
        (!naming->lines_of.size || text_equal(cache_string(cache, name), naming->lines_of));
    bool has_build = naming->granularity == GRANULARITY_BINARY && !entry->named;

    uint32_t *slot = &naming->of_string.items[name];
    if (has_line || has_build) {
        uint64_t strings = (uint64_t)name << 32 | (has_line ? entry->file : entry->build_id);
        slot = map_slot(arena, &naming->of_parts, map_key(strings, has_line ? entry->line : 0));
        if (!slot)
            return arena_error(arena);
    }
    if (!*slot || *slot == MAP_ABSENT) {
        struct text text = cache_string(cache, name);
        if (has_line)
            text = text_of(arena_printf(arena, "%s %s:%" PRId64, text.data,
                                        cache_string(cache, entry->file).data, entry->line));
        if (!text.data || !vector_push(arena, &naming->names, text))
            return arena_error(arena);
        *slot = (uint32_t)naming->names.count;
    }
    naming->of_frame.items[frame] = *slot;
    return NULL;
}

uint32_t naming_search(const struct naming *naming, struct symbol_search *search)
{
    for (; search->next < naming->names.count; search->next++)
        if (text_equal(naming->names.items[search->next], search->name))
            return search->next;
    return ID_ABSENT;
}

uint32_t naming_find(const struct naming *naming, struct text name)
{
    return naming_search(naming, &(struct symbol_search){.name = name});
}

int naming_compare_frames(const struct naming *naming, uint32_t a, uint32_t b)
{
    const struct cache *cache = naming->session->cache;
    const struct frame_entry *x = &cache->frames.items[a], *y = &cache->frames.items[b];
    const uint32_t strings[][2] = {{x->file, y->file}, {x->binary, y->binary}, {x->type, y->type}};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        if (strings[i][0] != strings[i][1])
            return text_compare(cache_string(cache, strings[i][0]),
                                cache_string(cache, strings[i][1]));
    return x->line != y->line ? (x->line < y->line ? -1 : 1) : x->inlined - y->inlined;
}

struct error *naming_describe(const struct naming *naming, uint32_t frame,
                              struct frame *description)
{
    struct session *session = naming->session;
    const struct cache *cache = session->cache;
    const struct frame_entry *entry = &cache->frames.items[frame];
    *description = (struct frame){.line = entry->line, .inlined = entry->inlined};
    bool ok =
        session_keep(session, naming->names.items[symbol_of(naming, frame)], &description->name) &&
        session_keep(session, cache_string(cache, entry->file), &description->file) &&
        session_keep(session, cache_string(cache, entry->binary), &description->binary) &&
        session_keep(session, cache_string(cache, entry->build_id), &description->build_id) &&
        session_keep(session, cache_string(cache, entry->type), &description->type);
    return ok ? NULL : session_error(session);
}

struct frame frame_named(struct text name)
{
    return (struct frame){.name = name, .file = TEXT(""), .binary = TEXT(""), .type = TEXT("")};
}
