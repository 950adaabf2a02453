/* SelectSeries. Its points are sums, which Grafana itself turns into rates. */
#include "server/api/api.h"
#include "server/pyroscope/handlers.h"
#include "server/pyroscope/read/exemplars.h"

/* Exemplars take a look at every profile, which the timeline does not. */
#define MOST_PROFILES_FOR_EXEMPLARS 1000000

struct exemplar_search {
    const struct selector *selector;
    const struct timeline *timeline;
    struct map series_by_values;
    struct map by_point; /* from a series and a bucket to an index in `found` */
    VECTOR(struct exemplar) found;
};

static struct error *offer(void *context, const struct contribution *contribution)
{
    struct exemplar_search *search = context;
    struct arena *arena = search->selector->arena;
    uint32_t series = map_get(&search->series_by_values,
                              hash_texts(contribution->values, search->selector->options.by.count));
    if (series == MAP_ABSENT)
        return NULL;
    int64_t bucket = (contribution->time - search->timeline->start) / search->timeline->step;
    uint32_t *index = map_slot(arena, &search->by_point, map_key(series, bucket));
    if (index && *index == MAP_ABSENT)
        *index = (uint32_t)search->found.count;
    return index && vector_extend(arena, &search->found, *index + 1) &&
                   exemplar_offer(arena, &search->found.items[*index], contribution)
               ? NULL
               : arena_error(arena);
}

static struct error *find_exemplars(const struct query *query, struct exemplar_search *search,
                                    bool by_span)
{
    const struct timeline *timeline = search->timeline;
    const struct query_options *options = &search->selector->options;
    if (timeline->summary.profiles > MOST_PROFILES_FOR_EXEMPLARS || timeline->summary.margin > 0)
        return NULL;
    for (uint32_t i = 0; i < timeline->series.count; i++) {
        const struct timeline_series *series = &timeline->series.items[i];
        if (!series->other && !map_put(query->arena, &search->series_by_values,
                                       hash_texts(series->values, options->by.count), i))
            return arena_error(query->arena);
    }
    return query_contributions(query, options, by_span, offer, search);
}

static bool fill_points(const struct exemplar_search *exemplars,
                        const struct timeline_series *series, Pyroscope__TimeSeries *out)
{
    const struct timeline *timeline = exemplars->timeline;
    struct arena *arena = exemplars->selector->arena;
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
        uint32_t found = map_get(&exemplars->by_point, map_key(series - timeline->series.items, i));
        if (found == MAP_ABSENT)
            continue;
        point->n_exemplars = 1;
        if (!(point->exemplars = connect_messages(arena, &pyroscope__exemplar__descriptor, 1)) ||
            !exemplar_describe(exemplars->selector, &exemplars->found.items[found],
                               *point->exemplars))
            return false;
    }
    return true;
}

struct error *pyroscope_select_series(struct request *request)
{
    struct error *err;
    struct arena *arena = request->arena;
    Pyroscope__TimelineRequest *asked;
    struct selector selector;
    bool wants_exemplars, by_span;
    if ((err = connect_read_query(request, &pyroscope__timeline_request__descriptor, &asked)) ||
        (err = exemplar_read_type(asked->exemplar_type, &wants_exemplars, &by_span)) ||
        (err =
             selector_init_typed(&selector, arena, text_of_bytes(asked->profile_typeid),
                                 text_of_bytes(asked->label_selector), asked->start, asked->end)) ||
        (err = selector_set_stacks(&selector, asked->stack_trace_selector)) ||
        (err = selector_group_by(&selector, asked->group_by, asked->n_group_by)) ||
        (err = selector_set_step(&selector, asked->start, asked->end, asked->step)))
        return err;
    selector.options.limit = MAX(asked->limit, 0);

    struct query query = request_query(request);
    struct timeline timeline;
    struct exemplar_search exemplars = {&selector, .timeline = &timeline};
    if ((err = query_timeline(&query, &selector.options, &timeline)) ||
        (wants_exemplars && (err = find_exemplars(&query, &exemplars, by_span))))
        return err;
    api_note_estimate(request, &timeline.summary);

    Pyroscope__TimelineResponse reply = PYROSCOPE__TIMELINE_RESPONSE__INIT;
    reply.series =
        connect_messages(arena, &pyroscope__time_series__descriptor, timeline.series.count);
    if (!reply.series)
        return arena_error(arena);
    vector_each (series, &timeline.series) {
        if (series->other)
            continue;
        Pyroscope__TimeSeries *out = reply.series[reply.n_series];
        if (!fill_points(&exemplars, series, out) ||
            (out->n_points &&
             !(out->labels = selector_group_labels(&selector, asked->group_by, asked->n_group_by,
                                                   series->values, &out->n_labels))))
            return arena_error(arena);
        reply.n_series += out->n_points > 0;
    }
    return connect_reply(request, &reply.base);
}
