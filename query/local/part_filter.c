#include "query/local/connection.h"
#include "storage/format/schema.h"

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

struct error *part_filter_init(struct part_filter *part_filter,
                               struct source_connection *connection, struct arena *arena,
                               struct part_filter_options options)
{
    const struct source_filter *filter = options.filter;
    *part_filter = (struct part_filter){.options = options,
                                        .reader = local_of(connection)->reader,
                                        .memo = &local_of(connection)->memo,
                                        .query = connection->query,
                                        .arena = arena};
    bool ok = index_ids(part_filter, TRACE_ID, &filter->trace_ids) &&
              index_ids(part_filter, SPAN_ID, &filter->span_ids) &&
              index_ids(part_filter, PROFILE_ID, &filter->profile_ids);
    vector_each (choice, &filter->series)
        ok = ok && numbering_add(arena, &part_filter->series, choice->series) != ID_ABSENT;
    if (filter->pairs)
        vector_each (pair, filter->pairs)
            ok = ok &&
                 map_put(arena, &part_filter->pairs, map_key(pair->series, pair->set), pair->group);
    if (filter->pairs)
        ok = ok && (part_filter->recent_groups = arena_array(arena, 1, sizeof(struct pair_memo)));
    return ok ? NULL : arena_error(arena);
}

static bool selects_links(const struct source_filter *filter)
{
    return filter->trace_ids.count || filter->span_ids.count;
}

