#include "query/engine/frames.h"

#include "base/containers/sort.h"
#include "query/engine/frame_loader.h"

/* Locations are loaded a slice at a time. A small one stays in the processor's cache, and keeps
 * other threads waiting less. They are large where each must bring all its functions again. */
#define SMALL_SLICE 4096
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
    const struct location_table *known = &request->cache->locations[request->table->detail];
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

static void forget_if_many(struct cache *cache)
{
    size_t count = 0;
    for (size_t i = 0; i < FRAME_DETAILS; i++)
        count += cache->locations[i].entries.count;
    if (count * BYTES_PER_LOCATION <= budget_capacity(cache->arena.budget) / BUDGET_FRACTION)
        return;
    for (size_t i = 0; i < FRAME_DETAILS; i++) {
        numbering_clear(&cache->locations[i].ids);
        cache->locations[i].entries.count = cache->locations[i].frames.count = 0;
    }
}

/* Under the lock. */
static struct error *convert(const struct request *request, struct frame_loader *loader,
                             const struct wanted *wanted, size_t count)
{
    struct cache *cache = request->cache;
    struct location_table *known = &cache->locations[request->table->detail];
    forget_if_many(cache);
    for (size_t i = 0; i < count; i++) {
        struct error *err = frame_loader_convert(loader, i, request->table->detail);
        if (err)
            return err;
        const u32_vector *frames = &loader->frames;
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
    struct error *err = take_known(request, wanted, &count);
    if (err || !count)
        return err;
    SCOPED(frame_loader_deinit)
    struct frame_loader loader = {request->cache,
                                  .arena = {request->arena->budget, .huge_pages = true}};
    u64_vector ids = {arena_alloc(&loader.arena, count * sizeof(uint64_t)), count, count};
    if (!ids.items)
        return arena_error(&loader.arena);
    for (size_t i = 0; i < count; i++)
        ids.items[i] = wanted[i].id;
    if ((err = frame_loader_read(&loader, request->source, &ids)))
        return err;
    if (!(err = cache_lock(request->cache)))
        err = convert(request, &loader, wanted, count);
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
    if (source->methods->load_bare_locations)
        size = MIN(size, SMALL_SLICE);
    else if (share.count > 1)
        size = MIN(size, MAX(count / (4 * share.count) + 1, SMALL_SLICE));
    size_t slices = (count + size - 1) / size;
    for (size_t i = 0; !err && i < slices; i++) {
        size_t at = (i + slices * share.index / share.count) % slices * size;
        if (!(err = query_progress(source->query, "names", i * size)))
            err = load_slice(&request, wanted + at, MIN(size, count - at));
    }
    return err;
}
