/* Sums a store's samples. This is the inner loop of every query, so it unpacks only the fields that
 * it needs, and none where the totals of a profile or a segment will do. */
#include "query/local/connection.h"
#include "query/local/sum_table.h"
#include "query/source/parallel.h"

#include <pthread.h>

static_assert(SAMPLE_DROPPED == SUM_SKIPPED, "what the part filter drops is not added");

/* With fewer parts than this in the store, further threads would cost more than they save. */
#define PARTS_WORTH_SHARING 4096

/* One thread's work. */
struct summing {
    struct shared_sum *shared;
    const struct source_filter *filter;
    const struct source_grouping *grouping;
    bool wants_sums, wants_spans;
    struct arena arena;
    struct sum_table table;
    struct part_filter *part_filter;
    const struct segment *segment; /* whose totals are being added */
    /* The first share's are the result's own, so that they are not held twice. */
    span_vector *spans, own_spans;
    struct arena *span_arena;
    uint32_t *open_spans; /* for each series, plain and redundant: its latest span, plus 1 */
};

struct shared_sum {
    struct summing shares[SOURCE_MAX_THREADS];
    size_t count;
    uint64_t last_part;
    pthread_mutex_t draining;
    bool has_drained;
};

static void shared_sum_deinit(struct shared_sum *shared)
{
    for (size_t i = 0; i < shared->count; i++)
        arena_deinit(&shared->shares[i].arena);
    pthread_mutex_destroy(&shared->draining);
}

static struct error *drain(struct summing *summing)
{
    struct shared_sum *shared = summing->shared;
    pthread_mutex_lock(&shared->draining);
    shared->has_drained = true;
    struct error *err = sum_table_drain(&summing->arena, &summing->table, summing->grouping->drain);
    pthread_mutex_unlock(&shared->draining);
    return err;
}

static bool is_full(const struct summing *summing)
{
    const struct sum_drain *drain = summing->grouping->drain;
    return drain && sum_table_size(&summing->table) > drain->room / summing->shared->count;
}

static uint64_t bucket_of(const struct source_grouping *grouping, int64_t time)
{
    if (!grouping->step)
        return 0;
    int64_t offset = saturate((__int128)time - grouping->origin);
    return (uint64_t)(offset / grouping->step - (offset % grouping->step < 0));
}

/* What one part adds, before equal keys are joined. */
struct items {
    size_t count;
    uint64_t keys[PART_MAX_OBSERVATIONS];
    int64_t values[PART_MAX_OBSERVATIONS];
    uint32_t groups[PART_MAX_OBSERVATIONS];
};

static void unpack_samples(const struct summing *summing, const struct filtered_part *filtered,
                           struct items *items)
{
    const struct part *part = filtered->part;
    items->count = part->samples;
    part_sums(part, items->values);
    if (summing->grouping->by_stack) {
        part_stacks(part, items->keys);
    } else {
        uint64_t bucket = bucket_of(summing->grouping,
                                    part->has_times ? part->window->earliest : part->window->time);
        for (size_t i = 0; i < part->samples; i++)
            items->keys[i] = bucket;
    }
    for (size_t i = 0; i < part->samples; i++)
        items->groups[i] = filtered->whole_profile ? filtered->series->group : filtered->groups[i];
}

static void unpack_events(const struct summing *summing, struct filtered_part *filtered,
                          struct items *items)
{
    const struct source_grouping *grouping = summing->grouping;
    const struct part *part = filtered->part;
    uint64_t stacks[PART_MAX_SAMPLES];
    if (!filtered->cut) {
        part_times(part, filtered->times);
        part_owners(part, filtered->owners);
    }
    if (grouping->by_stack)
        part_stacks(part, stacks);
    part_values(part, items->values);

    items->count = part->observations;
    for (size_t i = 0; i < part->observations; i++) {
        size_t sample = filtered->owners[i];
        items->groups[i] = !filter_has_time(summing->filter, filtered->times[i]) ? SAMPLE_DROPPED
                           : filtered->whole_profile ? filtered->series->group
                                                     : filtered->groups[sample];
        items->keys[i] =
            grouping->by_stack ? stacks[sample] : bucket_of(grouping, filtered->times[i]);
        if (grouping->quantity == SOURCE_EVENTS)
            items->values[i] = 1;
    }
}

static struct error *add_one(struct summing *summing, const struct filtered_part *filtered,
                             int64_t time, int64_t value, int64_t weight)
{
    uint64_t bucket = bucket_of(summing->grouping, time);
    bool ok = sum_table_add(&summing->arena, &summing->table, &bucket, &filtered->series->group,
                            &value, 1, weight);
    return ok ? NULL : arena_error(&summing->arena);
}

