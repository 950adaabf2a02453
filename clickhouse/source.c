#include "clickhouse/source.h"

#include "base/units.h"
#include "clickhouse/connection.h"

#include <inttypes.h>
#include <stdlib.h>

/* A node that has been silent for this long is taken to be gone for good. */
#define FORGET_NODES_AFTER HOUR

static struct error *select_text(struct source_connection *connection, struct arena *arena,
                                 const char *sql, struct row_reader *rows)
{
    struct statement statement = statement_in(arena);
    buffer_append_string(&statement.sql, sql);
    return clickhouse_select(client_of(connection), &statement, rows);
}

static struct error *begin(struct source_connection *connection, struct source_state *state)
{
    struct error *err = fleet_identify(client_of(connection), &state->identity);
    if (err && err->code == ERROR_NOT_FOUND) {
        error_destroy(err);
        return error_new(ERROR_UNAVAILABLE, "no node has shipped to ClickHouse's database %s yet",
                         client_of(connection)->settings.database);
    }
    struct row_reader rows;
    if (err || (err = select_text(
                    connection, connection->arena,
                    "SELECT max(version), argMax(shipped_until, version), max(shipped_symbols)"
                    " FROM _nodes GROUP BY id",
                    &rows)))
        return err;

    int64_t now = clock_unix(), lag = 0;
    size_t nodes = 0;
    while (rows.rest.size) {
        int64_t heard = get_i64(&rows), shipped_until = get_i64(&rows);
        state->symbols += get_u64(&rows);
        if (heard > now - FORGET_NODES_AFTER) {
            nodes++;
            lag = MAX(lag, now - shipped_until);
        }
    }
    state->note = nodes ? arena_printf(connection->arena,
                                       "from ClickHouse; shipping from %zu node%s lags by up to %s",
                                       nodes, nodes == 1 ? "" : "s", format_duration(lag).text)
                        : "from ClickHouse; no node has shipped in the last hour";
    return state->note ? row_reader_error(&rows) : arena_error(connection->arena);
}

static void end(struct source_connection *connection)
{
    (void)connection; /* ClickHouse has no snapshots */
}

static void close_connection(struct source_connection *connection)
{
    clickhouse_close(client_of(connection));
    free(CONTAINER_OF(connection, struct fleet_connection, base));
}

static struct error *find_extent(struct source_connection *connection, int64_t *earliest,
                                 int64_t *latest)
{
    struct row_reader rows;
    struct error *err = select_text(connection, connection->arena,
                                    "SELECT min(earliest), max(latest) FROM _profiles", &rows);
    *earliest = get_i64(&rows);
    *latest = get_i64(&rows);
    return err;
}

static struct error *find_profiles(struct source_connection *connection,
                                   const struct source_filter *filter,
                                   struct error *(*visit)(void *, const struct source_profile *),
                                   void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct fleet_select select;
    struct error *err = fleet_select_init(&select, connection, &arena, filter);
    if (err)
        return err;
    buffer_printf(&select.statement.sql,
                  "SELECT DISTINCT token, series, " PROFILE_ID
                  ", time, duration, sample_count, total, arrival, toUInt8(%s)",
                  select.redundant);
    fleet_select_profiles(&select);
    struct row_reader rows;
    err = fleet_select_run(&select, connection, &rows);
    while (!err && rows.rest.size) {
        struct source_profile profile = {.key = get_u64(&rows)};
        profile.series = get_u64(&rows);
        profile.id = get_text(&rows);
        profile.time = get_i64(&rows);
        profile.duration = get_u64(&rows);
        profile.samples = get_u64(&rows);
        profile.total = get_i64(&rows);
        profile.arrival = get_i64(&rows);
        profile.redundant = get_number(&rows, 1);
        if (!(err = row_reader_error(&rows)))
            err = visit(context, &profile);
    }
    return err;
}

static struct error *load_series(struct source_connection *connection, const u64_vector *ids,
                                 struct batch *batch, struct series *series)
{
    struct fleet_loader loader = fleet_loader_for(connection, batch, true);
    return fleet_load_series(&loader, ids, series);
}

static struct error *load_sets(struct source_connection *connection, const u64_vector *ids,
                               const struct projection *projection, struct batch *batch,
                               struct indices *attributes)
{
    (void)projection;
    struct fleet_loader loader = fleet_loader_for(connection, batch, true);
    return fleet_load_sets(&loader, ids, attributes);
}

static struct error *load_locations(struct source_connection *connection, const u64_vector *ids,
                                    struct batch *batch, uint32_t *indices)
{
    struct fleet_loader loader = fleet_loader_for(connection, batch, true);
    return fleet_load_locations(&loader, ids, indices);
}

static const struct source_methods methods = {
    .joins_on_sets = true,
    .begin = begin,
    .end = end,
    .close = close_connection,
    .find_extent = find_extent,
    .find_series = fleet_find_series,
    .find_sample_keys = fleet_find_sample_keys,
    .find_pairs = fleet_find_pairs,
    .find_profiles = find_profiles,
    .sum = fleet_sum,
    .load_series = load_series,
    .load_sets = load_sets,
    .load_locations = load_locations,
    .load_stacks = fleet_load_stacks,
    .load_profiles = fleet_load_profiles,
};

struct fleet_source {
    struct source base;
    struct clickhouse_settings settings;
};

static struct error *proceed(const void *context)
{
    const struct source_connection *connection = context;
    return query_progress(connection->query, "rows from ClickHouse", 0);
}

static struct error *connect_fleet(struct source *source, struct source_connection **connection)
{
    struct fleet_connection *fleet = calloc(1, sizeof(*fleet));
    if (!fleet)
        return error_no_memory();
    fleet->base.methods = &methods;
    fleet->client = clickhouse_client(CONTAINER_OF(source, struct fleet_source, base)->settings,
                                      proceed, &fleet->base);
    *connection = &fleet->base;
    return NULL;
}

static void destroy_fleet(struct source *source)
{
    free(CONTAINER_OF(source, struct fleet_source, base));
}

struct error *engine_open_as_set(const struct options *options, const char *path,
                                 struct budget *budget, struct engine **engine)
{
    struct clickhouse_settings settings;
    struct error *err = clickhouse_read_settings(options, &settings);
    if (err || !settings.url)
        return err ? err : engine_open(path, budget, engine);
    struct fleet_source *source = malloc(sizeof(*source));
    if (!source)
        return error_no_memory();
    *source = (struct fleet_source){{connect_fleet, destroy_fleet, NULL}, settings};
    if (!(err = engine_create(&source->base, budget, engine)))
        engine_set_store(*engine, path);
    return err;
}
