/* Memory or goroutines that keep growing within the lives of processes. A few snapshots of a few
 * lives are read first, and more only of those in which some function grew. */
#include "model/time/lives.h"
#include "query/comparison/exposure.h"
#include "query/costs/growth.h"
#include "query/findings/search.h"

#include <math.h>

#define RELEASES_READ 3
#define LIVES_PER_RELEASE 3
#define GLANCED_POINTS 8
/* The last quarter of the snapshots that are read lie in the last eighth of a life. */
#define LATE_BIAS 1.5
/* As parts of all that the process holds. */
#define SMALLEST_GROWTH 0.02
#define FEWEST_SAMPLES 10
/* One life that leaks among others that do not must show it this plainly. */
#define PLAIN_SCORE 20
#define PLAIN_GROWTH 0.1
/* For ranking: a day's growth is set against the memory that costs as much as a core. */
#define BYTES_PER_CORE (4.0 * GIB)
#define BYTES_PER_OBJECT 8192

struct cell_range {
    size_t first, count;
};

struct life {
    const struct release *release;
    const struct snapshot *snapshots; /* `series` is a candidate */
    size_t count;
    struct cell_range glance, close; /* the second is empty if nothing grew */
};

struct leak_search {
    struct search *search;
    struct costs costs;
    snapshot_vector snapshots;
    struct numbering candidates, streams;
    VECTOR(struct life) lives; /* those that are read; the newest release's first */
    bool *takes;
};

static void leak_search_deinit(struct leak_search *leaks)
{
    costs_deinit(&leaks->costs);
}

static struct error *list_snapshot(void *context, const struct source_profile *profile)
{
    struct leak_search *leaks = context;
    struct plan *plan = &leaks->search->plan;
    struct arena *arena = &plan->session->arena;
    uint32_t number = numbering_find(&leaks->candidates, profile->series);
    const struct series_entry *series = plan->candidates.items[number].series;
    struct hash stream = hash_extend(map_key(series->process, 0), series->type->sample_type);
    struct snapshot snapshot = {.series = number,
                                .time = profile->time,
                                .value = profile->total,
                                .stream = numbering_add(arena, &leaks->streams, stream.low)};
    return snapshot.stream != ID_ABSENT && vector_push(arena, &leaks->snapshots, snapshot)
               ? NULL
               : arena_error(arena);
}

static bool is_of(const struct release *release, const struct snapshot *snapshot)
{
    return release->takes[snapshot->series] && snapshot->time >= release->bounds.from &&
           snapshot->time < release->bounds.to && snapshot->time >= release->time.from &&
           snapshot->time < release->time.to;
}

static double length_of(const struct life *life)
{
    return (double)life->snapshots[life->count - 1].time - (double)life->snapshots[0].time;
}

static double rise_of(const struct life *life)
{
    const struct snapshot *middle = life->snapshots + life->count / 2;
    return (double)life->snapshots[life->count - 1].value - (double)middle->value;
}

/* Keeps the longest lives of a release, and last the one whose total rose the most. */
static void consider(struct life best[LIVES_PER_RELEASE + 1], struct life life)
{
    struct life *risen = &best[LIVES_PER_RELEASE];
    while (life.count > GROWTH_FEWEST_POINTS && length_of(&life) > (double)FINDINGS_USUAL_RANGE)
        life.snapshots++, life.count--;
    if (life.count < GROWTH_FEWEST_POINTS || !length_of(&life))
        return;
    if (!risen->count || rise_of(&life) > rise_of(risen))
        *risen = life;
    for (size_t i = 0; life.count && i < LIVES_PER_RELEASE; i++) {
        if (best[i].count && length_of(&best[i]) >= length_of(&life))
            continue;
        struct life shorter = best[i];
        best[i] = life;
        life = shorter;
    }
}

static double gap_before(const snapshot_vector *snapshots, const struct snapshot *snapshot)
{
    bool follows = snapshot > snapshots->items && snapshot < snapshots->items + snapshots->count &&
                   snapshot[-1].stream == snapshot->stream;
    return follows ? (double)snapshot->time - (double)snapshot[-1].time : 0;
}

