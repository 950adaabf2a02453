/* Sums a store's samples. This is the inner loop of every query, so it unpacks only the fields that
 * it needs, and none where a profile's own total will do. */
#include "query/local/connection.h"
#include "query/local/sum_table.h"

#include <pthread.h>

static_assert(SAMPLE_DROPPED == SUM_SKIPPED, "what the sieve drops is not added");

/* With fewer parts than this in the store, a second thread would cost more than it saves. */
#define PARTS_WORTH_SHARING 4096

/* One thread's work. */
struct summing {
    const struct source_filter *filter;
    const struct source_grouping *grouping;
    bool wants_sums, wants_spans;
    struct arena arena;
    struct sum_table table;
    span_vector spans;
    uint32_t *open_spans; /* for each series, plain and redundant: its latest span, plus 1 */
};

static void summing_deinit(struct summing *summing)
{
    arena_deinit(&summing->arena);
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

static struct error *extend_spans(struct summing *summing, const struct filtered_part *filtered)
{
    const struct part *part = filtered->part;
    const struct window *window = part->window;
    int64_t duration = saturate(window->duration), end = saturating_add(window->time, duration);
    size_t series = (size_t)(filtered->series - summing->filter->series.items);
    uint32_t *open = &summing->open_spans[2 * series + part->redundant];

    struct source_span *span = *open ? &summing->spans.items[*open - 1] : NULL;
    if (!span || window->time > span->end || end < span->start) {
        struct source_span first = {part->series, part->redundant,       .start = window->time,
                                    .end = end,   .earliest = INT64_MAX, .latest = INT64_MIN};
        if (!vector_push(&summing->arena, &summing->spans, first))
            return arena_error(&summing->arena);
        *open = (uint32_t)summing->spans.count;
        span = vector_last(&summing->spans);
    }
    span->timestamps |= part->has_times;
    span->profiles++;
    span->start = MIN(span->start, window->time);
    span->end = MAX(span->end, end);
    span->duration = saturating_add(span->duration, duration);
    span->earliest = MIN(span->earliest, part->has_times ? window->earliest : window->time);
    span->latest = MAX(span->latest, part->has_times ? window->latest : window->time);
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
    return !summing->wants_sums || grouping->quantity == SOURCE_PROFILES ||
           (grouping->quantity == SOURCE_VALUES && !grouping->by_stack &&
            is_in_one_bucket(grouping, window));
}

static struct error *add_part(void *context, struct filtered_part *filtered, bool *stop)
{
    (void)stop;
    struct summing *summing = context;
    const struct source_grouping *grouping = summing->grouping;
    const struct part *part = filtered->part;
    const struct window *window = part->window;
    struct error *err;
    if (summing->wants_spans && filtered->is_new_profile && (err = extend_spans(summing, filtered)))
        return err;
    if (!summing->wants_sums)
        return NULL;
    if (grouping->quantity == SOURCE_PROFILES)
        return filtered->is_new_profile ? add_one(summing, filtered, window->time, 1, 1) : NULL;
    bool of_values = grouping->quantity == SOURCE_VALUES;
    int64_t weight = of_values ? filtered->series->weight : 1;
    if (filtered->whole_profile && totals_suffice(summing, window))
        return add_one(summing, filtered, window->earliest, part->profile_total, weight);

    struct items items;
    if (filtered->cut || !of_values || (part->has_times && !is_in_one_bucket(grouping, window)))
        unpack_events(summing, filtered, &items);
    else
        unpack_samples(summing, filtered, &items);
    bool ok = sum_table_add(&summing->arena, &summing->table, items.keys, items.groups,
                            items.values, items.count, weight);
    return ok ? NULL : arena_error(&summing->arena);
}

/* `part filter` says what to read through, and which half. */
static struct error *sum_parts(struct summing *summing, struct part_filter *part_filter,
                               uint64_t last_part)
{
    part_filter->arena = &summing->arena;
    part_filter->filter = summing->filter;
    part_filter->visit = add_part;
    part_filter->totals_suffice = totals_suffice;
    part_filter->context = summing;
    summing->open_spans =
        arena_array(&summing->arena, 2 * summing->filter->series.count, sizeof(uint32_t));
    struct error *err =
        summing->open_spans ? part_filter_prepare(part_filter) : arena_error(&summing->arena);
    return err ? err : part_filter_run(part_filter, 0, last_part);
}

/* A second thread, which takes half of the parts through a reader of its own. */
struct partner {
    struct local_connection *local;
    struct summing summing;
    pthread_t thread;
    atomic_bool abandoned;
    bool has_summed; /* else the first thread must take that half too */
    struct error *error;
};

static bool is_still_wanted(void *partner, const char *what, uint64_t count)
{
    (void)what, (void)count;
    return !((struct partner *)partner)->abandoned;
}

static void *sum_odd_half(void *context)
{
    struct partner *partner = context;
    struct local_connection *local = partner->local;
    struct reader_versions ours = {0}, theirs = local->versions;
    struct error *err =
        local->second_reader ? NULL : reader_open(local->path, &local->second_reader);
    if (!err && !(err = reader_begin(local->second_reader)))
        err = reader_versions(local->second_reader, &ours);

    /* This snapshot is the later. Up to the other's last part, it differs only if these do. */
    partner->has_summed = !err && ours.identity == theirs.identity &&
                          ours.deletions == theirs.deletions && ours.siblings == theirs.siblings;
    error_destroy(err);
    if (partner->has_summed) {
        struct query query = {.proceed = is_still_wanted, .context = partner};
        struct part_filter part_filter = {local->second_reader, &local->second_memo, &query,
                                          .half = SCAN_ODD_HALF};
        scan_memo_check(&local->second_memo, &ours, partner->summing.arena.budget);
        partner->error = sum_parts(&partner->summing, &part_filter, theirs.last_part);
    }
    if (local->second_reader)
        reader_end(local->second_reader);
    return NULL;
}

static bool is_worth_sharing(const struct local_connection *local, const struct summing *summing)
{
    const struct source_filter *filter = summing->filter;
    bool unpacks =
        summing->grouping->by_stack || summing->grouping->step || filter->pairs || filter->stacks;
    return unpacks && summing->wants_sums && local->path &&
           local->versions.last_part > PARTS_WORTH_SHARING && !filter->trace_ids.count &&
           !filter->span_ids.count && !filter->profile_ids.count;
}

static struct error *sum_here(struct local_connection *local, struct summing *summing,
                              enum scan_half half)
{
    struct part_filter part_filter = {local->reader, &local->memo, local->base.query, .half = half};
    return sum_parts(summing, &part_filter, INT64_MAX);
}

/* Leaves all the sums in `summing`, and the other half's spans in the partner's. */
static struct error *sum_together(struct partner *partner, struct summing *summing)
{
    struct error *err = sum_here(partner->local, summing, SCAN_EVEN_HALF);
    partner->abandoned = err != NULL;
    pthread_join(partner->thread, NULL);
    if (err) {
        error_destroy(partner->error);
        return err;
    }
    err = partner->has_summed ? partner->error
                              : sum_here(partner->local, &partner->summing, SCAN_ODD_HALF);
    if (!err && !sum_table_absorb(&summing->arena, &summing->table, &partner->summing.table))
        return arena_error(&summing->arena);
    return err;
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
    struct arena *arena = connection->arena;
    SCOPED(summing_deinit)
    struct summing summing = {filter, grouping, sums != NULL, spans != NULL,
                              .arena = {arena->budget, .huge_pages = true}};
    struct partner partner = {local_of(connection), .summing = summing};
    bool is_shared = is_worth_sharing(partner.local, &summing) &&
                     !pthread_create(&partner.thread, NULL, sum_odd_half, &partner);
    struct error *err = is_shared ? sum_together(&partner, &summing)
                                  : sum_here(partner.local, &summing, SCAN_BOTH_HALVES);
    bool ok = err || !spans ||
              (append_spans(arena, spans, &summing.spans) &&
               append_spans(arena, spans, &partner.summing.spans));
    summing_deinit(&partner.summing);
    if (!err && (!ok || (sums && !sum_table_list(&summing.table, arena, sums))))
        return arena_error(arena);
    return err;
}
