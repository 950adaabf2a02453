#include "query/plan/snapshots.h"

#include "model/time/lives.h"
#include "query/plan/coverage.h"

#include <math.h>
#include <stdlib.h>

/* A snapshot of a petabyte is a sender's mistake, and would leave the others' weights no digits. */
#define ABSURD_VALUE (INT64_C(1) << 50)
#define MAX_DIVISOR (INT64_C(1) << 40)
/* With this many processes that each have one snapshot, looking further would find no interval. */
#define MANY_STREAMS 100

/* What one profile stands for. */
struct hold {
    struct snapshot_weight weight; /* the weight is a value until it is known */
    struct interval time;          /* within the selection's range, and not empty */
    uint32_t sharers;              /* the snapshots of its process with that time, itself too */
};

struct snapshots {
    VECTOR(struct hold) holds;       /* in the order of `weights` */
    VECTOR(struct interval) covered; /* in order: the time in which any process lives */
    snapshot_weights weights;
    struct lives lives;
    bool has_runs; /* of summaries, which know their intervals */
};

struct listing {
    struct plan *plan;
    struct numbering candidates;
    struct snapshot *of_candidate; /* its stream and service */
    snapshot_vector found;
    snapshot_vector *runs; /* whose `until` is known */
};

static struct error *list_snapshot(void *context, const struct source_profile *profile)
{
    struct listing *listing = context;
    uint32_t number = numbering_find(&listing->candidates, profile->series);
    const struct candidate *candidate = &listing->plan->candidates.items[number];
    struct snapshot snapshot = listing->of_candidate[number];
    snapshot.time = profile->time;
    snapshot.value = saturating_multiply(profile->total, candidate->weight);
    snapshot.value = saturate(snapshot.value < 0 ? -(__int128)snapshot.value : snapshot.value);
    snapshot.until = saturating_add(profile->time, profile->lasts);
    snapshot_vector *list = profile->lasts ? listing->runs : &listing->found;
    return !candidate->has_samples || vector_push(&listing->plan->session->arena, list, snapshot)
               ? NULL
               : session_error(listing->plan->session);
}

/* Lists all of the candidates' profiles, whichever of their samples are selected. */
static struct error *list_snapshots(struct plan *plan, snapshot_vector *found,
                                    snapshot_vector *runs)
{
    struct arena *arena = &plan->session->arena;
    struct listing listing = {
        .plan = plan,
        .runs = runs,
        .of_candidate = arena_array(arena, plan->candidates.count, sizeof(struct snapshot))};
    struct numbering streams = {0}, services = {0};
    struct error *err;
    if (!listing.of_candidate)
        return arena_error(arena);
    for (size_t i = 0; i < plan->candidates.count; i++) {
        const struct series_entry *series = plan->candidates.items[i].series;
        struct hash stream = hash_extend(map_key(series->process, 0), series->type->sample_type);
        struct snapshot *own = &listing.of_candidate[i];
        own->series = series->id;
        own->stream = numbering_add(arena, &streams, stream.low);
        own->service = numbering_add(arena, &services, hash_text(series->level->service_name).low);
        if (own->stream == ID_ABSENT || own->service == ID_ABSENT)
            return arena_error(arena);
    }
    if ((err = plan_index_candidates(plan, &listing.candidates)) || (err = plan_refresh(plan)))
        return err;

    struct source_connection *source = plan->session->source;
    struct source_filter whole = plan->filter;
    whole.pairs = NULL;
    whole.stacks = NULL;
    whole.snapshots = NULL;
    whole.with_stand_ins = whole.estimation->may_join_snapshots = true;
    if (whole.series.count)
        err = source->methods->find_profiles(source, &whole, list_snapshot, &listing);
    *found = listing.found;
    return err;
}

