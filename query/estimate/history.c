#include "query/estimate/history.h"

#include "query/estimate/cell_filter.h"
#include "query/estimate/reading.h"
#include "storage/index/id_list.h"

/* A cell whose profiles leave gaps is taken for up to this many spans. */
#define MOST_SPANS_OF_CELL 8

struct history_scan {
    struct source_connection *connection;
    const struct source_filter *filter;
    int64_t longest_slot;
    struct error *(*visit)(struct history_scan *, const struct stored_summary *,
                           const struct summary_cell *, const struct taken_cell *);

    bool is_history; /* the summary at hand is */
    struct sum_writer writer;
    span_vector *spans;
    struct sum_error error;
    size_t first_span; /* those before it are the samples' */
    struct error *(*visit_profile)(void *, const struct source_profile *);
    void *context;
};

static struct error *scan_cells(struct history_scan *scan, const struct cell_filter *cell_filter,
                                const struct stored_summary *summary)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < summary->cells.count; i++) {
        struct taken_cell taken = cell_filter_apply(cell_filter, &summary->cells.items[i]);
        if (taken.series)
            err = scan->visit(scan, summary, &summary->cells.items[i], &taken);
    }
    return err;
}

/* The weights of runs belong to the very cells that they were listed from. */
static struct error *scan_reading(struct history_scan *scan, const struct cell_filter *cell_filter)
{
    struct error *err = NULL;
    vector_each (summary, &scan->filter->estimation->reading->summaries) {
        scan->is_history = summary->is_history;
        if (!err && !(scan->filter->skip_redundant && summary->stored.flags & SUMMARY_REDUNDANT))
            err = scan_cells(scan, cell_filter, &summary->stored);
    }
    return err;
}

static struct error *scan_summary(struct history_scan *scan, const struct cell_filter *cell_filter,
                                  struct stored_summary summary)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = scan->connection->arena->budget};
    struct summary_reader reader = scan->connection->summarized->reader;
    struct error *err = reader.methods->read_cells(reader.store, &arena, &summary);
    return err ? err : scan_cells(scan, cell_filter, &summary);
}

static int compare_times(const void *a, const void *b)
{
    const struct summary_block *x = a, *y = b;
    return (x->earliest > y->earliest) - (x->earliest < y->earliest);
}

static struct error *scan_blocks(struct history_scan *scan, struct cover *cover)
{
    struct summary_reader reader = cover->reader;
    struct cell_filter cell_filter;
    if (!cover->blocks.count)
        return NULL;
    if (!cell_filter_init(&cell_filter, cover->arena, scan->filter))
        return arena_error(cover->arena);
    vector_sort(&cover->blocks, compare_times);
    struct error *err = summary_reader_expect(reader, cover->blocks.items, cover->blocks.count);
    for (size_t i = 0; !err && i < cover->blocks.count; i++) {
        SCOPED(arena_deinit) struct arena scratch = {.budget = cover->arena->budget};
        summary_vector summaries = {0};
        scan->is_history = cover->blocks.items[i].is_history;
        if (!(err = query_progress(scan->connection->query, "summaries", i)))
            err = reader.methods->summaries_of_block(reader.store, &scratch,
                                                     cover->blocks.items[i].id, &summaries);
        for (size_t j = 0; !err && j < summaries.count; j++)
            if (cell_filter_may_take(&cell_filter, &summaries.items[j]))
                err = scan_summary(scan, &cell_filter, summaries.items[j]);
    }
    return err;
}

static struct error *scan_history(struct history_scan *scan)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = scan->connection->arena->budget};
    struct cell_filter cell_filter;
    if (scan->filter->estimation->has_runs)
        return cell_filter_init(&cell_filter, &arena, scan->filter)
                   ? scan_reading(scan, &cell_filter)
                   : arena_error(&arena);
    struct cover cover = cover_of(scan->connection, &arena, scan->filter);
    cover.longest_slot = scan->longest_slot;
    struct error *err = cover_add_history(&cover);
    return err ? err : scan_blocks(scan, &cover);
}

struct error *history_overlaps(struct source_connection *connection,
                               const struct source_filter *filter, bool *overlaps)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct cover cover = cover_of(connection, &arena, filter);
    struct error *err = cover_add_history(&cover);
    *overlaps = cover.blocks.count;
    return err;
}

