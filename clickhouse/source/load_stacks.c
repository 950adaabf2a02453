/* Reads stacks back from ClickHouse: from the hours and services of the session's scope, and from
 * anywhere only if they are not there, as those of format 1 are not. */
#include "clickhouse/source/connection.h"

#include "base/containers/sort.h"

#define STACKS_A_REQUEST 65536

struct stack_search {
    struct source_connection *connection;
    struct arena arena;
    struct numbering keys; /* in ascending order, so that a request reads one run of each hour */
    bool *is_found;
    u64_vector frames;
    struct error *(*visit)(void *, uint64_t, const struct stack_row *);
    void *context;
};

static void stack_search_deinit(struct stack_search *search)
{
    arena_deinit(&search->arena);
}

static struct error *read_stacks(struct stack_search *search, struct row_reader rows)
{
    struct error *err = NULL;
    while (!err && rows.rest.size) {
        uint64_t key = stack_key(get_u64(&rows));
        size_t frames = get_count(&rows);
        if (!vector_reserve(&search->arena, &search->frames, frames))
            return arena_error(&search->arena);
        for (size_t position = frames; position--;)
            search->frames.items[position] = get_u64(&rows);
        uint32_t number = numbering_find(&search->keys, key);
        if (rows.is_cut || !frames || number == ID_ABSENT || search->is_found[number])
            continue;
        search->is_found[number] = true;
        err = search->visit(search->context, key,
                            &(struct stack_row){0, 0, search->frames.items, frames});
    }
    return err ? err : row_reader_error(&rows);
}

/* Asks for those of the keys from `first` up to `end` that have not been found. */
static struct error *request(struct stack_search *search, size_t first, size_t end,
                             const struct fleet_scope *scope)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = search->arena.budget};
    struct statement statement = statement_in(&arena);
    u64_vector ids = {0};
    for (size_t i = first; i < end; i++)
        if (!search->is_found[i] &&
            !(vector_push(&arena, &ids, search->keys.ids.items[i] << 1) &&
              vector_push(&arena, &ids, search->keys.ids.items[i] << 1 | 1)))
            return arena_error(&arena);
    if (!ids.count)
        return NULL;
    buffer_append_string(&statement.sql, "SELECT id, location_ids FROM _stacks WHERE id IN ");
    statement_append_ids(&statement, "wanted", ids.items, ids.count);
    scope_append_stacks(scope, &statement);
    buffer_append_string(&statement.sql, " LIMIT 1 BY id");
    struct row_reader rows;
    struct error *err = clickhouse_select(client_of(search->connection), &statement, &rows);
    return err ? err : read_stacks(search, rows);
}

struct error *fleet_load_stacks(struct source_connection *connection, const u64_vector *ids,
                                struct error *(*visit)(void *, uint64_t, const struct stack_row *),
                                void *context)
{
    SCOPED(stack_search_deinit)
    struct stack_search search = {connection, .arena.budget = connection->arena->budget,
                                  .visit = visit, .context = context};
    uint64_t *sorted = arena_copy(&search.arena, ids->items, ids->count * sizeof(*sorted));
    bool ok = sorted && sort_by_leading_u64(&search.arena, sorted, ids->count, sizeof(*sorted)) &&
              (search.is_found = arena_array(&search.arena, ids->count, sizeof(bool)));
    for (size_t i = 0; ok && i < ids->count; i++)
        ok = !sorted[i] || numbering_add(&search.arena, &search.keys, sorted[i]) != ID_ABSENT;
    if (!ok)
        return arena_error(&search.arena);

    struct error *err = NULL;
    for (size_t first = 0; !err && first < search.keys.ids.count; first += STACKS_A_REQUEST) {
        size_t end = MIN(first + STACKS_A_REQUEST, search.keys.ids.count);
        if (!(err = request(&search, first, end, &fleet_of(connection)->scope)))
            err = request(&search, first, end, &(struct fleet_scope){0});
        if (!err && memchr(search.is_found + first, false, end - first))
            err = fleet_lacks_entry();
    }
    return err;
}
