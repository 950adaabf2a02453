/* What the engine has loaded from its source, in the form that queries use. Entries never change,
 * so a cache serves one query after another, until it is dropped whole.
 *
 * Each id has a number in a numbering, and the entry with that number is in the vector beside it.
 * Ids are added first, and cache_load then fetches the entries that are missing, in bulk.
 * Number 0 is the empty stack, attribute set and string. */
#pragma once

#include "query/engine/series_entry.h"
#include "query/source/numbering.h"
#include "query/source/source.h"

/* From the root: the first `kept` locations of stack `base`, then `count` from `first` in `path`.
 */
struct stack_entry {
    uint32_t base, kept, first, count;
};

/* `count` frames from `first`, the outermost first. At least one. */
struct location_entry {
    uint32_t first, count;
};

struct frame_entry {
    /* Strings. `stable_name` is the function alone (names.h), demangled, and without what changes
     * from run to run. */
    uint32_t name, stable_name, file, binary, build_id, type;
    int64_t line;
    bool named, inlined;
};

struct cache {
    struct arena arena;
    bool incomplete; /* a load failed, so it must be dropped */

    struct numbering series_ids, set_ids, stack_ids, location_ids;
    VECTOR(const struct series_entry *) series;
    VECTOR(const struct label_level *) sets;
    VECTOR(struct stack_entry) stacks;
    VECTOR(struct location_entry) locations;

    u32_vector path; /* locations */
    VECTOR(struct frame_entry) frames;
    text_vector strings; /* mended and terminated */
    struct map string_numbers;
    struct regex *generated;
};

/* It must stay in place. */
MUST_CHECK struct error *cache_init(struct cache *cache, struct budget *budget);
void cache_deinit(struct cache *cache);

/* Numbers an id in one of the cache's tables. */
MUST_CHECK static inline struct error *cache_add(struct cache *cache, struct numbering *table,
                                                 uint64_t id, uint32_t *number)
{
    *number = numbering_add(&cache->arena, table, id);
    return *number == ID_ABSENT ? arena_error(&cache->arena) : NULL;
}

/* Fetches the entries of all ids that were added, and all that they refer to. */
MUST_CHECK struct error *cache_load(struct cache *cache, struct source_connection *source);

/* Forgets the stacks, which take most of the memory, and keeps the rest. */
MUST_CHECK struct error *cache_forget_stacks(struct cache *cache);

/* For a stack that keeps more frames than its base has. */
MUST_CHECK struct error *cache_damaged(void);

static inline struct text cache_string(const struct cache *cache, uint32_t number)
{
    return cache->strings.items[number];
}