/* A gap ends no life if it is like those beside it, for then the interval was another. */
static bool begins_life(const snapshot_vector *snapshots, const struct snapshot *snapshot)
{
    if (snapshot[-1].stream != snapshot->stream)
        return true;
    double usual = fmax(gap_before(snapshots, snapshot - 1), gap_before(snapshots, snapshot + 1));
    return snapshot[-1].until < snapshot->time &&
           gap_before(snapshots, snapshot) > LIFE_LONGEST_GAP * usual;
}

static struct error *choose_lives(struct leak_search *leaks, const struct release *release)
{
    struct life best[LIVES_PER_RELEASE + 1] = {0}, life = {.release = release};
    vector_each (snapshot, &leaks->snapshots) {
        bool is_own = is_of(release, snapshot);
        if (life.count && (!is_own || begins_life(&leaks->snapshots, snapshot))) {
            consider(best, life);
            life.count = 0;
        }
        life.snapshots = life.count ? life.snapshots : snapshot;
        life.count += is_own;
    }
    consider(best, life);
    for (size_t i = 0; i < ARRAY_SIZE(best); i++) {
        bool is_wanted = best[i].count;
        for (size_t j = 0; j < i; j++)
            is_wanted &= best[j].snapshots != best[i].snapshots;
        if (is_wanted && !vector_push(&leaks->costs.arena, &leaks->lives, best[i]))
            return arena_error(&leaks->costs.arena);
    }
    return NULL;
}

static struct error *read_snapshot(struct leak_search *leaks, const struct snapshot *snapshot)
{
    SCOPED(slice_deinit) struct slice slice;
    leaks->takes[snapshot->series] = true;
    struct error *err =
        slice_init(&slice, &leaks->search->plan, (struct interval){snapshot->time, snapshot->until},
                   leaks->takes);
    leaks->takes[snapshot->series] = false;
    slice.plan.filter.snapshots = NULL; /* its own values, not its part of a mean */
    return err ? err : costs_add_cell(&leaks->costs, &slice.plan, SIDE_MAIN);
}

/* Takes a snapshot from each of some stretches of time. Those get shorter towards the end, so that
 * a leak shows that began late. Each pick is at random, since even ones could meet a sawtooth a
 * little later each time. */
static struct error *read_life(struct leak_search *leaks, const struct life *life, size_t points,
                               struct cell_range *range)
{
    struct error *err = NULL;
    points = MIN(points, life->count);
    range->first = leaks->costs.cells[SIDE_MAIN].count;
    for (size_t first = 0, left = points; !err && left--;) {
        struct life rest = {.snapshots = life->snapshots + first, .count = life->count - first};
        double left_for_others = length_of(life) * pow((double)left / (double)points, LATE_BIAS);
        do
            rest.snapshots++, rest.count--;
        while (rest.count > left && length_of(&rest) >= left_for_others);
        size_t size = life->count - rest.count - first;
        size_t pick = left ? hash_bytes(&first, sizeof(first), 0).low % size : size - 1;
        err = read_snapshot(leaks, &life->snapshots[first + pick]);
        first += size;
    }
    range->count = leaks->costs.cells[SIDE_MAIN].count - range->first;
    return err;
}

static const struct cost_cell *cell_at(const struct leak_search *leaks, struct cell_range range,
                                       size_t index)
{
    return &leaks->costs.cells[SIDE_MAIN].items[range.first + index];
}

static double held_at(const struct leak_search *leaks, struct cell_range range, size_t index,
                      uint32_t function)
{
    return cell_value(cell_at(leaks, range, index), function, COST_SELF);
}

/* Whether some function ends above all of the first half. */
static bool seems_to_grow(const struct leak_search *leaks, struct cell_range glance)
{
    if (glance.count < GLANCED_POINTS / 2)
        return false;
    size_t last = glance.count - 1;
    for (uint32_t function = 1; function < leaks->costs.functions.count; function++) {
        double early = 0;
        for (size_t i = 0; i < glance.count / 2; i++)
            early = fmax(early, held_at(leaks, glance, i, function));
        double late =
            (held_at(leaks, glance, last - 1, function) + held_at(leaks, glance, last, function)) /
            2;
        if (late - early > SMALLEST_GROWTH / 3 * cell_at(leaks, glance, last)->total)
            return true;
    }
    return false;
}

