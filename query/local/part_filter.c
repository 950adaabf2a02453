#include "query/local/part_filter.h"

#include "query/engine/engine.h"

#define PARTS_BETWEEN_PROGRESS 256

enum id_sort {
    TRACE_ID,
    SPAN_ID,
    PROFILE_ID,
};

static struct hash id_key(enum id_sort sort, struct text id)
{
    return hash_bytes(id.data, id.size, sort);
}

static bool index_ids(struct sieve *sieve, enum id_sort sort, const text_vector *ids)
{
    vector_each (id, ids)
        if (!map_put(sieve->arena, &sieve->ids, id_key(sort, *id), 0))
            return false;
    return true;
}

static bool has_id(const struct sieve *sieve, enum id_sort sort, const text_vector *ids,
                   struct text id)
{
    return !ids->count || map_get(&sieve->ids, id_key(sort, id)) != MAP_ABSENT;
}

struct error *sieve_prepare(struct sieve *sieve)
{
    const struct source_filter *filter = sieve->filter;
    struct arena *arena = sieve->arena;
    bool ok = index_ids(sieve, TRACE_ID, &filter->trace_ids) &&
              index_ids(sieve, SPAN_ID, &filter->span_ids) &&
              index_ids(sieve, PROFILE_ID, &filter->profile_ids);
    vector_each (choice, &filter->series)
        ok = ok && numbering_add(arena, &sieve->series, choice->series) != ID_ABSENT;
    if (filter->pairs)
        vector_each (pair, filter->pairs)
            ok = ok && map_put(arena, &sieve->pairs, map_key(pair->series, pair->set), pair->group);
    if (filter->stacks)
        vector_each (stack, filter->stacks)
            ok = ok && numbering_add(arena, &sieve->stacks, *stack) != ID_ABSENT;
    return ok ? NULL : arena_error(arena);
}

static bool selects_links(const struct source_filter *filter)
{
    return filter->trace_ids.count || filter->span_ids.count;
}

static struct error *drop_by_link(struct sieve *sieve, const struct part *part)
{
    const struct source_filter *filter = sieve->filter;
    SCOPED(arena_deinit) struct arena arena = {.budget = sieve->arena->budget};
    struct link links[PART_MAX_SAMPLES + 1];
    size_t count = 0;
    struct error *err =
        part->has_links ? scan_links(sieve->reader, part, &arena, links, &count) : NULL;
    if (err)
        return err;

    bool wanted[PART_MAX_SAMPLES + 1] = {0};
    for (size_t i = 1; i < count; i++)
        wanted[i] = has_id(sieve, TRACE_ID, &filter->trace_ids, links[i].trace_id) &&
                    has_id(sieve, SPAN_ID, &filter->span_ids, links[i].span_id);
    uint64_t numbers[PART_MAX_SAMPLES];
    part_links(part, numbers);
    for (size_t i = 0; i < part->samples; i++)
        if (!wanted[numbers[i]])
            sieve->sifted.groups[i] = SIEVE_DROPPED;
    return NULL;
}

static void drop_within(struct sieve *sieve, const struct part *part)
{
    static_assert(MAP_ABSENT == SIEVE_DROPPED, "a pair that is not in the map is dropped");
    uint32_t *groups = sieve->sifted.groups;
    uint64_t ids[PART_MAX_SAMPLES];
    if (sieve->filter->pairs) {
        part_attribute_sets(part, ids);
        for (size_t i = 0; i < part->samples; i++)
            if (groups[i] != SIEVE_DROPPED)
                groups[i] = map_get(&sieve->pairs, map_key(part->series, ids[i]));
    }
    if (sieve->filter->stacks) {
        part_stacks(part, ids);
        for (size_t i = 0; i < part->samples; i++)
            if (groups[i] != SIEVE_DROPPED && numbering_find(&sieve->stacks, ids[i]) == ID_ABSENT)
                groups[i] = SIEVE_DROPPED;
    }
}

static bool has_event(const struct sifted *sifted, const struct source_filter *filter)
{
    const struct part *part = sifted->part;
    for (size_t i = 0; i < (sifted->cut ? part->observations : part->samples); i++)
        if (sifted->groups[sifted->cut ? sifted->owners[i] : i] != SIEVE_DROPPED &&
            (!sifted->cut || filter_has_time(filter, sifted->times[i])))
            return true;
    return false;
}

bool sifted_has_any(const struct sifted *sifted, const struct source_filter *filter)
{
    return sifted->whole_profile || has_event(sifted, filter) ||
           (!sifted->part->samples && !filter->pairs && !filter->stacks);
}

static bool is_in_range(const struct source_filter *filter, const struct window *window)
{
    return filter_has_time(filter, window->earliest) && filter_has_time(filter, window->latest);
}

