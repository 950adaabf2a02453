#include "clickhouse/tables/schema.h"

#include "base/embedded.h"

#include <inttypes.h>
#include <sys/random.h>

#define FLEET_VERSION 2
/* From this version on, ClickHouse has all the codecs, indexes and settings that are used here. */
#define FIRST_WITH_CODECS "22"

/* A view that is there while an upgrade is unfinished. It holds the identity, as `_format` does. */
#define UPGRADE_MARK "_upgrading"

extern const struct embedded_file clickhouse_views[];

/* Every table also begins with `day`, its partition, and `version`: of the rows with one key, the
 * highest version counts. Rows are written with their columns in this order. */
static const struct {
    const char *name, *key, *shard;
    int granule;
    const char *columns;
    const char *added;  /* after those, by format 2; separated by commas */
    size_t block_bytes; /* if set, how much of a column is compressed at once */
    bool is_summed;     /* rows with one key are added up instead */
} tables[FLEET_TABLES] = {
    [TABLE_OF_SETS] = {"_sets", "id", "id", 256,
                       "id UInt64, keys Array(String), units Array(String), raws Array(String),"
                       " types Array(UInt8), texts Array(String), names Array(String),"
                       " pairs Array(String), thread_name String, executable_name String",
                       .added = NULL},
    [TABLE_OF_LOCATIONS] =
        {"_locations", "service_name, id", "id", 256,
         "id UInt64, symbolized UInt8, address UInt64, set_id UInt64, frame_type String,"
         " mapping_id UInt64, mapping_file String, mapping_set UInt64, memory_start UInt64,"
         " memory_limit UInt64, file_offset UInt64, function_ids Array(UInt64),"
         " function_names Array(String), system_names Array(String), files Array(String),"
         " start_lines Array(Int64), lines Array(Int64), column_numbers Array(Int64),"
         " frame_names Array(String)",
         "service_name String", .block_bytes = 512 * KIB},
    [TABLE_OF_STACKS] = {"_stacks", "hour, service_name, id", "id", 256,
                         "id UInt64, location_ids Array(UInt64)",
                         "hour UInt32, service_name String", .block_bytes = MIB},
    [TABLE_OF_POSTINGS] = {"_postings", "key, value, id", "id", 1024,
                           "id UInt64, key UInt64, value UInt64, text String, service_name String",
                           .added = NULL},
    [TABLE_OF_SERIES] =
        {"_series", "id", "id", 256,
         "id UInt64, family UInt64, sibling_rank UInt8, kind String, nanoseconds Int64,"
         " resource_id UInt64, service_name String, host_name String, resource_set UInt64,"
         " resource_dropped UInt32, resource_schema_url String, entity_refs String,"
         " scope_name String, scope_version String, scope_set UInt64, scope_dropped UInt32,"
         " scope_schema_url String, profile_set UInt64, profile_dropped UInt32, sample_type String,"
         " sample_unit String, period_type String, period_unit String, period Int64,"
         " payload_format String, names Array(String), pairs Array(String), thread_name String,"
         " executable_name String",
         .added = "variant UInt8, process UInt64, temporality String, yields_to_mutex UInt8"},
    [TABLE_OF_PROGRAMS] = {"_programs", "id, file, build_id", "id", 256,
                           "id UInt64, file String, build_id String", .added = NULL},
    [TABLE_OF_SAMPLE_KEYS] = {"_sample_keys", "id", "id", 8192, "id UInt64, key String",
                              .added = NULL},
    [TABLE_OF_CHANGES] = {"_changes", "slot", "slot", 8192, "slot UInt32, samples UInt64",
                          .is_summed = true},
    [TABLE_OF_SUMMARIES] = {"_summaries", "kind, place, block, number", "block", 8,
                            "kind UInt8, place UInt32, block UInt64, number UInt32, data String",
                            .added = NULL},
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
         " event_offset Array(Int64), event_flags Array(UInt8)",
         "event_sent Array(Int64), previous Int64, moved UInt8", .block_bytes = 256 * KIB},
    [TABLE_OF_DUMPS] = {"_dumps", "stream, taken, token", "stream", 256,
                        "stream UInt64, taken Int64, token UInt64, total Int64, slot UInt32,"
                        " series UInt64, previous Int64",
                        .added = NULL},
    [TABLE_OF_DELETIONS] = {"_deletions", "id", "id", 8192,
                            "id UInt64, names Array(String), texts Array(String)", .added = NULL},
    [TABLE_OF_NODES] = {"_nodes", "id", "id", 8192,
                        "id UInt64, shipped_until Int64, shipped_symbols UInt64", .added = NULL},
    [TABLE_OF_SETTINGS] = {"_settings", "id", "id", 8192, "id UInt64, value Int64", .added = NULL},
};

