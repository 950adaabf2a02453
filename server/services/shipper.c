/* Ships what the store has committed to ClickHouse, from a durable cursor. A shipment that is sent
 * twice counts once, so the cursor is saved only afterwards, and simply goes back if ClickHouse may
 * have lost something. */
#include "base/log.h"
#include "clickhouse/shipping/shipment.h"
#include "clickhouse/upkeep/restarts.h"
#include "clickhouse/upkeep/retention.h"
#include "clickhouse/upkeep/upgrade.h"
#include "server/ingest/pipeline.h"
#include "server/runtime/prometheus.h"
#include "server/services/fleet_deletions.h"
#include "server/services/fleet_summaries.h"
#include "server/services/service.h"
#include "storage/shipping.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#define SHIPPED_BYTES (32 * MIB)
/* While old days are left. */
#define ROUNDS_BETWEEN_DROPS 15

struct failure {
    char text[512];
};

struct shipper {
    struct server *server;
    struct clickhouse client;
    int64_t retention, next_drop;
    struct kept_days kept, dropped; /* as of the last round, and of the last try at dropping */
    bool has_set_history;
    uint64_t node, reported_symbols;
    struct shipping_cursor cursor;
    struct id_table shipped;
    struct restart_watch restarts;
    /* It becomes durable at this time, unless a server restarts first. The time is 0 if none waits.
     */
    struct shipping_position waiting;
    int64_t durable_at;

    _Atomic int64_t oldest_unshipped; /* an arrival, or 0 */
    _Atomic uint64_t profiles, samples, failures;
    pthread_mutex_t lock;
    /* Of the last round, and of the last try at dropping old days. Empty if there was none. */
    struct failure failure, retention_failure;
};

static struct error *proceed(const void *context)
{
    const struct server *server = context;
    return server->stopping ? server_is_stopping() : NULL;
}

static struct error *save_cursor(struct database *db, void *cursor)
{
    return shipping_save(db, cursor);
}

static struct error *pin(struct store *store, void *context)
{
    store_pin(store, ((const struct shipping_cursor *)context)->durable.next_part);
    return NULL;
}

/* The pin moves even if the cursor cannot be saved, since that may be what makes room for it. */
static struct error *pin_and_save(struct store *store, void *cursor)
{
    struct error *err = pin(store, cursor);
    return err ? err : store_transact(store, save_cursor, cursor);
}

static struct error *move_cursor(struct shipper *shipper, struct shipping_cursor cursor)
{
    if (!memcmp(&cursor, &shipper->cursor, sizeof(cursor)))
        return NULL;
    shipper->cursor = cursor;
    return pipeline_run(shipper->server->pipeline, pin_and_save, &cursor);
}

/* A database that is new to this store gets all of its history, whatever was deleted there. */
static struct error *find_destination(struct shipper *shipper, struct reader *reader)
{
    uint64_t identity = 0;
    struct error *err = fleet_prepare(&shipper->client, &identity);
    if (err || identity == shipper->cursor.destination ||
        (err = follow_fleet_deletions(shipper->server, &shipper->client, reader, true)))
        return err;
    log_info("shipping all stored profiles to ClickHouse's database %s",
             shipper->client.settings.database);
    id_table_clear(&shipper->shipped);
    shipper->durable_at = 0;
    shipper->has_set_history = false;
    shipper->kept = (struct kept_days){0};
    return move_cursor(shipper, (struct shipping_cursor){.destination = identity});
}

/* Moves the durable position on, or the shipped one back to it. */
static struct error *follow_durability(struct shipper *shipper)
{
    struct shipping_cursor cursor = shipper->cursor;
    int64_t now = clock_monotonic();
    bool restarted;
    struct error *err = fleet_watch_restarts(&shipper->client, &shipper->restarts, &restarted);
    if (err)
        return err;
    if (restarted) {
        log_info(
            "a ClickHouse server has started or stopped, so the newest profiles are shipped again");
        id_table_clear(&shipper->shipped);
        cursor.shipped = cursor.durable;
        shipper->has_set_history = false;
        shipper->durable_at = 0;
    } else if (now >= shipper->durable_at) {
        if (shipper->durable_at)
            cursor.durable = shipper->waiting;
        shipper->waiting = cursor.shipped;
        shipper->durable_at =
            now + options_integer(shipper->server->options, OPTION_CLICKHOUSE_SYNC_TIME);
    }
    return move_cursor(shipper, cursor);
}

