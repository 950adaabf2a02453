/* A base is older than its stack, so stacks are loaded from the highest id down, and the bases that
 * they name join the queue. That reads a store's table in one sweep. */
#include "query/engine/stack_cache.h"

#include "base/containers/heap.h"
#include "base/containers/sort.h"

/* Ids are numbered many at a time, which lets their waits for memory overlap. */
#define IDS_AT_ONCE 512
#define MAX_RECENT_LOCATIONS 262144
#define DEFAULT_STACKS_AT_ONCE 65536

void stack_cache_init(struct stack_cache *cache, struct budget *budget)
{
    *cache = (struct stack_cache){.arena = {budget, .huge_pages = true}};
}

void stack_cache_deinit(struct stack_cache *cache)
{
    arena_deinit(&cache->arena);
    stack_cache_init(cache, cache->arena.budget);
}

size_t stack_cache_size(const struct stack_cache *cache, size_t extra)
{
    return cache->arena.size + cache->ids.ids.count * extra;
}

struct error *stack_cache_damaged(void)
{
    return error_new(ERROR_FAILED, "a stored stack is damaged; run `profstore check`");
}

struct recent_location {
    uint32_t id, number;
};

struct sweep {
    struct stack_cache *cache;
    struct arena arena;
    /* What is yet to be loaded: the stacks asked for, in ascending order, and a heap of bases. */
    u64_vector asked, bases;

    /* Rows that wait for their ids to be numbered. */
    size_t count;
    uint64_t ids[IDS_AT_ONCE], base_ids[IDS_AT_ONCE];
    struct stack_entry entries[IDS_AT_ONCE];
    u64_vector locations;
    struct recent_location *recent; /* by the low bits of the id */
    size_t recent_count;
};

static void sweep_deinit(struct sweep *sweep)
{
    arena_deinit(&sweep->arena);
}

static uint64_t pop_highest(struct sweep *sweep)
{
    u64_vector *asked = &sweep->asked, *bases = &sweep->bases;
    if (bases->count && (!asked->count || bases->items[0] > *vector_last(asked)))
        return heap_pop(bases);
    return asked->items[--asked->count];
}

/* Appends their numbers to the path. False on failure. A store's own ids are dense, so most are
 * found in `recent` at the first try. */
static bool number_locations(struct sweep *sweep)
{
    struct stack_cache *cache = sweep->cache;
    const uint64_t *ids = sweep->locations.items;
    size_t count = sweep->locations.count, mask = sweep->recent_count - 1;
    if (!vector_reserve(&cache->arena, &cache->path, count + 1))
        return false;
    uint32_t *numbers = cache->path.items + cache->path.count;
    for (size_t i = 0; i < count; i++) {
        if (i + 16 < count)
            prefetch(&sweep->recent[ids[i + 16] & mask]);
        struct recent_location *recent = &sweep->recent[ids[i] & mask];
        if (recent->id != ids[i] || !ids[i]) {
            *recent = (struct recent_location){
                (uint32_t)ids[i], numbering_add(&cache->arena, &cache->locations.ids, ids[i])};
            if (recent->number == ID_ABSENT)
                return false;
            recent->id = ids[i] >> 32 ? 0 : recent->id;
        }
        numbers[i] = recent->number;
    }
    return true;
}

static struct error *admit(struct sweep *sweep)
{
    struct stack_cache *cache = sweep->cache;
    struct arena *arena = &cache->arena;
    u64_vector *locations = &sweep->locations;
    uint32_t numbers[IDS_AT_ONCE], bases[IDS_AT_ONCE];
    size_t known = cache->ids.ids.count;
    if (!numbering_add_many(arena, &cache->ids, sweep->ids, sweep->count, numbers) ||
        !numbering_add_many(arena, &cache->ids, sweep->base_ids, sweep->count, bases) ||
        !vector_extend(arena, &cache->stacks, cache->ids.ids.count) || !number_locations(sweep))
        return arena_error(arena);
    for (size_t i = 0; i < sweep->count; i++) {
        sweep->entries[i].base = bases[i];
        cache->stacks.items[numbers[i]] = sweep->entries[i];
    }
    cache->path.count += locations->count;
    sweep->count = locations->count = 0;

    for (; known < cache->ids.ids.count; known++)
        if (!heap_push(&sweep->arena, &sweep->bases, cache->ids.ids.items[known]))
            return arena_error(&sweep->arena);
    return NULL;
}