const char *fleet_table_name(enum fleet_table table)
{
    return tables[table].name;
}

const char *fleet_table_key(enum fleet_table table)
{
    return tables[table].key;
}

static void append_names(struct buffer *sql, const char *columns)
{
    for (struct text rest = text_of(columns); rest.size;) {
        struct text column = text_trim(text_cut(&rest, ',')), name = text_cut(&column, ' ');
        buffer_printf(sql, ", %.*s", TEXT_ARGS(name));
    }
}

void fleet_append_column_names(struct buffer *sql, enum fleet_table table)
{
    append_names(sql, tables[table].columns);
    append_names(sql, tables[table].added);
}

struct error *fleet_random_id(uint64_t *id)
{
    *id = 0;
    if (getrandom(id, sizeof(*id), 0) != sizeof(*id))
        return error_from_errno("cannot get random bytes");
    *id |= 1;
    return NULL;
}

static struct error *select_format(struct clickhouse *client, const char *sql, uint64_t *version,
                                   struct fleet_format *format)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql, sql);
    struct error *err = clickhouse_select(client, &statement, &rows);
    *version = get_u64(&rows);
    format->identity = get_u64(&rows);
    format->is_current = !get_u64(&rows) && *version == FLEET_VERSION;
    return err ? err : row_reader_error(&rows);
}

struct error *fleet_read_format(struct clickhouse *client, struct fleet_format *format)
{
    uint64_t version;
    struct error *err = select_format(
        client,
        "SELECT format_version, identity, assumeNotNull((SELECT count() FROM system.tables"
        " WHERE database = currentDatabase() AND name = '" UPGRADE_MARK "')) FROM _format",
        &version, format);
    if (err && err->code == ERROR_NOT_FOUND) { /* it may be being replaced */
        error_destroy(err);
        err =
            select_format(client, "SELECT format_version, identity, toUInt64(1) FROM " UPGRADE_MARK,
                          &version, format);
    }
    if (err || version <= FLEET_VERSION)
        return err;
    return error_new(ERROR_UNSUPPORTED,
                     "ClickHouse's database %s has format %" PRIu64
                     ", but this profstore knows %d; upgrade profstore",
                     client->settings.database, version, FLEET_VERSION);
}

