#include "query/reports/timeline_sums.h"

#include "query/plan/partition.h"
#include "query/plan/slice.h"
#include "query/plan/snapshots.h"

#include <math.h>
#include <stdlib.h>

/* A sum by group and bucket takes about a quarter of this while it is made. */
#define BUDGET_PER_POINT 256

void timeline_sums_deinit(struct timeline_sums *sums)
{
    sorter_deinit(&sums->sorter);
}

static size_t points_at_once(const struct timeline_sums *sums)
{
    return session_capacity(sums->plan->session) / BUDGET_PER_POINT;
}

/* The groups of a plan or a slice of it. */
struct groups {
    text_vector values;
    size_t count;
    int64_t *totals;
    bool *have_values;
    sum_vector sums;
};

static struct error *find_groups(const struct timeline_sums *sums, struct plan *plan,
                                 struct groups *groups)
{
    slice_follow(plan, sums->plan);
    return plan_group(plan, sums->keys, &groups->values, &groups->count);
}

static struct error *add_up_groups(struct timeline_sums *sums, struct plan *plan,
                                   struct source_grouping grouping, struct groups *groups)
{
    struct arena *arena = &plan->session->arena;
    if (!(groups->totals = arena_array(arena, groups->count, sizeof(*groups->totals))) ||
        !(groups->have_values = arena_array(arena, groups->count, sizeof(*groups->have_values))))
        return arena_error(arena);
    struct error *err = plan_sum(plan, &grouping, &groups->sums);
    for (size_t i = 0; !err && i < groups->sums.count; i++) {
        const struct source_sum *sum = &groups->sums.items[i];
        groups->totals[sum->group] += sum->value;
        groups->have_values[sum->group] |= sum->value != 0;
        sums->total = saturating_add(sums->total, sum->value);
    }
    return err;
}

static const struct text *values_of(const struct timeline_sums *sums, const struct groups *groups,
                                    size_t group)
{
    return sums->keys->count ? &groups->values.items[group * sums->keys->count] : NULL;
}

static struct hash hash_of(const struct timeline_sums *sums, const struct text *values)
{
    struct hash hash = {0};
    for (size_t i = 0; i < sums->keys->count; i++)
        hash = hash_extend(hash, values[i]);
    return hash;
}

/* The heaviest sorts first. */
static void put_series(struct timeline_sums *sums, const struct timeline_series *series)
{
    sorter_put_number(&sums->sorter, ~(uint64_t)llabs(series->total));
    sorter_put_texts(&sums->sorter, series->values, sums->keys->count);
    sorter_put_number(&sums->sorter, (uint64_t)series->total);
}

static struct timeline_series take_series(struct timeline_sums *sums, struct text *key)
{
    sorter_take_number(key);
    sorter_take_texts(key, sums->values, sums->keys->count);
    return (struct timeline_series){sums->values, .total = (int64_t)sorter_take_number(key)};
}

static struct error *rank_groups(struct timeline_sums *sums, const struct groups *groups)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < groups->count; i++) {
        if (!groups->have_values[i])
            continue;
        put_series(sums, &(struct timeline_series){values_of(sums, groups, i),
                                                   .total = groups->totals[i]});
        err = sorter_add(&sums->sorter);
    }
    return err;
}

static struct error *rank_partition(void *context, struct plan *plan)
{
    struct timeline_sums *sums = context;
    struct groups groups;
    struct error *err;
    if ((err = find_groups(sums, plan, &groups)) ||
        (err = add_up_groups(sums, plan, (struct source_grouping){0}, &groups)))
        return err;
    return rank_groups(sums, &groups);
}

/* Copies its values, which are all empty if it has none. */
static struct error *add_series(struct timeline_sums *sums, struct timeline_series series)
{
    struct session *session = sums->plan->session;
    struct arena *arena = session->query->arena;
    struct text *values = arena_array(arena, sums->keys->count, sizeof(*values));
    bool ok = values;
    for (size_t i = 0; ok && i < sums->keys->count; i++)
        ok = session_keep(session, series.values ? series.values[i] : TEXT(""), &values[i]);
    series.values = values;
    ok = ok && (series.points = arena_array(arena, sums->timeline->buckets, sizeof(int64_t))) &&
         vector_push(arena, &sums->timeline->series, series);
    return ok ? NULL : arena_error(arena);
}

