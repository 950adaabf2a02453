#include "query/estimate/estimate.h"

#include "query/estimate/history.h"
#include "query/estimate/pick_sums.h"
#include "query/estimate/stacks.h"
#include "storage/index/id_list.h"

/* More snapshots than this are not weighed one by one, where summaries are used anyway. */
#define MOST_SNAPSHOTS_LISTED 100000

static const struct summary_state *state_of(struct source_connection *connection)
{
    return &connection->summarized->state;
}

static const struct source_methods *samples_of(struct source_connection *connection)
{
    return connection->summarized->samples;
}

/* Summaries know nothing of single profiles, traces or timestamps. */
static bool can_use_summaries(const struct source_filter *filter)
{
    return filter->estimation && !filter->estimation->samples_only && !filter->timed_only &&
           !filter->trace_ids.count && !filter->span_ids.count && !filter->profile_ids.count;
}

static bool uses_history(struct source_connection *connection, const struct source_filter *filter)
{
    return state_of(connection)->has_history && can_use_summaries(filter);
}

static bool uses_picks(struct source_connection *connection, const struct source_filter *filter)
{
    return uses_history(connection, filter) ||
           (state_of(connection)->has_blocks && can_use_summaries(filter) &&
            filter->estimation->mode != ESTIMATE_NEVER);
}

/* Leaves out the samples that are history already, and are about to be deleted. */
static struct source_filter without_history(struct source_connection *connection,
                                            const struct source_filter *filter)
{
    const struct summary_state *state = state_of(connection);
    struct source_filter rest = *filter;
    if (state->first_part < state->horizon && can_use_summaries(filter))
        rest.first_part = state->horizon;
    return rest;
}

/* False if nothing is left. */
static bool narrow(struct source_filter *filter, const struct stretch *stretch)
{
    filter->first_part = stretch->first_part;
    filter->end_part = stretch->end_part;
    filter->from = MAX(filter->from, stretch->from);
    filter->to = MIN(filter->to, stretch->to);
    return filter->from < filter->to;
}

static struct error *find_extent(struct source_connection *connection, int64_t *earliest,
                                 int64_t *latest)
{
    struct summary_reader reader = connection->summarized->reader;
    int64_t first, last;
    struct error *err;
    if ((err = samples_of(connection)->find_extent(connection, earliest, latest)) ||
        (err = reader.methods->history_extent(reader.store, &first, &last)) || first > last)
        return err;
    bool has_samples = *earliest || *latest;
    *earliest = has_samples ? MIN(*earliest, first) : first;
    *latest = has_samples ? MAX(*latest, last) : last;
    return NULL;
}

static struct error *find_series_of_samples(struct source_connection *connection,
                                            const struct source_filter *filter,
                                            struct key_conditions conditions, u64_vector *series)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct cover cover = cover_of(connection, &arena, filter);
    struct error *err =
        can_use_summaries(filter) ? cover_for_totals(connection, filter, &cover) : NULL;
    if (err || !cover.blocks.count)
        return err ? err
                   : samples_of(connection)->find_series(connection, filter, conditions, series);
    vector_each (stretch, &cover.stretches) {
        struct source_filter samples = *filter;
        if (narrow(&samples, stretch) &&
            (err = samples_of(connection)->find_series(connection, &samples, conditions, series)))
            return err;
    }
    return cells_find_series(&cover, connection->arena, series);
}

static struct error *find_series(struct source_connection *connection,
                                 const struct source_filter *filter,
                                 struct key_conditions conditions, u64_vector *series)
{
    struct error *err = find_series_of_samples(connection, filter, conditions, series);
    if (err || !state_of(connection)->has_history || !filter->estimation)
        return err;
    if (!can_use_summaries(filter))
        return history_overlaps(connection, filter, &filter->estimation->omitted_history);
    return history_find_series(connection, filter, series);
}

static struct error *find_sample_keys(struct source_connection *connection,
                                      const struct source_filter *filter,
                                      const struct key_sources *keys, const u64_vector *series,
                                      bool *has)
{
    struct error *err =
        samples_of(connection)->find_sample_keys(connection, filter, keys, series, has);
    return err || !uses_history(connection, filter)
               ? err
               : history_find_sample_keys(connection, filter, keys, series, has);
}

static struct error *find_pairs(struct source_connection *connection,
                                const struct source_filter *filter, pair_visit_fn *visit,
                                void *context)
{
    struct source_filter samples = without_history(connection, filter);
    const struct reading *reading = &(struct reading){0};
    struct error *err =
        uses_picks(connection, filter) ? reading_for(connection, filter, &reading) : NULL;
    if (err || (err = reading_find_pairs(reading, connection->arena, filter, visit, context)))
        return err;
    if (!reading->stands_for_samples)
        return samples_of(connection)->find_pairs(connection, &samples, visit, context);
    vector_each (stretch, &reading->stretches) {
        samples = *filter;
        if (narrow(&samples, stretch) &&
            (err = samples_of(connection)->find_pairs(connection, &samples, visit, context)))
            return err;
    }
    return NULL;
}