struct leak {
    const struct life *life;
    struct growth growth;
    struct interval time;
    double part; /* the growth, of all that the process holds in the end */
};

/* Its score is 0 if the function does not leak in this life. */
static struct leak find_leak(const struct leak_search *leaks, const struct life *life,
                             uint32_t function)
{
    struct leak leak = {.life = life};
    struct cell_range cells = life->close;
    if (cells.count < GROWTH_FEWEST_POINTS)
        return leak;
    const struct cost_cell *last = cell_at(leaks, cells, cells.count - 1);
    if (held_at(leaks, cells, cells.count - 1, function) < SMALLEST_GROWTH / 2 * last->total)
        return leak;
    struct measurement points[GROWTH_MOST_POINTS];
    for (size_t i = 0; i < cells.count; i++)
        points[i] = (struct measurement){
            (double)(cell_at(leaks, cells, i)->time.from - last->time.from) / HOUR,
            held_at(leaks, cells, i, function)};
    double quantum = fmax(plan_quantum(&leaks->search->plan), 1);
    leak.growth = growth_find(points, cells.count, quantum);
    leak.time =
        (struct interval){cell_at(leaks, cells, leak.growth.first)->time.from, last->time.to};
    double rise = leak.growth.end - leak.growth.start;
    leak.part = rise / last->total;
    if (leak.part < SMALLEST_GROWTH || rise < FEWEST_SAMPLES * quantum)
        leak.growth.score = 0;
    return leak;
}

/* Whether another life starts with such memory, gives it back, or levels off above it. */
static bool is_refuted_by(const struct leak_search *leaks, const struct leak *leak,
                          const struct life *other, uint32_t function)
{
    struct cell_range cells = other->glance;
    double rise = leak->growth.end - leak->growth.start, peak = 0;
    bool has_leak = find_leak(leaks, other, function).growth.score;
    if (!has_leak && cells.count > 1 &&
        fmin(held_at(leaks, cells, 0, function), held_at(leaks, cells, 1, function)) >
            leak->growth.start + rise / 2)
        return true;
    for (size_t i = 1; i < cells.count; i++) {
        double a = held_at(leaks, cells, i - 1, function), b = held_at(leaks, cells, i, function);
        if (peak - fmax(a, b) > rise / 2)
            return true;
        peak = fmax(peak, fmin(a, b));
    }
    if (!cells.count || length_of(other) < 1.5 * length_of(leak->life))
        return false;
    double end = held_at(leaks, cells, cells.count - 1, function);
    return end > leak->growth.end - rise / 4 &&
           end - held_at(leaks, cells, cells.count * 2 / 3, function) < rise / 4;
}

static struct error *find_load(struct plan *cpu, struct interval time, double *load)
{
    SCOPED(slice_deinit) struct slice slice;
    int64_t total;
    double seconds = 0;
    struct error *err;
    if ((err = slice_init(&slice, cpu, time, NULL)) || (err = plan_total(&slice.plan, &total)) ||
        (err = plan_survey(&slice.plan)) ||
        (err = plan_exposure(&slice.plan, PER_SECOND, &seconds)))
        return err;
    *load = seconds ? (double)total / seconds : 0;
    return NULL;
}

/* Whether the processes' CPU rose all the while, and by nearly as much. */
static struct error *follows_load(struct search *search, const struct leak *leak, bool *follows)
{
    struct selection selection = search->subject->selection;
    selection.type = TEXT("cpu");
    selection.unit = TEXT("");
    selection.from = leak->time.from;
    selection.to = leak->time.to;
    struct summary summary;
    struct plan cpu;
    struct error *err =
        plan_init(&cpu, search->plan.session, &selection, NULL, PLAN_ONE_TYPE, &summary);
    double loads[4] = {0};
    int64_t step = (selection.to - selection.from) / (int64_t)ARRAY_SIZE(loads);
    *follows = true;
    for (size_t i = 0; !err && i < ARRAY_SIZE(loads); i++) {
        int64_t from = selection.from + (int64_t)i * step;
        err = find_load(&cpu, (struct interval){from, from + step}, &loads[i]);
        *follows &= loads[i] > (i ? loads[i - 1] : 0);
    }
    double eighth = (leak->growth.end - leak->growth.start) / 8;
    double ratio = (leak->growth.end - eighth) / fmax(leak->growth.start + eighth, 1);
    *follows = *follows && loads[3] / loads[0] > pow(ratio, 0.7);
    return err;
}

