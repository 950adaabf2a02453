#include "query/comparison/exposure.h"

#include "base/units.h"
#include "query/plan/slice.h"

#include <math.h>

/* A side is judged by about this many profiles, of at most this many series. */
#define PROFILES_JUDGED 2048
#define SERIES_JUDGED 64
/* How far a window's length is from the usual one: when a timer alone decides it, and when the
 * profiler also takes time to stop. */
#define LENGTH_OF_TIMER 0.001
#define LENGTH_WITH_DELAY 0.025
#define PACE_TOLERANCE 0.1
/* Processes start and stop, so some windows are short or late. */
#define MOST_WINDOWS 0.75

static double seconds_of(double nanoseconds)
{
    return nanoseconds / (double)SECOND;
}

int64_t series_quantum(const struct series_entry *series)
{
    if (series_counts_ticks(series))
        return 1;
    bool same_unit =
        text_equal(series->type->period_unit, series->type->sample_unit) ||
        (series->measure.nanoseconds == 1 && text_is(series->type->period_unit, "nanoseconds"));
    return same_unit && series->period > 1 ? series->period : 0;
}

double plan_quantum(const struct plan *plan)
{
    double largest = 0;
    vector_each (candidate, &plan->candidates) {
        if (!candidate->has_samples)
            continue;
        double quantum = (double)series_quantum(candidate->series) * (double)candidate->weight;
        if (!quantum)
            return 0;
        largest = fmax(largest, quantum);
    }
    return largest;
}

struct error *plan_total(struct plan *plan, int64_t *total)
{
    sum_vector sums = {0};
    struct error *err = plan_sum(plan, &(struct source_grouping){0}, &sums);
    *total = 0;
    for (size_t i = 0; !err && i < sums.count; i++)
        *total += sums.items[i].value;
    return err;
}

/* The types of one process cover the same time, so each counts for its part of it. */
static struct error *count_types(const struct plan *plan, struct arena *arena, uint32_t **types)
{
    struct numbering processes = {0}, seen = {0};
    uint32_t *counts = arena_array(arena, plan->candidates.count, sizeof(*counts));
    if (!counts || !(*types = arena_array(arena, plan->candidates.count, sizeof(**types))))
        return arena_error(arena);
    vector_each (candidate, &plan->candidates) {
        const struct series_entry *series = candidate->series;
        if (!candidate->has_samples)
            continue;
        size_t known = seen.ids.count;
        struct hash both = hash_extend(map_key(series->process, 0), series->type->sample_type);
        uint32_t process = numbering_add(arena, &processes, series->process);
        if (process == ID_ABSENT || numbering_add(arena, &seen, both.low) == ID_ABSENT)
            return arena_error(arena);
        counts[process] += seen.ids.count > known;
    }
    for (size_t i = 0; i < plan->candidates.count; i++)
        if (plan->candidates.items[i].has_samples)
            (*types)[i] =
                counts[numbering_find(&processes, plan->candidates.items[i].series->process)];
    return NULL;
}

struct error *plan_exposure(struct plan *plan, enum per per, double *exposure)
{
    *exposure = per == PER_SHARE ? (double)plan->summary->total : 0;
    if (per == PER_SHARE)
        return NULL;
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    struct numbering index = {0};
    uint32_t *types;
    struct error *err;
    if ((err = plan_index_candidates(plan, &index)) || (err = count_types(plan, &arena, &types)))
        return err;
    vector_each (span, &plan->spans) {
        uint32_t sharers = types[numbering_find(&index, span->series)];
        double whole =
            per == PER_SECOND ? seconds_of((double)span->duration) : (double)span->profiles;
        *exposure += sharers ? whole * span_fraction(plan, span) / sharers : 0;
    }
    return NULL;
}

