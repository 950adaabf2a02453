#include "query/plan/coverage.h"

#include "base/units.h"
#include "model/time/clock.h"

#include <math.h>

/* Believable dates are stray only beyond both of these gaps, and if they are this few. */
#define STRAY_GAP (30 * DAY)
#define STRAY_GAP_IN_EXTENTS 10
#define STRAY_ONE_IN 20
/* A longer duration is no window. It is a time in the wrong field, or in the wrong unit. */
#define LONGEST_DURATION (365 * DAY)
/* Events that are further than this from their profile's window have dates of their own. */
#define EVENT_LEEWAY HOUR

static double length_of(struct interval interval)
{
    return interval.from < interval.to ? (double)((__int128)interval.to - interval.from) : 0;
}

static struct interval intersect(struct interval a, struct interval b)
{
    return (struct interval){MAX(a.from, b.from), MIN(a.to, b.to)};
}

static struct interval window_of(const struct source_span *span)
{
    bool is_window = (uint64_t)span->duration / MAX(span->profiles, 1) < LONGEST_DURATION;
    return (struct interval){span->start, is_window ? span->end : span->start};
}

/* The same, but where profiles state no duration, their timestamps tell it. */
static struct interval measured_time(const struct source_span *span)
{
    struct interval window = window_of(span), events = {span->earliest, span->latest};
    bool has_events = span->timestamps && length_of(events) < (double)LONGEST_DURATION;
    return window.from < window.to || !has_events ? window : events;
}

struct interval span_coverage(const struct plan *plan, const struct source_span *span)
{
    struct interval range = {plan->filter.from, plan->filter.to};
    return span->timestamps ? intersect(measured_time(span), range) : measured_time(span);
}

double span_fraction(const struct plan *plan, const struct source_span *span)
{
    double whole = length_of(measured_time(span));
    return whole ? length_of(span_coverage(plan, span)) / whole : 1;
}

/* A stretch of time in which a series has profiles. */
struct stretch {
    struct interval time;
    uint64_t profiles;
    uint32_t group;
};

typedef VECTOR(struct stretch) stretch_vector;

static int compare_stretches(const void *a, const void *b)
{
    const struct stretch *x = a, *y = b;
    if (x->group != y->group)
        return x->group < y->group ? -1 : 1;
    return (x->time.from > y->time.from) - (x->time.from < y->time.from);
}

/* Sorts them, and joins those of a group that touch. */
static void join_stretches(stretch_vector *stretches)
{
    vector_sort(stretches, compare_stretches);
    size_t kept = 0;
    vector_each (next, stretches) {
        struct stretch *last = kept ? &stretches->items[kept - 1] : NULL;
        if (last && last->group == next->group && next->time.from <= last->time.to) {
            last->time.to = MAX(last->time.to, next->time.to);
            last->profiles += next->profiles;
        } else {
            stretches->items[kept++] = *next;
        }
    }
    stretches->count = kept;
}

/* Where a span shows in time: its window, and its first and last event if they are far from it. */
static size_t dates_of(const struct source_span *span, struct stretch dates[static 3])
{
    struct interval window = window_of(span);
    const int64_t ends[] = {span->earliest, span->latest};
    size_t count = 1;
    window.to = MAX(window.to, saturating_add(window.from, 1));
    dates[0] = (struct stretch){.time = window, .profiles = span->profiles};
    for (size_t i = 0; span->timestamps && i < ARRAY_SIZE(ends); i++) {
        struct interval event = {ends[i], saturating_add(ends[i], 1)};
        if (event.from < saturating_add(window.from, -EVENT_LEEWAY) ||
            event.to > saturating_add(window.to, EVENT_LEEWAY))
            dates[count++] = (struct stretch){.time = event};
        else
            dates[0].time = (struct interval){MIN(dates[0].time.from, event.from),
                                              MAX(dates[0].time.to, event.to)};
    }
    /* All of its events may be elsewhere, as with a clock that counts from the boot. */
    if (count == 3 && (ends[1] < window.from || ends[0] > window.to))
        dates[1].profiles = span->profiles;
    return count;
}

