#include "proto/json/parser.h"

#include "base/unicode.h"

#include <setjmp.h>

static struct error *syntax_error(yajl_handle parser, struct text json, size_t offset)
{
    size_t line = 1, line_start = 0;
    for (size_t at = 0; at + 1 < MIN(offset, json.size); at++)
        if (json.data[at] == '\n')
            line++, line_start = at + 1;
    unsigned char *message = yajl_get_error(parser, false, NULL, 0);
    struct text cause = text_of((const char *)message);
    text_cut(&cause, ':');
    cause = text_trim(cause);
    cause.size -= text_ends_with(cause, ".");
    struct error *err =
        line > 1 ? error_new(ERROR_INVALID, "invalid JSON at its line %zu, column %zu: %.*s", line,
                             offset - line_start, TEXT_ARGS(cause))
                 : error_new(ERROR_INVALID, "invalid JSON at column %zu: %.*s", offset,
                             TEXT_ARGS(cause));
    yajl_free_error(parser, message);
    return err;
}

/* yajl uses what it allocates without checking it. So its memory comes from the arena, behind its
 * size, and a failure jumps out of the parser. */
struct pool {
    struct arena *arena;
    jmp_buf no_memory;
};

struct parser_block {
    size_t size;
    char data[];
};

static void *parser_resize(void *context, void *memory, size_t size)
{
    struct pool *pool = context;
    struct parser_block *block = memory ? CONTAINER_OF(memory, struct parser_block, data) : NULL;
    size += sizeof(*block);
    if (!(block = arena_resize(pool->arena, block, block ? block->size : 0, size)))
        longjmp(pool->no_memory, 1);
    block->size = size;
    return block->data;
}

static void *parser_allocate(void *pool, size_t size)
{
    return parser_resize(pool, NULL, size);
}

static void parser_free(void *context, void *memory)
{
    struct pool *pool = context;
    struct parser_block *block = memory ? CONTAINER_OF(memory, struct parser_block, data) : NULL;
    arena_release(pool->arena, block, block ? block->size : 0);
}

static struct error *parse(struct pool *pool, const yajl_callbacks *callbacks, void *context,
                           struct text json)
{
    yajl_alloc_funcs memory = {parser_allocate, parser_resize, parser_free, pool};
    yajl_handle parser = yajl_alloc(callbacks, &memory, context);
    yajl_config(parser, yajl_dont_validate_strings, true);

    yajl_status status = yajl_parse(parser, (const unsigned char *)json.data, json.size);
    size_t offset = status == yajl_status_ok ? json.size : yajl_get_bytes_consumed(parser);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    struct error *err = status == yajl_status_error ? syntax_error(parser, json, offset) : NULL;
    yajl_free(parser);
    return err;
}

struct error *json_parse(struct arena *arena, const yajl_callbacks *callbacks, void *context,
                         struct text json)
{
    struct pool pool = {.arena = arena};
    if (setjmp(pool.no_memory))
        return arena_error(arena);
    return parse(&pool, callbacks, context, without_byte_order_mark(json));
}