static struct error *add_ranked_series(void *context, struct text key)
{
    struct timeline_sums *sums = context;
    struct timeline_series series = take_series(sums, &key);
    struct arena *arena = &sums->plan->session->arena;
    if (!map_put(arena, &sums->numbers, hash_of(sums, series.values),
                 (uint32_t)sums->timeline->series.count))
        return arena_error(arena);
    return add_series(sums, series);
}

/* Gives the timeline the series that were ranked first, and one for any others. */
static struct error *choose_series(struct timeline_sums *sums)
{
    struct error *err = sorter_visit(&sums->sorter, add_ranked_series, sums);
    if (err || sums->sorter.count == sums->timeline->series.count)
        return err;
    struct timeline_series other = {.other = true, .total = sums->total};
    vector_each (series, &sums->timeline->series)
        other.total -= series->total;
    return add_series(sums, other);
}

/* For each group, its series. That is past the last if it has none. */
static struct error *find_series(const struct timeline_sums *sums, struct arena *arena,
                                 const struct groups *groups, uint32_t **series)
{
    if (!(*series = arena_array(arena, groups->count, sizeof(**series))))
        return arena_error(arena);
    for (size_t i = 0; i < groups->count; i++)
        (*series)[i] = MIN(map_get(&sums->numbers, hash_of(sums, values_of(sums, groups, i))),
                           (uint32_t)sums->numbers.count);
    return NULL;
}

static void add_to_points(const struct timeline_sums *sums, const struct source_sum *sum,
                          int64_t *points)
{
    uint64_t bucket = sum->key - (uint64_t)sums->first_bucket;
    if (bucket < sums->timeline->buckets)
        points[bucket] += sum->value;
}

static void add_point(const struct timeline_sums *sums, const struct source_sum *sum,
                      uint32_t series)
{
    if (series < sums->timeline->series.count)
        add_to_points(sums, sum, sums->timeline->series.items[series].points);
}

/* The members' groups are the series. `means` has their points so far, before they are rounded. */
static struct error *add_means(struct plan *plan, const struct timeline *timeline, double *means)
{
    struct error *err = plan_average_buckets(plan, timeline, means);
    vector_each (series, &timeline->series)
        for (size_t bucket = 0; bucket < timeline->buckets; bucket++)
            series->points[bucket] = llround(*means++);
    return err;
}

static struct error *fill_partition(void *context, struct plan *plan)
{
    const struct timeline_sums *sums = context;
    struct groups groups;
    uint32_t *series;
    struct error *err;
    if ((err = find_groups(sums, plan, &groups)) ||
        (err = find_series(sums, &plan->session->arena, &groups, &series)))
        return err;
    vector_each (member, &plan->members)
        member->group = series[member->group];
    if (sums->means)
        return add_means(plan, sums->timeline, sums->means);
    if ((err = plan_sum(plan, &sums->by_time, &groups.sums)))
        return err;
    vector_each (sum, &groups.sums)
        add_point(sums, sum, sum->group);
    return NULL;
}

static struct error *sum_heaviest(struct timeline_sums *sums)
{
    const struct timeline *timeline = sums->timeline;
    struct arena *arena = &sums->plan->session->arena;
    struct error *err;
    if ((err = plan_visit_partitions(sums->plan, sums->keys, rank_partition, sums)) ||
        (err = choose_series(sums)))
        return err;
    size_t points = timeline->series.count * timeline->buckets;
    if (timeline->summary.averaged && !(sums->means = arena_array(arena, points, sizeof(double))))
        return arena_error(arena);
    return plan_visit_partitions(sums->plan, sums->keys, fill_partition, sums);
}