/* With `keys`, only those of summaries whose samples have one. The list comes sorted. */
static struct error *list_series_of(const struct cover *cover, const struct key_sources *keys,
                                    struct arena *arena, u64_vector *series)
{
    struct summary_reader reader = cover->reader;
    summary_vector summaries = {0};
    struct error *err = summary_reader_expect(reader, cover->blocks.items, cover->blocks.count);
    for (size_t i = 0; !err && i < cover->blocks.count; i++)
        err = reader.methods->summaries_of_block(reader.store, cover->arena,
                                                 cover->blocks.items[i].id, &summaries);
    if (err)
        return err;
    vector_each (summary, &summaries) {
        bool is_wanted = !keys || id_list_has(&summary->sample_keys, ANY_SAMPLE_KEY);
        for (size_t i = 0; !is_wanted && i < keys->count; i++)
            is_wanted =
                id_list_has(&summary->sample_keys, (uint64_t)key_spelling_hash(keys->items[i]));
        if (is_wanted && !id_list_append(arena, series, &summary->series))
            return arena_error(arena);
    }
    return id_list_sort(arena, series) ? NULL : arena_error(arena);
}

static struct error *list_series(struct source_connection *connection,
                                 const struct source_filter *filter, const struct key_sources *keys,
                                 struct arena *arena, u64_vector *series)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    struct cover cover = cover_of(connection, &scratch, filter);
    struct error *err = cover_add_history(&cover);
    return err ? err : list_series_of(&cover, keys, arena, series);
}

struct error *cells_find_series(const struct cover *cover, struct arena *arena, u64_vector *series)
{
    return list_series_of(cover, NULL, arena, series);
}

struct error *history_find_series(struct source_connection *connection,
                                  const struct source_filter *filter, u64_vector *series)
{
    return list_series(connection, filter, NULL, connection->arena, series);
}

struct error *history_find_sample_keys(struct source_connection *connection,
                                       const struct source_filter *filter,
                                       const struct key_sources *keys, const u64_vector *series,
                                       bool *has)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    u64_vector found = {0};
    struct error *err = list_series(connection, filter, keys, &arena, &found);
    for (size_t i = 0; !err && i < series->count; i++)
        has[i] |= id_list_has(&found, series->items[i]);
    return err;
}

/* False on failure. */
static bool add_span(struct history_scan *scan, struct source_span span)
{
    bool follows =
        scan->spans->count > scan->first_span && vector_last(scan->spans)->series == span.series;
    if (follows && vector_last(scan->spans)->redundant == span.redundant &&
        span_join(vector_last(scan->spans), &span))
        return true;
    /* As with samples, a profile counts if any of its events does. */
    span.profiles = MAX(span.profiles, !follows);
    return vector_push(scan->connection->arena, scan->spans, span);
}

/* False on failure. */
static bool add_spans(struct history_scan *scan, const struct summary_cell *cell, unsigned flags)
{
    struct source_span span = {.series = cell->series,
                               .redundant = flags & SUMMARY_REDUNDANT,
                               .timestamps = flags & SUMMARY_TIMED && !scan->is_history,
                               .profiles = (uint64_t)cell->profiles,
                               .start = cell->start,
                               .end = cell->end,
                               .duration = cell->duration,
                               .earliest = cell->earliest,
                               .latest = cell->latest};
    __int128 reach = (__int128)cell->end - cell->start;
    if (cell->profiles < 2 || !cell->duration || cell->duration >= reach - reach / 50)
        return add_span(scan, span);
    int64_t count = MIN(cell->profiles, MOST_SPANS_OF_CELL), length = cell->duration / count;
    for (int64_t i = 0; i < count; i++) {
        span.profiles = (uint64_t)(cell->profiles * (i + 1) / count - cell->profiles * i / count);
        span.start = saturate(cell->start + (reach - length) * i / (count - 1));
        span.duration = length;
        span.end = saturating_add(span.start, length);
        span.earliest = i ? span.start : cell->earliest;
        span.latest =
            i + 1 < count ? MAX(span.start, span.earliest) : MAX(cell->latest, span.start);
        if (!add_span(scan, span))
            return false;
    }
    return true;
}

