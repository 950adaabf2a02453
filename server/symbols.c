/* The symbolizer in a server: its background job, and its routes. */
#include "query/report.h"
#include "server/engine.h"
#include "server/pipeline.h"
#include "server/service.h"
#include "server/symbols_missing.h"
#include "symbols/symbolizer.h"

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
    sink_printf(sink,
                "# HELP profstore_symbols_%s_total %s\n# TYPE profstore_symbols_%s_total counter\n"
                "profstore_symbols_%s_total %llu\n",
                name, help, name, name, (unsigned long long)count);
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

static struct error *upload(struct request *request)
{
    struct error *err;
    if (request_has_type(request, "multipart/form-data") ||
        request_header(request, "Content-Encoding"))
        return error_new(ERROR_UNSUPPORTED,
                         "send the ELF file itself as the body, as curl --data-binary @FILE does");
    struct symbols_added added;
    if ((err = symbolizer_add(service_state(request->server, &symbols_service),
                              fileno(request->body_file), &added))) {
        if (err->code == ERROR_UNSUPPORTED)
            err->code = ERROR_INVALID; /* the body is at fault, and not its encoding */
        return err;
    }
    SCOPED(json_deinit) struct json json;
    json_init(&json, reply_begin(request, 200, "application/json"));
    json_begin_object(&json);
    json_key(&json, "build_id"), json_string(&json, build_ids_first(&added.summary.ids));
    json_key(&json, "symbols"), json_string(&json, symbol_quality_name(added.summary.quality));
    json_key(&json, "known"), json_bool(&json, added.known);
    json_key(&json, "named"), json_integer(&json, added.named);
    json_end_object(&json);
    return NULL;
}

const struct route symbols_routes[] = {
    {"POST", "/api/v1/symbols", ACCESS_ADMIN, upload, .max_body = 64 * GIB, .body_to_file = true},
    {0},
};
