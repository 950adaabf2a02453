#include "query/local/part_filter.h"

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

static bool index_ids(struct part_filter *part_filter, enum id_sort sort, const text_vector *ids)
{
    vector_each (id, ids)
        if (!map_put(part_filter->arena, &part_filter->ids, id_key(sort, *id), 0))
            return false;
    return true;
}

static bool has_id(const struct part_filter *part_filter, enum id_sort sort, const text_vector *ids,
                   struct text id)
{
    return !ids->count || map_get(&part_filter->ids, id_key(sort, id)) != MAP_ABSENT;
}

struct error *part_filter_prepare(struct part_filter *part_filter)
{
    const struct source_filter *filter = part_filter->filter;
    struct arena *arena = part_filter->arena;
    bool ok = index_ids(part_filter, TRACE_ID, &filter->trace_ids) &&
              index_ids(part_filter, SPAN_ID, &filter->span_ids) &&
              index_ids(part_filter, PROFILE_ID, &filter->profile_ids);
    vector_each (choice, &filter->series)
        ok = ok && numbering_add(arena, &part_filter->series, choice->series) != ID_ABSENT;
    if (filter->pairs)
        vector_each (pair, filter->pairs)
            ok = ok &&
                 map_put(arena, &part_filter->pairs, map_key(pair->series, pair->set), pair->group);
    return ok ? NULL : arena_error(arena);
}

static bool selects_links(const struct source_filter *filter)
{
    return filter->trace_ids.count || filter->span_ids.count;
}

static struct error *drop_by_link(struct part_filter *part_filter, const struct part *part)
{
    const struct source_filter *filter = part_filter->filter;
    SCOPED(arena_deinit) struct arena arena = {.budget = part_filter->arena->budget};
    struct link links[PART_MAX_SAMPLES + 1];
    size_t count = 0;
    struct error *err =
        part->has_links ? scan_links(part_filter->reader, part, &arena, links, &count) : NULL;
    if (err)
        return err;

    bool wanted[PART_MAX_SAMPLES + 1] = {0};
    for (size_t i = 1; i < count; i++)
        wanted[i] = has_id(part_filter, TRACE_ID, &filter->trace_ids, links[i].trace_id) &&
                    has_id(part_filter, SPAN_ID, &filter->span_ids, links[i].span_id);
    uint64_t numbers[PART_MAX_SAMPLES];
    part_links(part, numbers);
    for (size_t i = 0; i < part->samples; i++)
        if (!wanted[numbers[i]])
            part_filter->filtered.groups[i] = SAMPLE_DROPPED;
    return NULL;
}

static void drop_within(struct part_filter *part_filter, const struct part *part)
{
    static_assert(MAP_ABSENT == SAMPLE_DROPPED, "a pair that is not in the map is dropped");
    uint32_t *groups = part_filter->filtered.groups;
    uint64_t ids[PART_MAX_SAMPLES];
    if (part_filter->filter->pairs) {
        part_attribute_sets(part, ids);
        for (size_t i = 0; i < part->samples; i++)
            if (groups[i] != SAMPLE_DROPPED)
                groups[i] = map_get(&part_filter->pairs, map_key(part->series, ids[i]));
    }
    if (part_filter->filter->stacks) {
        part_stacks(part, ids);
        for (size_t i = 0; i < part->samples; i++)
            if (groups[i] != SAMPLE_DROPPED && !id_set_has(part_filter->filter->stacks, ids[i]))
                groups[i] = SAMPLE_DROPPED;
    }
}

static bool has_event(const struct filtered_part *filtered, const struct source_filter *filter)
{
    const struct part *part = filtered->part;
    for (size_t i = 0; i < (filtered->cut ? part->observations : part->samples); i++)
        if (filtered->groups[filtered->cut ? filtered->owners[i] : i] != SAMPLE_DROPPED &&
            (!filtered->cut || filter_has_time(filter, filtered->times[i])))
            return true;
    return false;
}

