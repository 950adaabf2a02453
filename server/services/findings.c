#include "server/services/findings.h"

#include "clickhouse/source/source.h"
#include "query/findings/finding_id.h"
#include "server/runtime/prometheus.h"
#include "server/services/engine.h"
#include "server/services/service.h"

#include <pthread.h>
#include <stdlib.h>

/* A refresh is followed by a rest of this many times its CPU time, if that is over the interval. */
#define REST_PER_WORK 100
/* A listed function's cost is that of the last few minutes. */
#define FUNCTION_TIME (5 * MINUTE)

struct function_cost {
    struct text function, service_name;
    double cores;
};

/* What one refresh found. */
struct outcome {
    struct arena arena;
    int64_t time; /* 0 before the first */
    struct findings findings;
    VECTOR(struct function_cost) costs;
};

struct watch {
    /* Its own, so that a refresh neither takes nor pushes out what users' queries have cached. */
    struct engine *engine;
    size_t most_series;
    pthread_mutex_t lock;
    struct outcome outcome;
    uint64_t dismissals; /* how many were noted */
    uint64_t failures;
    int64_t cpu_time;
};

static bool proceed(void *server, const char *what, uint64_t count)
{
    (void)what, (void)count;
    return !((struct server *)server)->stopping;
}

static struct error *add_function(const struct query *query, const char *name,
                                  struct outcome *outcome)
{
    struct text key = TEXT("service_name");
    struct query_options options = query_options_default();
    options.selection.type = TEXT("cpu");
    options.selection.from = options.now - FUNCTION_TIME;
    options.selection.to = options.now;
    options.selection.estimate = ESTIMATE_IF_SLOW;
    options.function = text_of(name);
    options.by = (text_vector){&key, 1, 1};
    options.step = FUNCTION_TIME;
    struct timeline timeline;
    struct error *err = query_timeline(query, &options, &timeline);
    if (err || !summary_has_cores(&timeline.summary))
        return err;
    vector_each (series, &timeline.series) {
        struct function_cost cost = {options.function, series->values[0],
                                     (double)series->total / (double)timeline.summary.covered};
        if (!vector_push(&outcome->arena, &outcome->costs, cost))
            return arena_error(&outcome->arena);
    }
    return NULL;
}

static int compare_costs(const void *a, const void *b)
{
    const struct function_cost *x = a, *y = b;
    return (x->cores < y->cores) - (x->cores > y->cores);
}

static struct error *find(struct server *server, struct engine *engine, struct outcome *outcome)
{
    struct query query = {.engine = engine,
                          .arena = &outcome->arena,
                          .proceed = proceed,
                          .context = server,
                          .verdicts = server_verdicts(server),
                          .is_serial = true /* so that this thread's time is all of it */};
    struct query_options options = query_options_default();
    options.dismissed = true;
    outcome->time = options.now;
    struct error *err = query_findings(&query, &options, &outcome->findings);
    const string_vector *names = options_all(server->options, OPTION_METRICS_FUNCTION);
    for (size_t i = 0; !err && i < names->count; i++) {
        size_t first = 0;
        while (strcmp(names->items[first], names->items[i]) != 0)
            first++;
        err = first == i ? add_function(&query, names->items[i], outcome) : NULL;
    }
    vector_sort(&outcome->costs, compare_costs);
    return err;
}

static struct error *refresh(struct server *server, void *state, int64_t *delay)
{
    struct watch *watch = state;
    struct outcome outcome = {.arena = {.budget = server->query_budget}};
    pthread_mutex_lock(&watch->lock);
    uint64_t dismissals = watch->dismissals;
    pthread_mutex_unlock(&watch->lock);

    int64_t began = clock_thread();
    struct error *err = find(server, watch->engine, &outcome);
    engine_trim(watch->engine, 0);
    int64_t work = clock_thread() - began;

    pthread_mutex_lock(&watch->lock);
    /* What was dismissed meanwhile must not come back. */
    bool is_current = dismissals == watch->dismissals;
    if (!err && is_current) {
        struct outcome old = watch->outcome;
        watch->outcome = outcome;
        outcome = old;
    }
    watch->failures += err != NULL;
    watch->cpu_time += work;
    pthread_mutex_unlock(&watch->lock);
    arena_deinit(&outcome.arena);

    int64_t interval = options_integer(server->options, OPTION_FINDINGS_INTERVAL);
    *delay = is_current ? MAX(interval, work * REST_PER_WORK) : 0;
    if (err && server->stopping) {
        error_destroy(err);
        return NULL;
    }
    return err;
}

void findings_note_dismissal(struct server *server, uint64_t id, bool is_dismissed)
{
    struct watch *watch = service_state(server, &findings_service);
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    watch->dismissals++;
    vector_each (finding, &watch->outcome.findings.rows)
        if (finding->id == id)
            finding->dismissed = is_dismissed;
    pthread_mutex_unlock(&watch->lock);
}

/* A function may have changed the same way twice in one version. The larger change stands for both.
 */
static bool is_exposed(const struct findings *findings, const struct finding *finding)
{
    for (const struct finding *other = findings->rows.items; other < finding; other++)
        if (other->id == finding->id && !other->dismissed)
            return false;
    return !finding->dismissed;
}

struct metric_label {
    const char *name, *value;
};

static void write_sample(struct sink *sink, const char *name, const struct metric_label *labels,
                         size_t count, double value)
{
    sink_string(sink, name);
    for (size_t i = 0; i < count; i++) {
        sink_printf(sink, "%s%s=", i ? "," : "{", labels[i].name);
        metric_label_value(sink, labels[i].value);
    }
    sink_printf(sink, "} %.15g\n", value);
}

