#include "query/engine/cache.h"

/* Entries are loaded a slice at a time, into a batch that then is thrown away. Slices are large,
 * since each loads the attributes and strings that it shares with others again. */
#define MAX_SLICE 262144
#define BUDGET_PER_ENTRY 2048
#define MAX_SERIES_SLICE 16384

struct error *cache_init(struct cache *cache, struct budget *budget)
{
    static const struct label_level no_labels;
    *cache =
        (struct cache){.arena = {budget, .huge_pages = true}, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        stack_cache_init(&cache->stacks[i], budget);
    struct arena *arena = &cache->arena;
    if (numbering_add(arena, &cache->set_ids, 0) == ID_ABSENT ||
        !vector_push(arena, &cache->sets, &no_labels) ||
        !vector_push(arena, &cache->strings, TEXT("")))
        return arena_error(arena);
    return NULL;
}

void cache_deinit(struct cache *cache)
{
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        stack_cache_deinit(&cache->stacks[i]);
    arena_deinit(&cache->arena);
    *cache = (struct cache){0};
}

size_t cache_size(const struct cache *cache)
{
    size_t size = cache->arena.size;
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        size += cache->stacks[i].arena.size;
    return size;
}

/* A batch that the source fills, for as long as it takes to convert its entries. */
struct load {
    struct cache *cache;
    struct source_connection *source;
    struct arena arena;
    struct batch batch;
    u64_vector ids;
};

static void load_deinit(struct load *load)
{
    arena_deinit(&load->arena);
}

static struct error *load_series(struct load *load)
{
    struct cache *cache = load->cache;
    size_t count = load->ids.count = MIN(load->ids.count, MAX_SERIES_SLICE);
    struct series *series = arena_array(&load->arena, count, sizeof(*series));
    if (!series)
        return arena_error(&load->arena);
    struct series_entry *entries = arena_array(&cache->arena, count, sizeof(*entries));
    if (!entries || !vector_reserve(&cache->arena, &cache->series, count))
        return arena_error(&cache->arena);
    struct error *err;
    if ((err =
             load->source->methods->load_series(load->source, &load->ids, &load->batch, series)) ||
        (err = series_entries_init(&cache->arena, &load->batch, &load->ids, series, entries)))
        return err;
    for (size_t i = 0; i < count; i++)
        cache->series.items[cache->series.count++] = &entries[i];
    return NULL;
}

static struct error *load_sets(struct load *load)
{
    struct arena *arena = &load->cache->arena;
    struct indices *lists = arena_array(&load->arena, load->ids.count, sizeof(*lists));
    if (!lists)
        return arena_error(&load->arena);
    struct error *err = load->source->methods->load_sets(
        load->source, &load->ids, &(struct projection){.kind = PROJECT_ALL}, &load->batch, lists);
    for (size_t i = 0; !err && i < load->ids.count; i++) {
        struct label_level *level = arena_alloc(arena, sizeof(*level));
        if (!level || !vector_push(arena, &load->cache->sets, level))
            return arena_error(arena);
        err = label_level_init(arena, &load->batch, &lists[i], 1, level);
    }
    return err;
}

/* Calls `convert`, which appends to the vector that `*loaded` counts, until that is complete. */
static struct error *load_missing(struct cache *cache, struct source_connection *source,
                                  const struct numbering *table, const size_t *loaded,
                                  struct error *(*convert)(struct load *))
{
    struct error *err = NULL;
    size_t slice = MIN(budget_capacity(cache->arena.budget) / BUDGET_PER_ENTRY + 1, MAX_SLICE);
    while (!err && *loaded < table->ids.count) {
        SCOPED(load_deinit)
        struct load load = {cache, source, .arena = {cache->arena.budget, .huge_pages = true},
                            .ids = numbering_since(table, *loaded)};
        load.ids.count = MIN(load.ids.count, slice);
        if (!(err = query_progress(source->query, "names", *loaded)) &&
            !(err = batch_init(&load.batch, &load.arena)))
            err = convert(&load);
    }
    return err;
}

struct error *cache_load(struct cache *cache, struct source_connection *source)
{
    struct error *err;
    cache->incomplete = true;
    if ((err =
             load_missing(cache, source, &cache->series_ids, &cache->series.count, load_series)) ||
        (err = load_missing(cache, source, &cache->set_ids, &cache->sets.count, load_sets)))
        return err;
    cache->incomplete = false;
    return NULL;
}
