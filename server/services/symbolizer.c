/* The symbolizer's background job. */
#include "symbols/symbolizer.h"
#include "server/ingest/pipeline.h"
#include "server/runtime/prometheus.h"
#include "server/services/service.h"

static struct error *write_in_turn(void *pipeline, store_task_fn *task, void *context)
{
    return pipeline_run(pipeline, task, context);
}

static struct error *start(struct server *server, void **state)
{
    struct symbolizer_host host = {
        .options = server->options,
        .path = server->path,
        .budget = server->query_budget,
        .stopping = &server->stopping,
        .write = write_in_turn,
        .writer = server->pipeline,
    };
    return symbolizer_create(&host, (struct symbolizer **)state);
}

static struct error *run(struct server *server, void *state, int64_t *delay)
{
    (void)server;
    return symbolizer_work(state, delay);
}

static void stop(void *state)
{
    symbolizer_destroy(state);
}

static void visit_counters(struct symbolizer *symbolizer, void *target,
                           void (*visit)(void *target, const char *name, const char *help,
                                         uint64_t count))
{
    const struct symbolizer_stats *stats = symbolizer_stats(symbolizer);
    visit(target, "named_locations", "Locations that were given names.", stats->named);
    visit(target, "bad_files", "Failures to read a binary or a debug file.", stats->bad_files);
    visit(target, "downloads", "Files that came from debuginfod.", stats->downloads);
    visit(target, "failed_lookups", "Look-ups that found no DWARF.", stats->failed_lookups);
}

static void write_member(void *json, const char *name, const char *help, uint64_t count)
{
    (void)help;
    json_key(json, name), json_integer(json, count);
}

static void write_status(void *state, struct json *json)
{
    json_begin_object(json);
    visit_counters(state, json, write_member);
    json_end_object(json);
}

static void write_counter(void *sink, const char *name, const char *help, uint64_t count)
{
    char full_name[64];
    snprintf(full_name, sizeof(full_name), "profstore_symbols_%s_total", name);
    metric_counter(sink, full_name, help, count);
}

static void write_metrics(void *state, struct sink *sink)
{
    visit_counters(state, sink, write_counter);
}

const struct service symbols_service = {
    .name = "symbols",
    .start = start,
    .run = run,
    .interval = SECOND,
    .write_status = write_status,
    .write_metrics = write_metrics,
    .stop = stop,
};
