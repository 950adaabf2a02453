#include "clickhouse/schema.h"

#include "base/embedded.h"

#include <inttypes.h>
#include <sys/random.h>

#define FLEET_VERSION 1

extern const struct embedded_file clickhouse_views[];

/* Every table also begins with `day`, its partition, and `version`: of the rows with one key, the
 * highest version counts. shipment.c writes the columns in this order. */
static const struct {
    const char *name, *key, *shard;
    int granule;
    const char *columns;
} tables[FLEET_TABLES] = {
    [TABLE_OF_SETS] = {"_sets", "id", "id", 256,
                       "id UInt64, keys Array(String), units Array(String), raws Array(String),"
                       " types Array(UInt8), texts Array(String), names Array(String),"
                       " pairs Array(String), thread_name String, executable_name String"},
    [TABLE_OF_LOCATIONS] =
        {"_locations", "id", "id", 256,
         "id UInt64, symbolized UInt8, address UInt64, set_id UInt64, frame_type String,"
         " mapping_id UInt64, mapping_file String, mapping_set UInt64, memory_start UInt64,"
         " memory_limit UInt64, file_offset UInt64, function_ids Array(UInt64),"
         " function_names Array(String), system_names Array(String), files Array(String),"
         " start_lines Array(Int64), lines Array(Int64), column_numbers Array(Int64),"
         " frame_names Array(String)"},
    [TABLE_OF_STACKS] = {"_stacks", "id", "id", 256, "id UInt64, location_ids Array(UInt64)"},
    [TABLE_OF_SERIES] =
        {"_series", "id", "id", 256,
         "id UInt64, family UInt64, sibling_rank UInt8, kind String, nanoseconds Int64,"
         " resource_id UInt64, service_name String, host_name String, resource_set UInt64,"
         " resource_dropped UInt32, resource_schema_url String, entity_refs String,"
         " scope_name String, scope_version String, scope_set UInt64, scope_dropped UInt32,"
         " scope_schema_url String, profile_set UInt64, profile_dropped UInt32, sample_type String,"
         " sample_unit String, period_type String, period_unit String, period Int64,"
         " payload_format String, names Array(String), pairs Array(String), thread_name String,"
         " executable_name String"},
    [TABLE_OF_SAMPLE_KEYS] = {"_sample_keys", "id", "id", 8192, "id UInt64, key String"},
    [TABLE_OF_PROFILES] =
        {"_profiles", "slot, series, fingerprint", "series", 128,
         "slot UInt32, series UInt64, fingerprint FixedString(16), sent_id String, sequence "
         "UInt64, token UInt64,"
         " arrival Int64, revision String, time Int64, dated UInt8, duration UInt64, earliest "
         "Int64,"
         " latest Int64, timestamps UInt8, sibling UInt64, sibling_rank UInt8, known_shadowed "
         "UInt8,"
         " sample_count UInt64, total Int64, payload_size UInt64, payload String,"
         " trace_ids Array(String), span_ids Array(String), event_stack Array(UInt64),"
         " event_set Array(UInt64), event_link Array(UInt32), event_value Array(Int64),"
         " event_offset Array(Int64), event_flags Array(UInt8)"},
    [TABLE_OF_NODES] = {"_nodes", "id", "id", 8192,
                        "id UInt64, shipped_until Int64, shipped_symbols UInt64"},
};

const char *fleet_table_name(enum fleet_table table)
{
    return tables[table].name;
}

struct error *fleet_identify(struct clickhouse *client, uint64_t *identity)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql, "SELECT format_version, identity FROM _format");
    struct error *err = clickhouse_select(client, &statement, &rows);
    if (err)
        return err;
    uint64_t version = get_u64(&rows);
    *identity = get_u64(&rows);
    if ((err = row_reader_error(&rows)) || version == FLEET_VERSION)
        return err;
    return error_new(ERROR_UNSUPPORTED,
                     "ClickHouse's database %s has format %" PRIu64
                     ", but this profstore knows %d; "
                     "upgrade profstore",
                     client->settings.database, version, FLEET_VERSION);
}

/* The name of a table, and on a cluster the clause that sends the statement to all of it. */
static void append_target(struct buffer *sql, const struct clickhouse_settings *settings,
                          struct text name, bool is_local)
{
    buffer_printf(sql, "`%s`", settings->database);
    if (name.size)
        buffer_printf(sql, ".%.*s%s", TEXT_ARGS(name),
                      is_local && settings->cluster ? "_local" : "");
    if (settings->cluster)
        buffer_printf(sql, " ON CLUSTER `%s`", settings->cluster);
}