static struct error *decide_on_runs(struct source_connection *connection,
                                    const struct source_filter *filter)
{
    struct estimation *estimation = filter->estimation, before = *estimation;
    const struct reading *reading;
    struct error *err = reading_for(connection, filter, &reading);
    if (err)
        return err;
    int64_t profiles = 0;
    vector_each (summary, &reading->summaries)
        vector_each (cell, &summary->stored.cells)
            profiles += cell->profiles;
    if (profiles > MOST_SNAPSHOTS_LISTED)
        estimation->has_runs = true;
    else
        *estimation = before; /* their weights will make for a better choice of picks */
    return NULL;
}

static struct error *find_profiles(struct source_connection *connection,
                                   const struct source_filter *filter,
                                   struct error *(*visit)(void *, const struct source_profile *),
                                   void *context)
{
    if (!filter->with_stand_ins || !uses_picks(connection, filter))
        return samples_of(connection)->find_profiles(connection, filter, visit, context);
    const struct estimation *estimation = filter->estimation;
    struct source_filter samples = without_history(connection, filter);
    struct error *err = estimation->may_join_snapshots ? decide_on_runs(connection, filter) : NULL;
    if (err || (err = history_find_profiles(connection, filter, visit, context)))
        return err;
    if (!estimation->has_runs || !estimation->skipped_samples)
        return samples_of(connection)->find_profiles(connection, &samples, visit, context);
    vector_each (stretch, &estimation->reading->stretches) {
        samples = *filter;
        if (narrow(&samples, stretch) &&
            (err = samples_of(connection)->find_profiles(connection, &samples, visit, context)))
            return err;
    }
    return NULL;
}

/* Appends to the results, either of which may be NULL. */
static struct error *sum_stretches(struct source_connection *connection,
                                   const struct source_filter *filter,
                                   const struct source_grouping *grouping,
                                   const stretch_vector *stretches, sum_vector *sums,
                                   span_vector *spans)
{
    struct arena *arena = connection->arena;
    vector_each (stretch, stretches) {
        struct source_filter samples = *filter;
        sum_vector more_sums = {0};
        span_vector more_spans = {0};
        struct error *err = narrow(&samples, stretch)
                                ? samples_of(connection)
                                      ->sum(connection, &samples, grouping,
                                            sums ? &more_sums : NULL, spans ? &more_spans : NULL)
                                : NULL;
        if (err)
            return err;
        for (size_t i = 0; sums && i < more_sums.count; i++)
            if (!vector_push(arena, sums, more_sums.items[i]))
                return arena_error(arena);
        for (size_t i = 0; spans && i < more_spans.count; i++)
            if (!vector_push(arena, spans, more_spans.items[i]))
                return arena_error(arena);
        vector_release(arena, &more_sums);
    }
    return NULL;
}

/* As the samples' `sum`, for what depends on series and time alone. */
static struct error *sum_totals(struct source_connection *connection,
                                const struct source_filter *filter,
                                const struct source_grouping *grouping, sum_vector *sums,
                                span_vector *spans)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct cover cover = cover_of(connection, &arena, filter);
    cover.longest_slot = sums && grouping->step ? longest_whole_slot(grouping) : INT64_MAX;
    bool cuts_cells =
        sums && grouping->step && (grouping->step % MINUTE || grouping->origin % MINUTE);
    struct error *err = cuts_cells ? NULL : cover_for_totals(connection, filter, &cover);
    if (err || !cover.blocks.count)
        return err ? err : samples_of(connection)->sum(connection, filter, grouping, sums, spans);
    err = sum_stretches(connection, filter, grouping, &cover.stretches, sums, spans);
    return err ? err : cells_sum(connection, filter, grouping, &cover, sums, spans);
}

/* Snapshots have weights that differ within a cell, so the samples must say what the total is. */
static struct error *find_derived_total(struct source_connection *connection,
                                        const struct source_filter *filter,
                                        const struct reading *reading, int64_t *total)
{
    struct source_filter whole = without_history(connection, filter);
    whole.pairs = NULL;
    whole.stacks = NULL;
    const struct source_grouping grouping = {.quantity = SOURCE_VALUES};
    sum_vector all = {0}, of_stretches = {0};
    struct error *err;
    if ((err = samples_of(connection)->sum(connection, &whole, &grouping, &all, NULL)) ||
        (err = sum_stretches(connection, &whole, &grouping, &reading->stretches, &of_stretches,
                             NULL)))
        return err;
    __int128 difference = 0;
    vector_each (sum, &all)
        difference += sum->value;
    vector_each (sum, &of_stretches)
        difference -= sum->value;
    *total = saturate(difference);
    return NULL;
}

