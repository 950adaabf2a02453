#include "query/engine/frames.h"

#include "base/containers/sort.h"
#include "query/engine/cache.h"
#include "query/engine/names.h"

/* Locations are loaded a slice at a time, into a batch that then is thrown away. Slices are large,
 * since each loads the functions and strings that it shares with others again. */
#define MIN_SHARED_SLICE 4096
#define MAX_SLICE 262144
#define BUDGET_PER_LOCATION 4096
/* The cache's locations take at most this part of the budget. */
#define BUDGET_FRACTION 8
#define BYTES_PER_LOCATION 32

/* Gives an entry to the location with this number. False on failure. */
static bool set_entry(struct arena *arena, struct location_table *table, size_t number,
                      const uint32_t *frames, uint32_t count)
{
    struct location_entry entry = {count == 1 ? frames[0] : (uint32_t)table->frames.count, count};
    for (uint32_t i = 0; count > 1 && i < count; i++)
        if (!vector_push(arena, &table->frames, frames[i]))
            return false;
    if (!vector_extend(arena, &table->entries, number + 1))
        return false;
    table->entries.items[number] = entry;
    return true;
}

/* A batch that the source fills, for as long as it takes to convert its locations. */
struct load {
    struct cache *cache;
    struct arena arena;
    struct batch batch;
    struct buffer name;
    /* For each of the batch's functions that has a name: what is known of it. */
    struct frame_entry *functions;
    uint32_t *strings; /* the cache's number for each of the batch's, or 0 */
    u32_vector frames; /* of the last location */
};

