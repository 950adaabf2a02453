/* GET /metrics. */
#include "server/http/route.h"
#include "server/ingest/activity.h"
#include "server/runtime/prometheus.h"
#include "server/services/service.h"

#include <time.h>
#include <uv.h>

static double seconds(int64_t duration)
{
    return (double)duration / SECOND;
}

static void write_health(const struct health *health, struct sink *sink)
{
    const char *name = "profstore_upkeep_failing";
    metric_describe(sink, name, "gauge", "1 from a failure of this duty until it next succeeds.");
    for (const struct duty_health *duty = health->duties; duty->name; duty++)
        sink_printf(sink, "%s{duty=\"%s\"} %d\n", name, duty->name, duty->failure[0] != 0);
    metric_counter(sink, "profstore_scrub_passes_total",
                   "How often every row has been compared with its checksum.",
                   health->scrub_passes);
    metric_gauge(sink, "profstore_upgrade_progress_ratio",
                 "How much of an upgrade of the store is done; 1 if there is none.",
                 health->upgraded);
}

static void write_pipeline(const struct server *server, struct sink *sink)
{
    struct pipeline_stats stats = pipeline_stats(server->pipeline);
    metric_gauge(sink, "profstore_queue_requests", "Requests that wait for a worker.",
                 stats.waiting);
    metric_gauge(sink, "profstore_requests_in_progress", "Requests being decoded or committed.",
                 stats.in_progress);
    metric_describe(sink, "profstore_commit_seconds", "summary", "Time spent in commits.");
    sink_printf(sink, "profstore_commit_seconds_sum %.6f\nprofstore_commit_seconds_count %ju\n",
                seconds(stats.store.commit_time), (uintmax_t)stats.store.commits);
    metric_counter(sink, "profstore_writer_cpu_seconds_total", "CPU time of the single writer.",
                   seconds(stats.writer_cpu));
    metric_counter(sink, "profstore_profiles_expired_total",
                   "Profiles that retention or the size limit dropped.", stats.store.expired);
    metric_counter(sink, "profstore_dictionary_collected_total",
                   "Dictionary entries that were dropped as unused.", stats.store.collected);
    metric_gauge(sink, "profstore_ingest_paused", "1 while there is no room on disk.",
                 stats.store.paused);
    metric_gauge(sink, "profstore_commits_failing", "1 if the last commit failed.", stats.failing);
    metric_gauge(sink, "profstore_wal_blocked_seconds",
                 "How long a reader has kept the WAL from being emptied.",
                 seconds(stats.store.wal_stuck_for));
    write_health(&stats.store.health, sink);

    metric_gauge(sink, "profstore_memory_budget_bytes", "The value of --memory.",
                 options_integer(server->options, OPTION_MEMORY));
    const char *name = "profstore_memory_bytes";
    metric_describe(sink, name, "gauge", "What is in use of the memory budget.");
    sink_printf(sink, "%s{use=\"store\"} %zu\n%s{use=\"ingest\"} %zu\n%s{use=\"queries\"} %zu\n",
                name, stats.store.memory, name, (size_t)server->limits->ingest.used, name,
                (size_t)server->query_budget->used);
}

static void write_process(const struct server *server, struct sink *sink)
{
    struct timespec cpu;
    size_t resident = 0;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    uv_resident_set_memory(&resident);
    metric_counter(sink, "process_cpu_seconds_total", "User and system time of all threads.",
                   seconds(cpu.tv_sec * SECOND + cpu.tv_nsec));
    metric_gauge(sink, "process_resident_memory_bytes", "Resident memory.", resident);
    metric_gauge(sink, "process_start_time_seconds", "When the server started, in Unix time.",
                 seconds(server->started));
}

static struct error *write_sizes(struct request *request, struct sink *sink)
{
    struct error *err;
    struct reader *reader;
    struct reader_summary summary;
    if ((err = request_reader(request, &reader)) || (err = reader_begin(reader)) ||
        (err = reader_summarize(reader, &summary)))
        return err;
    metric_gauge(sink, "profstore_file_bytes", "Size of the store's file.", summary.file_bytes);
    metric_gauge(sink, "profstore_wal_bytes", "Size of its write-ahead log.", summary.wal_bytes);
    metric_gauge(sink, "profstore_unused_bytes", "Free space within the file.",
                 summary.unused_bytes);
    metric_gauge(sink, "profstore_disk_free_bytes", "Free space on its disk.",
                 summary.disk_free_bytes);
    metric_gauge(sink, "profstore_stored_profiles", "Profiles in the store.", summary.profiles);
    metric_gauge(sink, "profstore_stored_samples", "Samples in the store.", summary.samples);
    return NULL;
}

static struct error *get_metrics(struct request *request)
{
    struct server *server = request->server;
    struct sink *sink = reply_begin(request, 200, "text/plain; version=0.0.4; charset=utf-8");
    activity_write_metrics(server->activity, sink);
    write_pipeline(server, sink);
    write_process(server, sink);
    services_write_metrics(server, sink);

    /* The others matter most when the disk is failing. */
    struct error *err = write_sizes(request, sink);
    metric_gauge(sink, "profstore_store_readable", "0 if the sizes could not be read.", !err);
    error_destroy(err);
    return NULL;
}

const struct route metrics_routes[] = {
    {"GET", "/metrics", ACCESS_READ, .handle = get_metrics, .quick = true},
    {0},
};
