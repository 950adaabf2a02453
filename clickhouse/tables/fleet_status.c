#include "clickhouse/tables/fleet_status.h"

#include "clickhouse/tables/changes.h"

struct error *fleet_read_status(struct clickhouse *client, struct arena *arena,
                                struct fleet_status *status)
{
    struct statement statement = statement_in(arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql,
                         "SELECT 1, id, max(version), argMax(shipped_until, version),"
                         " max(shipped_symbols) FROM _nodes GROUP BY id UNION ALL SELECT 0, id,"
                         " max(version), argMax(value, version), toUInt64(0) FROM _settings"
                         " GROUP BY id");
    struct error *err = clickhouse_select(client, &statement, &rows);
    *status = (struct fleet_status){0};
    while (rows.rest.size) {
        bool is_node = get_number(&rows, 1);
        struct fleet_node node = {.id = get_u64(&rows)};
        node.heard = get_i64(&rows);
        node.shipped_until = get_i64(&rows);
        node.symbols = get_u64(&rows);
        if (!is_node && node.id < FLEET_SETTINGS)
            status->settings[node.id] = node.shipped_until;
        if (is_node && !vector_push(arena, &status->nodes, node))
            return arena_error(arena);
    }
    return err ? err : row_reader_error(&rows);
}

struct error *fleet_report(struct clickhouse *client, struct fleet_node node)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer row = {.arena = &arena};
    put_number(&row, (uint64_t)(node.heard / DAY), 2);
    put_u64(&row, (uint64_t)node.heard);
    put_u64(&row, node.id);
    put_u64(&row, (uint64_t)node.shipped_until);
    put_u64(&row, node.symbols);
    return clickhouse_insert(client, fleet_table_name(TABLE_OF_NODES), &row);
}

struct error *fleet_set(struct clickhouse *client, enum fleet_setting setting, int64_t value)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer row = {.arena = &arena};
    put_number(&row, 0, 2);
    /* The horizon never moves back. */
    put_u64(&row, (uint64_t)(setting == SETTING_HORIZON ? value : clock_unix()));
    put_u64(&row, setting);
    put_u64(&row, (uint64_t)value);
    struct error *err = clickhouse_insert(client, fleet_table_name(TABLE_OF_SETTINGS), &row);
    return err ? err : fleet_note_other_change(client);
}