/* Days are dropped a round after they are given up, so that the queries which run can finish. */
static struct error *follow_history(struct shipper *shipper, struct kept_days *droppable)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct options *options = shipper->server->options;
    struct fleet_status status;
    struct error *err = NULL;
    if (!shipper->has_set_history && options_given(options, OPTION_HISTORY))
        err =
            fleet_set(&shipper->client, SETTING_HISTORY, options_integer(options, OPTION_HISTORY));
    shipper->has_set_history = !err;
    if (err || (err = fleet_read_status(&shipper->client, &arena, &status)))
        return err;
    struct kept_days before = shipper->kept;
    shipper->kept = fleet_kept_days(&status, shipper->retention);
    *droppable = (struct kept_days){.samples = MIN(before.samples, shipper->kept.samples),
                                    .history = MIN(before.history, shipper->kept.history)};
    return NULL;
}

static struct error *try_shipping(struct shipper *shipper, struct reader *reader,
                                  struct budget *budget, bool names, bool *more)
{
    struct shipping_cursor cursor = shipper->cursor;
    SCOPED(shipment_deinit) struct shipment shipment;
    u64_vector locations = {0};
    struct error *err = shipment_init(&shipment, budget, reader, &shipper->shipped);
    if (err || (err = reader_begin(reader)))
        return err;
    if (!names)
        err = shipment_load_profiles(&shipment, reader, shipper->kept.shipped,
                                     &cursor.shipped.next_part, more);
    else if (!(err = shipping_next_names(reader_database(reader), &cursor, &shipment.arena,
                                         &locations)))
        err = shipment_load_names(&shipment, &locations);
    reader_end(reader);

    if (err || (err = shipment_send(&shipment, &shipper->client)))
        return err;
    *more |= locations.count;
    shipper->profiles += shipment.profiles;
    shipper->samples += shipment.samples;
    fleet_summaries_note_shipment(shipper->server, shipment.late_samples);
    return move_cursor(shipper, cursor);
}

/* A profile that was accepted must not stop shipping for ever, however large its rows are. */
static struct error *ship(struct shipper *shipper, struct reader *reader, bool names, bool *more)
{
    struct error *err = try_shipping(shipper, reader, shipper->server->query_budget, names, more);
    if (!err || shipper->server->stopping)
        return err;
    error_destroy(err);
    return try_shipping(shipper, reader, NULL, names, more);
}

static struct error *note_backlog(struct shipper *shipper, struct reader *reader)
{
    int64_t arrival;
    struct error *err = shipping_backlog(reader_database(reader), &shipper->cursor, &arrival);
    if (!err)
        shipper->oldest_unshipped = arrival;
    return err;
}

/* Tells the fleet how far this node has come. */
static struct error *report(struct shipper *shipper, struct reader *reader)
{
    int64_t now = clock_unix();
    struct error *err = note_backlog(shipper, reader);
    if (err)
        return err;
    int64_t until = shipper->oldest_unshipped ? shipper->oldest_unshipped : now;
    uint64_t symbols = shipper->cursor.shipped.symbols;
    err = fleet_report(&shipper->client, (struct fleet_node){shipper->node, now, until, symbols});
    if (!err && symbols != shipper->reported_symbols &&
        !(err = fleet_note_other_change(&shipper->client)))
        shipper->reported_symbols = symbols;
    return err;
}

static void note_failure(struct shipper *shipper, struct failure *failure, const struct error *err)
{
    pthread_mutex_lock(&shipper->lock);
    snprintf(failure->text, sizeof(failure->text), "%s", err ? err->message : "");
    pthread_mutex_unlock(&shipper->lock);
}

static struct error *drop_old_days(struct shipper *shipper, struct kept_days kept)
{
    if (!kept.samples ||
        (clock_monotonic() < shipper->next_drop && !memcmp(&kept, &shipper->dropped, sizeof(kept))))
        return NULL;
    shipper->dropped = kept;
    bool is_done;
    struct error *err =
        error_wrap(fleet_drop_before(&shipper->client, kept, &is_done), "dropping old days");
    int64_t interval = options_integer(shipper->server->options, OPTION_CLICKHOUSE_INTERVAL);
    shipper->next_drop = clock_monotonic() + (is_done ? HOUR : ROUNDS_BETWEEN_DROPS * interval);
    note_failure(shipper, &shipper->retention_failure, err);
    return err;
}

static struct error *do_round(struct shipper *shipper, struct reader *reader, bool *more)
{
    struct kept_days droppable;
    struct error *err;
    if ((err = note_backlog(shipper, reader)) || (err = find_destination(shipper, reader)) ||
        (err = follow_durability(shipper)) || (err = follow_history(shipper, &droppable)) ||
        (err = follow_fleet_deletions(shipper->server, &shipper->client, reader, false)) ||
        (err = ship(shipper, reader, false, more)) || (err = ship(shipper, reader, true, more)) ||
        (err = report(shipper, reader)))
        return err;
    return drop_old_days(shipper, droppable);
}

