/* GET /api/v1/status: what the running server adds to the status of its store. */
#include "base/units.h"
#include "control/clock_warnings.h"
#include "control/store_status.h"
#include "control/tokens.h"
#include "server/http/route.h"
#include "server/ingest/activity.h"
#include "server/services/fleet_summaries.h"
#include "server/services/service.h"

#define SENDERS_SHOWN 20

struct status {
    const struct request *request;
    struct store_status store;
    struct pipeline_stats pipeline;
    struct activity_report activity;
    string_vector warnings;
};

static struct error *find_warnings(struct status *status, struct arena *arena)
{
    const struct pipeline_stats *stats = &status->pipeline;
    const char *found[2];
    size_t count = 0;
    if (stats->store.paused)
        found[count++] = "ingest is paused for lack of space: free some, delete profiles, or set "
                         "--retention or --max-size";
    else if (stats->failing)
        found[count++] = "the last commit failed: see the recent rejections";
    if (stats->store.wal_stuck_for >= STUCK_READER_AFTER)
        found[count++] = arena_printf(arena,
                                      "a reader has kept one transaction open for %s, so the WAL "
                                      "cannot be emptied: close the program that reads the file",
                                      format_duration(stats->store.wal_stuck_for).text);
    for (size_t i = 0; i < count; i++)
        if (!found[i] || !vector_push(arena, &status->warnings, found[i]))
            return arena_error(arena);
    for (const struct duty_health *duty = stats->store.health.duties; duty->name; duty++) {
        if (!duty->failure[0])
            continue;
        const char *warning = arena_printf(arena, "%s is failing: %s", duty->name, duty->failure);
        if (!warning || !vector_push(arena, &status->warnings, warning))
            return arena_error(arena);
    }
    return NULL;
}

static void add_columns(struct table *table, const char *names)
{
    for (struct text rest = text_of(names); rest.size;) {
        char name[32];
        struct text word = text_cut(&rest, ' ');
        snprintf(name, sizeof(name), "%.*s", TEXT_ARGS(word));
        table_column(table, name);
    }
}

static void add_second(struct table *table, int64_t time)
{
    table_integer_as(table, time, format_time(time / SECOND * SECOND).text);
}

static void write_senders(const struct status *status, struct table *table, size_t limit)
{
    add_columns(table, "peer transport revision service host last_seen requests refused_requests "
                       "profiles duplicates rejected_profiles");
    for (size_t i = 0; i < MIN(limit, status->activity.senders.count); i++) {
        const struct sender *sender = &status->activity.senders.items[i];
        table_string(table, sender->peer);
        table_string(table, sender->transport);
        table_string(table, sender->revision);
        table_string(table, sender->service[0] ? sender->service : NULL);
        table_string(table, sender->host[0] ? sender->host : NULL);
        add_second(table, sender->last_seen);
        table_count(table, (int64_t)sender->requests);
        table_count(table, (int64_t)sender->refused_requests);
        table_count(table, (int64_t)sender->profiles);
        table_count(table, (int64_t)sender->duplicates);
        table_count(table, (int64_t)sender->rejected_profiles);
    }
    table_finish(table);
    table_deinit(table);
}

static void write_rejections(const struct status *status, struct table *table)
{
    add_columns(table, "time count peer transport reason message");
    vector_each (rejection, &status->activity.rejections) {
        add_second(table, rejection->time);
        table_count(table, (int64_t)rejection->count);
        table_string(table, rejection->peer);
        table_string(table, rejection->transport);
        table_string(table, rejection->reason);
        table_string(table, rejection->message);
    }
    table_finish(table);
    table_deinit(table);
}

static void write_server_json(const struct status *status, struct json *json)
{
    const struct server *server = status->request->server;
    const struct endpoints *endpoints = server->endpoints;
    json_begin_object(json);
    json_key(json, "grpc"), json_string(json, server->endpoints->grpc.text);
    json_key(json, "http"), json_string(json, server->http_url);
    json_key(json, "tls"), json_bool(json, endpoints->has_tls);
    json_key(json, "send_needs_token");
    json_bool(json, !(rights_without_token(server->tokens, endpoints, endpoints->grpc.is_loopback) &
                      RIGHT(ACCESS_SEND)));
    status_put_optional(json, "started", server->started);
    status_put_optional(json, "retention", status->store.retention);
    status_put_optional(json, "max_size", status->store.max_size);
    status_put_integer(json, "memory_budget", options_integer(server->options, OPTION_MEMORY));
    status_put_integer(json, "memory_used", server->limits->memory.used);
    status_put_optional(json, "sql_max_rows",
                        options_integer(server->options, OPTION_SQL_MAX_ROWS));
    json_key(json, "paused"), json_bool(json, status->pipeline.store.paused);
    status_put_optional(json, "wal_blocked_for", status->pipeline.store.wal_stuck_for);
    const struct health *health = &status->pipeline.store.health;
    json_key(json, "upgrade_progress");
    health->is_upgrading ? json_double(json, health->upgraded) : json_null(json);
    json_key(json, "failing"), json_begin_array(json);
    for (const struct duty_health *duty = health->duties; duty->name; duty++)
        if (duty->failure[0])
            json_string(json, duty->name);
    json_end_array(json);
    json_key(json, "rights"), json_begin_array(json);
    for (enum access access = ACCESS_SEND; access < ACCESS_COUNT; access++)
        if (status->request->rights & RIGHT(access))
            json_string(json, access_name(access));
    json_end_array(json);
    json_end_object(json);
}