static struct error *drop_absurd(struct plan *plan, snapshot_vector *found)
{
    struct numbering absurd = {0}, index = {0};
    size_t kept = 0;
    vector_each (snapshot, found)
        if (snapshot->value >= ABSURD_VALUE &&
            numbering_add(&plan->session->arena, &absurd, snapshot->series) == ID_ABSENT)
            return session_error(plan->session);
    for (size_t i = 0; absurd.ids.count && i < found->count; i++)
        if (numbering_find(&absurd, found->items[i].series) == ID_ABSENT)
            found->items[kept++] = found->items[i];
    if (!kept)
        return NULL;
    found->count = kept;
    struct error *err = plan_index_candidates(plan, &index);
    return err ? err
               : plan_note_absurd(
                     plan, absurd.ids.count,
                     &plan->candidates.items[numbering_find(&index, absurd.ids.items[0])]);
}

static int compare_intervals(const void *first, const void *second)
{
    const struct interval *a = first, *b = second;
    return (a->from > b->from) - (a->from < b->from);
}

/* Joins it with the last, if they touch. False on failure. */
static bool cover(struct arena *arena, struct snapshots *snapshots, struct interval time)
{
    if (!snapshots->covered.count)
        return vector_push(arena, &snapshots->covered, time);
    struct interval *last = vector_last(&snapshots->covered);
    if (time.from > last->to || time.from < last->from)
        return vector_push(arena, &snapshots->covered, time);
    last->to = MAX(last->to, time.to);
    return true;
}

/* `found` is as lives_find left it. False on failure. */
static bool find_holds(struct plan *plan, const snapshot_vector *found, struct snapshots *snapshots)
{
    struct arena *arena = &plan->session->arena;
    for (size_t first = 0, end = 0; first < found->count; first = end) {
        const struct snapshot *own = &found->items[first];
        while (end < found->count && found->items[end].stream == own->stream &&
               found->items[end].time == own->time)
            end++;
        struct interval time = {MAX(own->time, plan->selection->from),
                                MIN(own->until, plan->selection->to)};
        for (; time.from < time.to && own < found->items + end; own++) {
            struct hold hold = {
                {own->series, own->time, own->value}, time, (uint32_t)(end - first)};
            if (!vector_push(arena, &snapshots->holds, hold) || !cover(arena, snapshots, time))
                return false;
        }
    }
    __auto_type lives = snapshots->covered;
    vector_sort(&lives, compare_intervals);
    memset(&snapshots->covered, 0, sizeof(snapshots->covered));
    vector_each (life, &lives)
        if (!cover(arena, snapshots, *life))
            return false;
    return true;
}

static uint64_t length_of(struct interval time)
{
    return (uint64_t)time.to - (uint64_t)time.from;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    return b ? greatest_common_divisor(b, a % b) : a;
}

/* One that makes every weight whole, or else the largest with which no sum can overflow. */
static int64_t choose_divisor(const struct snapshots *snapshots, uint64_t covered)
{
    uint64_t step = covered;
    int64_t sharers = 1;
    double mean = 1;
    vector_each (hold, &snapshots->holds) {
        step = greatest_common_divisor(step, length_of(hold->time));
        sharers = saturating_multiply(
            sharers,
            (int64_t)(hold->sharers / greatest_common_divisor((uint64_t)sharers, hold->sharers)));
        mean += (double)hold->weight.weight * (double)length_of(hold->time) / (double)covered /
                hold->sharers;
    }
    /* The margin is for negative values, which hide in the totals. */
    double most = fmax(fmin(0x1p57 / mean, (double)MAX_DIVISOR), 1);
    return MIN(saturating_multiply(saturate(covered / step), sharers), (int64_t)most);
}

