#include "server/scrape/health.h"

#include "base/units.h"
#include "control/store_status.h"
#include "server/runtime/prometheus.h"

#define TARGETS_SHOWN 20

static int compare_targets(const void *a, const void *b)
{
    const struct target_health *x = a, *y = b;
    int order =
        x->state != y->state ? (int)x->state - (int)y->state : strcmp(x->service, y->service);
    return order ? order : strcmp(x->url, y->url);
}

void scrape_health_sort(struct scrape_health *health)
{
    vector_sort(&health->targets, compare_targets);
}

static size_t count_in(const struct scrape_health *health, enum target_state state)
{
    size_t count = 0;
    vector_each (target, &health->targets)
        count += target->state == state;
    return count;
}

static void write_rows(const struct scrape_health *health, struct table *table, size_t limit)
{
    static const char *const columns[] = {"url",      "service",  "up",     "last_success",
                                          "profiles", "failures", "failure"};
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        table_column(table, columns[i]);
    for (size_t i = 0; i < MIN(limit, health->targets.count); i++) {
        const struct target_health *target = &health->targets.items[i];
        table_string(table, target->url);
        table_string(table, target->service);
        if (target->state == TARGET_PENDING)
            table_null(table);
        else
            table_boolean(table, target->state == TARGET_UP);
        if (target->last_success)
            table_integer_as(table, target->last_success,
                             format_time(target->last_success / SECOND * SECOND).text);
        else
            table_null(table);
        table_count(table, (int64_t)target->profiles);
        table_count(table, (int64_t)target->failures);
        table_string(table, target->failure);
    }
    table_finish(table);
}

void scrape_health_write_json(const struct scrape_health *health, struct json *json)
{
    json_begin_object(json);
    status_put_integer(json, "targets", health->targets.count);
    status_put_integer(json, "up", count_in(health, TARGET_UP));
    status_put_integer(json, "down", count_in(health, TARGET_DOWN));
    json_key(json, "discovery_failure"), json_string(json, health->discovery_failure);
    SCOPED(table_deinit) struct table table;
    json_key(json, "rows"), table_init_nested(&table, json);
    write_rows(health, &table, SIZE_MAX);
    json_end_object(json);
}

void scrape_health_write_text(const struct scrape_health *health, struct sink *sink)
{
    sink_printf(sink, "\nScrape targets: %zu, of which %zu up and %zu down\n",
                health->targets.count, count_in(health, TARGET_UP), count_in(health, TARGET_DOWN));
    if (health->discovery_failure)
        status_write_line(sink, "Warning", "%s", health->discovery_failure);
    SCOPED(table_deinit) struct table table;
    table_init(&table, sink, TABLE_ALIGNED);
    if (health->targets.count)
        write_rows(health, &table, TARGETS_SHOWN);
    if (health->targets.count > TARGETS_SHOWN)
        sink_string(sink, "(--format json has them all)\n");
}

static void write_sample(struct sink *sink, const char *name, const struct target_health *target,
                         double value)
{
    sink_printf(sink, "%s{service=", name);
    metric_label_value(sink, target->service);
    sink_string(sink, ",url=");
    metric_label_value(sink, target->url);
    sink_printf(sink, "} %.15g\n", value);
}

void scrape_health_write_metrics(const struct scrape_health *health, struct sink *sink)
{
    metric_gauge(sink, "profstore_scrape_targets", "Programs that are scraped.",
                 (double)health->targets.count);
    metric_gauge(sink, "profstore_scrape_discovery_failing",
                 "1 while a file of targets cannot be read, or a name cannot be resolved.",
                 health->discovery_failure != NULL);

    const char *name = "profstore_scrape_up";
    metric_describe(sink, name, "gauge", "1 if the last scrape of each type of profile worked.");
    vector_each (target, &health->targets)
        if (target->state != TARGET_PENDING)
            write_sample(sink, name, target, target->state == TARGET_UP);
    metric_describe(sink, name = "profstore_scrape_profiles_total", "counter",
                    "Profiles that were stored.");
    vector_each (target, &health->targets)
        write_sample(sink, name, target, (double)target->profiles);
    metric_describe(sink, name = "profstore_scrape_failures_total", "counter",
                    "Requests that failed, or whose reply could not be stored.");
    vector_each (target, &health->targets)
        write_sample(sink, name, target, (double)target->failures);
}
