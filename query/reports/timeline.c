/* Sums over time: timelines, and heat maps of what happens within each second. */
#include "base/units.h"
#include "query/plan/coverage.h"
#include "query/reports/timeline_sums.h"
#include "query/stacks/stack_walk.h"

static int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

static int64_t bucket_at(int64_t time, int64_t origin, int64_t step)
{
    return floor_divide(saturate((__int128)time - origin), step);
}

/* The time that has data. Where the range is open, it ends before any stray dates, which would
 * take all the room. */
static struct error *find_extent(struct plan *plan, struct interval *extent)
{
    const struct selection *selection = plan->selection;
    struct interval usual;
    struct error *err;
    if ((err = plan_survey(plan)) || (err = plan_find_usual_times(plan, &usual)))
        return err;
    usual.from = selection->from == INT64_MIN ? usual.from : INT64_MIN;
    usual.to = selection->to == INT64_MAX ? usual.to : INT64_MAX;
    plan_extent(plan, &extent->from, &extent->to);
    *extent = (struct interval){MAX(extent->from, usual.from), MIN(extent->to, usual.to)};
    return plan_note_strays(plan, usual, "not drawn, unless the time range has both ends");
}

/* Whether most of the time that profiles without timestamps cover is in ones longer than `step`.
 * They count at their start, so such buckets would mostly be empty. */
static bool is_too_short(const struct plan *plan, int64_t step)
{
    __int128 longer = 0, all = 0;
    vector_each (span, &plan->spans) {
        struct interval time = span_coverage(plan, span);
        if (span->timestamps || !span->profiles || time.from >= time.to)
            continue;
        int64_t duration = span->duration / (int64_t)span->profiles;
        all += span->duration;
        /* Ten seconds may be measured as 10.01. */
        longer += duration - duration / 20 > step ? span->duration : 0;
    }
    return 2 * longer > all;
}

static int64_t choose_step(const struct plan *plan, struct interval extent, size_t buckets)
{
    static const int64_t steps[] = {10 * MILLISECOND,
                                    20 * MILLISECOND,
                                    50 * MILLISECOND,
                                    100 * MILLISECOND,
                                    200 * MILLISECOND,
                                    500 * MILLISECOND,
                                    SECOND,
                                    2 * SECOND,
                                    5 * SECOND,
                                    10 * SECOND,
                                    15 * SECOND,
                                    30 * SECOND,
                                    MINUTE,
                                    2 * MINUTE,
                                    5 * MINUTE,
                                    10 * MINUTE,
                                    15 * MINUTE,
                                    30 * MINUTE,
                                    HOUR,
                                    2 * HOUR,
                                    3 * HOUR,
                                    6 * HOUR,
                                    12 * HOUR,
                                    DAY};
    const struct selection *selection = plan->selection;
    int64_t from = selection->from != INT64_MIN ? selection->from : extent.from;
    int64_t to = selection->to != INT64_MAX ? selection->to : extent.to;
    int64_t least = saturate(((__int128)to - from) / buckets);

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        if (steps[i] >= least && !is_too_short(plan, steps[i]))
            return steps[i];
    int64_t step = saturating_multiply(least / DAY + 1, DAY);
    while (is_too_short(plan, step))
        step = saturating_multiply(step, 2);
    return step;
}

/* Spans the range that was asked for, or else the data. */
static struct error *lay_out(const struct plan *plan, const struct query_options *options,
                             struct interval extent, struct timeline *timeline, int64_t *first)
{
    const struct selection *selection = plan->selection;
    int64_t step = timeline->step, from = extent.from, to = extent.to;
    const int64_t ranges[][2] = {{selection->from != INT64_MIN ? selection->from : from,
                                  selection->to != INT64_MAX ? selection->to : to},
                                 {from, to}};
    bool bounded = selection->from != INT64_MIN && selection->to != INT64_MAX;
    for (size_t i = plan->spans.count || bounded ? 0 : 1; i < ARRAY_SIZE(ranges); i++) {
        *first = bucket_at(ranges[i][0], options->origin, step);
        __int128 count =
            ranges[i][0] < ranges[i][1]
                ? (__int128)bucket_at(ranges[i][1] - 1, options->origin, step) - *first + 1
                : 0;
        if (count <= TIMELINE_MAX_BUCKETS) {
            timeline->start = saturate((__int128)*first * step + options->origin);
            timeline->buckets = (size_t)count;
            return NULL;
        }
    }
    return error_new(ERROR_USAGE,
                     "a step of %s makes more than %s buckets; take a longer one, or "
                     "a shorter time range",
                     format_duration(step).text, format_integer(TIMELINE_MAX_BUCKETS).text);
}