bool filtered_has_any(const struct filtered_part *filtered, const struct source_filter *filter)
{
    return filtered->whole_profile || has_event(filtered, filter) ||
           (!filtered->part->samples && !filter->pairs && !filter->stacks);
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

struct error *part_filter_apply(struct part_filter *part_filter, const struct part *part,
                                bool *passes)
{
    const struct source_filter *filter = part_filter->filter;
    const struct window *window = part->window;
    struct filtered_part *filtered = &part_filter->filtered;
    filtered->part = part;
    if (!part_filter->any_series)
        filtered->series =
            &filter->series.items[numbering_find(&part_filter->series, part->series)];

    *passes = !(filter->skip_redundant && part->redundant) &&
              has_id(part_filter, PROFILE_ID, &filter->profile_ids, part->profile_id) &&
              (part->has_times || (!filter->timed_only && filter_has_time(filter, window->time)));
    if (!*passes)
        return NULL;

    filtered->cut = part->has_times && !is_in_range(filter, window);
    filtered->whole_profile = takes_whole_profiles(filter, window);
    if (filtered->whole_profile)
        return NULL;

    for (size_t i = 0; i < part->samples; i++)
        filtered->groups[i] = filtered->series ? filtered->series->group : 0;
    if (filtered->cut) {
        part_times(part, filtered->times);
        part_owners(part, filtered->owners);
    }
    struct error *err = selects_links(filter) ? drop_by_link(part_filter, part) : NULL;
    *passes = !err && (has_event(filtered, filter) || (!part->samples && !selects_links(filter)));
    if (*passes)
        drop_within(part_filter, part);
    return err;
}

/* The ids that the store's indexes are asked for, one at a time. */
static const text_vector *leading_ids(const struct source_filter *filter)
{
    return filter->profile_ids.count ? &filter->profile_ids : &filter->trace_ids;
}

bool part_filter_is_unordered(const struct part_filter *part_filter)
{
    return leading_ids(part_filter->filter)->count > 1;
}

static struct error *is_new(struct part_filter *part_filter, struct numbering *seen, uint64_t id,
                            bool *result)
{
    size_t before = seen->ids.count;
    uint32_t number = numbering_add(part_filter->arena, seen, id);
    *result = number == before;
    return number == ID_ABSENT ? arena_error(part_filter->arena) : NULL;
}

static struct error *visit_part(void *context, const struct part *part, bool *stop)
{
    struct part_filter *part_filter = context;
    struct error *err;
    part_filter->samples += part->samples;
    if (part_filter->parts++ % PARTS_BETWEEN_PROGRESS == 0 &&
        (err = query_progress(part_filter->query, "samples", part_filter->samples)))
        return err;

    bool unordered = part_filter_is_unordered(part_filter), passes = true;
    if (unordered && (err = is_new(part_filter, &part_filter->parts_seen, part->id, &passes)))
        return err;
    if (passes && (err = part_filter_apply(part_filter, part, &passes)))
        return err;
    if (!passes)
        return NULL;

    struct filtered_part *filtered = &part_filter->filtered;
    filtered->is_new_profile = part->profile != part_filter->last_profile;
    part_filter->last_profile = part->profile;
    if (unordered && (err = is_new(part_filter, &part_filter->profiles_seen, part->profile,
                                   &filtered->is_new_profile)))
        return err;
    return part_filter->visit(part_filter->context, filtered, stop);
}

static struct error *is_chosen(void *context, uint64_t series, bool *wanted)
{
    const struct part_filter *part_filter = context;
    *wanted = numbering_find(&part_filter->series, series) != ID_ABSENT;
    return NULL;
}

static bool outline_suffices(void *context, const struct window *window)
{
    const struct part_filter *part_filter = context;
    return part_filter->totals_suffice && takes_whole_profiles(part_filter->filter, window) &&
           part_filter->totals_suffice(part_filter->context, window);
}

struct error *part_filter_run(struct part_filter *part_filter, uint64_t first, uint64_t last)
{
    const struct source_filter *filter = part_filter->filter;
    struct scan scan = {.from = filter->from,
                        .to = filter->to,
                        .first_part = first,
                        .last_part = last,
                        .wants_series = part_filter->any_series ? NULL : is_chosen,
                        .visit = visit_part,
                        .context = part_filter,
                        .memo = part_filter->memo,
                        .share = part_filter->share,
                        .outline_suffices = outline_suffices};
    if (filter->span_ids.count == 1)
        scan.span_id = filter->span_ids.items[0];
    part_filter->last_profile = UINT64_MAX;

    const text_vector *ids = leading_ids(filter);
    struct error *err = ids->count ? NULL : scan_parts(part_filter->reader, &scan);
    for (size_t i = 0; !err && i < ids->count; i++) {
        *(ids == &filter->profile_ids ? &scan.profile_id : &scan.trace_id) = ids->items[i];
        err = scan_parts(part_filter->reader, &scan);
    }
    return err;
}