static struct statement begin_creation(struct clickhouse *client, struct arena *arena,
                                       const char *what, struct text name, bool is_local)
{
    struct statement statement = statement_in(arena);
    buffer_printf(&statement.sql, "CREATE %s IF NOT EXISTS ", what);
    append_target(&statement.sql, &client->settings, name, is_local);
    return statement;
}

static struct error *create_table(struct clickhouse *client, struct arena *arena,
                                  enum fleet_table index)
{
    const struct clickhouse_settings *settings = &client->settings;
    __auto_type table = &tables[index];
    struct statement local = begin_creation(client, arena, "TABLE", text_of(table->name), true);
    buffer_printf(&local.sql, " (day Date, version UInt64, %s) ENGINE = ", table->columns);
    if (settings->cluster)
        buffer_printf(&local.sql,
                      "ReplicatedReplacingMergeTree('/clickhouse/tables/{shard}/%s/%s', "
                      "'{replica}', version)",
                      settings->database, table->name);
    else
        buffer_append_string(&local.sql, "ReplacingMergeTree(version)");
    buffer_printf(&local.sql, " PARTITION BY day ORDER BY (%s) SETTINGS index_granularity = %d",
                  table->key, table->granule);
    struct error *err = clickhouse_execute(client, &local);
    if (err || !settings->cluster)
        return err;

    struct statement spread = begin_creation(client, arena, "TABLE", text_of(table->name), false);
    buffer_printf(
        &spread.sql,
        " (day Date, version UInt64, %s) ENGINE = Distributed('%s', '%s', '%s_local', %s)",
        table->columns, settings->cluster, settings->database, table->name, table->shard);
    return clickhouse_execute(client, &spread);
}

/* `view` is its name, a space, and its body, in which @ stands for the database. */
static struct error *create_view(struct clickhouse *client, struct arena *arena, struct text view)
{
    struct statement statement = begin_creation(client, arena, "VIEW", text_cut(&view, ' '), false);
    buffer_append_string(&statement.sql, " ");
    while (view.size) {
        buffer_append_text(&statement.sql, text_cut(&view, '@'));
        if (view.size)
            buffer_printf(&statement.sql, "`%s`", client->settings.database);
    }
    return clickhouse_execute(client, &statement);
}

struct error *fleet_create_schema(struct clickhouse *client)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement database = begin_creation(client, &arena, "DATABASE", TEXT(""), false);
    struct error *err = clickhouse_execute(client, &database);
    for (enum fleet_table table = 0; table < FLEET_TABLES && !err; table++)
        err = create_table(client, &arena, table);

    static const char opening[] = "\nCREATE VIEW ";
    for (const char *at = clickhouse_views[0].data; !err && (at = strstr(at, opening));) {
        at += strlen(opening);
        err = create_view(client, &arena, (struct text){at, (size_t)(strstr(at, ";\n") - at)});
    }

    /* This one comes last, since it says that all is there. */
    uint64_t identity;
    if (err || getrandom(&identity, sizeof(identity), 0) != sizeof(identity))
        return err ? err : error_from_errno("cannot get random bytes");
    char view[128];
    snprintf(view, sizeof(view),
             "_format AS SELECT toUInt64(%d) AS format_version, toUInt64(%" PRIu64 ") AS identity",
             FLEET_VERSION, identity | 1);
    return create_view(client, &arena, text_of(view));
}

static struct error *drop_days(struct clickhouse *client, const char *table, int64_t day)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement days = statement_in(&arena);
    struct row_reader rows;
    buffer_printf(&days.sql,
                  "SELECT DISTINCT toUInt32(toYYYYMMDD(day)) FROM %s WHERE day < toDate(%" PRId64
                  ")",
                  table, day);
    struct error *err = clickhouse_select(client, &days, &rows);
    while (!err && rows.rest.size) {
        struct statement drop = statement_in(&arena);
        buffer_append_string(&drop.sql, "ALTER TABLE ");
        append_target(&drop.sql, &client->settings, text_of(table), true);
        buffer_printf(&drop.sql, " DROP PARTITION ID '%" PRIu64 "'", get_number(&rows, 4));
        err = clickhouse_execute(client, &drop);
    }
    return err;
}

struct error *fleet_drop_before(struct clickhouse *client, int64_t day)
{
    struct error *err = NULL;
    for (size_t table = FLEET_TABLES; table-- && !err;)
        err = drop_days(client, tables[table].name, day);
    return err;
}