static struct error *sum_at_once(struct timeline_sums *sums, struct groups *groups)
{
    uint32_t *series;
    struct error *err;
    if ((err = add_up_groups(sums, sums->plan, sums->by_time, groups)) ||
        (err = rank_groups(sums, groups)) || (err = choose_series(sums)) ||
        (err = find_series(sums, &sums->plan->session->arena, groups, &series)))
        return err;
    vector_each (sum, &groups->sums)
        add_point(sums, sum, series[sum->group]);
    return NULL;
}

static bool is_visited(const struct timeline_sums *sums, size_t bucket, int64_t value)
{
    return value || (sums->visitor->by_series && !bucket);
}

static struct error *sort_points(struct timeline_sums *sums, const struct timeline_series *series)
{
    struct error *err = NULL;
    for (size_t bucket = 0; !err && bucket < sums->timeline->buckets; bucket++) {
        if (!is_visited(sums, bucket, series->points[bucket]))
            continue;
        sorter_put_number(&sums->sorter, sums->visitor->by_series ? 0 : bucket);
        put_series(sums, series);
        sorter_put_number(&sums->sorter, bucket);
        sorter_put_number(&sums->sorter, (uint64_t)series->points[bucket]);
        err = sorter_add(&sums->sorter);
    }
    return err;
}

/* Some groups of a plan, and a slice in which they are numbered from 0. */
struct batch_of_groups {
    struct timeline_sums *sums;
    const struct groups *groups;
    size_t first, count;
    struct slice slice;
};

static struct error *sort_group(const struct batch_of_groups *batch, size_t number, int64_t *points)
{
    size_t group = batch->first + number;
    struct timeline_series series = {values_of(batch->sums, batch->groups, group),
                                     .total = batch->groups->totals[group], points};
    return batch->groups->have_values[group] ? sort_points(batch->sums, &series) : NULL;
}

static struct error *sort_means(struct batch_of_groups *batch)
{
    struct arena *arena = &batch->slice.results;
    struct timeline some = *batch->sums->timeline;
    int64_t *points = arena_array(arena, batch->count * some.buckets, sizeof(*points));
    double *means = arena_array(arena, batch->count * some.buckets, sizeof(*means));
    if (!points || !means || !vector_extend(arena, &some.series, batch->count))
        return arena_error(arena);
    for (size_t i = 0; i < batch->count; i++)
        some.series.items[i].points = points + i * some.buckets;
    struct error *err = add_means(&batch->slice.plan, &some, means);
    for (size_t i = 0; !err && i < batch->count; i++)
        err = sort_group(batch, i, some.series.items[i].points);
    return err;
}

static int compare_groups(const void *a, const void *b)
{
    const struct source_sum *x = a, *y = b;
    return (x->group > y->group) - (x->group < y->group);
}

static struct error *sort_sums(struct batch_of_groups *batch)
{
    size_t buckets = batch->sums->timeline->buckets;
    int64_t *points = arena_array(&batch->slice.results, buckets, sizeof(*points));
    if (!points)
        return arena_error(&batch->slice.results);
    sum_vector found = {0};
    struct error *err = plan_sum(&batch->slice.plan, &batch->sums->by_time, &found);
    vector_sort(&found, compare_groups);
    for (size_t i = 0, next = 0; !err && i < batch->count; i++) {
        for (; next < found.count && found.items[next].group == i; next++)
            add_to_points(batch->sums, &found.items[next], points);
        err = sort_group(batch, i, points);
        memset(points, 0, buckets * sizeof(*points));
    }
    return err;
}

static struct error *sort_batch(struct batch_of_groups *batch, struct plan *plan)
{
    struct plan *part = &batch->slice.plan;
    struct error *err =
        slice_init(&batch->slice, plan, (struct interval){INT64_MIN, INT64_MAX}, NULL);
    if (!err) {
        slice_follow(part, plan);
        for (size_t i = 0; i < plan->members.count; i++)
            part->members.items[i].group =
                (uint32_t)MIN(plan->members.items[i].group - batch->first, batch->count);
        err = (plan->summary->averaged ? sort_means : sort_sums)(batch);
    }
    slice_deinit(&batch->slice);
    return err;
}