static struct error *add_row(void *context, uint64_t id, const struct stack_row *row)
{
    struct sweep *sweep = context;
    u64_vector *locations = &sweep->locations;
    size_t first = sweep->cache->path.count + locations->count;
    if (first + row->own_count > UINT32_MAX || row->kept > INT32_MAX)
        return stack_cache_damaged();
    if (!vector_reserve(&sweep->arena, locations, row->own_count))
        return arena_error(&sweep->arena);
    for (size_t i = 0; i < row->own_count; i++)
        locations->items[locations->count++] = row->own[i];
    sweep->ids[sweep->count] = id;
    sweep->base_ids[sweep->count] = row->base;
    sweep->entries[sweep->count++] =
        (struct stack_entry){0, (uint32_t)row->kept, (uint32_t)first, (uint32_t)row->own_count};
    return sweep->count == IDS_AT_ONCE ? admit(sweep) : NULL;
}

static bool number_stacks(struct stack_cache *cache, const struct source_sum *sums, size_t count,
                          uint32_t *numbers)
{
    struct arena *arena = &cache->arena;
    bool ok = numbering_add(arena, &cache->ids, 0) != ID_ABSENT &&
              vector_extend(arena, &cache->stacks, 1) &&
              (cache->stacks.count > 1 || numbering_reserve(arena, &cache->ids, count));
    for (size_t first = 0; ok && first < count; first += IDS_AT_ONCE) {
        uint64_t ids[IDS_AT_ONCE];
        size_t size = MIN(count - first, IDS_AT_ONCE);
        for (size_t i = 0; i < size; i++)
            ids[i] = sums[first + i].key;
        ok = numbering_add_many(arena, &cache->ids, ids, size, numbers + first);
    }
    return ok;
}

/* Loads the stacks that have a number and no entry. Gives up once `room` is full. */
static struct error *load_missing(struct stack_cache *cache, const struct stack_loading *loading,
                                  size_t room, bool *fits)
{
    struct source_connection *source = loading->source;
    SCOPED(sweep_deinit) struct sweep sweep = {cache, .arena.budget = cache->arena.budget};
    u64_vector *asked = &sweep.asked, slice = {0};
    *asked = numbering_since(&cache->ids, cache->stacks.count);
    if ((*fits = !asked->count))
        return NULL;
    /* A source that gives whole stacks may give large ones. */
    size_t at_once =
        loading->at_once ? loading->at_once : MIN(room / (4 * KIB) + 1, DEFAULT_STACKS_AT_ONCE);
    sweep.recent_count = 1024;
    while (sweep.recent_count < MIN(MIN(asked->count, room / 256), MAX_RECENT_LOCATIONS))
        sweep.recent_count *= 2;
    if (!(sweep.recent = arena_array(&sweep.arena, sweep.recent_count, sizeof(*sweep.recent))) ||
        !(asked->items = arena_copy(&sweep.arena, asked->items, asked->count * sizeof(uint64_t))) ||
        !sort_by_leading_u64(&sweep.arena, asked->items, asked->count, sizeof(uint64_t)) ||
        !vector_reserve(&sweep.arena, &slice, at_once))
        return arena_error(&sweep.arena);

    for (uint64_t loaded = 0; asked->count || sweep.bases.count; loaded += slice.count) {
        if (stack_cache_size(cache, loading->extra) > room)
            return NULL;
        slice.count = MIN(asked->count + sweep.bases.count, at_once);
        for (size_t i = slice.count; i--;)
            slice.items[i] = pop_highest(&sweep);
        struct error *err;
        if ((err = query_progress(source->query, "stacks", loaded)) ||
            (err = source->methods->load_stacks(source, &slice, add_row, &sweep)) ||
            (err = admit(&sweep)))
            return err;
    }
    *fits = true;
    return NULL;
}

struct error *stack_cache_load(struct stack_cache *cache, const struct stack_loading *loading,
                               const struct source_sum *sums, size_t *count, uint32_t *numbers)
{
    /* So that `path` keeps within 32 bits. */
    size_t room = MIN(loading->room, 8 * GIB);
    for (;;) {
        bool was_empty = cache->stacks.count <= 1, fits = false;
        struct error *err =
            number_stacks(cache, sums, *count, numbers)
                ? load_missing(cache, loading, was_empty && *count == 1 ? SIZE_MAX : room, &fits)
                : arena_error(&cache->arena);
        if (err)
            stack_cache_deinit(cache);
        if (err || fits)
            return err;
        stack_cache_deinit(cache);
        if (was_empty)
            *count /= 2;
    }
}