static bool is_believable(const struct stretch *stretch, int64_t now)
{
    return stretch->time.to >= CLOCK_EARLIEST && stretch->time.from <= now + CLOCK_LEAD;
}

/* The stretch with the median profile, of those with believable dates if there are any. */
static size_t find_middle(const stretch_vector *stretches, int64_t now)
{
    uint64_t all = 0, believable = 0, seen = 0;
    vector_each (stretch, stretches) {
        all += stretch->profiles;
        believable += is_believable(stretch, now) ? stretch->profiles : 0;
    }
    size_t at = 0;
    for (; at + 1 < stretches->count; at++) {
        const struct stretch *stretch = &stretches->items[at];
        seen += !believable || is_believable(stretch, now) ? stretch->profiles : 0;
        if (2 * seen >= (believable ? believable : all))
            break;
    }
    return at;
}

/* The stretches from `first` to `last` are usual. It grows from the middle to both sides. */
struct bulk {
    const struct stretch *first, *last;
    uint64_t profiles, before, after; /* in all, and on each side of it */
    int64_t now;
    bool is_believable;
};

static bool belongs(const struct bulk *bulk, const struct stretch *next, struct interval gap,
                    uint64_t beyond)
{
    double extent = length_of((struct interval){bulk->first->time.from, bulk->last->time.to});
    if (bulk->is_believable && !is_believable(next, bulk->now))
        return length_of(gap) <= (double)CLOCK_LEAD;
    return length_of(gap) <= fmax((double)STRAY_GAP, STRAY_GAP_IN_EXTENTS * extent) ||
           beyond * STRAY_ONE_IN > bulk->profiles;
}

static struct interval find_bulk(const stretch_vector *stretches, int64_t now)
{
    const struct stretch *start = stretches->items, *end = vector_last(stretches);
    const struct stretch *middle = start + find_middle(stretches, now);
    struct bulk bulk = {
        .first = middle, .last = middle, .now = now, .is_believable = is_believable(middle, now)};
    vector_each (stretch, stretches) {
        bulk.profiles += stretch->profiles;
        bulk.before += stretch < middle ? stretch->profiles : 0;
        bulk.after += stretch > middle ? stretch->profiles : 0;
    }
    for (;;) {
        const struct stretch *first = bulk.first, *last = bulk.last;
        if (first > start &&
            belongs(&bulk, first - 1, (struct interval){first[-1].time.to, first->time.from},
                    bulk.before))
            bulk.before -= (--bulk.first)->profiles;
        else if (last < end &&
                 belongs(&bulk, last + 1, (struct interval){last->time.to, last[1].time.from},
                         bulk.after))
            bulk.after -= (++bulk.last)->profiles;
        else
            return (struct interval){first > start ? first->time.from : INT64_MIN,
                                     last < end ? last->time.to : INT64_MAX};
    }
}

struct error *plan_find_usual_times(struct plan *plan, struct interval *usual)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    int64_t now = clock_unix(), from = INT64_MAX, to = INT64_MIN;
    vector_each (span, &plan->spans) {
        from = MIN(from, MIN(span->start, span->earliest));
        to = MAX(to, MAX(span->end, span->latest));
    }
    *usual = (struct interval){INT64_MIN, INT64_MAX};
    if (from >= to || (from >= CLOCK_EARLIEST && to <= now + CLOCK_LEAD && to - from < STRAY_GAP))
        return NULL;

    stretch_vector stretches = {0};
    vector_each (span, &plan->spans) {
        if (!vector_reserve(&arena, &stretches, 3))
            return arena_error(&arena);
        stretches.count += dates_of(span, &stretches.items[stretches.count]);
    }
    join_stretches(&stretches);
    *usual = find_bulk(&stretches, now);
    /* What is left of a duration that is not believed must not stretch a timeline. */
    int64_t last = vector_last(&stretches)->time.to;
    if (usual->to == INT64_MAX && to > last)
        usual->to = last;
    return NULL;
}