/* The most points that each group takes room for. One with few events has as few sums. */
static struct error *count_points(const struct timeline_sums *sums, struct plan *plan,
                                  size_t groups, size_t **points)
{
    struct arena *arena = &plan->session->arena;
    size_t buckets = sums->timeline->buckets;
    if (!(*points = arena_array(arena, groups, sizeof(**points))))
        return arena_error(arena);
    sum_vector events = {0};
    struct error *err =
        plan->summary->averaged
            ? NULL
            : plan_sum(plan, &(struct source_grouping){.quantity = SOURCE_EVENTS}, &events);
    for (size_t i = 0; plan->summary->averaged && i < groups; i++)
        (*points)[i] = buckets;
    vector_each (sum, &events)
        (*points)[sum->group] = MIN((*points)[sum->group] + (size_t)sum->value, buckets);
    return err;
}

static struct error *sort_partition(void *context, struct plan *plan)
{
    struct timeline_sums *sums = context;
    struct groups groups;
    size_t *points;
    struct error *err;
    if ((err = find_groups(sums, plan, &groups)) ||
        (err = add_up_groups(sums, plan, (struct source_grouping){0}, &groups)) ||
        (err = count_points(sums, plan, groups.count, &points)))
        return err;
    for (size_t next = 0; !err && next < groups.count;) {
        struct batch_of_groups batch = {sums, &groups, .first = next};
        for (size_t taken = 0; next < groups.count && taken <= points_at_once(sums); next++)
            taken += points[next];
        batch.count = next - batch.first;
        err = sort_batch(&batch, plan);
    }
    return err;
}

struct error *timeline_sums_init(struct timeline_sums *sums, struct plan *plan,
                                 const struct query_options *options, struct timeline *timeline,
                                 int64_t first_bucket, const struct point_visitor *visitor)
{
    *sums = (struct timeline_sums){.plan = plan,
                                   .keys = &options->by,
                                   .timeline = timeline,
                                   .by_time = {.origin = options->origin, .step = timeline->step},
                                   .first_bucket = first_bucket,
                                   .visitor = visitor};
    struct session *session = plan->session;
    sorter_init(&sums->sorter, session_spool_options(session, 1), options->limit);
    if (!(sums->values = arena_array(&session->arena, options->by.count, sizeof(*sums->values))))
        return session_error(session);

    /* With a crowded key, the first sum leaves absurd series out, for all passes alike. */
    struct groups groups = {.count = SIZE_MAX};
    struct error *err = plan->crowded_key.size
                            ? plan_sum(plan, &(struct source_grouping){0}, &(sum_vector){0})
                            : find_groups(sums, plan, &groups);
    if (err)
        return err;
    bool are_few = groups.count <= points_at_once(sums) / (timeline->buckets + 1) + 1;
    if ((sums->has_sorted_points = !are_few && visitor && !options->limit))
        return plan_visit_partitions(plan, sums->keys, sort_partition, sums);
    err = are_few && !timeline->summary.averaged ? sum_at_once(sums, &groups) : sum_heaviest(sums);
    vector_each (series, &timeline->series)
        series->total = plan_value(plan, series->total);
    return err;
}

static struct error *visit_sorted_point(void *context, struct text key)
{
    struct timeline_sums *sums = context;
    sorter_take_number(&key);
    struct timeline_series series = take_series(sums, &key);
    series.total = plan_value(sums->plan, series.total);
    size_t bucket = sorter_take_number(&key);
    return sums->visitor->visit(sums->visitor->context, &series, bucket,
                                (int64_t)sorter_take_number(&key));
}

struct error *timeline_sums_visit(struct timeline_sums *sums)
{
    if (sums->has_sorted_points)
        return sorter_visit(&sums->sorter, visit_sorted_point, sums);
    const struct point_visitor *visitor = sums->visitor;
    size_t count = sums->timeline->series.count, buckets = sums->timeline->buckets;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < count * buckets; i++) {
        const struct timeline_series *series =
            &sums->timeline->series.items[visitor->by_series ? i / buckets : i % count];
        size_t bucket = visitor->by_series ? i % buckets : i / count;
        if (is_visited(sums, bucket, series->points[bucket]))
            err = visitor->visit(visitor->context, series, bucket, series->points[bucket]);
    }
    return err;
}
