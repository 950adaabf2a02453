#include "server/services/fleet_summaries.h"

#include "clickhouse/upkeep/summarizer.h"
#include "server/runtime/prometheus.h"
#include "server/services/service.h"

#include <stdlib.h>

#define LEAST_IDLE_TIME SECOND

struct fleet_summaries_state {
    struct fleet_summarizer *summarizer;
    _Atomic uint64_t backlog; /* when the summarizer last looked */
    _Atomic uint64_t shipped; /* since then */
    _Atomic uint64_t failures;
};

static bool proceed(void *server, const char *what, uint64_t count)
{
    (void)what, (void)count;
    return !((struct server *)server)->stopping;
}

static void stop(void *state)
{
    fleet_summarizer_destroy(((struct fleet_summaries_state *)state)->summarizer);
    free(state);
}

static struct error *start(struct server *server, void **result)
{
    if (!options_text(server->options, OPTION_CLICKHOUSE))
        return NULL;
    struct reader *reader = NULL;
    struct reader_versions versions = {0};
    struct error *err = readers_take(server->readers, &reader);
    if (!err)
        err = reader_versions(reader, &versions);
    readers_return(server->readers, reader);
    struct fleet_summaries_state *state = err ? NULL : calloc(1, sizeof(*state));
    if (!state)
        return err ? err : error_no_memory();
    struct fleet_summarizer_options options = {.options = server->options,
                                               .budget = server->background_budget,
                                               .node = versions.identity,
                                               .proceed = proceed,
                                               .context = server};
    if ((err = fleet_summarizer_create(&options, &state->summarizer)))
        stop(state);
    else
        *result = state;
    return err;
}

static struct error *run(struct server *server, void *context, int64_t *delay)
{
    struct fleet_summaries_state *state = context;
    struct fleet_summarizer_step step = {0};
    uint64_t shipped = state->shipped;
    struct error *err = fleet_summarizer_step(state->summarizer, &step);
    if (step.has_looked) {
        state->backlog = step.backlog;
        state->shipped -= shipped;
    }
    int64_t interval = options_integer(server->options, OPTION_CLICKHOUSE_INTERVAL);
    *delay = step.has_worked ? 0 : step.is_waiting ? interval : MAX(interval, LEAST_IDLE_TIME);
    if (err && !step.has_looked && err->code == ERROR_UNAVAILABLE) {
        error_destroy(err); /* the shipper tells of a ClickHouse that is not ready */
        return NULL;
    }
    state->failures += err != NULL;
    return err;
}

uint64_t fleet_summaries_backlog(const struct server *server)
{
    const struct fleet_summaries_state *state = service_state(server, &fleet_summaries_service);
    uint64_t shipped = state ? state->shipped : 0;
    return state ? shipped + state->backlog : 0;
}

void fleet_summaries_note_shipment(struct server *server, uint64_t late_samples)
{
    struct fleet_summaries_state *state = service_state(server, &fleet_summaries_service);
    state->shipped += late_samples;
}

static void write_metrics(void *context, struct sink *sink)
{
    const struct fleet_summaries_state *state = context;
    metric_gauge(sink, "profstore_clickhouse_unsummarized_samples",
                 "Samples of the whole fleet whose summary is due.", (double)state->backlog);
    metric_counter(sink, "profstore_clickhouse_summary_failures_total",
                   "Failures to build or age the fleet's summaries.", (double)state->failures);
}

const struct service fleet_summaries_service = {.name = "fleet_summaries",
                                                .start = start,
                                                .run = run,
                                                .write_metrics = write_metrics,
                                                .stop = stop};
