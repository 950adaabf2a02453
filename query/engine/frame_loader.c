#include "query/engine/frame_loader.h"

#include "query/engine/names.h"
#include "storage/index/id_list.h"

/* The cache forgets its functions once they take about 3% of the budget. */
#define BUDGET_PER_FUNCTION 2048

void frame_loader_deinit(struct frame_loader *loader)
{
    arena_deinit(&loader->arena);
}

/* False on failure. */
static bool intern(struct cache *cache, struct text text, uint32_t *number)
{
    *number = 0;
    if (!text.size)
        return true;
    struct arena *arena = &cache->arena;
    uint32_t *slot = map_slot(arena, &cache->string_numbers, hash_text(text));
    if (!slot)
        return false;
    if (*slot != MAP_ABSENT) {
        *number = *slot;
        return true;
    }
    struct text mended = text_mend(arena, text);
    if (!mended.data)
        return false;
    if (!text_equal(mended, text)) /* different bytes may mend to the same */
        return intern(cache, mended, number) &&
               map_put(arena, &cache->string_numbers, hash_text(text), *number);
    *number = *slot = (uint32_t)cache->strings.count;
    return vector_push(arena, &cache->strings, mended);
}

static bool intern_string(struct frame_loader *loader, uint32_t index, uint32_t *number)
{
    uint32_t *known = &loader->strings.items[index];
    if (!*known && !intern(loader->cache, batch_string(&loader->batch, index), known))
        return false;
    *number = *known;
    return true;
}

/* Fills in the function that a frame's name holds, and what else it says. False on failure. */
static bool take_name_apart(struct frame_loader *loader, struct frame_entry *frame)
{
    struct cache *cache = loader->cache;
    struct text name = cache_string(cache, frame->name);
    struct name_parts parts = name_take_apart(name);
    struct text function = name_demangle(parts.function, &loader->name);
    if (function.data == name.data && function.size == name.size)
        return true;
    frame->line = parts.line;
    frame->inlined = parts.inlined;
    return function.data && intern(cache, function, &frame->stable_name) &&
           (frame->file || intern(cache, parts.file, &frame->file)) &&
           intern(cache, parts.frame_type, &frame->type);
}

static struct error *find_stable_name(struct frame_loader *loader, struct frame_entry *frame)
{
    struct cache *cache = loader->cache;
    frame->stable_name = frame->name;
    if (!take_name_apart(loader, frame))
        return arena_error(loader->name.failed ? &loader->arena : &cache->arena);
    struct text name = cache_string(cache, frame->stable_name);
    if (!name_may_be_generated(name))
        return NULL;

    struct error *err;
    if (!cache->generated && (err = names_compile_generated(&cache->arena, &cache->generated)))
        return err;
    char *stable = arena_alloc(&loader->arena, name.size + 1);
    size_t size;
    if (!stable)
        return arena_error(&loader->arena);
    if ((err = regex_remove(cache->generated, name, stable, &size))) {
        error_destroy(err); /* a name too odd to match stays as it is */
        return NULL;
    }
    return intern(cache, (struct text){stable, size}, &frame->stable_name)
               ? NULL
               : arena_error(&cache->arena);
}

/* Fills in the names and the file that one of the batch's functions gives to its frames. */
static struct error *describe_function(struct frame_loader *loader, uint32_t index,
                                       struct frame_entry *frame)
{
    const struct function *function = &loader->batch.functions.items[index];
    *frame = (struct frame_entry){0};
    if (!vector_extend(&loader->arena, &loader->strings, loader->batch.strings.count))
        return arena_error(&loader->arena);
    if (!intern_string(loader, function_name_of(&loader->batch, function), &frame->name) ||
        !intern_string(loader, function->filename, &frame->file))
        return arena_error(&loader->cache->arena);
    frame->named = frame->name;
    struct error *err = frame->named ? find_stable_name(loader, frame) : NULL;
    frame->stable_name = frame->stable_name ?: frame->name; /* no frame is shown without a name */
    return err;
}