static struct error *run(struct server *server, void *state, int64_t *delay)
{
    struct shipper *shipper = state;
    struct reader *reader = NULL;
    bool more = false;
    struct error *err = reader_await_upgrade();
    if (!err && !(err = readers_take(server->readers, &reader)))
        err = do_round(shipper, reader, &more);
    readers_return(server->readers, reader);

    note_failure(shipper, &shipper->failure, err);
    shipper->failures += err != NULL;
    *delay = !err && more ? 0 : options_integer(server->options, OPTION_CLICKHOUSE_INTERVAL);
    if (err && server->stopping) {
        error_destroy(err);
        return NULL;
    }
    return err;
}

static struct error *resume(struct shipper *shipper)
{
    struct reader *reader = NULL;
    struct reader_versions versions = {0};
    struct error *err = readers_take(shipper->server->readers, &reader);
    if (!err && !(err = reader_versions(reader, &versions)))
        err = shipping_load(reader_database(reader), &shipper->cursor);
    readers_return(shipper->server->readers, reader);
    shipper->node = versions.identity;
    shipper->cursor.shipped =
        shipper->cursor.durable; /* it has not watched the servers meanwhile */
    return err ? err : pipeline_run(shipper->server->pipeline, pin, &shipper->cursor);
}

static void stop(void *state)
{
    struct shipper *shipper = state;
    clickhouse_close(&shipper->client);
    id_table_clear(&shipper->shipped);
    free(shipper);
}

static struct error *start(struct server *server, void **state)
{
    struct clickhouse_settings settings;
    struct error *err = clickhouse_read_settings(server->options, &settings);
    if (err || !settings.url)
        return err;
    struct shipper *shipper = malloc(sizeof(*shipper));
    if (!shipper)
        return error_no_memory();
    *shipper = (struct shipper){
        .server = server,
        .client = clickhouse_client(settings, proceed, server),
        .retention = options_integer(server->options, OPTION_CLICKHOUSE_RETENTION),
        .shipped.max_bytes = MIN(SHIPPED_BYTES, budget_capacity(server->query_budget) / 4),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if ((err = resume(shipper)))
        stop(shipper);
    else
        *state = shipper;
    return err;
}

static struct failure read_failure(struct shipper *shipper, const struct failure *which)
{
    pthread_mutex_lock(&shipper->lock);
    struct failure failure = *which;
    pthread_mutex_unlock(&shipper->lock);
    return failure;
}

static double lag_seconds(const struct shipper *shipper)
{
    int64_t oldest = shipper->oldest_unshipped;
    return oldest ? (double)MAX(clock_unix() - oldest, 0) / SECOND : 0;
}

static void write_status(void *state, struct json *json)
{
    struct shipper *shipper = state;
    struct failure failure = read_failure(shipper, &shipper->failure);
    struct failure retention = read_failure(shipper, &shipper->retention_failure);
    json_begin_object(json);
    json_key(json, "lag_seconds"), json_double(json, lag_seconds(shipper));
    json_key(json, "shipped_profiles"), json_integer(json, (int64_t)shipper->profiles);
    json_key(json, "failure"), json_string(json, failure.text[0] ? failure.text : NULL);
    json_key(json, "retention_failure"),
        json_string(json, retention.text[0] ? retention.text : NULL);
    json_end_object(json);
}

static void describe(void *state, struct buffer *line)
{
    struct shipper *shipper = state;
    struct failure failure = read_failure(shipper, &shipper->failure);
    struct failure retention = read_failure(shipper, &shipper->retention_failure);
    const char *text = failure.text[0] ? failure.text : retention.text;
    buffer_printf(line, "to ClickHouse, with a lag of %.1f s%s%s", lag_seconds(shipper),
                  text[0] ? "; " : "", text);
}

static void write_metrics(void *state, struct sink *sink)
{
    struct shipper *shipper = state;
    metric_gauge(sink, "profstore_clickhouse_retention_failing",
                 "1 from a failure to drop an old day until that succeeds.",
                 read_failure(shipper, &shipper->retention_failure).text[0] != 0);
    metric_gauge(sink, "profstore_clickhouse_lag_seconds",
                 "Age of the oldest profile that is not shipped.", lag_seconds(shipper));
    metric_counter(sink, "profstore_clickhouse_profiles_total", "Profiles shipped.",
                   (double)shipper->profiles);
    metric_counter(sink, "profstore_clickhouse_samples_total", "Samples shipped.",
                   (double)shipper->samples);
    metric_counter(sink, "profstore_clickhouse_failures_total", "Rounds of shipping that failed.",
                   (double)shipper->failures);
}

const struct service shipper_service = {.name = "clickhouse",
                                        .start = start,
                                        .run = run,
                                        .write_status = write_status,
                                        .write_metrics = write_metrics,
                                        .describe = describe,
                                        .label = "Shipping",
                                        .stop = stop};