static int compare_times(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* The profiles of a span are taken to be evenly spaced. */
static int64_t start_in_span(const struct source_span *span, uint64_t profile)
{
    __int128 last = (__int128)span->end - span->start - span->duration / (int64_t)span->profiles;
    return profile && last > 0 ? saturate(span->start + last * profile / (span->profiles - 1))
                               : span->start;
}

struct error *plan_pick_starts(struct plan *plan, const bool *takes, size_t most,
                               time_vector *starts, uint64_t *profiles)
{
    struct numbering index = {0};
    struct error *err = plan_index_candidates(plan, &index);
    if (err)
        return err;
    *starts = (time_vector){0};
    *profiles = 0;
    vector_each (span, &plan->spans)
        *profiles += !takes || takes[numbering_find(&index, span->series)] ? span->profiles : 0;
    uint64_t stride = *profiles / most + 1, next = 0;
    vector_each (span, &plan->spans) {
        if (takes && !takes[numbering_find(&index, span->series)])
            continue;
        for (; next < span->profiles; next += stride)
            if (!vector_push(&plan->session->arena, starts, start_in_span(span, next)))
                return session_error(plan->session);
        next -= span->profiles;
    }
    vector_sort(starts, compare_times);
    return NULL;
}

struct window {
    uint64_t series;
    int64_t start, length;
};

struct windows {
    struct arena *arena;
    VECTOR(struct window) list;
};

static struct error *add_window(void *context, const struct source_profile *profile)
{
    struct windows *windows = context;
    struct window window = {profile->series, profile->time, saturate(profile->duration)};
    return vector_push(windows->arena, &windows->list, window) ? NULL : arena_error(windows->arena);
}

static int compare_windows(const void *a, const void *b)
{
    const struct window *x = a, *y = b;
    return x->series != y->series ? compare_u64(&x->series, &y->series)
                                  : compare_times(&x->start, &y->start);
}

/* Sorts them. 0 if there are none. */
static int64_t median_of(time_vector *times)
{
    vector_sort(times, compare_times);
    return times->count ? times->items[times->count / 2] : 0;
}

static bool is_near(int64_t time, int64_t usual, double tolerance)
{
    return fabs((double)time - (double)usual) <= tolerance * (double)usual;
}

static bool are_mostly_near(const time_vector *times, int64_t usual, double tolerance)
{
    size_t near = 0;
    vector_each (time, times)
        near += is_near(*time, usual, tolerance);
    return (double)near >= MOST_WINDOWS * (double)times->count;
}

/* Whether someone could have set a profiler to it: up to five seconds, or a multiple of five. */
static bool is_round(int64_t length)
{
    double seconds = seconds_of((double)length), grain = seconds < 5 ? 1 : 5;
    return fabs(seconds - round(seconds / grain) * grain) <= LENGTH_WITH_DELAY * seconds;
}

static int64_t gap_before(const struct window *window)
{
    return saturate((__int128)window->start - window[-1].start);
}

/* Profilers may differ in their settings, or be given others. Most windows then still have the
 * length and the pace of the one before. */
static bool mostly_repeat(const struct windows *windows)
{
    size_t repeats = 0;
    for (size_t i = 2; i < windows->list.count; i++) {
        const struct window *window = &windows->list.items[i];
        repeats += window[-2].series == window->series && window->length &&
                   is_round(window->length) && gap_before(window) >= window->length / 2 &&
                   is_near(window->length, window[-1].length, LENGTH_WITH_DELAY) &&
                   is_near(gap_before(window), gap_before(window - 1), PACE_TOLERANCE);
    }
    return repeats && (double)repeats >= MOST_WINDOWS * (double)windows->list.count;
}

enum pattern {
    PATTERN_UNKNOWN, /* no series has two profiles */
    PATTERN_WINDOWS, /* of a continuous profiler */
    PATTERN_RUNS,
};

struct habits {
    enum pattern pattern;
    int64_t length; /* the median */
};

static struct error *judge_windows(struct windows *windows, struct habits *habits)
{
    time_vector lengths = {0}, gaps = {0};
    vector_sort(&windows->list, compare_windows);
    vector_each (window, &windows->list) {
        bool follows = window > windows->list.items && window[-1].series == window->series;
        if (!vector_push(windows->arena, &lengths, window->length) ||
            (follows && !vector_push(windows->arena, &gaps, gap_before(window))))
            return arena_error(windows->arena);
    }
    int64_t length = habits->length = median_of(&lengths), pace = median_of(&gaps);
    bool has_one_length =
        length &&
        are_mostly_near(&lengths, length, is_round(length) ? LENGTH_WITH_DELAY : LENGTH_OF_TIMER);
    /* The windows of one process cannot overlap. */
    bool is_steady = pace >= length / 2 && are_mostly_near(&gaps, pace, PACE_TOLERANCE);
    habits->pattern = mostly_repeat(windows) ? PATTERN_WINDOWS
                      : !has_one_length      ? PATTERN_RUNS
                      : !gaps.count          ? PATTERN_UNKNOWN
                      : is_steady            ? PATTERN_WINDOWS
                                             : PATTERN_RUNS;
    return NULL;
}

static struct error *find_habits(struct plan *plan, struct habits *habits)
{
    bool *takes = arena_array(&plan->session->arena, plan->candidates.count, sizeof(*takes));
    if (!takes)
        return session_error(plan->session);
    size_t series = 0, seen = 0;
    vector_each (candidate, &plan->candidates)
        series += candidate->has_samples;
    for (size_t i = 0; i < plan->candidates.count; i++)
        takes[i] =
            plan->candidates.items[i].has_samples && seen++ % (series / SERIES_JUDGED + 1) == 0;

    time_vector starts;
    uint64_t profiles;
    struct error *err = plan_pick_starts(plan, takes, PROFILES_JUDGED, &starts, &profiles);
    if (err)
        return err;
    struct interval time = {INT64_MIN, INT64_MAX};
    if (profiles > PROFILES_JUDGED)
        time.from = starts.items[starts.count - 1 - starts.count * PROFILES_JUDGED / profiles];

    SCOPED(slice_deinit) struct slice slice;
    struct windows windows = {.arena = &slice.session.arena};
    if ((err = slice_init(&slice, plan, time, takes)) ||
        (err = plan_visit_profiles(&slice.plan, add_window, &windows)))
        return err;
    return judge_windows(&windows, habits);
}

static struct error *choose_per(struct plan plans[SIDE_COUNT], enum per *per)
{
    struct habits ours = {0}, base = {0};
    struct error *err;
    if ((err = find_habits(&plans[SIDE_MAIN], &ours)) ||
        (err = find_habits(&plans[SIDE_BASE], &base)))
        return err;
    bool has_runs = ours.pattern == PATTERN_RUNS || base.pattern == PATTERN_RUNS;
    bool has_windows = ours.pattern == PATTERN_WINDOWS || base.pattern == PATTERN_WINDOWS;
    *per = has_windows && !has_runs ? PER_SECOND : PER_PROFILE;
    if (!ours.length || !base.length ||
        fabs((double)ours.length / (double)base.length - 1) <= LENGTH_WITH_DELAY)
        return NULL;
    return plan_note(&plans[SIDE_MAIN], "these profiles last %s and the base's %s; %s",
                     format_duration(ours.length).text, format_duration(base.length).text,
                     *per == PER_SECOND
                         ? "they are compared per second, as a continuous profiler's; for runs of "
                           "a benchmark, use --per profile"
                         : "they are compared per profile, as runs of a benchmark; for a steady "
                           "load, use --per second");
}

static struct error *scale_snapshots(struct plan plans[SIDE_COUNT], struct scaling *scaling)
{
    double ours = plans[SIDE_MAIN].processes, base = plans[SIDE_BASE].processes;
    if (scaling->per == PER_PROFILE)
        scaling->scale = ours / base;
    if (scaling->per == PER_PROFILE || fabs(ours / base - 1) < PACE_TOLERANCE)
        return NULL;
    return plan_note(&plans[SIDE_MAIN],
                     "these are the means of %.3g processes and of %.3g in the base; --per profile "
                     "compares one process with another",
                     ours, base);
}

struct error *exposure_choose_scale(struct plan plans[SIDE_COUNT],
                                    const struct query_options *options, struct scaling *scaling)
{
    struct summary *ours = plans[SIDE_MAIN].summary, *base = plans[SIDE_BASE].summary;
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct summary *summary = plans[side].summary, *other = plans[!side].summary;
        if (!summary->unit.size && other->unit.size)
            summary->type = other->type, summary->unit = other->unit,
            summary->averaged = other->averaged;
    }
    *scaling = (struct scaling){.per = options->normalize ? PER_SHARE : options->per, .scale = 1};
    if (ours->averaged && scaling->per != PER_SHARE)
        scaling->per =
            scaling->per == PER_PROFILE || scaling->per == PER_SECOND ? PER_PROFILE : PER_MEAN;
    if (!ours->profiles || !base->profiles || !plans[SIDE_MAIN].members.count ||
        !plans[SIDE_BASE].members.count) {
        scaling->per = ours->averaged ? PER_MEAN : PER_TOTAL;
        return NULL;
    }
    if (ours->averaged != base->averaged && scaling->per != PER_SHARE) {
        scaling->per = PER_TOTAL;
        return plan_note(&plans[SIDE_MAIN], "only one side is of snapshots, so a mean is compared "
                                            "with a sum; normalize compares their shares");
    }
    if (ours->averaged && scaling->per != PER_SHARE)
        return scale_snapshots(plans, scaling);

    struct error *err = scaling->per == PER_CHOSEN ? choose_per(plans, &scaling->per) : NULL;
    double exposures[SIDE_COUNT] = {0};
    for (int side = 0; !err && side < SIDE_COUNT; side++)
        err = plan_exposure(&plans[side], scaling->per, &exposures[side]);
    if (err || scaling->per == PER_TOTAL)
        return err;
    if (exposures[SIDE_MAIN] && exposures[SIDE_BASE])
        scaling->scale = exposures[SIDE_MAIN] / exposures[SIDE_BASE];
    else if (scaling->per == PER_SECOND)
        return error_new(ERROR_USAGE,
                         "the profiles of the %s state no duration, so they cannot be compared "
                         "per second",
                         exposures[SIDE_MAIN] ? "base" : "selection");
    return NULL;
}