static struct error *read_with_functions(struct frame_loader *loader,
                                         struct source_connection *source, const u64_vector *ids)
{
    struct error *err =
        source->methods->load_locations(source, ids, &loader->batch, loader->indices);
    if (err)
        return err;
    if (!vector_extend(&loader->arena, &loader->functions, loader->batch.functions.count))
        return arena_error(&loader->arena);
    err = cache_lock(loader->cache);
    for (uint32_t i = 0; !err && i < loader->functions.count; i++)
        err = describe_function(loader, i, &loader->functions.items[i]);
    pthread_mutex_unlock(&loader->cache->lock);
    return err;
}

/* Copies the functions that the cache has, and lists the others. */
static struct error *take_functions(struct frame_loader *loader, const u64_vector *ids,
                                    u64_vector *missing)
{
    struct cache *cache = loader->cache;
    struct error *err = cache_lock(cache);
    for (size_t i = 0; !err && i < ids->count; i++) {
        uint32_t number = numbering_find(&cache->function_ids, ids->items[i]);
        if (number != ID_ABSENT)
            loader->functions.items[i] = cache->functions.items[number];
        else if (ids->items[i] && !vector_push(&loader->arena, missing, ids->items[i]))
            err = arena_error(&loader->arena);
    }
    pthread_mutex_unlock(&cache->lock);
    return err;
}

/* The caller has the cache's lock. False on failure. */
static bool remember_function(struct cache *cache, uint64_t id, struct frame_entry function)
{
    if (cache->functions.count * BUDGET_PER_FUNCTION > budget_capacity(cache->arena.budget)) {
        numbering_clear(&cache->function_ids);
        cache->functions.count = 0;
    }
    return numbering_find(&cache->function_ids, id) != ID_ABSENT ||
           (vector_push(&cache->arena, &cache->functions, function) &&
            numbering_add(&cache->arena, &cache->function_ids, id) != ID_ABSENT);
}

/* Fills in those of `ids` that are `missing`. */
static struct error *load_functions(struct frame_loader *loader, struct source_connection *source,
                                    const u64_vector *ids, u64_vector *missing)
{
    struct cache *cache = loader->cache;
    uint32_t *indices = arena_array(&loader->arena, missing->count, sizeof(*indices));
    struct frame_entry *loaded = arena_array(&loader->arena, missing->count, sizeof(*loaded));
    if (!indices || !loaded || !id_list_sort(&loader->arena, missing))
        return arena_error(&loader->arena);
    struct error *err = source->methods->load_functions(source, missing, &loader->batch, indices);
    if (err)
        return err;
    err = cache_lock(cache);
    for (size_t i = 0; !err && i < missing->count; i++)
        if (!(err = describe_function(loader, indices[i], &loaded[i])) &&
            !remember_function(cache, missing->items[i], loaded[i]))
            err = arena_error(&cache->arena);
    pthread_mutex_unlock(&cache->lock);
    for (size_t i = 0; !err && i < ids->count; i++) {
        size_t at = id_list_seek(missing, ids->items[i]);
        if (at < missing->count && missing->items[at] == ids->items[i])
            loader->functions.items[i] = loaded[at];
    }
    return err;
}

/* Each build brings new locations and few new functions, so the cache keeps those by their ids. */
static struct error *read_bare(struct frame_loader *loader, struct source_connection *source,
                               const u64_vector *ids)
{
    u64_vector functions = {0}, missing = {0};
    struct error *err = source->methods->load_bare_locations(source, ids, &loader->batch,
                                                             loader->indices, &functions);
    if (err)
        return err;
    if (!vector_extend(&loader->arena, &loader->functions, functions.count))
        return arena_error(&loader->arena);
    err = take_functions(loader, &functions, &missing);
    return err || !missing.count ? err : load_functions(loader, source, &functions, &missing);
}

struct error *frame_loader_read(struct frame_loader *loader, struct source_connection *source,
                                const u64_vector *ids)
{
    struct arena *arena = loader->name.arena = &loader->arena;
    if (!(loader->indices = arena_array(arena, ids->count, sizeof(*loader->indices))))
        return arena_error(arena);
    struct error *err;
    if ((err = batch_init(&loader->batch, arena)) ||
        (err = source->methods->load_bare_locations ? read_bare(loader, source, ids)
                                                    : read_with_functions(loader, source, ids)))
        return err;
    bool ok = vector_extend(arena, &loader->strings, loader->batch.strings.count) &&
              vector_extend(arena, &loader->mappings, loader->batch.mappings.count);
    return ok ? NULL : arena_error(arena);
}