static bool is_outside(struct interval time, struct interval usual)
{
    return time.from < usual.from || (time.from >= usual.to && usual.to != INT64_MAX);
}

struct error *plan_note_strays(struct plan *plan, struct interval usual, const char *consequence)
{
    const struct source_span *example = NULL;
    int64_t date = 0;
    uint64_t count = 0;
    vector_each (span, &plan->spans) {
        struct stretch dates[3];
        size_t known = dates_of(span, dates), at = 0;
        while (at < known && !is_outside(dates[at].time, usual))
            at++;
        if (at == known)
            continue;
        count += at ? MAX(dates[at].profiles, 1) : span->profiles;
        if (!example || dates[at].time.from > date)
            example = span, date = dates[at].time.from;
    }
    if (!example)
        return NULL;
    const struct candidate *sender = plan->candidates.items;
    while (sender->series->id != example->series)
        sender++;
    return plan_note(plan, "%s profile%s far from the rest in time (%s%.*s, dated %s): %s",
                     format_integer((int64_t)count).text, count == 1 ? " lies" : "s lie",
                     count == 1 ? "" : "such as one of ",
                     TEXT_ARGS(text_truncate(sender->series->level->service_name, 200)),
                     format_time(date / SECOND * SECOND).text, consequence);
}

/* The joined coverage of each candidate that has selected samples, under the candidate's index. */
static struct error *cover_candidates(struct plan *plan, struct arena *arena,
                                      stretch_vector *stretches)
{
    struct numbering index = {0};
    struct error *err = plan_index_candidates(plan, &index);
    if (err)
        return err;
    vector_each (span, &plan->spans) {
        struct stretch stretch = {.time = span_coverage(plan, span),
                                  .group = numbering_find(&index, span->series)};
        if (plan->candidates.items[stretch.group].has_samples && length_of(stretch.time) &&
            !vector_push(arena, stretches, stretch))
            return arena_error(arena);
    }
    join_stretches(stretches);
    return NULL;
}

/* The same for all of them together. */
static struct error *cover_all(struct plan *plan, struct arena *arena, stretch_vector *stretches)
{
    struct error *err = cover_candidates(plan, arena, stretches);
    vector_each (stretch, stretches)
        stretch->group = 0;
    join_stretches(stretches);
    return err;
}

struct error *plan_cover(struct plan *plan, int64_t *covered)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    stretch_vector stretches = {0};
    struct interval usual;
    struct error *err;
    if ((err = plan_find_usual_times(plan, &usual)) || (err = cover_all(plan, &arena, &stretches)))
        return err;
    *covered = 0;
    vector_each (stretch, &stretches) {
        struct interval time = intersect(stretch->time, usual);
        if (time.from < time.to)
            *covered = saturate((__int128)*covered + time.to - time.from);
    }
    return NULL;
}

