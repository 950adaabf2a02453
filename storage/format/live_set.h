/* A set of entries, at about a bit for each id in the stretches that are in use. */
#pragma once

#include "storage/format/entry.h"

#define MARK_PAGE_BITS 12

struct mark_page {
    uint64_t words[(1 << MARK_PAGE_BITS) / 64];
};

/* Zeroed is empty. */
struct marks {
    struct arena arena;
    struct map by_number;
    VECTOR(struct mark_page) pages;
    uint64_t count;
};

static inline void marks_clear(struct marks *marks)
{
    arena_deinit(&marks->arena);
    *marks = (struct marks){0};
}

static inline bool marks_have(const struct marks *marks, enum entry_kind kind, uint64_t id)
{
    uint32_t page = map_get(&marks->by_number, map_key(id >> MARK_PAGE_BITS, kind));
    uint64_t bit = id % (1 << MARK_PAGE_BITS);
    return page != MAP_ABSENT && marks->pages.items[page].words[bit / 64] >> bit % 64 & 1;
}

MUST_CHECK static inline struct error *marks_add(struct marks *marks, enum entry_kind kind,
                                                 uint64_t id)
{
    uint32_t *page =
        map_slot(&marks->arena, &marks->by_number, map_key(id >> MARK_PAGE_BITS, kind));
    if (page && *page == MAP_ABSENT &&
        vector_extend(&marks->arena, &marks->pages, marks->pages.count + 1))
        *page = (uint32_t)marks->pages.count - 1;
    if (!page || *page == MAP_ABSENT)
        return error_no_memory();

    uint64_t bit = id % (1 << MARK_PAGE_BITS), *word = &marks->pages.items[*page].words[bit / 64];
    marks->count += !(*word >> bit % 64 & 1);
    *word |= (uint64_t)1 << bit % 64;
    return NULL;
}