static struct error *sum_cell(struct history_scan *scan, const struct stored_summary *summary,
                              const struct summary_cell *cell, const struct taken_cell *taken)
{
    struct estimation *estimation = scan->filter->estimation;
    bool is_negative = summary->flags & SUMMARY_NEGATIVE;
    struct summary_cell part = taken->part;
    estimation->used_history |= scan->is_history;
    estimation->cut_history |= taken->is_cut || sum_writer_splits(&scan->writer, taken);
    sum_error_add(&scan->error, (double)taken->value, cut_noise(cell, taken));
    if (taken->snapshot_count && taken->is_cut && part.profiles && !estimation->has_runs) {
        part.duration = part.duration / part.profiles * (int64_t)taken->snapshot_count;
        part.profiles = (int64_t)taken->snapshot_count;
        part.start = part.earliest = taken->snapshots[0].time;
        part.latest = taken->snapshots[taken->snapshot_count - 1].time;
        part.end = saturating_add(part.latest, part.duration / part.profiles);
    }
    if (scan->spans && scan->is_history) {
        estimation->history_profiles += (uint64_t)part.profiles;
        estimation->history_events += (uint64_t)part.events;
    }
    bool ok =
        (!scan->writer.sums || sum_writer_add_cell(&scan->writer, taken, is_negative)) &&
        (!scan->spans || (is_negative && !part.profiles) || add_spans(scan, &part, summary->flags));
    return ok ? NULL : arena_error(scan->connection->arena);
}

int64_t longest_whole_slot(const struct source_grouping *grouping)
{
    enum summary_level level = LEVEL_COUNT - 1;
    for (; level && grouping->step > 1; level--) {
        int64_t slot = level_shapes[level].slot;
        if (grouping->step % slot == 0 && grouping->origin % slot == 0)
            break;
    }
    return level_shapes[level].slot;
}

static struct history_scan summing_scan(struct source_connection *connection,
                                        const struct source_filter *filter,
                                        const struct source_grouping *grouping, sum_vector *sums,
                                        span_vector *spans)
{
    return (struct history_scan){
        .connection = connection,
        .filter = filter,
        .longest_slot = filter->snapshots ? HOUR
                        : sums            ? longest_whole_slot(grouping)
                                          : INT64_MAX,
        .visit = sum_cell,
        .writer = {.arena = connection->arena, .grouping = grouping, .sums = sums},
        .spans = spans,
        .first_span = spans ? spans->count : 0};
}

struct error *cells_sum(struct source_connection *connection, const struct source_filter *filter,
                        const struct source_grouping *grouping, struct cover *cover,
                        sum_vector *sums, span_vector *spans)
{
    struct history_scan scan = summing_scan(connection, filter, grouping, sums, spans);
    return scan_blocks(&scan, cover);
}

struct error *history_sum(struct source_connection *connection, const struct source_filter *filter,
                          const struct source_grouping *grouping, sum_vector *sums,
                          span_vector *spans)
{
    struct history_scan scan = summing_scan(connection, filter, grouping, sums, spans);
    if (spans)
        filter->estimation->history_profiles = filter->estimation->history_events = 0;
    struct error *err = scan_history(&scan);
    if (!err && sums && grouping->quantity == SOURCE_VALUES)
        sum_error_tell(&scan.error, sums, filter->estimation);
    return err;
}

static struct error *visit_stand_ins(struct history_scan *scan,
                                     const struct stored_summary *summary,
                                     const struct summary_cell *cell,
                                     const struct taken_cell *taken)
{
    (void)taken;
    struct error *err = NULL;
    __int128 reach = (__int128)cell_profile_time(cell, cell->profiles - 1) - cell->start;
    bool is_run = scan->filter->estimation->has_runs && cell->profiles > 1 && reach > 0;
    for (int64_t i = 0; !err && i < (is_run ? 1 : cell->profiles); i++) {
        struct source_profile profile = {
            .series = cell->series,
            .time = cell_profile_time(cell, i),
            .duration = (uint64_t)(cell->duration / cell->profiles),
            .samples = (uint64_t)(cell->events / cell->profiles),
            .total = cell->value / cell->profiles,
            .redundant = summary->flags & SUMMARY_REDUNDANT,
            .lasts = is_run ? saturate(reach + reach / (cell->profiles - 1)) : 0};
        if (filter_has_time(scan->filter, profile.time))
            err = scan->visit_profile(scan->context, &profile);
    }
    return err;
}

struct error *history_find_profiles(struct source_connection *connection,
                                    const struct source_filter *filter,
                                    struct error *(*visit)(void *, const struct source_profile *),
                                    void *context)
{
    return scan_history(&(struct history_scan){.connection = connection,
                                               .filter = filter,
                                               .longest_slot = HOUR,
                                               .visit = visit_stand_ins,
                                               .visit_profile = visit,
                                               .context = context});
}