/* For a reading that stands for samples. */
static struct error *sum_beside_picks(struct source_connection *connection,
                                      const struct source_filter *filter,
                                      const struct source_grouping *grouping, sum_vector *sums,
                                      span_vector *spans)
{
    const struct estimation *estimation = filter->estimation;
    struct source_filter all = without_history(connection, filter);
    all.pairs = NULL;
    all.stacks = NULL;
    struct error *err =
        spans && !estimation->has_runs
            ? sum_totals(connection, &all, &(struct source_grouping){0}, NULL, spans)
            : NULL;
    return err ? err
               : sum_stretches(connection, filter, grouping, &estimation->reading->stretches, sums,
                               estimation->has_runs ? spans : NULL);
}

static struct error *sum_picks(struct source_connection *connection,
                               const struct source_filter *filter,
                               const struct source_grouping *grouping, sum_vector *sums)
{
    const struct reading *reading = filter->estimation->reading;
    struct pick_sums_options options = {.filter = filter, .grouping = grouping};
    int64_t derived_total;
    if (filter->snapshots && reading->stands_for_samples && !filter->estimation->has_runs &&
        !grouping->step) {
        struct error *err = find_derived_total(connection, filter, reading, &derived_total);
        if (err)
            return err;
        options.derived_total = &derived_total;
    }
    return reading_sum(reading, connection->arena, options, sums);
}

/* What depends on series and time alone is exact, and needs no picks. */
static bool needs_picks(const struct source_filter *filter, const struct source_grouping *grouping)
{
    /* Events are counted for the noise of a diff, which must not cost more than the diff. */
    bool counts_events = grouping->quantity == SOURCE_EVENTS && filter->estimation->skipped_samples;
    return grouping->by_stack || filter->pairs || filter->stacks || counts_events;
}

static struct error *sum(struct source_connection *connection, const struct source_filter *filter,
                         const struct source_grouping *grouping, sum_vector *sums,
                         span_vector *spans)
{
    const struct summary_state *state = state_of(connection);
    if (!can_use_summaries(filter) || (!state->has_blocks && state->first_part >= state->horizon))
        return samples_of(connection)->sum(connection, filter, grouping, sums, spans);
    struct estimation *estimation = filter->estimation;
    bool is_detailed = sums && needs_picks(filter, grouping);
    bool with_picks = is_detailed && uses_picks(connection, filter);
    const struct reading *reading;
    struct error *err;
    if ((is_detailed && estimation->mode == ESTIMATE_NEVER &&
         (err = reading_would_help(connection, filter, &estimation->could_skip_samples))) ||
        (with_picks && (err = reading_for(connection, filter, &reading))))
        return err;

    struct source_filter samples = without_history(connection, filter);
    if ((with_picks || estimation->has_runs) && estimation->reading->stands_for_samples)
        err = sum_beside_picks(connection, filter, grouping, sums, spans);
    else if (!is_detailed)
        err = sum_totals(connection, &samples, grouping, sums, spans);
    else
        err = samples_of(connection)->sum(connection, &samples, grouping, sums, spans);
    if (err || (with_picks && (err = sum_picks(connection, filter, grouping, sums))))
        return err;
    if ((with_picks && !spans) || !(state->has_history || estimation->has_runs))
        return NULL;
    return history_sum(connection, filter, grouping, with_picks ? NULL : sums, spans);
}

static struct error *load_stacks(struct source_connection *connection, const u64_vector *ids,
                                 struct error *(*visit)(void *, uint64_t, const struct stack_row *),
                                 void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    u64_vector stored = {0}, picked = {0};
    uint64_t all_bits = 0;
    vector_each (id, ids)
        all_bits |= *id;
    if (!(all_bits & SUMMARY_STACK))
        return samples_of(connection)->load_stacks(connection, ids, visit, context);
    vector_each (id, ids)
        if (!vector_push(&arena, *id & SUMMARY_STACK ? &picked : &stored, *id))
            return arena_error(&arena);
    if (!id_list_sort(&arena, &picked))
        return arena_error(&arena);
    struct error *err = summary_load_stacks(connection, picked.items, picked.count, visit, context);
    return err || !stored.count
               ? err
               : samples_of(connection)->load_stacks(connection, &stored, visit, context);
}

struct source_methods estimating_methods(const struct source_methods *samples)
{
    struct source_methods methods = *samples;
    methods.find_extent = find_extent;
    methods.find_series = find_series;
    methods.find_sample_keys = find_sample_keys;
    methods.find_pairs = find_pairs;
    methods.find_profiles = find_profiles;
    methods.sum = sum;
    methods.load_stacks = load_stacks;
    return methods;
}