static void load_deinit(struct load *load)
{
    arena_deinit(&load->arena);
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

static bool intern_string(struct load *load, uint32_t index, uint32_t *number)
{
    uint32_t *known = &load->strings[index];
    if (!*known && !intern(load->cache, batch_string(&load->batch, index), known))
        return false;
    *number = *known;
    return true;
}

/* Fills in the function that a frame's name holds, and what else it says. False on failure. */
static bool take_name_apart(struct load *load, struct frame_entry *frame)
{
    struct cache *cache = load->cache;
    struct text name = cache_string(cache, frame->name);
    struct name_parts parts = name_take_apart(name);
    struct text function = name_demangle(parts.function, &load->name);
    if (function.data == name.data && function.size == name.size)
        return true;
    frame->line = parts.line;
    frame->inlined = parts.inlined;
    return function.data && intern(cache, function, &frame->stable_name) &&
           (frame->file || intern(cache, parts.file, &frame->file)) &&
           intern(cache, parts.frame_type, &frame->type);
}

static struct error *find_stable_name(struct load *load, struct frame_entry *frame)
{
    struct cache *cache = load->cache;
    frame->stable_name = frame->name;
    if (frame->named && !take_name_apart(load, frame))
        return arena_error(load->name.failed ? &load->arena : &cache->arena);
    struct text name = cache_string(cache, frame->stable_name);
    if (!frame->named || !name_may_be_generated(name))
        return NULL;

    struct error *err;
    if (!cache->generated && (err = names_compile_generated(&cache->arena, &cache->generated)))
        return err;
    char *stable = arena_alloc(&load->arena, name.size + 1);
    size_t size;
    if (!stable)
        return arena_error(&load->arena);
    if ((err = regex_remove(cache->generated, name, stable, &size))) {
        error_destroy(err); /* a name too odd to match stays as it is */
        return NULL;
    }
    return intern(cache, (struct text){stable, size}, &frame->stable_name)
               ? NULL
               : arena_error(&cache->arena);
}

/* Fills in a frame's names and file. */
static struct error *name_frame(struct load *load, const struct location *location, size_t line,
                                struct frame_entry *frame)
{
    struct cache *cache = load->cache;
    const struct batch *batch = &load->batch;
    uint32_t index = location->lines.count ? location->lines.items[line].function : 0;
    if (load->functions[index].named) {
        *frame = load->functions[index];
        return NULL;
    }
    const struct function *function = &batch->functions.items[index];
    *frame = (struct frame_entry){.named = batch_string(batch, function->name).size ||
                                           batch_string(batch, function->system_name).size};
    load->name.size = 0;
    frame_name_append(&load->name, batch, location, line);
    if (load->name.failed)
        return buffer_error(&load->name);
    struct text build_id = build_id_of(batch, &batch->mappings.items[location->mapping]);
    if (!build_id.data)
        return arena_error(batch->arena);
    if (!intern(cache, (struct text){load->name.data, load->name.size}, &frame->name) ||
        !intern_string(load, function->filename, &frame->file) ||
        !intern(cache, build_id, &frame->build_id))
        return arena_error(&cache->arena);
    struct error *err = find_stable_name(load, frame);
    frame->stable_name = frame->stable_name ?: frame->name; /* no frame is shown without a name */
    load->functions[index] = *frame;
    return err;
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

static struct error *find_frames(struct load *load, const struct location *location)
{
    struct cache *cache = load->cache;
    const struct batch *batch = &load->batch;
    size_t count = MAX(location->lines.count, 1);
    struct text type_name = batch_find_string(batch, location->attributes, "profile.frame.type");
    uint32_t binary, type;
    if (!intern_string(load, batch->mappings.items[location->mapping].filename, &binary) ||
        !intern(cache, type_name, &type))
        return arena_error(&cache->arena);
    load->frames.count = 0;
    if (!vector_reserve(&load->arena, &load->frames, count))
        return arena_error(&load->arena);

    for (size_t i = count; i--;) {
        struct frame_entry frame;
        struct error *err = name_frame(load, location, i, &frame);
        if (err)
            return err;
        frame.binary = binary;
        /* What the location states goes before what the name says. */
        frame.type = type ? type : frame.type;
        if (location->lines.count && location->lines.items[i].line)
            frame.line = location->lines.items[i].line;
        frame.inlined |= i + 1 < count;
        if ((load->frames.items[load->frames.count++] = intern_frame(cache, &frame)) == ID_ABSENT)
            return arena_error(&cache->arena);
    }
    return NULL;
}

/* A location that a thread's table lacks. */
struct wanted {
    uint64_t id, number;
};

struct request {
    struct cache *cache;
    struct source_connection *source;
    struct arena *arena;
    struct location_table *table;
};

/* Copies those that the cache has, and leaves the others at the front. */
static struct error *take_known(const struct request *request, struct wanted *wanted, size_t *count)
{
    const struct location_table *known = &request->cache->locations;
    size_t missing = 0;
    bool ok = true;
    pthread_mutex_lock(&request->cache->lock);
    for (size_t i = 0; ok && i < *count; i++) {
        uint32_t number = numbering_find(&known->ids, wanted[i].id);
        if (number >= known->entries.count)
            wanted[missing++] = wanted[i];
        else
            ok = set_entry(request->arena, request->table, wanted[i].number,
                           location_frames(known, &known->entries.items[number]),
                           known->entries.items[number].count);
    }
    pthread_mutex_unlock(&request->cache->lock);
    *count = missing;
    return ok ? NULL : arena_error(request->arena);
}

/* Under the lock. */
static struct error *convert(const struct request *request, struct load *load,
                             const struct wanted *wanted, const uint32_t *indices, size_t count)
{
    struct cache *cache = request->cache;
    struct location_table *known = &cache->locations;
    if (cache->arena.failure) /* on another thread, so it is not whole */
        return arena_error(&cache->arena);
    if (known->entries.count * BYTES_PER_LOCATION >
        budget_capacity(cache->arena.budget) / BUDGET_FRACTION) {
        numbering_clear(&known->ids);
        known->entries.count = known->frames.count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        struct error *err = find_frames(load, &load->batch.locations.items[indices[i]]);
        if (err)
            return err;
        const u32_vector *frames = &load->frames;
        uint32_t number = numbering_add(&cache->arena, &known->ids, wanted[i].id);
        if (number == ID_ABSENT ||
            (number == known->entries.count &&
             !set_entry(&cache->arena, known, number, frames->items, (uint32_t)frames->count)))
            return arena_error(&cache->arena);
        if (!set_entry(request->arena, request->table, wanted[i].number, frames->items,
                       (uint32_t)frames->count))
            return arena_error(request->arena);
    }
    return NULL;
}

static struct error *load_slice(const struct request *request, struct wanted *wanted, size_t count)
{
    struct source_connection *source = request->source;
    struct error *err = take_known(request, wanted, &count);
    if (err || !count)
        return err;
    SCOPED(load_deinit)
    struct load load = {request->cache, .arena = {request->arena->budget, .huge_pages = true}};
    struct arena *arena = load.name.arena = &load.arena;
    u64_vector ids = {arena_alloc(arena, count * sizeof(uint64_t)), count, count};
    uint32_t *indices = arena_array(arena, count, sizeof(*indices));
    if (!ids.items || !indices)
        return arena_error(arena);
    for (size_t i = 0; i < count; i++)
        ids.items[i] = wanted[i].id;
    if ((err = batch_init(&load.batch, arena)) ||
        (err = source->methods->load_locations(source, &ids, &load.batch, indices)))
        return err;
    if (!(load.strings = arena_array(arena, load.batch.strings.count, sizeof(*load.strings))) ||
        !(load.functions = arena_array(arena, load.batch.functions.count, sizeof(*load.functions))))
        return arena_error(arena);
    pthread_mutex_lock(&request->cache->lock);
    err = convert(request, &load, wanted, indices, count);
    pthread_mutex_unlock(&request->cache->lock);
    return err;
}

/* Threads lack much the same locations. Each starts at another slice of those, and finds most of
 * the rest in the cache by the time that it gets there. */
struct error *frames_load(struct cache *cache, struct source_connection *source,
                          struct thread_share share, struct arena *arena,
                          struct location_table *table)
{
    struct request request = {cache, source, arena, table};
    size_t first = table->entries.count, count = table->ids.ids.count - first;
    if (!count)
        return NULL;
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    struct wanted *wanted = arena_alloc(&scratch, count * sizeof(*wanted));
    if (!wanted)
        return arena_error(&scratch);
    if (!vector_extend(arena, &table->entries, first + count))
        return arena_error(arena);
    for (size_t i = 0; i < count; i++)
        wanted[i] = (struct wanted){table->ids.ids.items[first + i], first + i};
    struct error *err = take_known(&request, wanted, &count);
    if (err || !count)
        return err;
    if (!sort_by_leading_u64(&scratch, wanted, count, sizeof(*wanted)))
        return arena_error(&scratch);

    size_t size =
        MIN(budget_capacity(arena->budget) / BUDGET_PER_LOCATION / share.count + 1, MAX_SLICE);
    if (share.count > 1)
        size = MIN(size, MAX(count / (4 * share.count) + 1, MIN_SHARED_SLICE));
    size_t slices = (count + size - 1) / size;
    for (size_t i = 0; !err && i < slices; i++) {
        size_t at = (i + slices * share.index / share.count) % slices * size;
        if (!(err = query_progress(source->query, "names", i * size)))
            err = load_slice(&request, wanted + at, MIN(size, count - at));
    }
    return err;
}