static struct error *add_span(struct summing *summing, const struct source_choice *series,
                              struct source_span span)
{
    size_t index = (size_t)(series - summing->filter->series.items);
    uint32_t *open = &summing->open_spans[2 * index + span.redundant];
    if (*open && span_join(&summing->spans->items[*open - 1], &span))
        return NULL;
    if (!vector_push(summing->span_arena, summing->spans, span))
        return arena_error(summing->span_arena);
    *open = (uint32_t)summing->spans->count;
    return NULL;
}

static bool is_in_one_bucket(const struct source_grouping *grouping, const struct window *window)
{
    return bucket_of(grouping, window->earliest) == bucket_of(grouping, window->latest);
}

/* Whether whole profiles of this window can be summed without their samples. */
static bool totals_suffice(void *context, const struct window *window)
{
    const struct summing *summing = context;
    const struct source_grouping *grouping = summing->grouping;
    return !summing->wants_sums || (grouping->quantity == SOURCE_VALUES && !grouping->by_stack &&
                                    is_in_one_bucket(grouping, window));
}

static struct error *add_items(struct summing *summing, const struct items *items, int64_t weight)
{
    bool ok = sum_table_add(&summing->arena, &summing->table, items->keys, items->groups,
                            items->values, items->count, weight);
    return !ok ? arena_error(&summing->arena) : is_full(summing) ? drain(summing) : NULL;
}

static struct error *add_part(void *context, struct filtered_part *filtered, bool *stop)
{
    (void)stop;
    struct summing *summing = context;
    const struct source_grouping *grouping = summing->grouping;
    const struct part *part = filtered->part;
    const struct window *window = part->window;
    struct error *err;
    if (summing->wants_spans && filtered->is_new_profile &&
        (err = add_span(summing, filtered->series, span_of_part(part))))
        return err;
    if (!summing->wants_sums)
        return NULL;
    bool of_values = grouping->quantity == SOURCE_VALUES;
    int64_t weight =
        of_values ? saturating_multiply(filtered->series->weight, filtered->weight) : 1;
    if (filtered->whole_profile && totals_suffice(summing, window))
        return add_one(summing, filtered, window->earliest, part->profile_total, weight);

    struct items items;
    if (filtered->cut || !of_values || (part->has_times && !is_in_one_bucket(grouping, window)))
        unpack_events(summing, filtered, &items);
    else
        unpack_samples(summing, filtered, &items);
    return add_items(summing, &items, weight);
}

static bool lies_in_one_bucket(const struct source_grouping *grouping,
                               const struct segment *segment)
{
    return bucket_of(grouping, segment->earliest) == bucket_of(grouping, segment->latest);
}

static struct error *add_subtotals(struct summing *summing, const struct source_choice *series,
                                   const struct series_totals *totals)
{
    const struct source_grouping *grouping = summing->grouping;
    bool is_one_bucket = lies_in_one_bucket(grouping, summing->segment);
    uint64_t bucket = bucket_of(grouping, summing->segment->earliest);
    struct items items;
    struct error *err = NULL;
    for (size_t done = 0; !err && done < totals->subtotals.count; done += items.count) {
        items.count = MIN(totals->subtotals.count - done, ARRAY_SIZE(items.keys));
        for (size_t i = 0; i < items.count; i++) {
            struct subtotal subtotal = totals->subtotals.items[done + i];
            items.values[i] = subtotal.value;
            items.keys[i] = is_one_bucket
                                ? bucket
                                : bucket_of(grouping, saturating_multiply(subtotal.key, MINUTE));
            items.groups[i] = summing->filter->pairs
                                  ? part_filter_group(summing->part_filter, totals->series,
                                                      (uint64_t)subtotal.key)
                                  : series->group;
        }
        err = add_items(summing, &items, series->weight);
    }
    return err;
}

static struct error *add_totals_by_set(void *context, const struct series_totals *totals)
{
    struct summing *summing = context;
    const struct source_choice *series = part_filter_choice(summing->part_filter, totals);
    return series ? add_subtotals(summing, series, totals) : NULL;
}

static struct error *add_totals_by_minute(void *context, const struct series_totals *totals)
{
    struct summing *summing = context;
    const struct source_choice *series = part_filter_choice(summing->part_filter, totals);
    struct error *err = NULL;
    for (size_t i = 0; series && summing->wants_spans && !err && i < totals->spans.count; i++)
        err = add_span(summing, series, totals->spans.items[i]);
    return !err && series && summing->wants_sums && !summing->filter->pairs
               ? add_subtotals(summing, series, totals)
               : err;
}

