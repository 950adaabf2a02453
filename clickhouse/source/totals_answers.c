/* Answers from the totals that totals.c keeps, as search.c and sum.c do from ClickHouse. */
#include "clickhouse/source/totals.h"
#include "clickhouse/tables/period_tree.h"

#include "base/containers/map.h"

struct answering {
    const struct totals *totals;
    const struct source_filter *filter;
    struct arena arena;
    struct numbering chosen; /* in the filter's order */
    struct map best_ranks;   /* of siblings, where they may differ */
};

static void answering_deinit(struct answering *answering)
{
    arena_deinit(&answering->arena);
}

/* False on failure. */
static bool prepare(struct answering *answering)
{
    const struct totals *totals = answering->totals;
    vector_each (choice, &answering->filter->series)
        if (numbering_add(&answering->arena, &answering->chosen, choice->series) == ID_ABSENT)
            return false;
    unsigned ranks = 0;
    for (size_t i = 0; i < totals->count; i++)
        ranks |= totals->slots[i]->ranks;
    for (size_t i = 0; ranks & (ranks - 1) && i < totals->count; i++) {
        vector_each (profile, &totals->slots[i]->profiles) {
            if (!profile->sibling || profile->span.redundant)
                continue;
            uint32_t *best =
                map_slot(&answering->arena, &answering->best_ranks, map_key(profile->sibling, 0));
            if (!best)
                return false;
            *best = (uint32_t)(*best == MAP_ABSENT ? profile->rank : MAX(*best, profile->rank));
        }
    }
    return true;
}

static bool is_redundant(const struct answering *answering, const struct profile_totals *profile)
{
    uint32_t best = map_get(&answering->best_ranks, map_key(profile->sibling, 0));
    return profile->span.redundant || (best != MAP_ABSENT && profile->rank < best);
}

/* Whether it has an event in the filter's time and parts, or no events and its own time there. */
static bool is_in_range(const struct source_filter *filter, const struct slot_totals *slot,
                        const struct profile_totals *profile)
{
    uint64_t part = fleet_part(profile->day, slot->slot);
    if (part < filter->first_part || (filter->end_part && part >= filter->end_part))
        return false;
    for (uint32_t i = 0; i < profile->seconds; i++)
        if (filter_has_time(filter, slot->seconds.items[profile->first_second + i].time))
            return true;
    return !profile->seconds && filter_has_time(filter, profile->span.earliest);
}

struct first_sent {
    uint64_t sequence, series;
};

struct error *totals_find_series(const struct totals *totals, struct arena *arena,
                                 const struct source_filter *filter, bool any_series,
                                 u64_vector *series)
{
    SCOPED(answering_deinit)
    struct answering answering = {totals, filter, .arena.budget = arena->budget};
    struct numbering met = {0};
    VECTOR(struct first_sent) found = {0};
    if (!prepare(&answering))
        return arena_error(&answering.arena);
    for (size_t i = 0; i < totals->count; i++) {
        vector_each (profile, &totals->slots[i]->profiles) {
            struct first_sent own = {profile->sequence, profile->span.series};
            if ((!any_series && numbering_find(&answering.chosen, own.series) == ID_ABSENT) ||
                !is_in_range(filter, totals->slots[i], profile))
                continue;
            uint32_t number = numbering_add(&answering.arena, &met, own.series);
            if (number == ID_ABSENT ||
                (number == found.count && !vector_push(&answering.arena, &found, own)))
                return arena_error(&answering.arena);
            assert(found.items);
            found.items[number].sequence = MIN(found.items[number].sequence, own.sequence);
        }
    }
    vector_sort(&found, compare_u64);
    vector_each (one, &found)
        if (!vector_push(arena, series, one->series))
            return arena_error(arena);
    return NULL;
}

/* False on failure. */
static bool add_sum(struct arena *arena, sum_vector *sums, struct source_sum sum)
{
    if (sums->count) {
        struct source_sum *last = vector_last(sums);
        if (last->key == sum.key && last->group == sum.group) {
            last->value = saturating_add(last->value, sum.value);
            return true;
        }
    }
    return vector_push(arena, sums, sum);
}

/* False on failure. */
static bool add_seconds(struct arena *arena, const struct source_filter *filter,
                        const struct source_grouping *grouping, const struct source_choice *choice,
                        const struct second_total *seconds, size_t count, sum_vector *sums)
{
    for (const struct second_total *second = seconds; second < seconds + count; second++) {
        struct source_sum sum = {.value = grouping->quantity == SOURCE_VALUES
                                              ? saturating_multiply(second->value, choice->weight)
                                              : second->events,
                                 .group = choice->group};
        if (grouping->step)
            sum.key = (uint64_t)slot_of(saturate((__int128)second->time - grouping->origin),
                                        grouping->step);
        if (filter_has_time(filter, second->time) && !add_sum(arena, sums, sum))
            return false;
    }
    return true;
}

/* `*last` is the index of its series' latest span, plus 1. False on failure. */
static bool add_span(struct arena *arena, span_vector *spans, uint32_t *last,
                     struct source_span span)
{
    if (*last && span_join(&spans->items[*last - 1], &span))
        return true;
    *last = (uint32_t)spans->count + 1;
    return vector_push(arena, spans, span);
}

struct error *totals_sum(const struct totals *totals, struct arena *arena,
                         const struct source_filter *filter, const struct source_grouping *grouping,
                         sum_vector *sums, span_vector *spans)
{
    SCOPED(answering_deinit)
    struct answering answering = {totals, filter, .arena.budget = arena->budget};
    uint32_t *last_spans =
        arena_array(&answering.arena, 2 * filter->series.count, sizeof(uint32_t));
    if (!last_spans || !prepare(&answering))
        return arena_error(&answering.arena);
    for (size_t i = 0; i < totals->count; i++) {
        const struct slot_totals *slot = totals->slots[i];
        vector_each (profile, &slot->profiles) {
            struct source_span span = profile->span;
            uint32_t number = numbering_find(&answering.chosen, span.series);
            if (number == ID_ABSENT || !is_in_range(filter, slot, profile))
                continue;
            span.redundant = is_redundant(&answering, profile);
            if (span.redundant && filter->skip_redundant)
                continue;
            if ((spans &&
                 !add_span(arena, spans, &last_spans[2 * number + span.redundant], span)) ||
                (sums && profile->seconds &&
                 !add_seconds(arena, filter, grouping, &filter->series.items[number],
                              slot->seconds.items + profile->first_second, profile->seconds, sums)))
                return arena_error(arena);
        }
    }
    return NULL;
}