static void write_json(const struct status *status, struct sink *sink)
{
    SCOPED(json_deinit) struct json document;
    struct json *json = &document;
    json_init(json, sink);
    json_begin_object(json);
    store_status_write_members(&status->store, json);
    json_key(json, "server"), write_server_json(status, json);

    json_key(json, "warnings"), json_begin_array(json);
    vector_each (warning, &status->warnings)
        json_string(json, *warning);
    json_end_array(json);
    struct table table;
    json_key(json, "senders"), table_init_nested(&table, json);
    write_senders(status, &table, SIZE_MAX);
    json_key(json, "rejections"), table_init_nested(&table, json);
    write_rejections(status, &table);
    services_write_status(status->request->server, json);
    json_end_object(json);
    sink_string(sink, "\n");
}

static void write_service_line(void *sink, const char *label, struct text line)
{
    status_write_line(sink, label, "%.*s", TEXT_ARGS(line));
}

static void write_text(const struct status *status, struct sink *sink)
{
    const struct server *server = status->request->server;
    store_status_write_lines(&status->store, sink);
    status_write_line(sink, "Server", "up %s; OTLP/gRPC %s, HTTP %s",
                      format_duration(clock_unix() - server->started).text,
                      server->endpoints->grpc.text, server->http_url);
    status_write_line(
        sink, "Limits", "retention %s, size %s; memory %s, of which %s is in use",
        status->store.retention ? options_text(server->options, OPTION_RETENTION) : "unlimited",
        status->store.max_size ? options_text(server->options, OPTION_MAX_SIZE) : "unlimited",
        options_text(server->options, OPTION_MEMORY),
        format_size((int64_t)server->limits->memory.used).text);
    const struct health *health = &status->pipeline.store.health;
    if (health->is_upgrading)
        status_write_line(sink, "Upgrade", "%d%% done", (int)(100 * health->upgraded));
    services_describe(server, status->request->arena, write_service_line, sink);
    vector_each (warning, &status->warnings)
        status_write_line(sink, "Warning", "%s", *warning);
    services_write_sections(server, sink);

    struct table table;
    size_t senders = status->activity.senders.count;
    sink_printf(sink, "\nSenders since the start: %zu\n", senders);
    if (senders) {
        table_init(&table, sink, TABLE_ALIGNED);
        write_senders(status, &table, SENDERS_SHOWN);
    }
    if (senders > SENDERS_SHOWN)
        sink_string(sink, "(--format json has them all)\n");
    sink_printf(sink, "\nRecent rejections:%s\n", status->activity.rejections.count ? "" : " none");
    if (status->activity.rejections.count) {
        table_init(&table, sink, TABLE_ALIGNED);
        write_rejections(status, &table);
    }
}

static struct error *read_status(struct status *status, struct reader *reader)
{
    struct error *err = store_status_read(&status->store, reader);
    status->store.unsummarized_samples += fleet_summaries_backlog(status->request->server);
    return err;
}

/* The rest of the status matters most when the file cannot be read. */
static struct error *read_store(struct status *status, struct request *request)
{
    struct reader *reader;
    struct error *err;
    /* Finding wrong clocks takes a query, which would wait for an upgrade. */
    if (!(err = request_reader(request, &reader)) && !(err = read_status(status, reader)) &&
        (status->pipeline.store.health.is_upgrading ||
         !(err = clock_warnings_find(request->arena, status->store.path, &status->store.summary,
                                     &status->warnings))))
        return NULL;
    const char *warning =
        arena_printf(request->arena, "the store cannot be read: %s", err->message);
    error_destroy(err);
    return warning && vector_push(request->arena, &status->warnings, warning)
               ? NULL
               : arena_error(request->arena);
}

static struct error *get_status(struct request *request)
{
    struct error *err;
    struct server *server = request->server;
    static const struct option_set accepted = {.ids = {OPTION_STATUS_FORMAT}};
    struct options options;
    struct status status = {
        .request = request,
        .store = {.path = server->path,
                  .retention = options_integer(server->options, OPTION_RETENTION),
                  .max_size = options_integer(server->options, OPTION_MAX_SIZE)},
        .pipeline = pipeline_stats(server->pipeline),
    };
    if ((err = request_options(request, &accepted, &options)) ||
        (err = activity_report(server->activity, request->arena, &status.activity)) ||
        (err = find_warnings(&status, request->arena)) || (err = read_store(&status, request)))
        return err;
    if (options_given(&options, OPTION_STATUS_FORMAT) &&
        !options_integer(&options, OPTION_STATUS_FORMAT))
        write_text(&status, reply_begin(request, 200, "text/plain; charset=utf-8"));
    else
        write_json(&status, reply_begin(request, 200, "application/json"));
    return NULL;
}

const struct route status_routes[] = {
    {"GET", STATUS_PATH, ACCESS_READ, .handle = get_status, .quick = true},
    {0},
};