struct error *fleet_identify(struct clickhouse *client, uint64_t *identity)
{
    struct fleet_format format;
    struct error *err = fleet_read_format(client, &format);
    *identity = format.identity;
    if (err || format.is_current)
        return err;
    return error_new(
        ERROR_UNAVAILABLE,
        "ClickHouse's database %s answers once it has been upgraded, which any node of "
        "this version does as it starts to ship",
        client->settings.database);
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

static struct error *find_codecs(struct clickhouse *client, struct arena *arena, bool *has_codecs)
{
    struct statement statement = statement_in(arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql,
                         "SELECT toUInt32(splitByChar('.', version())[1]) >= " FIRST_WITH_CODECS);
    struct error *err = clickhouse_select(client, &statement, &rows);
    *has_codecs = get_number(&rows, 1);
    return err;
}

static const char *codec_of(struct text column)
{
    if (text_starts_with(column, "id "))
        return " CODEC(Delta, ZSTD(1))"; /* they are sorted */
    /* T64 cuts off the high bits that no offset uses. */
    return text_starts_with(column, "event_offset ") ? " CODEC(T64, ZSTD(1))" : " CODEC(ZSTD(3))";
}

/* Appends each of some columns, which are separated by commas, after `prefix`. */
static void append_columns(struct buffer *sql, const char *columns, const char *prefix,
                           bool with_codecs)
{
    for (struct text rest = text_of(columns); rest.size;) {
        struct text column = text_trim(text_cut(&rest, ','));
        buffer_printf(sql, "%s%.*s%s%s", prefix, TEXT_ARGS(column),
                      with_codecs ? codec_of(column) : "", rest.size ? "," : "");
    }
}

/* Hashes compress only where they repeat, which takes large blocks. A compact part has none. */
static void append_block_settings(struct buffer *sql, enum fleet_table table)
{
    buffer_printf(sql, "min_compress_block_size = %zu, min_bytes_for_wide_part = %zu",
                  tables[table].block_bytes, (size_t)MIB);
}

/* Bloom filters let ClickHouse pass over the rows that lack a trace, a span or an id. */
static void append_indexes(struct buffer *sql, enum fleet_table table, const char *prefix)
{
    static const char *const indexes[] = {"by_trace_ids trace_ids", "by_span_ids span_ids",
                                          ("by_profile_id " PROFILE_ID)};
    for (size_t i = 0; table == TABLE_OF_PROFILES && i < ARRAY_SIZE(indexes); i++)
        buffer_printf(sql, ", %s %s TYPE bloom_filter(0.01) GRANULARITY 1", prefix, indexes[i]);
}

static struct error *create_table(struct clickhouse *client, struct arena *arena,
                                  enum fleet_table index, bool has_codecs)
{
    const struct clickhouse_settings *settings = &client->settings;
    __auto_type table = &tables[index];
    struct statement local = begin_creation(client, arena, "TABLE", text_of(table->name), true);
    const char *columns = arena_printf(arena, "day Date, version UInt64, %s%s%s", table->columns,
                                       table->added ? ", " : "", table->added ? table->added : "");
    if (!columns)
        return arena_error(arena);
    buffer_append_string(&local.sql, " (");
    append_columns(&local.sql, columns, "", has_codecs);
    if (has_codecs)
        append_indexes(&local.sql, index, "INDEX");
    buffer_printf(&local.sql, ") ENGINE = %s%sMergeTree(", settings->cluster ? "Replicated" : "",
                  table->is_summed ? "Summing" : "Replacing");
    if (settings->cluster)
        buffer_printf(&local.sql, "'/clickhouse/tables/{shard}/%s/%s', '{replica}'%s",
                      settings->database, table->name, table->is_summed ? "" : ", ");
    buffer_printf(&local.sql, "%s) PARTITION BY day ORDER BY (%s) SETTINGS index_granularity = %d",
                  table->is_summed ? "" : "version", table->key, table->granule);
    if (has_codecs && table->block_bytes) {
        buffer_append_string(&local.sql, ", ");
        append_block_settings(&local.sql, index);
    }
    struct error *err = clickhouse_execute(client, &local);
    if (err || !settings->cluster)
        return err;