static struct error *name_mapping(struct frame_loader *loader, uint32_t index)
{
    const struct mapping *mapping = &loader->batch.mappings.items[index];
    struct mapping_names *names = &loader->mappings.items[index];
    struct text build_id = build_id_of(&loader->batch, mapping);
    if (!build_id.data)
        return arena_error(&loader->arena);
    names->is_known = intern_string(loader, mapping->filename, &names->binary) &&
                      intern(loader->cache, build_id, &names->build_id);
    return names->is_known ? NULL : arena_error(&loader->cache->arena);
}

/* Sets `last_type`. False on failure. */
static bool find_type(struct frame_loader *loader, struct indices attributes)
{
    if (attributes.items == loader->last_attributes.items &&
        attributes.count == loader->last_attributes.count)
        return true;
    loader->last_attributes = attributes;
    return intern(loader->cache,
                  batch_find_string(&loader->batch, attributes, "profile.frame.type"),
                  &loader->last_type);
}

static struct error *name_by_address(struct frame_loader *loader, struct location location,
                                     struct frame_entry *frame)
{
    loader->name.size = location.lines.count = 0;
    frame_name_append(&loader->name, &loader->batch, &location, 0);
    if (loader->name.failed)
        return buffer_error(&loader->name);
    if (!intern(loader->cache, (struct text){loader->name.data, loader->name.size}, &frame->name))
        return arena_error(&loader->cache->arena);
    frame->stable_name = frame->name;
    return NULL;
}

/* Its number, or ID_ABSENT on failure. */
static uint32_t intern_frame(struct cache *cache, const struct frame_entry *frame)
{
    size_t size = offsetof(struct frame_entry, inlined) + sizeof(frame->inlined);
    for (uint64_t hash = XXH3_64bits(frame, size);; hash++) {
        uint32_t number = numbering_add(&cache->arena, &cache->frame_hashes, hash);
        if (number == cache->frames.count)
            return vector_push(&cache->arena, &cache->frames, *frame) ? number : ID_ABSENT;
        if (number == ID_ABSENT || !memcmp(frame, &cache->frames.items[number], size))
            return number;
    }
}

struct error *frame_loader_convert(struct frame_loader *loader, size_t position,
                                   enum frame_detail detail)
{
    struct cache *cache = loader->cache;
    const struct location *location = &loader->batch.locations.items[loader->indices[position]];
    const struct mapping_names *mapping = &loader->mappings.items[location->mapping];
    size_t count = MAX(location->lines.count, 1);
    struct error *err = mapping->is_known ? NULL : name_mapping(loader, location->mapping);
    if (err)
        return err;
    if (!find_type(loader, location->attributes))
        return arena_error(&cache->arena);
    loader->frames.count = 0;
    if (!vector_reserve(&loader->arena, &loader->frames, count))
        return arena_error(&loader->arena);

    for (size_t i = count; i--;) {
        struct line line = location->lines.count ? location->lines.items[i] : (struct line){0};
        struct frame_entry frame = loader->functions.items[line.function];
        if (!frame.named && (err = name_by_address(loader, *location, &frame)))
            return err;
        frame.binary = mapping->binary;
        frame.build_id = detail == FRAMES_WITH_BUILD_IDS || !frame.named ? mapping->build_id : 0;
        /* What the location states goes before what the name says. */
        frame.type = loader->last_type ?: frame.type;
        frame.line = detail == FRAMES_WITHOUT_LINES ? 0 : line.line ?: frame.line;
        frame.inlined |= i + 1 < count;
        uint32_t number = intern_frame(cache, &frame);
        if (number == ID_ABSENT)
            return arena_error(&cache->arena);
        loader->frames.items[loader->frames.count++] = number;
    }
    return NULL;
}