struct error *plan_cover_groups(struct plan *plan, size_t groups, int64_t **covered)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    stretch_vector of_candidates = {0};
    struct error *err = cover_candidates(plan, &arena, &of_candidates);
    if (err)
        return err;
    /* Each group gets a list of its members, and each candidate the index of its first stretch. */
    uint32_t *first = arena_array(&arena, plan->candidates.count, sizeof(*first));
    uint32_t *head = arena_array(&arena, groups, sizeof(*head));
    uint32_t *next = arena_array(&arena, plan->members.count, sizeof(*next));
    if (!first || !head || !next)
        return arena_error(&arena);
    if (!(*covered = arena_array(&plan->session->arena, groups, sizeof(**covered))))
        return session_error(plan->session);
    for (size_t i = of_candidates.count; i--;)
        first[of_candidates.items[i].group] = (uint32_t)i;
    for (size_t i = 0; i < plan->members.count; i++) {
        next[i] = head[plan->members.items[i].group];
        head[plan->members.items[i].group] = (uint32_t)i + 1;
    }

    stretch_vector own = {0};
    for (size_t group = 0; group < groups; group++) {
        size_t previous = SIZE_MAX;
        own.count = 0;
        for (uint32_t member = head[group]; member; member = next[member - 1]) {
            size_t number = plan->members.items[member - 1].candidate - plan->candidates.items;
            for (size_t i = first[number]; number != previous && i < of_candidates.count &&
                                           of_candidates.items[i].group == number;
                 i++)
                if (!vector_push(&arena, &own,
                                 (struct stretch){.time = of_candidates.items[i].time}))
                    return arena_error(&arena);
            previous = number;
        }
        join_stretches(&own);
        vector_each (stretch, &own)
            (*covered)[group] =
                saturate((__int128)(*covered)[group] + stretch->time.to - stretch->time.from);
    }
    return NULL;
}

struct buckets {
    int64_t start, step;
    size_t count;
};

/* Adds to each bucket its overlap with `time`, times `density`. */
static void spread(const struct buckets *buckets, struct interval time, double density,
                   double *sums)
{
    __int128 from = MAX((__int128)time.from - buckets->start, 0),
             to = (__int128)time.to - buckets->start, step = buckets->step;
    for (__int128 i = from / step; from < to && i < buckets->count && i * step < to; i++)
        sums[i] += density * (double)(MIN(to, (i + 1) * step) - MAX(from, i * step));
}

/* Adds each profile's duration where it starts. A span's profiles are taken to be evenly spaced. */
static void count_starts(const struct buckets *buckets, const struct source_span *span,
                         double *sums)
{
    double count = (double)span->profiles, length = (double)span->duration / count;
    double pace = count > 1 ? (length_of(window_of(span)) - length) / (count - 1) : 0;
    double offset = (double)((__int128)span->start - buckets->start), step = (double)buckets->step;
    for (double done = 0; done < count;) {
        double bucket = floor((offset + done * pace) / step);
        double until = pace > 0 ? ceil(((bucket + 1) * step - offset) / pace) : count;
        until = fmin(fmax(until, done + 1), count);
        if (bucket >= 0 && bucket < (double)buckets->count)
            sums[(size_t)bucket] += (until - done) * length;
        done = until;
    }
}

/* A bucket's rate is its value for each second of the profiles that count in it, times the mean
 * number of profiles that ran at once. */
struct error *plan_cover_buckets(struct plan *plan, int64_t start, int64_t step, size_t count,
                                 int64_t *covered)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    struct buckets buckets = {.start = start, .step = step, .count = count};
    double *any = arena_array(&arena, 3 * count, sizeof(*any));
    if (!any)
        return arena_error(&arena);
    double *running = any + count, *counted = running + count;
    struct numbering index = {0};
    stretch_vector stretches = {0};
    struct error *err;
    if ((err = cover_all(plan, &arena, &stretches)) || (err = plan_index_candidates(plan, &index)))
        return err;
    vector_each (stretch, &stretches)
        spread(&buckets, stretch->time, 1, any);
    vector_each (span, &plan->spans) {
        struct interval time = span_coverage(plan, span);
        if (!length_of(time) ||
            !plan->candidates.items[numbering_find(&index, span->series)].has_samples)
            continue;
        double density = fmax((double)span->duration / length_of(measured_time(span)), 1);
        spread(&buckets, time, density, running);
        if (span->timestamps)
            spread(&buckets, time, density, counted);
        else
            count_starts(&buckets, span, counted);
    }
    for (size_t i = 0; i < count; i++)
        covered[i] = running[i] ? saturate((__int128)round(any[i] * counted[i] / running[i])) : 0;
    return NULL;
}