static bool totals_can_answer(const struct summing *summing, const struct segment *segment)
{
    const struct source_grouping *grouping = summing->grouping;
    bool has_whole_minutes =
        !summing->filter->pairs && grouping->step % MINUTE == 0 && grouping->origin % MINUTE == 0;
    return !summing->wants_sums ||
           (segment->has_sums && grouping->quantity == SOURCE_VALUES && !grouping->by_stack &&
            (has_whole_minutes || lies_in_one_bucket(grouping, segment)));
}

static struct error *add_segment(void *context, const struct segment *segment, bool *done)
{
    struct summing *summing = context;
    bool by_set = summing->wants_sums && summing->filter->pairs;
    struct error *err = NULL;
    summing->segment = segment;
    *done = totals_can_answer(summing, segment);
    if (*done && by_set)
        err = part_filter_visit_totals(summing->part_filter, segment, TOTALS_BY_SET,
                                       add_totals_by_set, done);
    if (!err && *done && (!by_set || summing->wants_spans))
        err = part_filter_visit_totals(summing->part_filter, segment, TOTALS_BY_MINUTE,
                                       add_totals_by_minute, done);
    return err;
}

static struct error *sum_share(void *context, size_t index, struct source_connection *connection)
{
    struct shared_sum *shared = context;
    struct summing *summing = &shared->shares[index];
    struct part_filter part_filter;
    struct part_filter_options options = {.filter = summing->filter,
                                          .share = index,
                                          .shares = shared->count,
                                          .visit = add_part,
                                          .totals_suffice = totals_suffice,
                                          .visit_segment = add_segment,
                                          .context = summing};
    summing->part_filter = &part_filter;
    summing->open_spans =
        arena_array(&summing->arena, 2 * summing->filter->series.count, sizeof(uint32_t));
    struct error *err = summing->open_spans
                            ? part_filter_init(&part_filter, connection, &summing->arena, options)
                            : arena_error(&summing->arena);
    return err ? err : part_filter_run(&part_filter, 0, shared->last_part);
}

static bool is_worth_sharing(const struct local_connection *local,
                             const struct source_filter *filter,
                             const struct source_grouping *grouping)
{
    bool unpacks = grouping->by_stack || grouping->step || filter->pairs || filter->stacks;
    return unpacks && local->path && local->versions.last_part > PARTS_WORTH_SHARING &&
           !filter->trace_ids.count && !filter->span_ids.count && !filter->profile_ids.count;
}

/* Joins the threads' sums in `sums`, unless they need more room than there is. */
static struct error *gather(struct shared_sum *shared, struct arena *arena, sum_vector *sums)
{
    struct summing *first = &shared->shares[0];
    size_t size = 0;
    for (size_t i = 0; i < shared->count; i++)
        size += sum_table_size(&shared->shares[i].table);
    /* As a list, they take up to twice as much again. */
    if (shared->has_drained ||
        (first->grouping->drain && size > first->grouping->drain->room / 2)) {
        struct error *err = NULL;
        for (size_t i = 0; !err && i < shared->count; i++)
            err = drain(&shared->shares[i]);
        return err;
    }
    for (size_t i = 1; i < shared->count; i++) {
        if (!sum_table_absorb(&first->arena, &first->table, &shared->shares[i].table))
            return arena_error(&first->arena);
        arena_deinit(&shared->shares[i].arena);
    }
    return sum_table_list(&first->table, arena, sums) ? NULL : arena_error(arena);
}

/* False on failure. */
static bool append_spans(struct arena *arena, span_vector *spans, const span_vector *more)
{
    vector_each (span, more)
        if (!vector_push(arena, spans, *span))
            return false;
    return true;
}

struct error *local_sum(struct source_connection *connection, const struct source_filter *filter,
                        const struct source_grouping *grouping, sum_vector *sums,
                        span_vector *spans)
{
    const struct local_connection *local = local_of(connection);
    struct arena *arena = connection->arena;
    SCOPED(shared_sum_deinit)
    struct shared_sum shared = {.count = sums && is_worth_sharing(local, filter, grouping)
                                             ? parallel_threads(connection)
                                             : 1,
                                .last_part = local->versions.last_part,
                                .draining = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < shared.count; i++) {
        struct summing *share = &shared.shares[i];
        *share = (struct summing){.shared = &shared,
                                  .filter = filter,
                                  .grouping = grouping,
                                  .wants_sums = sums != NULL,
                                  .wants_spans = spans != NULL,
                                  .arena = {arena->budget, .huge_pages = true},
                                  .spans = i ? &share->own_spans : spans,
                                  .span_arena = i ? &share->arena : arena};
    }
    struct error *err = parallel_run(connection, shared.count, sum_share, &shared);
    for (size_t i = 1; !err && spans && i < shared.count; i++)
        if (!append_spans(arena, spans, shared.shares[i].spans))
            return arena_error(arena);
    return err || !sums ? err : gather(&shared, arena, sums);
}
