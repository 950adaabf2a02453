/* What the engine has loaded from its source, in the form that queries use. Entries never change,
 * so a cache serves one query after another, until it is dropped whole.
 *
 * Each id has a number in a numbering, and the entry with that number is in the vector beside it.
 * Ids are added first, and cache_load then fetches the entries that are missing, in bulk.
 * Number 0 is the empty attribute set and string. */
#pragma once

#include "query/engine/series_entry.h"
#include "query/engine/stack_cache.h"
#include "query/source/numbering.h"
#include "query/source/source.h"

#include <pthread.h>

struct cache {
    struct arena arena;
    bool incomplete; /* a load failed, so it must be dropped */

    struct numbering series_ids, set_ids;
    VECTOR(const struct series_entry *) series;
    VECTOR(const struct label_level *) sets;

    struct stack_cache stacks[SOURCE_MAX_THREADS]; /* one for each thread of a query */
    /* While those run, it guards the fields below, the arena above, and the session's arena. */
    pthread_mutex_t lock;
    struct location_table locations[FRAME_DETAILS];
    struct numbering function_ids;
    VECTOR(struct frame_entry) functions; /* what each gives to its frames */
    struct numbering frame_hashes;
    VECTOR(struct frame_entry) frames;
    text_vector strings; /* mended and terminated */
    struct map string_numbers;
    struct regex *generated;
};

/* It must stay in place. */
MUST_CHECK struct error *cache_init(struct cache *cache, struct budget *budget);
void cache_deinit(struct cache *cache);

/* Takes `lock`, even if it fails: after a failure on another thread, the cache is not whole. */
MUST_CHECK static inline struct error *cache_lock(struct cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    return cache->arena.failure ? arena_error(&cache->arena) : NULL;
}

/* Numbers an id in one of the cache's tables. */
MUST_CHECK static inline struct error *cache_add(struct cache *cache, struct numbering *table,
                                                 uint64_t id, uint32_t *number)
{
    *number = numbering_add(&cache->arena, table, id);
    return *number == ID_ABSENT ? arena_error(&cache->arena) : NULL;
}

/* Fetches the entries of all ids that were added. */
MUST_CHECK struct error *cache_load(struct cache *cache, struct source_connection *source);

/* In bytes. */
size_t cache_size(const struct cache *cache);

static inline struct text cache_string(const struct cache *cache, uint32_t number)
{
    return cache->strings.items[number];
}