static int compare_holds(const void *first, const void *second)
{
    const struct snapshot_weight *a = first, *b = second;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

/* False on failure. */
static bool weigh(struct plan *plan, struct snapshots *snapshots)
{
    uint64_t covered = 0;
    vector_each (time, &snapshots->covered)
        covered += length_of(*time);
    plan->processes = 0;
    if (!covered)
        return true;
    plan->divisor = choose_divisor(snapshots, covered);
    vector_sort(&snapshots->holds, compare_holds);
    if (!vector_reserve(&plan->session->arena, &snapshots->weights, snapshots->holds.count))
        return false;

    /* What one weight loses in rounding goes to the next, which is usually of the same process. */
    long double owed = 0;
    size_t kept = 0;
    vector_each (hold, &snapshots->holds) {
        long double share = (long double)length_of(hold->time) / covered / hold->sharers;
        plan->processes += (double)share;
        if (kept && !compare_holds(hold, &snapshots->holds.items[kept - 1]))
            continue;
        owed += share * plan->divisor;
        hold->weight.weight = llroundl(owed);
        owed -= hold->weight.weight;
        snapshots->weights.items[kept] = hold->weight;
        snapshots->holds.items[kept++] = *hold;
    }
    snapshots->weights.count = snapshots->holds.count = kept;
    return true;
}

/* Weighs the snapshots that pass the plan's filter, so that their sums, over the plan's divisor,
 * are means over the selection's time range. */
static struct error *weigh_snapshots(struct plan *plan)
{
    struct arena *arena = &plan->session->arena;
    struct snapshots *snapshots = arena_array(arena, 1, sizeof(*snapshots));
    snapshot_vector found = {0}, runs = {0};
    struct error *err;
    if (!snapshots)
        return arena_error(arena);
    if ((err = list_snapshots(plan, &found, &runs)) || (err = drop_absurd(plan, &runs)) ||
        (err = drop_absurd(plan, &found)) || (err = lives_find(arena, &found, &snapshots->lives)))
        return err;
    vector_each (run, &runs)
        if (!vector_push(arena, &found, *run))
            return arena_error(arena);
    snapshots->has_runs = runs.count;
    if (!find_holds(plan, &found, snapshots))
        return arena_error(arena);
    vector_release(arena, &found);
    plan->snapshots = snapshots;
    plan->filter.snapshots = &snapshots->weights;
    plan->has_spans = false;
    return weigh(plan, snapshots) ? NULL : arena_error(arena);
}

static bool has_samples(const struct plan *plan)
{
    vector_each (member, &plan->members)
        if (member->candidate->has_samples)
            return true;
    return false;
}

/* Selects again with a margin around the range. `own` is the plan of the range itself. */
static struct error *look_around(struct plan *plan, const struct plan *own, int64_t margin,
                                 const text_vector *keys, unsigned flags, struct summary *summary)
{
    struct selection wider = *own->selection;
    if (own->summary->averaged) {
        wider.type = own->summary->type;
        wider.unit = own->summary->unit;
    }
    wider.from = saturating_add(wider.from, -margin);
    wider.to = saturating_add(wider.to, margin);
    struct error *err = plan_start(plan, own->session, &wider, keys, flags, summary);
    plan->selection = own->selection;
    /* What lies outside the range is not worth a note. */
    summary->notes = own->summary->notes;
    return err || !summary->averaged ? err : weigh_snapshots(plan);
}

static bool has_seen_enough(const struct snapshots *snapshots, int64_t margin)
{
    struct lives lives = snapshots->lives;
    if (snapshots->has_runs)
        return true;
    return lives.longest_interval
               ? LIFE_LONGEST_GAP * (double)lives.longest_interval <= (double)margin
               : lives.streams >= MANY_STREAMS;
}

struct error *plan_take_snapshots(struct plan *plan, const text_vector *keys, unsigned flags)
{
    static const int64_t margins[] = {15 * MINUTE, 4 * HOUR, 4 * DAY};
    const struct selection *selection = plan->selection;
    struct text type = selection->exact_type ? selection->exact_type->sample_type : selection->type;
    bool is_bounded = selection->from != INT64_MIN || selection->to != INT64_MAX;
    /* No type was chosen, so only a survey shows that the range has no profile. */
    struct error *err = flags & PLAN_EACH_TYPE ? plan_survey(plan) : NULL;
    if (err)
        return err;
    bool may_be_between = flags & (PLAN_ONE_TYPE | PLAN_EACH_TYPE) &&
                          selection->from != INT64_MIN && !has_samples(plan) &&
                          (!type.size || type_is_snapshot(type));
    if (!is_bounded || selection->from >= selection->to ||
        !(plan->summary->averaged || may_be_between))
        return plan->summary->averaged ? weigh_snapshots(plan) : NULL;

    const struct plan own = *plan;
    struct summary summary;
    size_t tried = 0;
    do
        err = look_around(plan, &own, margins[tried++], keys, flags | PLAN_ONE_TYPE, &summary);
    while (!err && tried < ARRAY_SIZE(margins) &&
           (summary.averaged ? !has_seen_enough(plan->snapshots, margins[tried - 1])
                             : type.size && !has_samples(plan)));
    plan->summary = own.summary;
    if (err)
        return err;
    if (summary.averaged && plan->snapshots->holds.count)
        *own.summary = summary;
    else
        *plan = own; /* nothing was alive */
    return NULL;
}

/* Adds `rate` times the time that it shares with each bucket. */
static void spread(const struct timeline *timeline, struct interval time, double rate,
                   double *buckets)
{
    __int128 from = MAX((__int128)time.from - timeline->start, 0);
    __int128 to = MIN((__int128)time.to - timeline->start,
                      (__int128)timeline->step * (__int128)timeline->buckets);
    for (size_t bucket = (size_t)(from / timeline->step); from < to; bucket++) {
        __int128 end = MIN((__int128)timeline->step * (__int128)(bucket + 1), to);
        buckets[bucket] += rate * (double)(end - from);
        from = end;
    }
}

/* Sums each snapshot apart and unweighted. A sum's group is the number of a cell: the timeline's
 * series in its high half, and the candidate in the low. */
static struct error *sum_each(struct plan *plan, struct numbering *cells, sum_vector *sums)
{
    struct arena *arena = &plan->session->arena;
    vector_each (member, &plan->members) {
        uint64_t cell =
            (uint64_t)member->group << 32 | (uint64_t)(member->candidate - plan->candidates.items);
        if ((member->group = numbering_add(arena, cells, cell)) == ID_ABSENT)
            return arena_error(arena);
    }
    struct snapshots *snapshots = plan->snapshots;
    vector_each (weight, &snapshots->weights)
        weight->weight = 1;
    struct error *err = plan_sum(plan, &(struct source_grouping){.step = 1}, sums);
    for (size_t i = 0; i < snapshots->holds.count; i++)
        snapshots->weights.items[i] = snapshots->holds.items[i].weight;
    return err;
}

/* The snapshot that an event of this time belongs to, or NULL. */
static const struct hold *hold_at(const struct snapshots *snapshots, uint64_t series, int64_t time)
{
    const struct hold *holds = snapshots->holds.items;
    size_t next = snapshot_weights_up_to(&snapshots->weights, series, time);
    if (next && holds[next - 1].weight.series == series)
        return &holds[next - 1];
    return next < snapshots->holds.count && holds[next].weight.series == series ? &holds[next]
                                                                                : NULL;
}

struct error *plan_average_buckets(struct plan *plan, const struct timeline *timeline,
                                   double *means)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    size_t buckets = timeline->buckets;
    struct numbering cells = {0};
    sum_vector sums = {0};
    if (!timeline->series.count || !buckets)
        return NULL;
    double *covered = arena_array(&arena, buckets, sizeof(double));
    double *areas = arena_array(&arena, buckets * timeline->series.count, sizeof(double));
    if (!covered || !areas)
        return arena_error(&arena);
    struct error *err = sum_each(plan, &cells, &sums);
    if (err)
        return err;

    vector_each (time, &plan->snapshots->covered)
        spread(timeline, *time, 1, covered);
    vector_each (sum, &sums) {
        assert(sum->group < cells.ids.count && cells.ids.items);
        uint64_t cell = cells.ids.items[sum->group];
        const struct hold *hold = hold_at(
            plan->snapshots, plan->candidates.items[(uint32_t)cell].series->id, (int64_t)sum->key);
        if (hold && cell >> 32 < timeline->series.count)
            spread(timeline, hold->time, (double)sum->value / hold->sharers,
                   areas + (cell >> 32) * buckets);
    }
    for (size_t i = 0; i < buckets * timeline->series.count; i++)
        means[i] += covered[i % buckets] ? areas[i] / covered[i % buckets] : 0;
    return NULL;
}