static void write_finding(const struct finding *finding, const char *name, double value,
                          struct sink *sink)
{
    struct formatted id = finding_id_format(finding->id);
    const struct metric_label labels[] = {
        {"id", id.text},
        {"kind", finding_kind_name(finding->kind)},
        {"service_name", finding->at.service_name.data},
        {"environment", finding->at.environment.data},
        {"version", finding->at.versions[SIDE_MAIN].data},
        {"type", finding->type.data},
        {"function", finding->frame.name.data},
        {"unit", finding->unit.data},
    };
    write_sample(sink, name, labels, ARRAY_SIZE(labels), value);
}

static double change_of(const struct finding *finding)
{
    return finding->kind == FINDING_LEAK ? finding->rate : finding->after - finding->before;
}

static double percent_of(const struct finding *finding)
{
    return finding->points;
}

static double time_of(const struct finding *finding)
{
    return (double)finding->at.time / SECOND;
}

static const struct {
    const char *name, *help;
    double (*value)(const struct finding *);
} figures[] = {
    {"profstore_finding_change", "A finding's change in its unit; for a leak, in an hour.",
     change_of},
    {"profstore_finding_percent", "The same, in percent of the service's total.", percent_of},
    {"profstore_finding_timestamp_seconds", "When it began, in Unix time.", time_of},
};

/* Returns how many series the findings would take without the limit. */
static size_t write_findings(const struct findings *findings, size_t most_series, struct sink *sink)
{
    size_t counts[FINDING_KIND_COUNT] = {0}, all = 0;
    vector_each (finding, &findings->rows)
        if (is_exposed(findings, finding))
            counts[finding->kind]++, all++;
    metric_describe(sink, "profstore_findings", "gauge",
                    "Findings of the last 7 days that are not dismissed.");
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        sink_printf(sink, "profstore_findings{kind=\"%s\"} %zu\n", finding_kind_name(kind),
                    counts[kind]);

    for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
        size_t room = most_series / ARRAY_SIZE(figures);
        metric_describe(sink, figures[i].name, "gauge", figures[i].help);
        vector_each (finding, &findings->rows)
            if (room && is_exposed(findings, finding))
                write_finding(finding, figures[i].name, figures[i].value(finding), sink), room--;
    }
    return all * ARRAY_SIZE(figures);
}

/* Findings go before functions, and of each the costliest. */
static void write_outcome(const struct outcome *outcome, size_t most_series, struct sink *sink)
{
    size_t wanted = write_findings(&outcome->findings, most_series, sink);
    size_t written = MIN(wanted, most_series - most_series % ARRAY_SIZE(figures));
    const char *name = "profstore_function_cores";
    metric_describe(sink, name, "gauge", "A listed function's total CPU, over the last 5 minutes.");
    for (size_t i = 0; i < outcome->costs.count && written < most_series; i++, written++) {
        const struct function_cost *cost = &outcome->costs.items[i];
        const struct metric_label labels[] = {{"service_name", cost->service_name.data},
                                              {"function", cost->function.data}};
        write_sample(sink, name, labels, ARRAY_SIZE(labels), cost->cores);
    }
    metric_gauge(sink, "profstore_findings_series_dropped", "Series past --metrics-max-series.",
                 (double)(wanted + outcome->costs.count - written));
}

static void write_watch(const struct watch *watch, struct sink *sink)
{
    if (watch->outcome.time)
        write_outcome(&watch->outcome, watch->most_series, sink);
    metric_gauge(sink, "profstore_findings_refresh_timestamp_seconds",
                 "When the findings were last refreshed, in Unix time.",
                 (double)watch->outcome.time / SECOND);
    metric_counter(sink, "profstore_findings_refresh_failures_total", "Refreshes that failed.",
                   (double)watch->failures);
    metric_counter(sink, "profstore_findings_refresh_cpu_seconds_total", "CPU time of refreshes.",
                   (double)watch->cpu_time / SECOND);
}

/* The text is collected first, since a slow client must not hold the lock. */
static void write_metrics(void *state, struct sink *sink)
{
    struct watch *watch = state;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer text = {.arena = &arena};
    struct sink collected = sink_to_buffer(&text);
    pthread_mutex_lock(&watch->lock);
    write_watch(watch, &collected);
    pthread_mutex_unlock(&watch->lock);
    sink_fail(sink, sink_finish(&collected));
    sink_write(sink, text.data, text.size);
}

static struct error *start(struct server *server, void **state)
{
    if (!options_integer(server->options, OPTION_FINDINGS_INTERVAL))
        return NULL;
    struct watch *watch = malloc(sizeof(*watch));
    if (!watch)
        return error_no_memory();
    *watch = (struct watch){.most_series =
                                (size_t)options_integer(server->options, OPTION_METRICS_MAX_SERIES),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    struct error *err = engine_open_as_set(server->options, server->path, server->background_budget,
                                           &watch->engine);
    if (err)
        free(watch);
    else
        *state = watch;
    return err;
}

static void stop(void *state)
{
    struct watch *watch = state;
    engine_destroy(watch->engine);
    arena_deinit(&watch->outcome.arena);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

const struct service findings_service = {.name = "findings",
                                         .start = start,
                                         .run = refresh,
                                         .write_metrics = write_metrics,
                                         .stop = stop};
