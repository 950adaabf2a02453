/* Finds the fleet's series, their programs, and the attribute sets of their samples. */
#include "clickhouse/source/connection.h"

#include <ctype.h>
#include <inttypes.h>

/* Past this many values that pass, a condition is left to the engine. */
#define MAX_VALUES 10000

/* A key without all but its letters and digits, on which both its spellings agree. */
#define BARE_KEY "arrayStringConcat(extractAll(key, '[0-9A-Za-z]+'))"

/* Appends the condition that the column `key` may be one of these. */
static void append_keys(struct buffer *sql, const struct key_sources *keys)
{
    buffer_append_string(sql, BARE_KEY " IN (");
    vector_each (key, keys) {
        buffer_append_string(sql, key == keys->items ? "'" : ", '");
        for (size_t i = 0; i < key->size; i++)
            buffer_append(sql, &key->data[i], !(key->data[i] & 0x80) && isalnum(key->data[i]));
        buffer_append_string(sql, "'");
    }
    buffer_append_string(sql, ")");
}

/* The fleet does not keep which series have a key, only whether any sample has. */
static struct error *any_sample_has(struct source_connection *connection,
                                    const struct key_sources *keys, bool *has)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql, "SELECT 1 FROM _sample_keys WHERE ");
    append_keys(&statement.sql, keys);
    buffer_append_string(&statement.sql, " LIMIT 1");
    struct error *err = clickhouse_select(client_of(connection), &statement, &rows);
    *has = !err && rows.rest.size;
    return err;
}

struct error *fleet_find_sample_keys(struct source_connection *connection,
                                     const struct source_filter *filter,
                                     const struct key_sources *keys, const u64_vector *series,
                                     bool *has)
{
    (void)filter;
    bool any;
    struct error *err = any_sample_has(connection, keys, &any);
    for (size_t i = 0; any && i < series->count; i++)
        has[i] = true;
    return err;
}

static void append_postings_of(struct source_connection *connection, struct buffer *sql,
                               const struct key_sources *keys)
{
    buffer_printf(sql, " FROM _postings WHERE key = %" PRId64,
                  keys->count ? key_spelling_hash(keys->items[0]) : KEY_OF_SERVICE);
    scope_append_days(&fleet_of(connection)->scope, sql);
}

/* Lists the posted values that pass a condition, and stops after MAX_VALUES. */
static struct error *list_values(struct source_connection *connection, struct arena *arena,
                                 const struct key_condition *condition,
                                 const struct key_sources *keys, u64_vector *values)
{
    if (condition->only_value.size && !condition->holds_if_absent)
        return vector_push(arena, values, posted_value_of(condition->only_value))
                   ? NULL
                   : arena_error(arena);
    struct statement statement = statement_in(arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql, "SELECT DISTINCT text");
    append_postings_of(connection, &statement.sql, keys);
    struct error *err = clickhouse_select(client_of(connection), &statement, &rows);
    while (!err && values->count <= MAX_VALUES && rows.rest.size) {
        struct text value = get_text(&rows);
        bool holds = false;
        if (!(err = row_reader_error(&rows)))
            err = condition->test(condition, value, &holds);
        if (holds && !vector_push(arena, values, posted_value_of(value)))
            return arena_error(arena);
    }
    return err;
}

/* Writes the query for the series that may pass a condition, if there is one. Other keys than the
 * service's name narrow only if they must be there, and no sample can override them. */
static struct error *narrow(struct source_connection *connection, struct statement *statement,
                            const struct key_condition *condition, bool *has_narrowed)
{
    struct key_sources keys = key_sources_of(condition->key);
    bool is_overridden = keys.count > 1 || (keys.count && condition->holds_if_absent);
    u64_vector values = {0};
    struct error *err =
        keys.count && !is_overridden ? any_sample_has(connection, &keys, &is_overridden) : NULL;
    if (err || is_overridden ||
        (err = list_values(connection, statement->sql.arena, condition, &keys, &values)) ||
        values.count > MAX_VALUES)
        return err;
    *has_narrowed = true;
    buffer_append_string(&statement->sql, "SELECT DISTINCT id, service_name");
    append_postings_of(connection, &statement->sql, &keys);
    buffer_append_string(&statement->sql, " AND value IN ");
    statement_append_ids(statement, "passing", values.items, values.count);
    return NULL;
}

struct narrowed_series {
    uint64_t id;
    struct text service_name;
};

typedef VECTOR(struct narrowed_series) narrowed_vector;

