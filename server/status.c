#include "server/status.h"

#include "base/units.h"
#include "server/activity.h"
#include "server/service.h"
#include "server/tokens.h"

#include <math.h>
#include <stdarg.h>

#define SENDERS_SHOWN 20
/* A shorter history says too little about the rate. */
#define SHORTEST_HISTORY MINUTE

struct status {
    const char *path;
    struct reader_summary summary;
    double bytes_a_day, days_left; /* NaN if unknown; the second is infinite if it levels off */

    const struct request *request; /* NULL without a server, as are the rest */
    int64_t retention, max_size;
    struct pipeline_stats pipeline;
    struct activity_report activity;
    string_vector warnings;
};

static void estimate_room(struct status *status)
{
    const struct reader_summary *summary = &status->summary;
    double used = (double)(summary->file_bytes + summary->wal_bytes - summary->unused_bytes);
    double room = (double)(summary->disk_free_bytes + summary->unused_bytes);
    int64_t history = summary->last_arrival - summary->first_arrival;
    status->bytes_a_day = history >= SHORTEST_HISTORY ? used * DAY / (double)history : NAN;
    status->days_left = room / status->bytes_a_day;
    if ((status->max_size && (double)status->max_size <= used + room) ||
        (status->retention && status->bytes_a_day * (double)status->retention / DAY <= used + room))
        status->days_left = INFINITY;
}

static struct error *summarize(struct status *status, struct reader *reader)
{
    struct error *err;
    if (!(err = reader_begin(reader)) && !(err = reader_summarize(reader, &status->summary)))
        estimate_room(status);
    reader_end(reader);
    return err;
}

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

static void put_integer(struct json *json, const char *key, uint64_t number)
{
    json_key(json, key), json_integer(json, (int64_t)number);
}

/* 0 is null. */
static void put_optional(struct json *json, const char *key, int64_t number)
{
    json_key(json, key), number ? json_integer(json, number) : json_null(json);
}

static void put_estimate(struct json *json, const char *key, double number)
{
    json_key(json, key), isfinite(number) ? json_double(json, number) : json_null(json);
}

static void write_server_json(const struct status *status, struct json *json)
{
    const struct server *server = status->request->server;
    const struct endpoints *endpoints = server->endpoints;
    json_begin_object(json);
    json_key(json, "grpc"), json_string(json, server->grpc_address);
    json_key(json, "http"), json_string(json, server->http_url);
    json_key(json, "tls"), json_bool(json, endpoints->certificate);
    json_key(json, "send_needs_token");
    json_bool(json,
              !(rights_without_token(endpoints, endpoints->grpc.is_loopback) & RIGHT(ACCESS_SEND)));
    put_optional(json, "started", server->started);
    put_optional(json, "retention", status->retention);
    put_optional(json, "max_size", status->max_size);
    put_integer(json, "memory_budget", options_integer(server->options, OPTION_MEMORY));
    put_integer(json, "memory_used", server->memory->used);
    json_key(json, "paused"), json_bool(json, status->pipeline.store.paused);
    put_optional(json, "wal_blocked_for", status->pipeline.store.wal_stuck_for);
    json_key(json, "rights"), json_begin_array(json);
    for (enum access access = ACCESS_SEND; access < ACCESS_COUNT; access++)
        if (status->request->rights & RIGHT(access))
            json_string(json, access_name(access));
    json_end_array(json);
    json_end_object(json);
}

static void write_json(const struct status *status, struct sink *sink)
{
    const struct reader_summary *summary = &status->summary;
    SCOPED(json_deinit) struct json document;
    struct json *json = &document;
    json_init(json, sink);
    json_begin_object(json);
    json_key(json, "version"), json_string(json, PROFSTORE_VERSION);
    put_optional(json, "now", clock_unix());
    json_key(json, "path"), json_string(json, status->path);
    put_integer(json, "file_bytes", summary->file_bytes);
    put_integer(json, "wal_bytes", summary->wal_bytes);
    put_integer(json, "unused_bytes", summary->unused_bytes);
    put_integer(json, "disk_free_bytes", summary->disk_free_bytes);
    put_estimate(json, "bytes_a_day", round(status->bytes_a_day));
    put_estimate(json, "days_left", round(status->days_left * 100) / 100);
    put_integer(json, "profiles", summary->profiles);
    put_integer(json, "samples", summary->samples);
    put_integer(json, "resources", summary->resources);
    put_optional(json, "earliest", summary->earliest);
    put_optional(json, "latest", summary->latest);
    json_key(json, "server"), status->request ? write_server_json(status, json) : json_null(json);

    json_key(json, "warnings"), json_begin_array(json);
    vector_each (warning, &status->warnings)
        json_string(json, *warning);
    json_end_array(json);
    struct table table;
    json_key(json, "senders"), table_init_nested(&table, json);
    write_senders(status, &table, SIZE_MAX);
    json_key(json, "rejections"), table_init_nested(&table, json);
    write_rejections(status, &table);
    if (status->request)
        services_write_status(status->request->server, json);
    json_end_object(json);
    sink_string(sink, "\n");
}

