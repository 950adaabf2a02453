/* Memory for one job, such as a request or a query: charged to a budget, and freed all at once.
 * Vectors, maps and buffers grow in an arena, so nothing in it needs a destructor.
 *
 *     SCOPED(arena_deinit) struct arena arena = {.budget = budget};
 *     struct row *rows = arena_array(&arena, count, sizeof(*rows));
 *     if (!rows)
 *         return arena_error(&arena);
 *
 * One thread uses an arena at a time. It may be moved by assignment while nothing points to it. */
#pragma once

#include "base/budget.h"
#include "base/error.h"

enum arena_failure {
    ARENA_OK,
    ARENA_NO_MEMORY,
    ARENA_BUDGET_IN_USE,
    ARENA_BUDGET_TOO_SMALL
};

struct arena {
    struct budget *budget; /* may be NULL */
    bool huge_pages;       /* asks for them, which suits large tables that are read at random */
    size_t size;           /* bytes charged */
    enum arena_failure failure;
    char *next, *end;
    struct arena_block *blocks;
};

/* Frees everything. The arena may then be used again. */
void arena_deinit(struct arena *arena);

/* Allocations are aligned to 8 bytes, and NULL only on failure. */
MUST_CHECK void *arena_alloc_slow(struct arena *arena, size_t size);

/* Not cleared. */
MUST_CHECK static inline void *arena_alloc(struct arena *arena, size_t size)
{
#ifndef __SANITIZE_ADDRESS__ /* which can guard only what has a block of its own */
    if (size < (size_t)(arena->end - arena->next) && size < 16 * KIB) {
        void *memory = arena->next;
        arena->next += (size + 7) & ~(size_t)7;
        return memory;
    }
#endif
    return arena_alloc_slow(arena, size);
}

/* Cleared. */
MUST_CHECK void *arena_array(struct arena *arena, size_t count, size_t item_size);
MUST_CHECK void *arena_copy(struct arena *arena, const void *data, size_t size);
MUST_CHECK PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);

/* Like realloc. A large allocation leaves no copy behind. */
MUST_CHECK void *arena_resize(struct arena *arena, void *memory, size_t size, size_t new_size);
/* Gives a large allocation back early. A small one stays until arena_deinit. */
void arena_release(struct arena *arena, void *memory, size_t size);
/* Moves a large allocation over from another arena with the same budget. False if it is small. */
bool arena_adopt(struct arena *arena, struct arena *from, void *memory, size_t size);

/* Why an allocation failed: TOO_LARGE if the job can never fit the budget, else UNAVAILABLE. */
MUST_CHECK struct error *arena_error(const struct arena *arena);