/* Keeps those that are in the reply, or with `is_first` all of the reply. */
static struct error *intersect(struct arena *arena, struct row_reader rows, bool is_first,
                               narrowed_vector *series)
{
    struct numbering before = {0};
    vector_each (known, series)
        if (numbering_add(arena, &before, known->id) == ID_ABSENT)
            return arena_error(arena);
    for (series->count = 0; rows.rest.size;) {
        struct narrowed_series found = {.id = get_u64(&rows)};
        found.service_name = get_text(&rows);
        if ((is_first || numbering_find(&before, found.id) != ID_ABSENT) &&
            !vector_push(arena, series, found))
            return arena_error(arena);
    }
    return row_reader_error(&rows);
}

struct error *fleet_narrow(struct source_connection *connection, struct arena *arena,
                           struct key_conditions conditions, choice_vector *series,
                           bool *is_narrowed)
{
    struct fleet_connection *fleet = fleet_of(connection);
    narrowed_vector found = {0};
    *is_narrowed = false;
    for (size_t i = 0; i < conditions.count && (!*is_narrowed || found.count); i++) {
        struct statement statement = statement_in(arena);
        struct row_reader rows;
        bool has_narrowed = false;
        struct error *err = narrow(connection, &statement, conditions.items[i], &has_narrowed);
        if (err || (has_narrowed && ((err = clickhouse_select(&fleet->client, &statement, &rows)) ||
                                     (err = intersect(arena, rows, !*is_narrowed, &found)))))
            return err;
        *is_narrowed |= has_narrowed;
    }
    fleet->scope.has_all_services |= !*is_narrowed;
    vector_each (one, &found) {
        if (!scope_add_service(&fleet->scope, one->service_name))
            return arena_error(&fleet->scope.arena);
        if (!vector_push(arena, series, (struct source_choice){.series = one->id}))
            return arena_error(arena);
    }
    return NULL;
}

struct error *fleet_find_series(struct source_connection *connection,
                                const struct source_filter *filter,
                                struct key_conditions conditions, u64_vector *series)
{
    (void)conditions; /* fleet_narrow has seen to them */
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    const choice_vector *passing = fleet_of(connection)->narrowed;
    struct source_filter narrowed = *filter;
    narrowed.series = passing ? *passing : (choice_vector){0};
    struct totals totals;
    struct error *err = totals_find(connection, filter, &totals);
    if (err || totals.can_answer)
        return err ? err
                   : totals_find_series(&totals, connection->arena, &narrowed, !passing, series);

    struct fleet_select select = {statement_in(&arena), &narrowed, .any_series = !passing};
    buffer_append_string(&select.statement.sql, "SELECT series");
    fleet_select_profiles(&select);
    buffer_append_string(&select.statement.sql, " GROUP BY series ORDER BY min(sequence)");
    struct row_reader rows;
    err = fleet_select_run(&select, connection, &rows);
    while (rows.rest.size)
        if (!vector_push(connection->arena, series, get_u64(&rows)))
            return arena_error(connection->arena);
    return err ? err : row_reader_error(&rows);
}

struct error *fleet_find_programs(struct source_connection *connection, const u64_vector *series,
                                  program_vector *programs)
{
    struct statement statement = statement_in(connection->arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql,
                         "SELECT DISTINCT id, file, build_id FROM _programs WHERE id IN ");
    statement_append_ids(&statement, "chosen", series->items, series->count);
    scope_append_days(&fleet_of(connection)->scope, &statement.sql);
    buffer_append_string(&statement.sql, " ORDER BY id");
    struct error *err = clickhouse_select(client_of(connection), &statement, &rows);
    while (rows.rest.size) {
        struct source_program program = {.series = get_u64(&rows)};
        program.file = get_text(&rows);
        program.build_id = get_text(&rows);
        if (!vector_push(connection->arena, programs, program))
            return arena_error(connection->arena);
    }
    return err ? err : row_reader_error(&rows);
}

struct error *fleet_find_pairs(struct source_connection *connection,
                               const struct source_filter *filter, pair_visit_fn *visit,
                               void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct fleet_select select;
    struct error *err = fleet_select_init(&select, connection, &arena, filter);
    if (err)
        return err;
    buffer_append_string(&select.statement.sql, "SELECT series, event_set");
    fleet_select_events(&select, COLUMN_SET, false);
    /* In this order, each batch of sets that the engine loads is one stretch of their table. */
    buffer_append_string(&select.statement.sql, " GROUP BY series, event_set ORDER BY event_set");
    struct row_reader rows;
    err = fleet_select_run(&select, connection, &rows);
    for (bool stop = false; !err && !stop && rows.rest.size;) {
        uint64_t series = get_u64(&rows), set = get_u64(&rows);
        if (!(err = row_reader_error(&rows)))
            err = visit(context, series, set, &stop);
    }
    return err;
}
