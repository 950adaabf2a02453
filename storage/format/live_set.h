/* A set of entries, at about a bit for each id in the stretches that are in use. */
#pragma once

#include "storage/format/entry.h"

#define MARK_PAGE_BITS 12

struct mark_page {
    uint64_t words[(1 << MARK_PAGE_BITS) / 64];
};

/* Zeroed is empty. */
struct live_set {
    struct arena arena;
    struct map by_number;
    VECTOR(struct mark_page) pages;
    uint64_t count;
};

static inline void live_set_clear(struct live_set *live)
{
    arena_deinit(&live->arena);
    *live = (struct live_set){0};
}

static inline bool live_set_has(const struct live_set *live, enum entry_kind kind, uint64_t id)
{
    uint32_t page = map_get(&live->by_number, map_key(id >> MARK_PAGE_BITS, kind));
    uint64_t bit = id % (1 << MARK_PAGE_BITS);
    return page != MAP_ABSENT && live->pages.items[page].words[bit / 64] >> bit % 64 & 1;
}

MUST_CHECK static inline struct error *live_set_add(struct live_set *live, enum entry_kind kind,
                                                    uint64_t id)
{
    uint32_t *page = map_slot(&live->arena, &live->by_number, map_key(id >> MARK_PAGE_BITS, kind));
    if (page && *page == MAP_ABSENT &&
        vector_extend(&live->arena, &live->pages, live->pages.count + 1))
        *page = (uint32_t)live->pages.count - 1;
    if (!page || *page == MAP_ABSENT)
        return error_no_memory();

    uint64_t bit = id % (1 << MARK_PAGE_BITS), *word = &live->pages.items[*page].words[bit / 64];
    live->count += !(*word >> bit % 64 & 1);
    *word |= (uint64_t)1 << bit % 64;
    return NULL;
}
