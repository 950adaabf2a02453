#include "clickhouse/upkeep/retention.h"

#include "clickhouse/schema.h"

#include <inttypes.h>

/* TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT: by default, a partition over 50 GB. */
#define TOO_LARGE_TO_DROP "Code: 359"

static struct error *drop_day(struct clickhouse *client, struct arena *arena,
                              enum fleet_table table, uint64_t day, uint64_t partition)
{
    struct statement drop = fleet_alter(client, arena, table);
    buffer_printf(&drop.sql, " DROP PARTITION ID '%" PRIu64 "'", partition);
    struct error *err = clickhouse_execute(client, &drop);
    if (!err || !strstr(err->message, TOO_LARGE_TO_DROP))
        return err;
    error_destroy(err);
    /* Only some versions let a client lift the limit. This empties the parts without reading them.
     */
    struct statement empty = fleet_alter(client, arena, table);
    buffer_printf(&empty.sql, " DELETE WHERE day = toDate(%" PRIu64 ")", day);
    return clickhouse_execute(client, &empty);
}

static void keep_first(struct error **first, struct error *err)
{
    if (*first)
        error_destroy(err);
    else
        *first = err;
}

static struct error *drop_days(struct clickhouse *client, enum fleet_table table, int64_t before)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement days = statement_in(&arena);
    struct row_reader rows;
    buffer_printf(
        &days.sql,
        "SELECT DISTINCT day, toUInt32(toYYYYMMDD(day)) FROM %s WHERE day < toDate(%" PRId64 ")",
        fleet_table_name(table), before);
    struct error *err = clickhouse_select(client, &days, &rows);
    while (rows.rest.size) {
        uint64_t day = get_number(&rows, 2), partition = get_number(&rows, 4);
        keep_first(&err, drop_day(client, &arena, table, day, partition));
    }
    return error_wrap(err, "%s", fleet_table_name(table));
}

/* Profiles that stay need their dictionary, so that is dropped only for the days that have none. */
static struct error *keep_days_with_profiles(struct clickhouse *client, int64_t *day)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement first = statement_in(&arena);
    struct row_reader rows;
    buffer_printf(&first.sql,
                  "SELECT day FROM _profiles WHERE day < toDate(%" PRId64 ") ORDER BY day LIMIT 1",
                  *day);
    struct error *err = clickhouse_select(client, &first, &rows);
    if (rows.rest.size)
        *day = (int64_t)get_number(&rows, 2);
    return err;
}

struct error *fleet_drop_before(struct clickhouse *client, int64_t day, bool *is_done)
{
    int64_t wanted = day;
    struct error *err = NULL;
    for (enum fleet_table table = FLEET_TABLES; table--;) {
        keep_first(&err, drop_days(client, table, day));
        struct error *failure =
            table == TABLE_OF_PROFILES ? keep_days_with_profiles(client, &day) : NULL;
        if (failure)
            day = 0;
        keep_first(&err, failure);
    }
    *is_done = !err && day == wanted;
    return err;
}
