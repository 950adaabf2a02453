/* Compares the two sides of a deploy or a step, with no more samples than it takes. */
#include "query/findings/search.h"
#include "query/reports/exposure.h"

#include <math.h>

/* Each look reads more, until one settles it. The last is for services with few samples. */
static const struct look {
    int64_t time;
    double samples; /* of each side */
    size_t cells;
} looks[] = {
    {COMPARED_TIME, 200000, 24},
    {COMPARED_TIME, 1000000, 48},
    {6 * COMPARED_TIME, 200000, 48},
};

/* For ranking: what costs about as much as a busy core. */
#define ALLOCATED_BYTES_PER_CORE 1e9
#define ALLOCATIONS_PER_CORE 1e7
#define WAITS_PER_CORE 4
/* A change that costs less is not worth a finding, whatever its share. */
#define SMALLEST_COST 1e-4

static void choose_times(const struct turning_point *point, int64_t length,
                         struct interval times[SIDE_COUNT])
{
    const struct release *ours = point->releases[SIDE_MAIN], *base = point->releases[SIDE_BASE];
    int64_t from = MAX(point->time, ours->bounds.from);
    int64_t to = MIN(MIN(ours->time.to, ours->bounds.to), saturating_add(from, length));
    times[SIDE_MAIN] = (struct interval){from, to};
    /* An old version that still runs, as beside a canary, is part of the base. */
    to = MIN(MIN(base->time.to, base->bounds.to), base == ours ? point->time : to);
    from = MAX(base->time.from, base->bounds.from);
    times[SIDE_BASE] =
        (struct interval){MAX(from, saturating_add(MIN(to, point->time), -length)), to};
}

/* What the whole service costs in a time, for each second, or if it is time, in cores. */
static struct error *find_rate(struct search *search, struct interval time, double *rate)
{
    SCOPED(slice_deinit) struct slice slice;
    int64_t total, covered;
    struct error *err;
    if ((err = slice_init(&slice, &search->plan, time, NULL)) ||
        (err = plan_total(&slice.plan, &total)) || (err = plan_survey(&slice.plan)) ||
        (err = plan_cover(&slice.plan, &covered)))
        return err;
    double seconds = (covered ? (double)covered : (double)time.to - (double)time.from) / SECOND;
    *rate = (double)total / seconds / (text_is(search->summary.unit, "nanoseconds") ? SECOND : 1);
    return NULL;
}

static void set_figures(const struct search *search, const struct cause *cause, double rate,
                        struct finding *finding)
{
    struct text unit = search->summary.unit;
    bool is_time = text_is(unit, "nanoseconds"), is_bytes = text_is(unit, "bytes");
    finding->kind = cause->after > cause->before ? FINDING_REGRESSION : FINDING_IMPROVEMENT;
    finding->unit = is_time ? TEXT("cores") : is_bytes ? TEXT("bytes/s") : TEXT("count/s");
    finding->before = cause->before * rate;
    finding->after = cause->after * rate;
    /* Of what the service would cost without it. */
    finding->points =
        100 * (cause->after - cause->before) / fmax(1 - cause->after + cause->before, 0.01);

    double per_core = is_bytes                          ? ALLOCATED_BYTES_PER_CORE
                      : search->plan.kind == KIND_ALLOC ? ALLOCATIONS_PER_CORE
                      : !is_time                        ? 100 /* samples, at the usual rate */
                      : search->plan.kind == KIND_CPU   ? 1
                                                        : WAITS_PER_CORE;
    finding->cost = fabs(finding->after - finding->before) / per_core;
}

static struct error *report_causes(struct search *search, const struct turning_point *point,
                                   const struct interval times[SIDE_COUNT], struct costs *costs,
                                   const struct changes *changes)
{
    struct session *session = search->plan.session;
    struct selection sides[SIDE_COUNT];
    cause_vector causes;
    double rate = 0;
    struct error *err;
    if ((err = causes_find(costs, changes, &causes)) || !causes.count ||
        (err = find_rate(search, times[SIDE_MAIN], &rate)))
        return err;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (!search_select(search, point->releases[side], times[side], &sides[side]))
            return session_error(session);

    vector_each (cause, &causes) {
        struct text name = costs->functions.items[cause->function].name;
        if (point->accepts && !point->accepts(point->context, name, cause))
            continue;
        double sign = cause->after > cause->before ? 1 : -1;
        const double scales[] = {sign * changes->scales[0], sign * changes->scales[1]};
        struct finding finding;
        if ((err = search_start_finding(search, costs, cause->function, scales, &finding)))
            return err;
        set_figures(search, cause, rate, &finding);
        finding.at.time = point->time;
        finding.link =
            selection_link(session->query->arena, &sides[SIDE_MAIN], &sides[SIDE_BASE], name);
        if (finding.cost >= SMALLEST_COST &&
            (err = search_add_finding(search, point->releases, &finding)))
            return err;
    }
    return NULL;
}

/* The next look that would read more, or NULL. `samples` is what the smaller side had. */
static const struct look *next_look(const struct look *look, const struct turning_point *point,
                                    bool was_whole, double samples)
{
    const struct look *last = &looks[ARRAY_SIZE(looks) - 1];
    if (look == last || (!was_whole && look + 1 == last))
        return NULL;
    if (!was_whole)
        return look + 1;
    struct interval near[SIDE_COUNT], far[SIDE_COUNT];
    choose_times(point, look->time, near);
    choose_times(point, last->time, far);
    return samples < last->samples / 2 && memcmp(near, far, sizeof(far)) != 0 ? last : NULL;
}

static double samples_in(const cell_vector *cells, double quantum)
{
    double total = 0;
    vector_each (cell, cells)
        total += cell->total;
    return quantum ? total / quantum : 0;
}

struct error *search_compare(struct search *search, const struct turning_point *point)
{
    double quantum = plan_quantum(&search->plan);
    for (const struct look *look = looks; look;) {
        SCOPED(costs_deinit) struct costs costs;
        costs_init(&costs, search->plan.session, 0);
        struct interval times[SIDE_COUNT];
        choose_times(point, look->time, times);
        bool is_whole[SIDE_COUNT] = {true, true};
        struct error *err;
        for (enum side side = 0; side < SIDE_COUNT; side++)
            if (times[side].from < times[side].to &&
                (err = costs_add_side(&costs, &search->plan, times[side],
                                      point->releases[side]->takes, side, look->cells,
                                      look->samples, &is_whole[side])))
                return err;
        look = next_look(look, point, is_whole[SIDE_MAIN] && is_whole[SIDE_BASE],
                         fmin(samples_in(&costs.cells[SIDE_MAIN], quantum),
                              samples_in(&costs.cells[SIDE_BASE], quantum)));
        if (MIN(costs.cells[SIDE_MAIN].count, costs.cells[SIDE_BASE].count) < FEWEST_CELLS)
            continue;

        struct changes changes;
        if ((err = changes_find(&costs, quantum, &changes)))
            return err;
        changes.bound += point->stricter;
        if (changes.is_settled || !look)
            return report_causes(search, point, times, &costs, &changes);
    }
    return NULL;
}