static struct error *report_leak(struct leak_search *leaks, const struct leak *leak,
                                 uint32_t function)
{
    struct search *search = leaks->search;
    struct session *session = search->plan.session;
    const struct release *release = leak->life->release;
    struct selection selection;
    struct finding finding;
    bool follows = false;
    struct error *err;
    if ((err = follows_load(search, leak, &follows)) || follows ||
        (err = search_start_finding(search, &leaks->costs, function, (double[]){1, 0}, &finding)))
        return err;
    if (!search_select(search, release, leak->time, &selection))
        return session_error(session);

    bool is_bytes = text_is(search->summary.unit, "bytes");
    finding.kind = FINDING_LEAK;
    finding.at.time = leak->time.from;
    finding.unit = is_bytes ? TEXT("bytes") : TEXT("count");
    finding.before = fmax(leak->growth.start, 0);
    finding.after = leak->growth.end;
    finding.points = 100 * leak->part;
    finding.rate = leak->growth.slope;
    finding.cost = finding.rate * (double)DAY / HOUR * (is_bytes ? 1 : BYTES_PER_OBJECT) *
                   fmax(search->plan.processes, 1) / BYTES_PER_CORE;
    finding.link = selection_link(session->query->arena, &selection, NULL, finding.frame.name);
    return search_add_finding(search, (const struct release *[]){release, release}, &finding);
}

/* Judges a function by the lives of one release. */
static struct error *judge(struct leak_search *leaks, const struct release *release,
                           uint32_t function)
{
    struct leak best = {0};
    size_t lives = 0, leaking = 0;
    vector_each (life, &leaks->lives) {
        if (life->release != release)
            continue;
        struct leak leak = find_leak(leaks, life, function);
        lives++;
        leaking += leak.growth.score > 0;
        best = leak.growth.score > best.growth.score ? leak : best;
    }
    bool is_plain = best.growth.score >= PLAIN_SCORE && best.part >= PLAIN_GROWTH;
    if (!best.life || (2 * leaking < lives && !is_plain))
        return NULL;
    vector_each (other, &leaks->lives)
        if (other != best.life && is_refuted_by(leaks, &best, other, function))
            return NULL;
    return report_leak(leaks, &best, function);
}

struct error *search_leaks(struct search *search)
{
    struct plan *plan = &search->plan;
    struct arena *arena = &plan->session->arena;
    SCOPED(leak_search_deinit)
    struct leak_search leaks = {.search = search,
                                .takes = arena_array(arena, plan->candidates.count, 1)};
    costs_init(&leaks.costs, plan->session, COSTS_BLAME_CALLERS);
    struct lives unused;
    struct error *err;
    if (!leaks.takes)
        return arena_error(arena);
    if ((err = plan_index_candidates(plan, &leaks.candidates)) ||
        (err = plan_visit_profiles(plan, list_snapshot, &leaks)) ||
        (err = lives_find(arena, &leaks.snapshots, &unused)))
        return err;

    const struct release *read[RELEASES_READ];
    size_t releases = 0;
    for (size_t i = search->releases.list.count; !err && i-- && releases < RELEASES_READ;) {
        size_t known = leaks.lives.count;
        err = choose_lives(&leaks, read[releases] = &search->releases.list.items[i]);
        releases += leaks.lives.count > known;
    }
    vector_each (life, &leaks.lives)
        if (err || (err = read_life(&leaks, life, GLANCED_POINTS, &life->glance)) ||
            (seems_to_grow(&leaks, life->glance) &&
             (err = read_life(&leaks, life, GROWTH_MOST_POINTS, &life->close))))
            return err;
    for (size_t i = 0; i < releases; i++)
        for (uint32_t function = 1; !err && function < leaks.costs.functions.count; function++)
            err = judge(&leaks, read[i], function);
    return err;
}
