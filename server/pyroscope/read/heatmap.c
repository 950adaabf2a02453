/* SelectHeatmap: how many profiles or spans had each cost, step by step. It reads them twice, first
 * for the bounds of its rows, and so holds only the cells. */
#include "server/api/api.h"
#include "server/pyroscope/handlers.h"
#include "server/pyroscope/read/exemplars.h"

#define ROWS 20

struct slot {
    uint32_t series; /* its rank */
    int64_t step;    /* counted from the origin */
    int32_t counts[ROWS];
    struct exemplar *exemplars; /* one for each row, or NULL */
};

struct heat_series {
    const struct text *values;
    int64_t total;
};

struct heat {
    const struct selector *selector;
    bool wants_exemplars;
    int64_t least, most;
    VECTOR(struct heat_series) series;
    struct map series_by_values;
    VECTOR(struct slot) slots;
    struct map slots_by_place;
};

static struct hash key_of(const struct heat *heat, const struct text *values)
{
    return hash_texts(values, heat->selector->options.by.count);
}

static struct error *survey(void *context, const struct contribution *point)
{
    struct heat *heat = context;
    struct arena *arena = heat->selector->arena;
    uint32_t *index = map_slot(arena, &heat->series_by_values, key_of(heat, point->values));
    if (!index ||
        (*index == MAP_ABSENT &&
         !vector_push(arena, &heat->series, (struct heat_series){.values = point->values})))
        return arena_error(arena);
    *index = MIN(*index, (uint32_t)heat->series.count - 1);
    struct heat_series *series = &heat->series.items[*index];
    series->total = saturating_add(series->total, point->value);
    heat->least = MIN(heat->least, point->value);
    heat->most = MAX(heat->most, point->value);
    return NULL;
}

static int compare_totals(const void *a, const void *b)
{
    const struct heat_series *x = a, *y = b;
    return (x->total < y->total) - (x->total > y->total);
}

/* Keeps the largest series, and makes the map give their ranks. */
static bool rank_series(struct heat *heat, int64_t limit)
{
    struct arena *arena = heat->selector->arena;
    vector_sort(&heat->series, compare_totals);
    if (limit > 0)
        heat->series.count = MIN(heat->series.count, (size_t)limit);
    map_clear(arena, &heat->series_by_values);
    for (uint32_t i = 0; i < heat->series.count; i++)
        if (!map_put(arena, &heat->series_by_values, key_of(heat, heat->series.items[i].values), i))
            return false;
    return true;
}

/* Rows are of one height, and of at least 1, so that their bounds differ. */
static double row_height(const struct heat *heat)
{
    return MAX(((double)heat->most - (double)heat->least) / ROWS, 1);
}

static struct error *count(void *context, const struct contribution *point)
{
    struct heat *heat = context;
    const struct query_options *options = &heat->selector->options;
    struct arena *arena = heat->selector->arena;
    struct slot fresh = {.series = map_get(&heat->series_by_values, key_of(heat, point->values)),
                         .step = (point->time - options->origin) / options->step};
    if (fresh.series == MAP_ABSENT)
        return NULL;
    uint32_t *index = map_slot(arena, &heat->slots_by_place, map_key(fresh.series, fresh.step));
    if (index && *index == MAP_ABSENT) {
        *index = (uint32_t)heat->slots.count;
        if ((heat->wants_exemplars &&
             !(fresh.exemplars = arena_array(arena, ROWS, sizeof(struct exemplar)))) ||
            !vector_push(arena, &heat->slots, fresh))
            return arena_error(arena);
    }
    if (!index)
        return arena_error(arena);

    /* A profile that came after the survey may lie outside its bounds. */
    double place = ((double)point->value - (double)heat->least) / row_height(heat);
    size_t row = (size_t)MIN(MAX(place, 0), ROWS - 1);
    struct slot *slot = &heat->slots.items[*index];
    slot->counts[row] += slot->counts[row] < INT32_MAX;
    return !slot->exemplars || exemplar_offer(arena, &slot->exemplars[row], point)
               ? NULL
               : arena_error(arena);
}

static int compare_slots(const void *a, const void *b)
{
    const struct slot *x = a, *y = b;
    if (x->series != y->series)
        return x->series < y->series ? -1 : 1;
    return (x->step > y->step) - (x->step < y->step);
}

