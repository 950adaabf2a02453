#include "clickhouse/source/source.h"

#include "base/units.h"
#include "clickhouse/source/connection.h"
#include "clickhouse/tables/changes.h"
#include "query/estimate/estimate.h"

#include <pthread.h>
#include <stdlib.h>

/* Ids of summaries are given out anew once there are so many. */
#define MOST_SUMMARY_IDS 100000
/* The reports of nodes are no changes, so their lag may be overstated by this much. */
#define KEEP_STATUS_FOR (4 * SECOND)

static struct error *select_text(struct source_connection *connection, struct arena *arena,
                                 const char *sql, struct row_reader *rows)
{
    struct statement statement = statement_in(arena);
    buffer_append_string(&statement.sql, sql);
    return clickhouse_select(client_of(connection), &statement, rows);
}

static struct error *note_lag(struct fleet_connection *fleet, struct source_state *state)
{
    int64_t now = clock_unix(), lag = 0;
    size_t nodes = 0;
    vector_each (node, &fleet->status.nodes) {
        state->symbols += node->symbols;
        if (node->heard > now - FORGET_NODES_AFTER) {
            nodes++;
            lag = MAX(lag, now - node->shipped_until);
        }
    }
    state->note = nodes ? arena_printf(fleet->base.arena,
                                       "from ClickHouse; shipping from %zu node%s lags by up to %s",
                                       nodes, nodes == 1 ? "" : "s", format_duration(lag).text)
                        : "from ClickHouse; no node has shipped in the last hour";
    return state->note ? NULL : arena_error(fleet->base.arena);
}

static const struct source_methods sample_methods;

static void open_summaries(struct fleet_connection *fleet)
{
    static _Atomic uint64_t generations;
    if (!fleet->generation || fleet->summary_ids.places.count > MOST_SUMMARY_IDS) {
        arena_deinit(&fleet->summary_ids.arena);
        fleet->summary_ids = (struct summary_ids){0};
        fleet->generation = ++generations;
    }
    int64_t history = fleet->status.settings[SETTING_HISTORY];
    uint64_t horizon = (uint64_t)fleet->status.settings[SETTING_HORIZON];
    fleet->summaries.horizon = horizon;
    fleet->summarized =
        (struct summarized_source){.samples = &sample_methods,
                                   .lacks_totals = true,
                                   .reader = fleet_summary_reader(&fleet->summaries),
                                   .state = {.history = history,
                                             .horizon = fleet_part(horizon, 0),
                                             .has_blocks = true,
                                             .has_history = history && horizon}};
}

static struct error *read_fleet(struct fleet_connection *fleet)
{
    fleet_summaries_deinit(&fleet->summaries);
    fleet->summaries = (struct fleet_summaries){&fleet->client, &fleet->scope, &fleet->summary_ids,
                                                .arena.budget = fleet->base.arena->budget};
    fleet->uncontested = (struct numbering){0};
    fleet->read_at = 0;
    struct error *err = fleet_identify(&fleet->client, &fleet->identity);
    if (err && err->code == ERROR_NOT_FOUND) {
        error_destroy(err);
        return error_new(ERROR_UNAVAILABLE, "no node has shipped to ClickHouse's database %s yet",
                         fleet->client.settings.database);
    }
    if (err || (err = fleet_read_status(&fleet->client, &fleet->summaries.arena, &fleet->status)))
        return err;
    fleet->read_at = clock_monotonic();
    open_summaries(fleet);
    return NULL;
}

static struct error *begin(struct source_connection *connection, struct source_state *state)
{
    struct fleet_connection *fleet = fleet_of(connection);
    uint64_t changes;
    struct error *err = fleet_sum_changes(&fleet->client, &changes);
    if (err && err->code != ERROR_NOT_FOUND)
        return err;
    bool is_known = !err && changes == fleet->all_changes && fleet->read_at &&
                    clock_monotonic() - fleet->read_at < KEEP_STATUS_FOR;
    fleet->all_changes = changes;
    error_destroy(err); /* the format tells why the table is missing */
    if (!is_known && (err = read_fleet(fleet)))
        return err;
    scope_reset(&fleet->scope, connection->arena->budget);
    state->identity = fleet->identity + fleet->generation;
    state->is_remote = true;
    return note_lag(fleet, state);
}

static void end(struct source_connection *connection)
{
    struct fleet_connection *fleet = fleet_of(connection);
    fleet_summaries_forget(&fleet->summaries);
    scope_reset(&fleet->scope, NULL);
}

static void close_connection(struct source_connection *connection)
{
    struct fleet_connection *fleet = fleet_of(connection);
    clickhouse_close(&fleet->client);
    fleet_summaries_deinit(&fleet->summaries);
    totals_cache_clear(&fleet->totals);
    arena_deinit(&fleet->summary_ids.arena);
    free(fleet);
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

static const struct source_methods sample_methods = {
    .joins_on_sets = true,
    .ids_are_hashes = true,
    .begin = begin,
    .end = end,
    .close = close_connection,
    .find_extent = find_extent,
    .find_series = fleet_find_series,
    .find_sample_keys = fleet_find_sample_keys,
    .find_pairs = fleet_find_pairs,
    .find_profiles = find_profiles,
    .find_programs = fleet_find_programs,
    .sum_profiles = fleet_sum_profiles,
    .sum = fleet_sum,
    .load_series = load_series,
    .load_sets = load_sets,
    .load_locations = load_locations,
    .load_stacks = fleet_load_stacks,
    .load_profiles = fleet_load_profiles,
};

static struct source_methods with_summaries, methods;

static struct error *add_days_to_scope(struct fleet_connection *fleet,
                                       const struct source_filter *filter)
{
    struct error *err = fleet_summaries_cover(&fleet->summaries, filter->from, filter->to);
    struct fleet_scope *scope = &fleet->scope;
    vector_each (period, &fleet->summaries.tree.periods)
        if (!period->children && period_overlaps(period, filter->from, filter->to))
            scope->first_day = scope->first_day ? MIN(scope->first_day, period->day) : period->day;
    return err;
}

/* Every plan begins here, so this is where the scope is learnt. */
static struct error *find_series(struct source_connection *connection,
                                 const struct source_filter *filter,
                                 struct key_conditions conditions, u64_vector *series)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct fleet_connection *fleet = fleet_of(connection);
    choice_vector passing = {0};
    bool is_narrowed;
    struct error *err;
    if ((err = add_days_to_scope(fleet, filter)) ||
        (err = fleet_narrow(connection, &arena, conditions, &passing, &is_narrowed)) ||
        (is_narrowed && !passing.count))
        return err;
    fleet->narrowed = is_narrowed ? &passing : NULL;
    err = with_summaries.find_series(connection, filter, conditions, series);
    fleet->narrowed = NULL;
    return err;
}

static void derive_methods(void)
{
    methods = with_summaries = estimating_methods(&sample_methods);
    methods.find_series = find_series;
}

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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, derive_methods);
    fleet->base.methods = &methods;
    fleet->base.summarized = &fleet->summarized;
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
