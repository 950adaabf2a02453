#include "control/store_status.h"

#include "base/output/table.h"
#include "base/units.h"
#include "control/clock_warnings.h"
#include "storage/summary/backlog.h"
#include "storage/summary/history.h"

#include <math.h>
#include <stdarg.h>

/* A shorter history says too little about the rate. */
#define SHORTEST_HISTORY MINUTE

static void estimate_room(struct store_status *status)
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

static struct error *read_summaries(struct store_status *status, struct database *db)
{
    struct summary_state state;
    struct summary_backlog backlog;
    int64_t earliest, latest;
    struct error *err;
    if ((err = summary_state_read(db, &state)) || (err = summary_backlog_read(db, &backlog)) ||
        (err = history_extent(db, &earliest, &latest)) ||
        (err = history_bytes(db, &status->history_bytes)))
        return err;
    status->unsummarized_samples = summary_backlog_due(&backlog);
    status->history = state.history;
    status->history_earliest = earliest <= latest ? earliest : 0;
    status->history_latest = earliest <= latest ? latest : 0;
    return NULL;
}

struct error *store_status_read(struct store_status *status, struct reader *reader)
{
    struct error *err;
    if (!(err = reader_begin(reader)) && !(err = reader_summarize(reader, &status->summary)) &&
        !(err = read_summaries(status, reader_database(reader))))
        estimate_room(status);
    reader_end(reader);
    return err;
}

void status_put_integer(struct json *json, const char *key, uint64_t number)
{
    json_key(json, key), json_integer(json, (int64_t)number);
}

void status_put_optional(struct json *json, const char *key, int64_t number)
{
    json_key(json, key), number ? json_integer(json, number) : json_null(json);
}

static void put_estimate(struct json *json, const char *key, double number)
{
    json_key(json, key), isfinite(number) ? json_double(json, number) : json_null(json);
}

void store_status_write_members(const struct store_status *status, struct json *json)
{
    const struct reader_summary *summary = &status->summary;
    json_key(json, "version"), json_string(json, PROFSTORE_VERSION);
    status_put_optional(json, "now", clock_unix());
    json_key(json, "path"), json_string(json, status->path);
    status_put_integer(json, "file_bytes", summary->file_bytes);
    status_put_integer(json, "wal_bytes", summary->wal_bytes);
    status_put_integer(json, "unused_bytes", summary->unused_bytes);
    status_put_integer(json, "disk_free_bytes", summary->disk_free_bytes);
    put_estimate(json, "bytes_a_day", round(status->bytes_a_day));
    put_estimate(json, "days_left", round(status->days_left * 100) / 100);
    status_put_integer(json, "profiles", summary->profiles);
    status_put_integer(json, "samples", summary->samples);
    status_put_integer(json, "resources", summary->resources);
    status_put_optional(json, "earliest", summary->earliest);
    status_put_optional(json, "latest", summary->latest);
    status_put_integer(json, "unsummarized_samples", status->unsummarized_samples);
    status_put_integer(json, "history", (uint64_t)(status->history / SECOND));
    status_put_integer(json, "history_bytes", status->history_bytes);
    status_put_optional(json, "history_earliest", status->history_earliest);
    status_put_optional(json, "history_latest", status->history_latest);
}

void status_write_line(struct sink *sink, const char *label, const char *format, ...)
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

static void write_room(const struct store_status *status, struct sink *sink)
{
    struct formatted free = size_of(status->summary.disk_free_bytes);
    if (isinf(status->days_left))
        status_write_line(sink, "Room",
                          "%s free on disk: enough, since the oldest profiles are dropped",
                          free.text);
    else if (isnan(status->days_left))
        status_write_line(sink, "Room",
                          "%s free on disk; days left are known after a minute of ingest",
                          free.text);
    else
        status_write_line(sink, "Room", "%s free on disk: %.1f days left, at %s a day", free.text,
                          status->days_left, size_of((uint64_t)status->bytes_a_day).text);
}

void store_status_write_lines(const struct store_status *status, struct sink *sink)
{
    const struct reader_summary *summary = &status->summary;
    status_write_line(sink, "Store", "%s", status->path);
    status_write_line(sink, "Size", "%s, of which %s is unused; WAL %s",
                      size_of(summary->file_bytes).text, size_of(summary->unused_bytes).text,
                      size_of(summary->wal_bytes).text);
    write_room(status, sink);
    status_write_line(sink, "Holds", "%s, %s, %s", count_of(summary->profiles, "profile").text,
                      count_of(summary->samples, "sample").text,
                      count_of(summary->resources, "resource").text);
    if (summary->profiles)
        status_write_line(sink, "Time", "%s to %s",
                          format_time(summary->earliest / SECOND * SECOND).text,
                          format_time(summary->latest / SECOND * SECOND).text);
    if (status->unsummarized_samples)
        status_write_line(sink, "Due", "%s to summarize, which the server does",
                          count_of(status->unsummarized_samples, "sample").text);
    if (status->history_bytes)
        status_write_line(sink, "History", "%s to %s, in %s; kept for %s",
                          format_time(status->history_earliest / SECOND * SECOND).text,
                          format_time(status->history_latest / SECOND * SECOND).text,
                          size_of(status->history_bytes).text,
                          format_duration(status->history).text);
    else if (status->history)
        status_write_line(sink, "History", "none yet; kept for %s",
                          format_duration(status->history).text);
}

static void write_json_without_server(const struct store_status *status,
                                      const string_vector *warnings, struct sink *sink)
{
    static const char *const empty_lists[] = {"senders", "rejections"};
    SCOPED(json_deinit) struct json json;
    json_init(&json, sink);
    json_begin_object(&json);
    store_status_write_members(status, &json);
    json_key(&json, "server"), json_null(&json);
    json_key(&json, "warnings"), json_begin_array(&json);
    vector_each (warning, warnings)
        json_string(&json, *warning);
    json_end_array(&json);
    for (size_t i = 0; i < ARRAY_SIZE(empty_lists); i++)
        json_key(&json, empty_lists[i]), json_begin_array(&json), json_end_array(&json);
    json_end_object(&json);
    sink_string(sink, "\n");
}

struct error *status_of_file(const char *path, bool as_json, struct sink *sink)
{
    struct error *err;
    struct reader *reader;
    struct store_status status = {.path = path};
    if ((err = reader_open(path, &reader)))
        return err;
    err = store_status_read(&status, reader);
    reader_close(reader);
    SCOPED(arena_deinit) struct arena arena = {0};
    string_vector warnings = {0};
    if (err || (err = clock_warnings_find(&arena, path, &status.summary, &warnings)))
        return err;
    if (as_json) {
        write_json_without_server(&status, &warnings, sink);
    } else {
        store_status_write_lines(&status, sink);
        status_write_line(sink, "Server", "none is running on this file");
        vector_each (warning, &warnings)
            status_write_line(sink, "Warning", "%s", *warning);
    }
    return NULL;
}