    struct statement spread = begin_creation(client, arena, "TABLE", text_of(table->name), false);
    buffer_printf(&spread.sql, " (%s) ENGINE = Distributed('%s', '%s', '%s_local', %s)", columns,
                  settings->cluster, settings->database, table->name, table->shard);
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

static struct error *drop_table(struct clickhouse *client, struct arena *arena, struct text name)
{
    struct statement statement = statement_in(arena);
    buffer_append_string(&statement.sql, "DROP TABLE IF EXISTS ");
    append_target(&statement.sql, &client->settings, name, false);
    return clickhouse_execute(client, &statement);
}

static struct error *create_views(struct clickhouse *client, struct arena *arena, bool replace)
{
    static const char opening[] = "\nCREATE VIEW ";
    struct error *err = NULL;
    for (const char *at = clickhouse_views[0].data; !err && (at = strstr(at, opening));) {
        at += strlen(opening);
        if (replace)
            err = drop_table(client, arena, (struct text){at, strcspn(at, " ")});
        if (!err)
            err = create_view(client, arena, (struct text){at, (size_t)(strstr(at, ";\n") - at)});
    }
    return err;
}

static struct error *create_format_view(struct clickhouse *client, struct arena *arena,
                                        const char *name, uint64_t identity)
{
    char view[128];
    snprintf(view, sizeof(view),
             "%s AS SELECT toUInt64(%d) AS format_version, toUInt64(%" PRIu64 ") AS identity", name,
             FLEET_VERSION, identity);
    return create_view(client, arena, text_of(view));
}

struct statement fleet_alter(const struct clickhouse *client, struct arena *arena,
                             enum fleet_table table)
{
    struct statement statement = statement_in(arena);
    buffer_append_string(&statement.sql, "ALTER TABLE ");
    append_target(&statement.sql, &client->settings, text_of(tables[table].name), true);
    return statement;
}

static struct error *add_columns(struct clickhouse *client, struct arena *arena,
                                 enum fleet_table table)
{
    struct error *err = NULL;
    for (struct text rest = text_of(tables[table].added); rest.size && !err;) {
        struct text column = text_cut(&rest, ',');
        struct statement statement = fleet_alter(client, arena, table);
        buffer_printf(&statement.sql, " ADD COLUMN %.*s", TEXT_ARGS(column));
        /* ClickHouse 18.16 has no IF NOT EXISTS for this. */
        if ((err = clickhouse_execute(client, &statement)) &&
            strstr(err->message, "already exist")) {
            error_destroy(err);
            err = NULL;
        }
    }
    return err;
}

/* ClickHouse applies them to the parts that it writes from now on. */
static struct error *set_codecs(struct clickhouse *client, struct arena *arena,
                                enum fleet_table table)
{
    struct statement codecs = fleet_alter(client, arena, table);
    struct statement settings = fleet_alter(client, arena, table);
    append_columns(&codecs.sql, tables[table].columns, " MODIFY COLUMN ", true);
    append_indexes(&codecs.sql, table, "ADD INDEX IF NOT EXISTS");
    buffer_append_string(&settings.sql, " MODIFY SETTING ");
    append_block_settings(&settings.sql, table);
    struct error *err = clickhouse_execute(client, &codecs);
    return err ? err : clickhouse_execute(client, &settings);
}

struct error *fleet_create_schema(struct clickhouse *client)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement database = begin_creation(client, &arena, "DATABASE", TEXT(""), false);
    bool has_codecs = false;
    struct error *err = clickhouse_execute(client, &database);
    if (!err)
        err = find_codecs(client, &arena, &has_codecs);
    for (enum fleet_table table = 0; table < FLEET_TABLES && !err; table++)
        err = create_table(client, &arena, table, has_codecs);
    if (err || (err = create_views(client, &arena, false)))
        return err;

    /* This table is made last, so its presence shows that the schema is complete. */
    uint64_t identity;
    err = fleet_random_id(&identity);
    return err ? err : create_format_view(client, &arena, "_format", identity);
}

struct error *fleet_begin_upgrade(struct clickhouse *client, uint64_t identity)
{
    /* The new version stops the nodes of the old one, whose rows would lack columns. */
    SCOPED(arena_deinit) struct arena arena = {0};
    bool has_codecs;
    struct error *err;
    if ((err = find_codecs(client, &arena, &has_codecs)) ||
        (err = create_format_view(client, &arena, UPGRADE_MARK, identity)) ||
        (err = drop_table(client, &arena, TEXT("_format"))) ||
        (err = create_format_view(client, &arena, "_format", identity)))
        return err;
    for (enum fleet_table table = 0; table < FLEET_TABLES && !err; table++) {
        err = add_columns(client, &arena, table);
        if (!err && has_codecs && tables[table].block_bytes)
            err = set_codecs(client, &arena, table);
        /* A distributed table has no rows of its own, and 18.16 cannot alter it on a cluster. */
        if (!err && tables[table].added && client->settings.cluster)
            err = drop_table(client, &arena, text_of(tables[table].name));
        if (!err)
            err = create_table(client, &arena, table, has_codecs);
    }
    return err;
}

struct error *fleet_end_upgrade(struct clickhouse *client)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct error *err = create_views(client, &arena, true);
    return err ? err : drop_table(client, &arena, TEXT(UPGRADE_MARK));
}
