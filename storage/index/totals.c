/* The blob is varints under zstd. Times count from the origin, so that the series of one request
 * repeat each other's bytes. For each series:
 *
 *     2 * series + redundant, less the one before | number of spans | number of subtotals
 *     span:      2 * profiles + timestamps | start | end | duration | earliest | latest
 *     subtotal:  key, less the one before | value
 */
#include "storage/index/totals.h"

#include "base/containers/sort.h"
#include "storage/index/varints.h"
#include "storage/sqlite/database.h"

/* Totals by set are kept only if they stand for at least this many samples each. */
#define SAMPLES_PER_SET 8
/* A series' profiles come nearly in order of time, so its equal minutes are close together. */
#define LOOK_BACK 4

struct keyed_subtotal {
    uint64_t owner;
    struct subtotal subtotal;
};

static uint64_t owner_of(uint64_t series, bool redundant)
{
    return 2 * series + redundant;
}

struct source_span span_of_part(const struct part *part)
{
    const struct window *window = part->window;
    int64_t duration = saturate(window->duration);
    return (struct source_span){.series = part->series,
                                .redundant = part->redundant,
                                .timestamps = part->has_times,
                                .profiles = 1,
                                .start = window->time,
                                .end = saturating_add(window->time, duration),
                                .duration = duration,
                                .earliest = part->has_times ? window->earliest : window->time,
                                .latest = part->has_times ? window->latest : window->time};
}

/* Sums of such values depend on the order in which they are added. */
static bool is_huge(int64_t value)
{
    return value > INT64_MAX / 256 || value < INT64_MIN / 256;
}

static void accumulate(struct totals_builder *builder, int64_t *sum, int64_t value)
{
    *sum = saturating_add(*sum, value);
    builder->has_huge_values |= is_huge(*sum) || is_huge(value);
}

/* There must be room for one more. */
static void add_to_minute(struct totals_builder *builder, uint64_t owner, struct subtotal added)
{
    struct keyed_subtotal *items = builder->minutes.items;
    size_t count = builder->minutes.count;
    for (size_t i = count; i > count - MIN(count, LOOK_BACK) && items[i - 1].owner == owner; i--) {
        struct subtotal *known = &items[i - 1].subtotal;
        if (known->key == added.key) {
            accumulate(builder, &known->value, added.value);
            return;
        }
    }
    builder->has_huge_values |= is_huge(added.value);
    items[builder->minutes.count++] = (struct keyed_subtotal){owner, added};
}

static bool add_minutes(struct totals_builder *builder, const struct part *part)
{
    const struct window *window = part->window;
    uint64_t owner = owner_of(part->series, part->redundant);
    if (!vector_reserve(builder->arena, &builder->minutes, part->observations + 1))
        return false;
    int64_t minute = minute_of(window->earliest);
    if (minute == minute_of(window->latest) || !part->samples) {
        minute = part->samples ? minute : minute_of(window->time);
        add_to_minute(builder, owner, (struct subtotal){minute, part->profile_total});
        return true;
    }
    int64_t times[PART_MAX_OBSERVATIONS], values[PART_MAX_OBSERVATIONS];
    part_times(part, times);
    part_values(part, values);
    for (size_t i = 0; i < part->observations; i++)
        add_to_minute(builder, owner, (struct subtotal){minute_of(times[i]), values[i]});
    return true;
}

/* Whether there are so many sets that no more samples could make up for them. */
static bool has_given_up_sets(const struct totals_builder *builder)
{
    return builder->sets.count > 32768;
}

static bool add_sets(struct totals_builder *builder, const struct part *part)
{
    uint64_t owner = owner_of(part->series, part->redundant), sets[PART_MAX_SAMPLES];
    int64_t sums[PART_MAX_SAMPLES];
    if (!vector_reserve(builder->arena, &builder->sets, part->samples))
        return false;
    part_attribute_sets(part, sets);
    part_sums(part, sums);
    struct subtotal *subtotal = NULL;
    for (size_t i = 0; i < part->samples; i++) {
        if (!i || sets[i] != sets[i - 1]) {
            uint32_t *slot =
                map_slot(builder->arena, &builder->set_numbers, map_key(owner, sets[i]));
            if (!slot)
                return false;
            if (*slot == MAP_ABSENT) {
                *slot = (uint32_t)builder->sets.count++;
                builder->sets.items[*slot] = (struct keyed_subtotal){owner, {(int64_t)sets[i], 0}};
            }
            subtotal = &builder->sets.items[*slot].subtotal;
        }
        accumulate(builder, &subtotal->value, sums[i]);
    }
    return true;
}

bool totals_add(struct totals_builder *builder, const struct part *part)
{
    builder->samples += part->samples;
    return (part->id != part->profile ||
            vector_push(builder->arena, &builder->spans, span_of_part(part))) &&
           add_minutes(builder, part) && (has_given_up_sets(builder) || add_sets(builder, part));
}

bool totals_list_minutes(const struct totals_builder *builder, u64_vector *minutes)
{
    vector_each (item, &builder->minutes) {
        uint64_t minute = (uint64_t)item->subtotal.key;
        if ((!minutes->count || *vector_last(minutes) != minute) &&
            !vector_push(builder->arena, minutes, minute))
            return false;
    }
    return true;
}

