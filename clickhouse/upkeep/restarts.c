#include "clickhouse/upkeep/restarts.h"

#include <stdlib.h>

/* A start time is the difference of two whole numbers of seconds. */
#define START_JITTER 1

static struct error *find_start(struct clickhouse *client, int64_t *start)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql, "SELECT toInt64(toUInt32(now()) - uptime())");
    struct error *err = clickhouse_select(client, &statement, &rows);
    *start = get_i64(&rows);
    return err ? err : row_reader_error(&rows);
}

/* A replica keeps an ephemeral node below its own in ZooKeeper, so the id of the last change to
 * those children grows whenever it comes or goes. Any server can read that, for every replica. */
static struct error *sum_sessions(struct clickhouse *client, int64_t *sum)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement shards = statement_in(&arena), sessions = statement_in(&arena);
    struct row_reader rows;
    buffer_printf(&shards.sql,
                  "SELECT DISTINCT zookeeper_path FROM cluster('%s', system.replicas)"
                  " WHERE database = '%s' AND table = '_profiles_local'",
                  client->settings.cluster, client->settings.database);
    struct error *err = clickhouse_select(client, &shards, &rows);
    if (err)
        return err;
    for (const char *joint = ""; rows.rest.size; joint = " UNION ALL ") {
        buffer_printf(&sessions.sql, "%sSELECT toInt64(pzxid) FROM system.zookeeper WHERE path = '",
                      joint);
        sql_append_bytes(&sessions.sql, get_text(&rows));
        buffer_append_string(&sessions.sql, "/replicas'");
    }
    if ((err = row_reader_error(&rows)) || (err = clickhouse_select(client, &sessions, &rows)))
        return err;
    for (*sum = 0; rows.rest.size;)
        *sum = saturating_add(*sum, get_i64(&rows));
    return row_reader_error(&rows);
}

struct error *fleet_watch_restarts(struct clickhouse *client, struct restart_watch *watch,
                                   bool *restarted)
{
    int64_t mark;
    bool is_cluster = client->settings.cluster;
    struct error *err = is_cluster ? sum_sessions(client, &mark) : find_start(client, &mark);
    if (err)
        return err;
    *restarted = watch->has_seen && llabs(mark - watch->mark) > (is_cluster ? 0 : START_JITTER);
    if (*restarted || !watch->has_seen)
        *watch = (struct restart_watch){true, mark};
    return NULL;
}