PRINTF_LIKE(3) static void write_line(struct sink *sink, const char *label, const char *format, ...)
{
    char line[KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer safe = {.arena = &arena};
    buffer_append_printable(&safe, text_of(line));
    sink_fail(sink, buffer_error(&safe));
    sink_printf(sink, "%-10s%.*s\n", label, TEXT_ARGS(safe));
}

static struct formatted size_of(uint64_t bytes)
{
    return format_size((int64_t)bytes);
}

static struct formatted count_of(uint64_t count, const char *noun)
{
    struct formatted result = format_integer((int64_t)count);
    size_t size = strlen(result.text);
    snprintf(result.text + size, sizeof(result.text) - size, " %s%s", noun, count == 1 ? "" : "s");
    return result;
}

static void write_room(const struct status *status, struct sink *sink)
{
    struct formatted free = size_of(status->summary.disk_free_bytes);
    if (isinf(status->days_left))
        write_line(sink, "Room", "%s free on disk: enough, since the oldest profiles are dropped",
                   free.text);
    else if (isnan(status->days_left))
        write_line(sink, "Room", "%s free on disk; days left are known after a minute of ingest",
                   free.text);
    else
        write_line(sink, "Room", "%s free on disk: %.1f days left, at %s a day", free.text,
                   status->days_left, size_of((uint64_t)status->bytes_a_day).text);
}

static void write_service_line(void *sink, const char *label, struct text line)
{
    write_line(sink, label, "%.*s", TEXT_ARGS(line));
}

static void write_server_text(const struct status *status, struct sink *sink)
{
    const struct server *server = status->request->server;
    write_line(sink, "Server", "up %s; OTLP/gRPC %s, HTTP %s",
               format_duration(clock_unix() - server->started).text, server->grpc_address,
               server->http_url);
    write_line(sink, "Limits", "retention %s, size %s; memory %s, of which %s is in use",
               status->retention ? options_text(server->options, OPTION_RETENTION) : "unlimited",
               status->max_size ? options_text(server->options, OPTION_MAX_SIZE) : "unlimited",
               options_text(server->options, OPTION_MEMORY), size_of(server->memory->used).text);
    services_describe(server, status->request->arena, write_service_line, sink);
    vector_each (warning, &status->warnings)
        write_line(sink, "Warning", "%s", *warning);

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

static void write_text(const struct status *status, struct sink *sink)
{
    const struct reader_summary *summary = &status->summary;
    write_line(sink, "Store", "%s", status->path);
    write_line(sink, "Size", "%s, of which %s is unused; WAL %s", size_of(summary->file_bytes).text,
               size_of(summary->unused_bytes).text, size_of(summary->wal_bytes).text);
    write_room(status, sink);
    write_line(sink, "Holds", "%s, %s, %s", count_of(summary->profiles, "profile").text,
               count_of(summary->samples, "sample").text,
               count_of(summary->resources, "resource").text);
    if (summary->profiles)
        write_line(sink, "Time", "%s to %s", format_time(summary->earliest / SECOND * SECOND).text,
                   format_time(summary->latest / SECOND * SECOND).text);
    if (status->request)
        write_server_text(status, sink);
    else
        write_line(sink, "Server", "none is running on this file");
}

struct error *status_of_file(const char *path, bool as_json, struct sink *sink)
{
    struct error *err;
    struct reader *reader;
    struct status status = {.path = path};
    if ((err = reader_open(path, &reader)))
        return err;
    if (!(err = summarize(&status, reader)))
        (as_json ? write_json : write_text)(&status, sink);
    reader_close(reader);
    return err;
}

static struct error *get_status(struct request *request)
{
    struct error *err;
    struct server *server = request->server;
    static const struct option_set accepted = {.ids = {OPTION_STATUS_FORMAT}};
    struct options options;
    struct reader *reader;
    struct status status = {
        .path = server->path,
        .request = request,
        .retention = options_integer(server->options, OPTION_RETENTION),
        .max_size = options_integer(server->options, OPTION_MAX_SIZE),
        .pipeline = pipeline_stats(server->pipeline),
    };
    if ((err = request_options(request, &accepted, &options)) ||
        (err = request_reader(request, &reader)) || (err = summarize(&status, reader)) ||
        (err = activity_report(server->activity, request->arena, &status.activity)) ||
        (err = find_warnings(&status, request->arena)))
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
