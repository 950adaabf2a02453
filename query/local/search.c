/* Finds a store's series, and the attribute sets of their samples. */
#include "query/local/connection.h"
#include "storage/index/id_list.h"
#include "storage/index/series_search.h"

struct series_search {
    struct arena *arena;
    struct numbering found;
};

static struct error *note_series(void *context, struct filtered_part *filtered, bool *stop)
{
    (void)stop;
    struct series_search *search = context;
    return numbering_add(search->arena, &search->found, filtered->part->series) == ID_ABSENT
               ? arena_error(search->arena)
               : NULL;
}

struct error *local_find_series(struct source_connection *connection,
                                const struct source_filter *filter,
                                struct key_conditions conditions, u64_vector *series)
{
    if (!filter->trace_ids.count && !filter->span_ids.count && !filter->profile_ids.count)
        return series_find(reader_database(local_of(connection)->reader), connection->arena,
                           filter->from, filter->to, conditions, series);
    struct series_search search = {.arena = connection->arena};
    struct part_filter_options options = {
        .filter = filter, .any_series = true, .visit = note_series, .context = &search};
    struct error *err = part_filter_all(connection, connection->arena, options);
    *series = search.found.ids;
    vector_sort(series, compare_u64);
    return err;
}

struct error *local_find_sample_keys(struct source_connection *connection,
                                     const struct source_filter *filter,
                                     const struct key_sources *keys, const u64_vector *series,
                                     bool *has)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    u64_vector among = {0}, found;
    if (!id_list_append(&arena, &among, series) || !id_list_sort(&arena, &among))
        return arena_error(&arena);
    struct error *err =
        series_find_with_sample_keys(reader_database(local_of(connection)->reader), &arena,
                                     filter->from, filter->to, keys, &among, &found);
    for (size_t i = 0; !err && found.count && i < series->count; i++)
        has[i] |= id_list_has(&found, series->items[i]);
    return err;
}

struct pair_search {
    struct part_filter part_filter;
    struct pair_memo *recent;
    pair_visit_fn *visit;
    void *context;
};

static struct error *report_pair(struct pair_search *search, uint64_t series, uint64_t set,
                                 bool *stop)
{
    bool is_new;
    pair_memo_find(search->recent, series, set, &is_new);
    return is_new && !*stop ? search->visit(search->context, series, set, stop) : NULL;
}

static struct error *report_pairs_of_part(void *context, struct filtered_part *filtered, bool *stop)
{
    struct pair_search *search = context;
    const struct part *part = filtered->part;
    uint64_t sets[PART_MAX_SAMPLES];
    part_attribute_sets(part, sets);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < (filtered->cut ? part->observations : part->samples); i++) {
        size_t sample = filtered->cut ? filtered->owners[i] : i;
        if ((filtered->whole_profile || filtered->groups[sample] != SAMPLE_DROPPED) &&
            (!filtered->cut ||
             filter_has_time(search->part_filter.options.filter, filtered->times[i])))
            err = report_pair(search, part->series, sets[sample], stop);
    }
    return err;
}

static struct error *report_pairs_of_totals(void *context, const struct series_totals *totals)
{
    struct pair_search *search = context;
    struct error *err = NULL;
    if (!part_filter_choice(&search->part_filter, totals))
        return NULL;
    for (size_t i = 0; !err && i < totals->subtotals.count; i++)
        err = report_pair(search, totals->series, (uint64_t)totals->subtotals.items[i].key,
                          &search->part_filter.stopped);
    return err;
}

static struct error *report_pairs_of_segment(void *context, const struct segment *segment,
                                             bool *done)
{
    struct pair_search *search = context;
    return part_filter_visit_totals(&search->part_filter, segment, TOTALS_BY_SET,
                                    report_pairs_of_totals, done);
}

struct error *local_find_pairs(struct source_connection *connection,
                               const struct source_filter *filter, pair_visit_fn *visit,
                               void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct pair_search search = {.recent = arena_array(&arena, 1, sizeof(*search.recent)),
                                 .visit = visit,
                                 .context = context};
    struct part_filter_options options = {.filter = filter,
                                          .visit = report_pairs_of_part,
                                          .visit_segment = report_pairs_of_segment,
                                          .context = &search};
    struct error *err = search.recent
                            ? part_filter_init(&search.part_filter, connection, &arena, options)
                            : arena_error(&arena);
    return err ? err : part_filter_run(&search.part_filter, 0, INT64_MAX);
}
