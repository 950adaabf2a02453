/* Compares the two sides of a deploy or a step, with no more samples than it takes. */
#include "query/comparison/exposure.h"
#include "query/costs/overlaps.h"
#include "query/costs/summary_cells.h"
#include "query/findings/search.h"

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

/* Summaries are asked first. They can only show that there is no need to look. */
static const struct look screen = {COMPARED_TIME, 12000, 12};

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
    times[SIDE_MAIN] = search_round_time((struct interval){from, to});
    to = times[SIDE_MAIN].to;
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
                                   const struct cell_request requests[SIDE_COUNT],
                                   struct costs *costs, const struct changes *changes)
{
    struct session *session = search->plan.session;
    struct selection sides[SIDE_COUNT];
    cause_vector causes;
    double rate = 0;
    struct error *err;
    if ((err = causes_find(costs, changes, &causes)) || !causes.count ||
        (err = causes_drop_overlapping(costs, changes, &search->plan, requests, &causes)) ||
        (err = find_rate(search, requests[SIDE_MAIN].time, &rate)))
        return err;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (!search_select(search, point->releases[side], requests[side].time, &sides[side]))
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

/* Those whose worth is not stated count as none. */
static double samples_in(const cost_cell_vector *cells)
{
    double samples = 0;
    vector_each (cell, cells)
        samples += cell->quantum ? cell->total / cell->quantum : 0;
    return samples;
}

/* The next look that would tell more, or NULL. It is the smaller side that limits that. */
static const struct look *next_look(const struct look *look, const struct turning_point *point,
                                    const struct costs *costs, const bool is_whole[SIDE_COUNT])
{
    const struct look *last = &looks[ARRAY_SIZE(looks) - 1];
    double profiles[SIDE_COUNT] = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        vector_each (cell, &costs->cells[side])
            profiles[side] += cell->profiles;
    enum side smaller = profiles[SIDE_BASE] < profiles[SIDE_MAIN] ? SIDE_BASE : SIDE_MAIN;
    bool are_alike = profiles[!smaller] <= 2 * profiles[smaller];
    if (look == last)
        return NULL;
    if (!is_whole[smaller] || (are_alike && !is_whole[!smaller]))
        return look + 1 == last ? NULL : look + 1;

    struct interval near[SIDE_COUNT], far[SIDE_COUNT];
    choose_times(point, look->time, near);
    choose_times(point, last->time, far);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if ((side == smaller || are_alike) && samples_in(&costs->cells[side]) < last->samples / 2 &&
            memcmp(&near[side], &far[side], sizeof(*far)) != 0)
            return last;
    return NULL;
}

static void choose_cells(const struct turning_point *point, const struct look *look,
                         struct cell_request requests[SIDE_COUNT])
{
    struct interval times[SIDE_COUNT];
    choose_times(point, look->time, times);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        requests[side] = (struct cell_request){times[side], point->releases[side]->takes, side,
                                               look->cells, look->samples};
}

static bool is_refuted(const struct turning_point *point, const struct costs *costs,
                       const struct changes *changes)
{
    return point->is_refuted && point->is_refuted(point->context, costs, changes);
}

struct error *search_rule_out(struct search *search, const struct turning_point *point,
                              bool *is_ruled_out)
{
    SCOPED(costs_deinit) struct costs costs;
    costs_init(&costs, search->plan.session, COSTS_WITHOUT_CALLS);
    struct cell_request requests[SIDE_COUNT];
    struct interval covered;
    choose_cells(point, &screen, requests);
    struct error *err = NULL;
    *is_ruled_out = false;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if ((err = costs_add_summaries(&costs, &search->plan, requests[side], FEWEST_CELLS,
                                       &covered)) ||
            !costs.cells[side].count)
            return err;
    struct changes changes;
    if (!(err = changes_find(&costs, &changes)))
        *is_ruled_out =
            (changes.is_settled && !changes.has_suspect) || is_refuted(point, &costs, &changes);
    return err;
}

struct error *search_compare(struct search *search, const struct turning_point *point)
{
    for (const struct look *look = looks; look;) {
        SCOPED(costs_deinit) struct costs costs;
        costs_init(&costs, search->plan.session, 0);
        struct cell_request requests[SIDE_COUNT];
        choose_cells(point, look, requests);
        bool is_whole[SIDE_COUNT] = {true, true};
        struct error *err;
        for (enum side side = 0; side < SIDE_COUNT; side++)
            if (requests[side].time.from < requests[side].time.to &&
                (err = costs_add_samples(&costs, &search->plan, requests[side], &is_whole[side])))
                return err;
        look = next_look(look, point, &costs, is_whole);
        if (MIN(costs.cells[SIDE_MAIN].count, costs.cells[SIDE_BASE].count) < FEWEST_CELLS)
            continue;

        struct changes changes;
        if ((err = changes_find(&costs, &changes)) || is_refuted(point, &costs, &changes))
            return err;
        changes.bound += point->stricter;
        if (changes.is_settled || !look)
            return report_causes(search, point, requests, &costs, &changes);
    }
    return NULL;
}

static struct turning_point deploy_of(const struct release *release)
{
    return (struct turning_point){.time = release->time.from,
                                  .releases = {release, release->replaces}};
}

static struct error *compare_with_replaced(struct search *search, const struct release *release)
{
    struct turning_point point = deploy_of(release);
    bool is_ruled_out;
    struct error *err = search_rule_out(search, &point, &is_ruled_out);
    return err || is_ruled_out ? err : search_compare(search, &point);
}

struct error *search_deploy(struct search *search, const struct release *release)
{
    struct turning_point point = deploy_of(release);
    struct search_task task = {compare_with_replaced, {release, release->replaces}, .times = {{0}}};
    choose_times(&point, looks[ARRAY_SIZE(looks) - 1].time, task.times);
    return search_run(search, &task);
}
