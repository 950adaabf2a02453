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
    bool with_bases;
    stack_visit_fn *visit;
    void *context;
};

static void stack_search_deinit(struct stack_search *search)
{
    arena_deinit(&search->arena);
}

/* The prefixes of a reply's stacks so far. */
struct prefix_tree {
    struct arena arena;
    struct map children; /* by a node and a location */
    u64_vector owners;   /* of each node after the root, which is 0: the stack that added it */
};

static void prefix_tree_deinit(struct prefix_tree *tree)
{
    arena_deinit(&tree->arena);
}

/* Has a whole stack hang from the one that shares most with it. False on failure. */
static bool find_base(struct prefix_tree *tree, uint64_t key, struct stack_row *row)
{
    const uint64_t *frames = row->own;
    size_t depth = row->own_count;
    uint32_t node = 0;
    for (size_t i = 0; i < depth; i++) {
        uint32_t *child = map_slot(&tree->arena, &tree->children, map_key(frames[i], node));
        if (!child || (*child == MAP_ABSENT && !vector_push(&tree->arena, &tree->owners, key)))
            return false;
        if (*child == MAP_ABSENT)
            *child = (uint32_t)tree->owners.count;
        else if (i + 1 < depth)
            *row = (struct stack_row){tree->owners.items[*child - 1], i + 1, frames + i + 1,
                                      depth - i - 1};
        node = *child;
    }
    return true;
}

struct fetched_stack {
    uint64_t key;
    struct text frames; /* from the leaf */
};

/* By ascending keys, since a base must have a lower one than its stack. */
static struct error *read_stacks(struct stack_search *search, struct row_reader rows)
{
    SCOPED(prefix_tree_deinit) struct prefix_tree tree = {.arena.budget = search->arena.budget};
    VECTOR(struct fetched_stack) stacks = {0};
    while (rows.rest.size) {
        struct fetched_stack stack = {.key = stack_key(get_u64(&rows))};
        stack.frames = get_bytes(&rows, get_count(&rows) * sizeof(uint64_t));
        uint32_t number = numbering_find(&search->keys, stack.key);
        if (!stack.frames.size || number == ID_ABSENT || search->is_found[number])
            continue;
        search->is_found[number] = true;
        if (!vector_push(&tree.arena, &stacks, stack))
            return arena_error(&tree.arena);
    }
    vector_sort(&stacks, compare_u64);
    struct error *err = row_reader_error(&rows);
    for (size_t i = 0; !err && i < stacks.count; i++) {
        struct row_reader frames = {.rest = stacks.items[i].frames};
        size_t depth = frames.rest.size / sizeof(uint64_t);
        if (!vector_reserve(&search->arena, &search->frames, depth))
            return arena_error(&search->arena);
        for (size_t position = depth; position--;)
            search->frames.items[position] = get_u64(&frames);
        struct stack_row row = {0, 0, search->frames.items, depth};
        if (search->with_bases && !find_base(&tree, stacks.items[i].key, &row))
            return arena_error(&tree.arena);
        err = search->visit(search->context, stacks.items[i].key, &row);
    }
    return err;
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

static struct error *load(struct source_connection *connection, const u64_vector *ids,
                          bool with_bases, stack_visit_fn *visit, void *context)
{
    SCOPED(stack_search_deinit)
    struct stack_search search = {connection, .arena.budget = connection->arena->budget,
                                  .with_bases = with_bases, .visit = visit, .context = context};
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

struct error *fleet_load_stacks(struct source_connection *connection, const u64_vector *ids,
                                stack_visit_fn *visit, void *context)
{
    return load(connection, ids, true, visit, context);
}

struct error *fleet_load_whole_stacks(struct source_connection *connection, const u64_vector *ids,
                                      stack_visit_fn *visit, void *context)
{
    return load(connection, ids, false, visit, context);
}
