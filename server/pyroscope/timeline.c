/* SelectSeries. A point lies at `start` plus a multiple of the step, and sums the step that ends
 * with its own millisecond. Grafana itself turns the sums into rates. */
#include "server/api/api.h"
#include "server/pyroscope/handlers.h"
#include "server/pyroscope/selector.h"

static struct error *align_buckets(const Pyroscope__TimelineRequest *asked,
                                   struct query_options *options)
{
    if (!(asked->step >= 0.001 && asked->step <= 1e9))
        return error_new(ERROR_USAGE, "the step must be from 0.001 to 1e9 seconds");
    if (asked->start < 0 || asked->end <= 0 || asked->end >= INT64_MAX / MILLISECOND)
        return error_new(ERROR_USAGE, "start and end must be Unix times in milliseconds");
    int64_t step = (int64_t)(asked->step * 1000 + 0.5);
    int64_t last_point = asked->end - (asked->end - asked->start) % step;
    options->step = step * MILLISECOND;
    options->origin = options->selection.from = (asked->start - step + 1) * MILLISECOND;
    options->selection.to = (last_point + 1) * MILLISECOND;
    return NULL;
}

static bool fill_labels(const struct selector *selector, const Pyroscope__TimelineRequest *asked,
                        const struct timeline_series *series, Pyroscope__TimeSeries *out)
{
    VECTOR(struct label) labels = {0};
    for (size_t i = 0; i < asked->n_group_by; i++) {
        struct label label = {.key = text_of_bytes(asked->group_by[i])};
        enum type_label of_type = type_label_find(label.key);
        if (of_type < TYPE_LABEL_COUNT)
            label.value = selector->type.labels[of_type];
        for (size_t by = 0; by < selector->options.by.count; by++)
            if (text_equal(selector->options.by.items[by], label_key(label.key)))
                label.value = series->values[by];
        if (label.value.size && !vector_push(selector->arena, &labels, label))
            return false;
    }
    out->n_labels = labels.count;
    return (out->labels =
                connect_labels(selector->arena, (struct labels){labels.items, labels.count}));
}

static bool fill_points(struct arena *arena, const struct timeline *timeline,
                        const struct timeline_series *series, Pyroscope__TimeSeries *out)
{
    size_t count = 0;
    for (size_t i = 0; i < timeline->buckets; i++)
        count += series->points[i] != 0;
    if (!(out->points = connect_messages(arena, &pyroscope__point__descriptor, count)))
        return false;
    int64_t start = timeline->start / MILLISECOND, step = timeline->step / MILLISECOND;
    for (size_t i = 0; i < timeline->buckets; i++) {
        if (!series->points[i])
            continue;
        Pyroscope__Point *point = out->points[out->n_points++];
        point->value = (double)series->points[i];
        point->timestamp = start + (int64_t)(i + 1) * step - 1;
    }
    return true;
}

struct error *pyroscope_select_series(struct request *request)
{
    struct error *err;
    struct arena *arena = request->arena;
    Pyroscope__TimelineRequest *asked;
    struct selector selector;
    if ((err = connect_read(request, &pyroscope__timeline_request__descriptor, &asked)) ||
        (err =
             selector_init_typed(&selector, arena, text_of_bytes(asked->profile_typeid),
                                 text_of_bytes(asked->label_selector), asked->start, asked->end)) ||
        (err = selector_set_stacks(&selector, asked->stack_trace_selector)) ||
        (err = selector_group_by(&selector, asked->group_by, asked->n_group_by)) ||
        (err = align_buckets(asked, &selector.options)))
        return err;
    selector.options.limit = MAX(asked->limit, 0);

    struct query query = request_query(request);
    struct timeline timeline;
    if ((err = query_timeline(&query, &selector.options, &timeline)))
        return err;

    Pyroscope__TimelineResponse reply = PYROSCOPE__TIMELINE_RESPONSE__INIT;
    reply.series =
        connect_messages(arena, &pyroscope__time_series__descriptor, timeline.series.count);
    if (!reply.series)
        return arena_error(arena);
    vector_each (series, &timeline.series) {
        if (series->other)
            continue;
        Pyroscope__TimeSeries *out = reply.series[reply.n_series];
        if (!fill_points(arena, &timeline, series, out) ||
            (out->n_points && !fill_labels(&selector, asked, series, out)))
            return arena_error(arena);
        reply.n_series += out->n_points > 0;
    }
    return connect_reply(request, &reply.base);
}