static bool takes_whole_profiles(const struct source_filter *filter, const struct window *window)
{
    return is_in_range(filter, window) && !selects_links(filter) && !filter->pairs &&
           !filter->stacks && !filter->timed_only;
}

struct error *sieve_sift(struct sieve *sieve, const struct part *part, bool *passes)
{
    const struct source_filter *filter = sieve->filter;
    const struct window *window = part->window;
    struct sifted *sifted = &sieve->sifted;
    sifted->part = part;
    if (!sieve->any_series)
        sifted->series = &filter->series.items[numbering_find(&sieve->series, part->series)];

    *passes = !(filter->skip_shadowed && part->shadowed) &&
              has_id(sieve, PROFILE_ID, &filter->profile_ids, part->profile_id) &&
              (part->has_times || (!filter->timed_only && filter_has_time(filter, window->time)));
    if (!*passes)
        return NULL;

    sifted->cut = part->has_times && !is_in_range(filter, window);
    sifted->whole_profile = takes_whole_profiles(filter, window);
    if (sifted->whole_profile)
        return NULL;

    for (size_t i = 0; i < part->samples; i++)
        sifted->groups[i] = sifted->series ? sifted->series->group : 0;
    if (sifted->cut) {
        part_times(part, sifted->times);
        part_owners(part, sifted->owners);
    }
    struct error *err = selects_links(filter) ? drop_by_link(sieve, part) : NULL;
    *passes = !err && (has_event(sifted, filter) || (!part->samples && !selects_links(filter)));
    if (*passes)
        drop_within(sieve, part);
    return err;
}

/* The ids that the store's indexes are asked for, one at a time. */
static const text_vector *leading_ids(const struct source_filter *filter)
{
    return filter->profile_ids.count ? &filter->profile_ids : &filter->trace_ids;
}

bool sieve_is_unordered(const struct sieve *sieve)
{
    return leading_ids(sieve->filter)->count > 1;
}

static struct error *is_new(struct sieve *sieve, struct numbering *seen, uint64_t id, bool *result)
{
    size_t before = seen->ids.count;
    uint32_t number = numbering_add(sieve->arena, seen, id);
    *result = number == before;
    return number == ID_ABSENT ? arena_error(sieve->arena) : NULL;
}

static struct error *visit_part(void *context, const struct part *part, bool *stop)
{
    struct sieve *sieve = context;
    struct error *err;
    sieve->samples += part->samples;
    if (sieve->parts++ % PARTS_BETWEEN_PROGRESS == 0 &&
        (err = query_progress(sieve->query, "samples", sieve->samples)))
        return err;

    bool unordered = sieve_is_unordered(sieve), passes = true;
    if (unordered && (err = is_new(sieve, &sieve->parts_seen, part->id, &passes)))
        return err;
    if (passes && (err = sieve_sift(sieve, part, &passes)))
        return err;
    if (!passes)
        return NULL;

    struct sifted *sifted = &sieve->sifted;
    sifted->is_new_profile = part->profile != sieve->last_profile;
    sieve->last_profile = part->profile;
    if (unordered &&
        (err = is_new(sieve, &sieve->profiles_seen, part->profile, &sifted->is_new_profile)))
        return err;
    return sieve->visit(sieve->context, sifted, stop);
}

static struct error *is_chosen(void *context, uint64_t series, bool *wanted)
{
    const struct sieve *sieve = context;
    *wanted = numbering_find(&sieve->series, series) != ID_ABSENT;
    return NULL;
}

static bool outline_suffices(void *context, const struct window *window)
{
    const struct sieve *sieve = context;
    return sieve->totals_suffice && takes_whole_profiles(sieve->filter, window) &&
           sieve->totals_suffice(sieve->context, window);
}

struct error *sieve_run(struct sieve *sieve, uint64_t first, uint64_t last)
{
    const struct source_filter *filter = sieve->filter;
    struct scan scan = {.from = filter->from,
                        .to = filter->to,
                        .first_part = first,
                        .last_part = last,
                        .wants_series = sieve->any_series ? NULL : is_chosen,
                        .visit = visit_part,
                        .context = sieve,
                        .memo = sieve->memo,
                        .half = sieve->half,
                        .outline_suffices = outline_suffices};
    if (filter->span_ids.count == 1)
        scan.span_id = filter->span_ids.items[0];
    sieve->last_profile = UINT64_MAX;

    const text_vector *ids = leading_ids(filter);
    struct error *err = ids->count ? NULL : scan_parts(sieve->reader, &scan);
    for (size_t i = 0; !err && i < ids->count; i++) {
        *(ids == &filter->profile_ids ? &scan.profile_id : &scan.trace_id) = ids->items[i];
        err = scan_parts(sieve->reader, &scan);
    }
    return err;
}
