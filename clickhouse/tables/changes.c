#include "clickhouse/tables/changes.h"

#include "base/random.h"

#include <inttypes.h>

#define RECENT_CHANGES 8
#define NO_SLOT UINT32_MAX
/* A mutation takes no external table, and a statement may have 256 KiB. */
#define IDS_A_MUTATION 10000

bool slot_changes_add(struct arena *arena, slot_change_vector *changes, struct slot_change change)
{
    for (size_t i = changes->count - MIN(changes->count, RECENT_CHANGES); i < changes->count; i++) {
        if (changes->items[i].slot == change.slot && changes->items[i].day == change.day) {
            changes->items[i].samples += change.samples;
            return true;
        }
    }
    return vector_push(arena, changes, change);
}

struct error *fleet_note_changes(struct clickhouse *client, const slot_change_vector *changes)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer rows = {.arena = &arena};
    uint64_t seed;
    struct error *err = fleet_random_id(&seed);
    vector_each (change, changes) {
        put_number(&rows, change->day, 2);
        put_u64(&rows, random_next(&seed));
        put_number(&rows, change->slot, 4);
        put_u64(&rows, change->samples);
    }
    return err ? err : clickhouse_insert(client, fleet_table_name(TABLE_OF_CHANGES), &rows);
}

struct error *fleet_note_other_change(struct clickhouse *client)
{
    struct slot_change change = {.day = (uint64_t)(clock_unix() / DAY), .slot = NO_SLOT};
    return fleet_note_changes(client, &(slot_change_vector){.items = &change, .count = 1});
}

struct error *fleet_sum_changes(struct clickhouse *client, uint64_t *sum)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql, "SELECT sum(version) FROM _changes");
    struct error *err = clickhouse_select(client, &statement, &rows);
    *sum = get_u64(&rows);
    return err;
}

struct error *fleet_select_changes(struct clickhouse *client, struct statement *statement,
                                   slot_change_vector *changes)
{
    struct row_reader rows;
    struct error *err = clickhouse_select(client, statement, &rows);
    while (rows.rest.size) {
        struct slot_change change = {.day = get_number(&rows, 2)};
        change.slot = get_number(&rows, 4);
        change.samples = get_u64(&rows);
        if (!slot_changes_add(statement->sql.arena, changes, change))
            return arena_error(statement->sql.arena);
    }
    return err ? err : row_reader_error(&rows);
}

struct error *fleet_erase_rows(struct clickhouse *client, enum fleet_table table,
                               const char *condition, const u64_vector *ids)
{
    struct error *err = NULL;
    for (size_t done = 0; done < ids->count && !err;) {
        SCOPED(arena_deinit) struct arena arena = {0};
        struct statement erase = fleet_alter(client, &arena, table);
        buffer_printf(&erase.sql, " DELETE WHERE %s IN (", condition);
        for (size_t i = 0; i < IDS_A_MUTATION && done < ids->count; i++)
            buffer_printf(&erase.sql, "%s%" PRIu64, i ? "," : "", ids->items[done++]);
        buffer_append_string(&erase.sql, ")");
        err = clickhouse_execute(client, &erase);
    }
    return err;
}

struct error *fleet_is_erasing(struct clickhouse *client, enum fleet_table table, bool *is_erasing)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct clickhouse_settings *settings = &client->settings;
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql, "SELECT 1 FROM ");
    if (settings->cluster)
        buffer_printf(&statement.sql, "cluster('%s', system.mutations)", settings->cluster);
    else
        buffer_append_string(&statement.sql, "system.mutations");
    buffer_printf(&statement.sql, " WHERE database = '%s' AND table = '%s%s' AND NOT is_done",
                  settings->database, fleet_table_name(table), settings->cluster ? "_local" : "");
    struct error *err = clickhouse_select(client, &statement, &rows);
    *is_erasing = rows.rest.size;
    return err;
}
