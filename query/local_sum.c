/* Sums a store's samples. This is the inner loop of every query, so it unpacks only the fields that
 * it needs, and none where a profile's own total will do. */
#include "query/local_connection.h"

/* An open-addressed table of sums. A slot's group is one more than the sum's, so that 0 is free. */
struct sum_table {
    struct source_sum *slots;
    size_t capacity, count;
};

struct summing {
    const struct source_filter *filter;
    const struct source_grouping *grouping;
    struct arena *arena;
    bool wants_sums;
    struct sum_table table;
    span_vector *spans;
    uint32_t *open_spans; /* for each series, plain and shadowed: its latest span, plus 1 */
};

static size_t home_of(uint64_t key, uint32_t group)
{
    return id_home(key + ((uint64_t)group << 40));
}

static struct source_sum *probe(const struct sum_table *table, uint64_t key, uint32_t group)
{
    for (size_t at = home_of(key, group);; at += ID_PROBE_STEP) {
        struct source_sum *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->group || (slot->key == key && slot->group == group))
            return slot;
    }
}

/* Makes room for all that one part can add. */
static bool reserve(struct arena *arena, struct sum_table *table)
{
    if (table->count + PART_MAX_OBSERVATIONS <= table->capacity / 8 * 5)
        return true;
    struct sum_table grown = {.capacity = MAX(table->capacity * 2, 1024), .count = table->count};
    if (!(grown.slots = arena_array(arena, grown.capacity, sizeof(*grown.slots))))
        return false;
    for (const struct source_sum *slot = table->slots; slot != table->slots + table->capacity;
         slot++)
        if (slot->group)
            *probe(&grown, slot->key, slot->group) = *slot;
    arena_release(arena, table->slots, table->capacity * sizeof(*table->slots));
    *table = grown;
    return true;
}

static void add(struct sum_table *table, uint64_t key, uint32_t group, int64_t value)
{
    struct source_sum *slot = probe(table, key, group + 1);
    table->count += !slot->group;
    *slot = (struct source_sum){key, saturating_add(slot->value, value), group + 1};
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

static void add_items(struct sum_table *table, const struct items *items, int64_t weight)
{
    /* With many stacks the table is far larger than the processor's caches. */
    if (table->capacity * sizeof(*table->slots) > MIB / 2)
        for (size_t i = 0; i < items->count; i++)
            __builtin_prefetch(&table->slots[home_of(items->keys[i], items->groups[i] + 1) &
                                             (table->capacity - 1)]);
    for (size_t i = 0; i < items->count; i++)
        if (items->groups[i] != SIEVE_DROPPED)
            add(table, items->keys[i], items->groups[i],
                saturating_multiply(items->values[i], weight));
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
    if (!reserve(summing->arena, &summing->table))
        return arena_error(summing->arena);

    uint32_t group = sifted->series->group;
    if (grouping->quantity == SOURCE_PROFILES) {
        if (sifted->is_new_profile)
            add(&summing->table, bucket_of(grouping, window->time), group, 1);
        return NULL;
    }
    uint64_t bucket = bucket_of(grouping, window->earliest);
    bool one_bucket = bucket == bucket_of(grouping, window->latest);
    bool of_values = grouping->quantity == SOURCE_VALUES;
    int64_t weight = of_values ? sifted->series->weight : 1;
    if (sifted->whole_profile && one_bucket && of_values && !grouping->by_stack) {
        if (part->id == part->profile)
            add(&summing->table, bucket, group, saturating_multiply(part->profile_total, weight));
        return NULL;
    }

    struct items items;
    if (sifted->cut || !of_values || (part->has_times && !one_bucket))
        unpack_events(summing, sifted, &items);
    else
        unpack_samples(summing, sifted, &items);
    add_items(&summing->table, &items, weight);
    return NULL;
}

/* Turns the table into a vector, in place. */
static sum_vector compact(struct sum_table *table)
{
    sum_vector sums = {table->slots, 0, table->capacity};
    for (size_t i = 0; i < table->capacity; i++) {
        struct source_sum sum = table->slots[i];
        sums.items[sums.count] = (struct source_sum){sum.key, sum.value, sum.group - 1};
        sums.count += sum.group != 0;
    }
    return sums;
}

struct error *local_sum(struct source_connection *connection, const struct source_filter *filter,
                        const struct source_grouping *grouping, sum_vector *sums,
                        span_vector *spans)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = connection->arena->budget};
    struct summing summing = {filter, grouping, connection->arena, sums != NULL, .spans = spans};
    if (!(summing.open_spans = arena_array(&scratch, 2 * filter->series.count, sizeof(uint32_t))))
        return arena_error(&scratch);
    struct sieve sieve = {.filter = filter, .visit = add_part, .context = &summing};
    struct error *err = local_sift(connection, &scratch, &sieve);
    if (!err && sums)
        *sums = compact(&summing.table);
    return err;
}
