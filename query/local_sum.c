/* Sums a store's samples. This is the inner loop of every query, so it unpacks only the fields that
 * it needs, and none where a profile's own total will do. */
#include "query/local_connection.h"
#include "query/sum_table.h"

static_assert(SIEVE_DROPPED == SUM_SKIPPED, "what the sieve drops is not added");

struct summing {
    const struct source_filter *filter;
    const struct source_grouping *grouping;
    struct arena *arena, *scratch;
    bool wants_sums;
    struct sum_table table;
    span_vector *spans;
    uint32_t *open_spans; /* for each series, plain and shadowed: its latest span, plus 1 */
};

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

static void unpack_samples(const struct summing *summing, const struct sifted *sifted,
                           struct items *items)
{
    const struct part *part = sifted->part;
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
        items->groups[i] = sifted->whole_profile ? sifted->series->group : sifted->groups[i];
}

static void unpack_events(const struct summing *summing, struct sifted *sifted, struct items *items)
{
    const struct source_grouping *grouping = summing->grouping;
    const struct part *part = sifted->part;
    uint64_t stacks[PART_MAX_SAMPLES];
    if (!sifted->cut) {
        part_times(part, sifted->times);
        part_owners(part, sifted->owners);
    }
    if (grouping->by_stack)
        part_stacks(part, stacks);
    part_values(part, items->values);

    items->count = part->observations;
    for (size_t i = 0; i < part->observations; i++) {
        size_t sample = sifted->owners[i];
        items->groups[i] = !filter_has_time(summing->filter, sifted->times[i]) ? SIEVE_DROPPED
                           : sifted->whole_profile ? sifted->series->group
                                                   : sifted->groups[sample];
        items->keys[i] =
            grouping->by_stack ? stacks[sample] : bucket_of(grouping, sifted->times[i]);
        if (grouping->quantity == SOURCE_EVENTS)
            items->values[i] = 1;
    }
}

static struct error *add_one(struct summing *summing, const struct sifted *sifted, int64_t time,
                             int64_t value, int64_t weight)
{
    uint64_t bucket = bucket_of(summing->grouping, time);
    bool ok = sum_table_add(summing->scratch, &summing->table, &bucket, &sifted->series->group,
                            &value, 1, weight);
    return ok ? NULL : arena_error(summing->scratch);
}

static struct error *extend_spans(struct summing *summing, const struct sifted *sifted)
{
    const struct part *part = sifted->part;
    const struct window *window = part->window;
    int64_t duration = saturate(window->duration), end = saturating_add(window->time, duration);
    size_t series = (size_t)(sifted->series - summing->filter->series.items);
    uint32_t *open = &summing->open_spans[2 * series + part->shadowed];

    struct source_span *span = *open ? &summing->spans->items[*open - 1] : NULL;
    if (!span || window->time > span->end || end < span->start) {
        struct source_span first = {part->series, part->shadowed,        .start = window->time,
                                    .end = end,   .earliest = INT64_MAX, .latest = INT64_MIN};
        if (!vector_push(summing->arena, summing->spans, first))
            return arena_error(summing->arena);
        *open = (uint32_t)summing->spans->count;
        span = vector_last(summing->spans);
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

static struct error *add_part(void *context, struct sifted *sifted, bool *stop)
{
    (void)stop;
    struct summing *summing = context;
    const struct source_grouping *grouping = summing->grouping;
    const struct part *part = sifted->part;
    const struct window *window = part->window;
    struct error *err;
    if (summing->spans && sifted->is_new_profile && (err = extend_spans(summing, sifted)))
        return err;
    if (!summing->wants_sums)
        return NULL;
    if (grouping->quantity == SOURCE_PROFILES)
        return sifted->is_new_profile ? add_one(summing, sifted, window->time, 1, 1) : NULL;
    bool of_values = grouping->quantity == SOURCE_VALUES;
    int64_t weight = of_values ? sifted->series->weight : 1;
    if (sifted->whole_profile && totals_suffice(summing, window))
        return add_one(summing, sifted, window->earliest, part->profile_total, weight);

    struct items items;
    if (sifted->cut || !of_values || (part->has_times && !is_in_one_bucket(grouping, window)))
        unpack_events(summing, sifted, &items);
    else
        unpack_samples(summing, sifted, &items);
    bool ok = sum_table_add(summing->scratch, &summing->table, items.keys, items.groups,
                            items.values, items.count, weight);
    return ok ? NULL : arena_error(summing->scratch);
}

struct error *local_sum(struct source_connection *connection, const struct source_filter *filter,
                        const struct source_grouping *grouping, sum_vector *sums,
                        span_vector *spans)
{
    SCOPED(arena_deinit) struct arena scratch = {connection->arena->budget, .huge_pages = true};
    struct summing summing = {filter,   grouping,     connection->arena,
                              &scratch, sums != NULL, .spans = spans};
    if (!(summing.open_spans = arena_array(&scratch, 2 * filter->series.count, sizeof(uint32_t))))
        return arena_error(&scratch);
    struct sieve sieve = {
        .filter = filter, .visit = add_part, .totals_suffice = totals_suffice, .context = &summing};
    struct error *err = local_sift(connection, &scratch, &sieve);
    if (!err && sums && !sum_table_list(&summing.table, connection->arena, sums))
        return arena_error(connection->arena);
    return err;
}