static struct error *drop_by_link(struct part_filter *part_filter, const struct part *part)
{
    const struct source_filter *filter = part_filter->options.filter;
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

uint32_t part_filter_group(struct part_filter *part_filter, uint64_t series, uint64_t set)
{
    static_assert(MAP_ABSENT == SAMPLE_DROPPED, "a pair that is not in the map is dropped");
    bool is_new;
    struct remembered_pair *pair = pair_memo_find(part_filter->recent_groups, series, set, &is_new);
    if (is_new) {
        uint64_t alias = set_aliases_resolve(part_filter->options.filter->aliases, set);
        pair->number = map_get(&part_filter->pairs, map_key(series, alias));
    }
    return pair->number;
}

const struct source_choice *part_filter_choice(const struct part_filter *part_filter,
                                               const struct series_totals *totals)
{
    const struct source_filter *filter = part_filter->options.filter;
    uint32_t number = numbering_find(&part_filter->series, totals->series);
    return number == ID_ABSENT || (totals->redundant && filter->skip_redundant)
               ? NULL
               : &filter->series.items[number];
}

struct error *part_filter_visit_totals(struct part_filter *part_filter,
                                       const struct segment *segment, enum totals_kind kind,
                                       totals_visit_fn *visit, bool *found)
{
    return segment_visit_totals(reader_database(part_filter->reader), part_filter->arena->budget,
                                segment->id, kind, visit, part_filter->options.context, found);
}

static void drop_within(struct part_filter *part_filter, const struct part *part)
{
    uint32_t *groups = part_filter->filtered.groups;
    uint64_t ids[PART_MAX_SAMPLES];
    if (part_filter->options.filter->pairs) {
        part_attribute_sets(part, ids);
        for (size_t i = 0; i < part->samples; i++)
            if (groups[i] != SAMPLE_DROPPED)
                groups[i] = part_filter_group(part_filter, part->series, ids[i]);
    }
    if (part_filter->options.filter->stacks) {
        part_stacks(part, ids);
        for (size_t i = 0; i < part->samples; i++)
            if (groups[i] != SAMPLE_DROPPED &&
                !id_set_has(part_filter->options.filter->stacks, ids[i]))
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
    const struct source_filter *filter = part_filter->options.filter;
    const struct window *window = part->window;
    struct filtered_part *filtered = &part_filter->filtered;
    filtered->part = part;
    if (!part_filter->options.any_series)
        filtered->series =
            &filter->series.items[numbering_find(&part_filter->series, part->series)];

    const struct snapshot_weight *snapshot =
        filter->snapshots ? snapshot_weights_find(filter->snapshots, part->series, window->time)
                          : NULL;
    filtered->weight = snapshot ? snapshot->weight : 1;
    *passes = !(filter->skip_redundant && part->redundant) && (snapshot || !filter->snapshots) &&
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

bool part_filter_is_unordered(const struct source_filter *filter)
{
    return leading_ids(filter)->count > 1;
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

    bool unordered = part_filter_is_unordered(part_filter->options.filter), passes = true;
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
    err = part_filter->options.visit(part_filter->options.context, filtered, stop);
    part_filter->stopped = *stop;
    return err;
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
    return part_filter->options.totals_suffice &&
           takes_whole_profiles(part_filter->options.filter, window) &&
           part_filter->options.totals_suffice(part_filter->options.context, window);
}

static bool takes_whole_segment(const struct source_filter *filter, const struct scan *scan,
                                const struct segment *segment)
{
    return segment->is_indexed && filter_has_time(filter, segment->earliest) &&
           filter_has_time(filter, segment->latest) && !selects_links(filter) && !filter->stacks &&
           !filter->timed_only && !filter->snapshots &&
           segment->parts.items[0].first >= scan->first_part &&
           vector_last(&segment->parts)->last <= scan->last_part;
}

/* Reads a segment, and unless its totals will do, adds its parts to those to scan. */
static struct error *take_segment(struct part_filter *part_filter, const struct scan *scan,
                                  uint64_t id, struct segment *segment, part_range_vector *ranges)
{
    const struct part_filter_options *options = &part_filter->options;
    struct arena *arena = part_filter->arena;
    struct database *db = reader_database(part_filter->reader);
    struct error *err = segment_read(db, arena, id, segment);
    bool done = false, reads_parts = err || !options->visit_segment ||
                                     !takes_whole_segment(options->filter, scan, segment);
    if (!reads_parts && scan->series)
        err = epoch_has_few_parts_of(db, segment->epoch, scan->series, &reads_parts);
    if (!err && !reads_parts &&
        !(err = query_progress(part_filter->query, "samples", part_filter->samples)))
        err = options->visit_segment(options->context, segment, &done);
    for (size_t i = 0; !err && !done && i < segment->parts.count; i++) {
        struct part_range range = segment->parts.items[i];
        if (range.last >= scan->first_part && !vector_push(arena, ranges, range))
            return arena_error(arena);
    }
    return err;
}

/* Goes through the time index, an epoch at a time. */
static struct error *scan_segments(struct part_filter *part_filter, struct scan scan)
{
    const struct part_filter_options *options = &part_filter->options;
    struct database *db = reader_database(part_filter->reader);
    struct segment_search search = {scan.from, scan.to, scan.series};
    u64_vector ids;
    uint64_t first_epoch;
    struct error *err;
    if ((err = segments_find(db, part_filter->arena, search, &ids)) ||
        (err = scan_epoch_of(db, scan.first_part, &first_epoch)))
        return err;

    struct segment segment = {0};
    part_range_vector ranges = {0};
    scan.ranges = &ranges;
    for (size_t i = 0; !err && !part_filter->stopped && i < ids.count; i++) {
        uint64_t epoch = segment_epoch(ids.items[i]);
        if (epoch < first_epoch || epoch > scan.last_part >> EPOCH_BITS ||
            (options->shares && epoch % options->shares != options->share))
            continue;
        err = take_segment(part_filter, &scan, ids.items[i], &segment, &ranges);
        bool ends_epoch = i + 1 == ids.count || segment_epoch(ids.items[i + 1]) != epoch;
        if (!err && ends_epoch && ranges.count) {
            vector_sort(&ranges, compare_u64);
            err = scan_parts(part_filter->reader, &scan);
            ranges.count = 0;
        }
    }
    return err;
}

struct error *part_filter_run(struct part_filter *part_filter, uint64_t first, uint64_t last)
{
    const struct source_filter *filter = part_filter->options.filter;
    struct scan scan = {.from = filter->from,
                        .to = filter->to,
                        .first_part = MAX(first, filter->first_part),
                        .last_part = MIN(last, filter->end_part - 1),
                        .wants_series = part_filter->options.any_series ? NULL : is_chosen,
                        .visit = visit_part,
                        .context = part_filter,
                        .memo = part_filter->memo,
                        .series = part_filter->options.any_series ? NULL : &part_filter->series.ids,
                        .outline_suffices = outline_suffices};
    if (filter->span_ids.count == 1)
        scan.span_id = filter->span_ids.items[0];
    part_filter->last_profile = UINT64_MAX;

    const text_vector *ids = leading_ids(filter);
    struct error *err = ids->count ? NULL : scan_segments(part_filter, scan);
    for (size_t i = 0; !err && i < ids->count; i++) {
        *(ids == &filter->profile_ids ? &scan.profile_id : &scan.trace_id) = ids->items[i];
        err = scan_parts(part_filter->reader, &scan);
    }
    return err;
}

struct error *part_filter_all(struct source_connection *connection, struct arena *arena,
                              struct part_filter_options options)
{
    struct part_filter part_filter;
    struct error *err = part_filter_init(&part_filter, connection, arena, options);
    return err ? err : part_filter_run(&part_filter, 0, INT64_MAX);
}