/* Without a visitor, the points go into the timeline. */
static struct error *make_timeline(const struct query *query, const struct query_options *options,
                                   struct timeline *timeline, const struct point_visitor *visitor)
{
    *timeline = (struct timeline){.step = options->step};
    SCOPED(session_end) struct session session;
    struct naming naming = naming_for(&session, options);
    struct plan plan;
    struct interval extent;
    struct error *err;
    unsigned flags = PLAN_ONE_TYPE | (options->by.count ? PLAN_MAY_PARTITION : 0);
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, &options->selection, &options->by, flags,
                         &timeline->summary)) ||
        (err = plan_filter_stacks(&plan, &naming, options->function)) ||
        (err = find_extent(&plan, &extent)))
        return err;
    if (timeline->step <= 0)
        timeline->step = choose_step(&plan, extent, options->buckets);

    int64_t first = 0;
    SCOPED(timeline_sums_deinit) struct timeline_sums sums = {0};
    if ((err = lay_out(&plan, options, extent, timeline, &first)) ||
        (err = timeline_sums_init(&sums, &plan, options, timeline, first, visitor)))
        return err;
    vector_each (span, &plan.spans)
        timeline->timestamps |= span->timestamps;
    if (!(timeline->covered = arena_array(query->arena, timeline->buckets, sizeof(int64_t))))
        return arena_error(query->arena);
    if ((err = plan_cover_buckets(&plan, timeline->start, timeline->step, timeline->buckets,
                                  timeline->covered)) ||
        (err = plan_finish(&plan, sums.total)))
        return err;
    session_pause(&session);
    return visitor ? timeline_sums_visit(&sums) : NULL;
}

struct error *query_timeline(const struct query *query, const struct query_options *options,
                             struct timeline *timeline)
{
    return make_timeline(query, options, timeline, NULL);
}

struct error *query_timeline_points(const struct query *query, const struct query_options *options,
                                    struct timeline *timeline, struct point_visitor visitor)
{
    return make_timeline(query, options, timeline, &visitor);
}

struct error *query_heatmap(const struct query *query, const struct query_options *options,
                            struct heatmap *heatmap)
{
    *heatmap = (struct heatmap){0};
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct interval extent;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, &options->selection, NULL,
                         PLAN_ONE_TYPE | PLAN_SAMPLES_ONLY, &heatmap->summary)) ||
        (err = find_extent(&plan, &extent)))
        return err;

    int64_t earliest = INT64_MAX, latest = INT64_MIN;
    vector_each (span, &plan.spans) {
        if (!span->timestamps || span->latest < extent.from || span->earliest >= extent.to)
            continue;
        earliest = MIN(earliest, MAX(span->earliest, extent.from));
        latest = MAX(latest, MIN(span->latest, extent.to - 1));
    }
    struct naming naming = naming_for(&session, options);
    if (earliest > latest) {
        /* This only picks the note, which is not worth a long wait to one who takes estimates. */
        if (!options->selection.estimate &&
            (err = plan_filter_stacks(&plan, &naming, options->function)))
            return err;
        const struct id_set *stacks = plan.filter.stacks;
        plan.found_events = plan.spans.count && plan.members.count && (!stacks || stacks->count);
        if ((err = plan_finish(&plan, 0)) || heatmap->summary.empty)
            return err;
        return plan_note(&plan, "these events have no timestamps of their own");
    }

    int64_t first = floor_divide(earliest, SECOND), last = floor_divide(latest, SECOND);
    int64_t most = (int64_t)MIN(options->seconds ?: HEATMAP_MAX_COLUMNS, HEATMAP_MAX_COLUMNS);
    if (last - first >= most) {
        first = last - most + 1;
        if ((err = plan_note(&plan, "the heat map shows only the last %s",
                             format_duration(most * SECOND).text)))
            return err;
    }
    heatmap->start = saturating_multiply(first, SECOND);
    heatmap->columns = (size_t)(last - first + 1);
    size_t cells = heatmap->columns * HEATMAP_ROWS;
    if (!(heatmap->cells = arena_array(query->arena, cells, sizeof(*heatmap->cells))))
        return arena_error(query->arena);

    plan.filter.from = MAX(plan.filter.from, heatmap->start);
    plan.filter.to = MIN(plan.filter.to, saturating_multiply(last + 1, SECOND));
    struct source_grouping by_time = {.origin = heatmap->start, .step = SECOND / HEATMAP_ROWS};
    sum_vector sums;
    int64_t all = 0, total = 0;
    if ((err = plan_filter_stacks(&plan, &naming, options->function)) ||
        (err = plan_sum(&plan, &(struct source_grouping){0}, &sums)))
        return err;
    vector_each (sum, &sums)
        all += sum->value;
    plan.filter.timed_only = true;
    if ((err = plan_sum(&plan, &by_time, &sums)))
        return err;
    vector_each (sum, &sums) {
        total += sum->value;
        if (sum->key < cells)
            heatmap->cells[sum->key] += plan_value(&plan, sum->value);
    }
    if ((heatmap->untimed = plan_value(&plan, all - total)) &&
        (err = plan_note(&plan, "events without timestamps of their own are left out")))
        return err;
    return plan_finish(&plan, total);
}