/* Sorts the spans by owner, and joins what can be. False on failure. */
static bool join_spans(struct totals_builder *builder)
{
    static_assert(offsetof(struct source_span, series) == 0,
                  "spans are sorted by their first word");
    struct source_span *spans = builder->spans.items;
    vector_each (span, &builder->spans)
        span->series = owner_of(span->series, span->redundant);
    if (!sort_by_leading_u64(builder->arena, spans, builder->spans.count, sizeof(*spans)))
        return false;
    size_t kept = 0;
    vector_each (span, &builder->spans)
        if (!kept || spans[kept - 1].series != span->series || !span_join(&spans[kept - 1], span))
            spans[kept++] = *span;
    builder->spans.count = kept;
    return true;
}

static bool join_minutes(struct totals_builder *builder)
{
    struct keyed_subtotal *items = builder->minutes.items;
    size_t count = builder->minutes.count;
    if (!sort_by_leading_u64(builder->arena, items, count, sizeof(*items)))
        return false;
    builder->minutes.count = 0;
    for (size_t i = 0; i < count; i++)
        add_to_minute(builder, items[i].owner, items[i].subtotal);
    return true;
}

static void append_span(struct buffer *out, const struct source_span *span, int64_t origin)
{
    wire_append_varint(out, 2 * span->profiles + span->timestamps);
    varints_append_offset(out, span->start, origin);
    varints_append_offset(out, span->end, span->start);
    varints_append_offset(out, span->duration,
                          (int64_t)((uint64_t)span->end - (uint64_t)span->start));
    varints_append_offset(out, span->earliest, span->start);
    varints_append_offset(out, span->latest, span->end);
}

static struct source_span next_span(struct wire *in, const struct series_totals *totals,
                                    int64_t origin)
{
    uint64_t head = varints_next(in);
    struct source_span span = {.series = totals->series,
                               .redundant = totals->redundant,
                               .timestamps = head & 1,
                               .profiles = head / 2};
    span.start = varints_next_offset(in, origin);
    span.end = varints_next_offset(in, span.start);
    span.duration = varints_next_offset(in, (int64_t)((uint64_t)span.end - (uint64_t)span.start));
    span.earliest = varints_next_offset(in, span.start);
    span.latest = varints_next_offset(in, span.end);
    return span;
}

/* Every owner of a span also has a subtotal. */
static void append_all(struct buffer *out, const struct source_span *spans, size_t span_count,
                       const struct keyed_subtotal *items, size_t count, int64_t origin)
{
    uint64_t previous = 0;
    int64_t key = 0;
    for (size_t at = 0, end, span_at = 0, span_end; at < count; at = end, span_at = span_end) {
        uint64_t owner = items[at].owner;
        for (end = at; end < count && items[end].owner == owner;)
            end++;
        for (span_end = span_at; span_end < span_count && spans[span_end].series == owner;)
            span_end++;
        wire_append_varint(out, owner - previous);
        wire_append_varint(out, span_end - span_at);
        wire_append_varint(out, end - at);
        previous = owner;
        for (size_t i = span_at; i < span_end; i++)
            append_span(out, &spans[i], origin);
        for (size_t i = at; i < end; i++) {
            varints_append_offset(out, items[i].subtotal.key, key);
            varints_append_offset(out, items[i].subtotal.value, 0);
            key = items[i].subtotal.key;
        }
    }
}

struct error *totals_encode(struct totals_builder *builder, enum totals_kind kind,
                            struct text *blob)
{
    struct arena *arena = builder->arena;
    struct buffer plain = {.arena = arena};
    *blob = (struct text){0};
    if (kind == TOTALS_BY_MINUTE) {
        if (!join_spans(builder) || !join_minutes(builder))
            return arena_error(arena);
        append_all(&plain, builder->spans.items, builder->spans.count, builder->minutes.items,
                   builder->minutes.count, builder->origin);
    } else {
        struct keyed_subtotal *sets = builder->sets.items;
        if (has_given_up_sets(builder) || builder->sets.count > builder->samples / SAMPLES_PER_SET)
            return NULL;
        if (!sort_by_leading_u64(arena, sets, builder->sets.count, sizeof(*sets)))
            return arena_error(arena);
        append_all(&plain, NULL, 0, sets, builder->sets.count, builder->origin);
    }
    return varints_compress(&plain, blob);
}

struct error *totals_decode(struct budget *budget, struct text blob, int64_t origin,
                            totals_visit_fn *visit, void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = budget};
    struct wire in;
    struct error *err = varints_inflate(&arena, blob, &in);
    struct series_totals totals = {0};
    int64_t key = 0;
    for (uint64_t owner = 0; !err && in.rest.size;) {
        owner += varints_next(&in);
        totals.series = owner / 2;
        totals.redundant = owner & 1;
        totals.spans.count = totals.subtotals.count = 0;
        size_t spans = varints_next_count(&in), subtotals = varints_next_count(&in);
        if (!vector_reserve(&arena, &totals.spans, spans) ||
            !vector_reserve(&arena, &totals.subtotals, subtotals))
            return arena_error(&arena);
        while (totals.spans.count < spans)
            totals.spans.items[totals.spans.count++] = next_span(&in, &totals, origin);
        while (totals.subtotals.count < subtotals) {
            key = varints_next_offset(&in, key);
            totals.subtotals.items[totals.subtotals.count++] =
                (struct subtotal){key, varints_next_offset(&in, 0)};
        }
        err = in.broken ? database_damaged("totals", 0) : visit(context, &totals);
    }
    return err;
}