static bool describe_slot(const struct heat *heat, struct slot *slot, double *floors,
                          Pyroscope__HeatmapSlot *out)
{
    const struct query_options *options = &heat->selector->options;
    out->timestamp = (options->origin + (slot->step + 1) * options->step) / MILLISECOND - 1;
    out->n_y_min = out->n_counts = ROWS;
    out->y_min = floors;
    out->counts = slot->counts;
    size_t filled = 0;
    for (size_t row = 0; slot->exemplars && row < ROWS; row++)
        filled += slot->counts[row] > 0;
    out->exemplars =
        connect_messages(heat->selector->arena, &pyroscope__exemplar__descriptor, filled);
    for (size_t row = 0; out->exemplars && slot->exemplars && row < ROWS; row++)
        if (slot->counts[row] && !exemplar_describe(heat->selector, &slot->exemplars[row],
                                                    out->exemplars[out->n_exemplars++]))
            return false;
    return out->exemplars;
}

static struct error *reply_heatmap(struct request *request, const Pyroscope__HeatmapRequest *asked,
                                   struct heat *heat)
{
    struct arena *arena = request->arena;
    double floors[ROWS];
    for (size_t row = 0; row < ROWS; row++)
        floors[row] = (double)heat->least + (double)row * row_height(heat);
    vector_sort(&heat->slots, compare_slots);

    Pyroscope__HeatmapResponse reply = PYROSCOPE__HEATMAP_RESPONSE__INIT;
    Pyroscope__HeatmapSlot **slots =
        connect_messages(arena, &pyroscope__heatmap_slot__descriptor, heat->slots.count);
    reply.series =
        connect_messages(arena, &pyroscope__heatmap_series__descriptor, heat->series.count);
    if (!slots || !reply.series)
        return arena_error(arena);
    for (size_t i = 0; i < heat->slots.count; i++) {
        struct slot *slot = &heat->slots.items[i];
        if (!i || slot->series != slot[-1].series) {
            Pyroscope__HeatmapSeries *out = reply.series[reply.n_series++];
            out->slots = &slots[i];
            out->labels =
                selector_group_labels(heat->selector, asked->group_by, asked->n_group_by,
                                      heat->series.items[slot->series].values, &out->n_labels);
            if (!out->labels)
                return arena_error(arena);
        }
        reply.series[reply.n_series - 1]->n_slots++;
        if (!describe_slot(heat, slot, floors, slots[i]))
            return arena_error(arena);
    }
    return connect_reply(request, &reply.base);
}

static struct error *read_kind(const Pyroscope__HeatmapRequest *asked, struct heat *heat,
                               bool *by_span)
{
    bool of_spans;
    struct error *err = exemplar_read_type(asked->exemplar_type, &heat->wants_exemplars, &of_spans);
    *by_span = asked->query_type == PYROSCOPE__HEATMAP_QUERY_TYPE__HEATMAP_QUERY_TYPE_SPAN;
    if (err)
        return err;
    if ((unsigned)asked->query_type > PYROSCOPE__HEATMAP_QUERY_TYPE__HEATMAP_QUERY_TYPE_SPAN)
        return error_new(ERROR_UNSUPPORTED, "a heat map is of profiles or of spans");
    if (heat->wants_exemplars && of_spans != *by_span)
        return error_new(ERROR_USAGE, "the exemplars must be of what the heat map counts");
    return NULL;
}

struct error *pyroscope_select_heatmap(struct request *request)
{
    struct error *err;
    Pyroscope__HeatmapRequest *asked;
    struct selector selector;
    struct heat heat = {&selector, .least = INT64_MAX, .most = INT64_MIN};
    bool by_span;
    if ((err = connect_read_query(request, &pyroscope__heatmap_request__descriptor, &asked)) ||
        (err = read_kind(asked, &heat, &by_span)) ||
        (err =
             selector_init_typed(&selector, request->arena, text_of_bytes(asked->profile_typeid),
                                 text_of_bytes(asked->label_selector), asked->start, asked->end)) ||
        (err = selector_group_by(&selector, asked->group_by, asked->n_group_by)) ||
        (err = selector_set_step(&selector, asked->start, asked->end, asked->step)))
        return err;
    /* Unlike a timeline, a heat map has a slot for a last step that the range covers in part. */
    selector.options.selection.to = (asked->end + 1) * MILLISECOND;

    struct query query = request_query(request);
    if ((err = query_contributions(&query, &selector.options, by_span, survey, &heat)))
        return err;
    if (!rank_series(&heat, asked->limit))
        return arena_error(request->arena);
    if ((err = query_contributions(&query, &selector.options, by_span, count, &heat)))
        return err;
    return reply_heatmap(request, asked, &heat);
}
