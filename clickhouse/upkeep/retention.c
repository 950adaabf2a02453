#include "clickhouse/upkeep/retention.h"

#include "clickhouse/tables/changes.h"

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

int64_t fleet_first_retained(int64_t retention)
{
    return retention ? MAX(clock_unix() - retention, 0) / DAY : 0;
}

struct kept_days fleet_kept_days(const struct fleet_status *status, int64_t retention)
{
    int64_t horizon = status->settings[SETTING_HORIZON],
            history = status->settings[SETTING_HISTORY];
    int64_t retained = MAX(fleet_first_retained(retention), horizon);
    if (!history)
        return (struct kept_days){retained, retained, retained};
    int64_t remembered = fleet_first_retained(history);
    return (struct kept_days){.samples = horizon,
                              .history = MIN(horizon, remembered),
                              .shipped = MAX(horizon, MIN(retained, remembered))};
}

static bool serves_history(enum fleet_table table)
{
    return table == TABLE_OF_SUMMARIES ||
           (table <= TABLE_OF_SAMPLE_KEYS && table != TABLE_OF_STACKS);
}

struct error *fleet_drop_before(struct clickhouse *client, struct kept_days kept, bool *is_done)
{
    int64_t day = kept.samples;
    struct error *err = NULL;
    for (enum fleet_table table = TABLE_OF_SETTINGS; table--;) {
        keep_first(&err,
                   drop_days(client, table, serves_history(table) ? MIN(day, kept.history) : day));
        struct error *failure =
            table == TABLE_OF_PROFILES ? keep_days_with_profiles(client, &day) : NULL;
        if (failure)
            day = 0;
        keep_first(&err, failure);
    }
    keep_first(&err, fleet_note_other_change(client));
    *is_done = !err && day == kept.samples;
    return err;
}
