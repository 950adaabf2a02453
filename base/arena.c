#include "base/arena.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)
#define LARGEST_SHARED_BLOCK (256 * KIB)

struct arena_block {
    struct arena_block *previous, *next;
    size_t size;
    _Alignas(16) char data[];
};

static void *fail(struct arena *arena, enum arena_failure failure)
{
    arena->failure = failure;
    return NULL;
}

/* What the job that the arena belongs to has taken. */
static size_t job_size(const struct arena *arena)
{
    return arena->budget && arena->budget->is_one_job ? arena->budget->used : arena->size;
}

static bool charge(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4 || size + job_size(arena) > budget_capacity(arena->budget))
        return fail(arena, ARENA_BUDGET_TOO_SMALL);
    if (!budget_claim(arena->budget, size))
        return fail(arena, ARENA_BUDGET_IN_USE);
    arena->size += size;
    return true;
}

static void refund(struct arena *arena, size_t size)
{
    budget_give(arena->budget, size);
    arena->size -= size;
}

static void link_block(struct arena *arena, struct arena_block *block)
{
    *(block->previous ? &block->previous->next : &arena->blocks) = block;
    if (block->next)
        block->next->previous = block;
}

static void advise(const struct arena *arena, struct arena_block *block)
{
    if (!arena->huge_pages || block->size < HUGE_PAGE)
        return;
    /* Advice for only a part of malloc's mapping would split it, and realloc would have to copy. */
    size_t lead = (uintptr_t)block % (size_t)getpagesize();
    madvise((char *)block - lead, lead + malloc_usable_size(block), MADV_HUGEPAGE);
}

static char *add_block(struct arena *arena, size_t size, bool cleared)
{
    if (!charge(arena, size))
        return NULL;
    struct arena_block *block =
        cleared ? calloc(1, sizeof(*block) + size) : malloc(sizeof(*block) + size);
    if (!block) {
        refund(arena, size);
        return fail(arena, ARENA_NO_MEMORY);
    }
    *block = (struct arena_block){.next = arena->blocks, .size = size};
    link_block(arena, block);
    advise(arena, block);
    return block->data;
}

/* A large allocation has a block of its own, and so can be resized and released. */
static bool is_large(size_t size)
{
#ifdef __SANITIZE_ADDRESS__
    (void)size;
    return true;
#else
    return size >= 16 * KIB;
#endif
}

void arena_deinit(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    budget_give(arena->budget, arena->size);
    *arena = (struct arena){.budget = arena->budget, .huge_pages = arena->huge_pages};
}

void *arena_alloc_slow(struct arena *arena, size_t size)
{
    if (is_large(size))
        return add_block(arena, size, false);

    size = (size + 7) & ~(size_t)7;
    size_t block_size = MIN(MAX(arena->size & ~(size_t)7, 2 * size + KIB), LARGEST_SHARED_BLOCK);
    char *memory = add_block(arena, block_size, false);
    if (memory) {
        arena->next = memory + size;
        arena->end = memory + block_size;
    }
    return memory;
}

void *arena_array(struct arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return fail(arena, ARENA_BUDGET_TOO_SMALL);
    if (is_large(size))
        return add_block(arena, size, true);
    void *memory = arena_alloc(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = size ? arena_alloc(arena, size) : fail(arena, ARENA_NO_MEMORY);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }
    return text;
}

void *arena_resize(struct arena *arena, void *memory, size_t size, size_t new_size)
{
    if (!memory || !is_large(size) || !is_large(new_size)) {
        void *moved = arena_alloc(arena, new_size);
        if (moved && memory) {
            memcpy(moved, memory, MIN(size, new_size));
            arena_release(arena, memory, size);
        }
        return moved;
    }

    size_t growth = new_size > size ? new_size - size : 0;
    if (!charge(arena, growth))
        return NULL;
    struct arena_block *block =
        realloc(CONTAINER_OF(memory, struct arena_block, data), sizeof(*block) + new_size);
    if (!block) {
        refund(arena, growth);
        return fail(arena, ARENA_NO_MEMORY);
    }
    refund(arena, block->size + growth - new_size);
    block->size = new_size;
    advise(arena, block);
    link_block(arena, block);
    return block->data;
}

static struct arena_block *unlink_block(struct arena *arena, void *memory)
{
    struct arena_block *block = CONTAINER_OF(memory, struct arena_block, data);
    *(block->previous ? &block->previous->next : &arena->blocks) = block->next;
    if (block->next)
        block->next->previous = block->previous;
    return block;
}

void arena_release(struct arena *arena, void *memory, size_t size)
{
    if (!memory || !is_large(size))
        return;
    struct arena_block *block = unlink_block(arena, memory);
    refund(arena, block->size);
    free(block);
}

bool arena_adopt(struct arena *arena, struct arena *from, void *memory, size_t size)
{
    if (!memory || !is_large(size))
        return false;
    struct arena_block *block = unlink_block(from, memory);
    from->size -= block->size;
    arena->size += block->size;
    block->previous = NULL;
    block->next = arena->blocks;
    link_block(arena, block);
    return true;
}

struct error *arena_error(const struct arena *arena)
{
    switch (arena->failure) {
    case ARENA_BUDGET_IN_USE:
        return error_new(ERROR_UNAVAILABLE, "the memory budget (--memory) is in use; try again");
    case ARENA_BUDGET_TOO_SMALL:
        if (arena->budget)
            return error_new(ERROR_TOO_LARGE,
                             "it needs more than its %zu MiB share of the memory budget (--memory)",
                             budget_capacity(arena->budget) / MIB);
        /* fall through */
    default:
        return error_no_memory();
    }
}
