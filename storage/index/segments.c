#include "storage/index/segments.h"

#include "storage/index/id_list.h"
#include "storage/index/series_epochs.h"
#include "storage/index/tasks.h"
#include "storage/index/varints.h"

/* An epoch has at most 2,048 segments, so this number is free to mean all of it. */
#define WHOLE_EPOCH (((uint64_t)1 << SEGMENT_BITS) - 1)
/* Up to this many epochs are looked at one by one, without asking the time index. */
#define FEW_EPOCHS 32
#define FEW_PARTS 8

uint64_t segment_epoch(uint64_t id)
{
    return id >> SEGMENT_BITS;
}

static int64_t last_time(struct segment_search search)
{
    return search.to == INT64_MAX ? INT64_MAX : saturating_add(search.to, -1);
}

static struct error *find_by_epoch(struct database *db, struct arena *arena,
                                   struct segment_search search, struct epoch_range epochs,
                                   u64_vector *ids)
{
    return index_collect(rows_start(db,
                                    "SELECT id FROM _segments WHERE id BETWEEN ? AND ?"
                                    " AND latest >= ? AND earliest <= ?",
                                    "iiii", epochs.first << SEGMENT_BITS,
                                    epochs.last << SEGMENT_BITS | WHOLE_EPOCH, search.from,
                                    last_time(search)),
                         arena, ids);
}

static struct error *find_by_time(struct database *db, struct arena *arena,
                                  struct segment_search search, u64_vector *ids)
{
    return index_collect(rows_start(db,
                                    "SELECT segment_id FROM _segment_hours"
                                    " WHERE hour BETWEEN ? AND ? AND latest >= ? AND earliest <= ?",
                                    "iiii", hour_of(search.from), hour_of(last_time(search)),
                                    search.from, last_time(search)),
                         arena, ids);
}

static struct error *find_indexed(struct database *db, struct arena *arena,
                                  struct segment_search search, const epoch_range_vector *epochs,
                                  u64_vector *ids)
{
    uint64_t count = 0;
    vector_each (range, epochs)
        count += range->last - range->first + 1;
    if (count > FEW_EPOCHS && (search.from != INT64_MIN || search.to != INT64_MAX))
        return find_by_time(db, arena, search, ids);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < epochs->count; i++)
        err = find_by_epoch(db, arena, search, epochs->items[i], ids);
    return err;
}

/* Puts the epochs that wait to be indexed in place of whatever segments they have. */
static struct error *replace_unindexed(struct database *db, struct arena *arena,
                                       struct segment_search search, u64_vector *ids)
{
    u64_vector waiting = {0};
    struct error *err = index_tasks_list(db, arena, TASK_INDEX_EPOCH, &waiting);
    if (err)
        return err;
    size_t kept = 0;
    vector_each (id, ids)
        if (!id_list_has(&waiting, segment_epoch(*id)))
            ids->items[kept++] = *id;
    ids->count = kept;
    return segments_find_unindexed(db, arena, search, ids);
}

struct error *segments_find_unindexed(struct database *db, struct arena *arena,
                                      struct segment_search search, u64_vector *ids)
{
    return index_collect(rows_start(db,
                                    "SELECT id << ? | ? FROM _index_tasks CROSS JOIN _epochs"
                                    " ON id = number WHERE kind = ? AND latest >= ?"
                                    " AND earliest <= ?",
                                    "iiiii", (int64_t)SEGMENT_BITS, WHOLE_EPOCH,
                                    (int64_t)TASK_INDEX_EPOCH, search.from, last_time(search)),
                         arena, ids);
}

struct error *segments_find(struct database *db, struct arena *arena, struct segment_search search,
                            u64_vector *ids)
{
    epoch_range_vector epochs = {0};
    struct error *err;
    *ids = (u64_vector){0};
    if ((err = series_epochs_find(db, arena, search.series, &epochs)) ||
        (err = find_indexed(db, arena, search, &epochs, ids)) ||
        (err = replace_unindexed(db, arena, search, ids)))
        return err;
    if (!id_list_sort(arena, ids))
        return arena_error(arena);

    size_t kept = 0, at = 0;
    vector_each (id, ids) {
        while (at < epochs.count && epochs.items[at].last < segment_epoch(*id))
            at++;
        if (at < epochs.count && epochs.items[at].first <= segment_epoch(*id))
            ids->items[kept++] = *id;
    }
    ids->count = kept;
    return NULL;
}

static struct error *read_whole_epoch(struct database *db, struct arena *arena,
                                      struct segment *segment)
{
    struct part_range range;
    struct error *err = scan_epoch_range(db, segment->epoch, &range);
    segment->earliest = INT64_MIN;
    segment->latest = INT64_MAX;
    return err || vector_push(arena, &segment->parts, range) ? err : arena_error(arena);
}

struct error *segment_read(struct database *db, struct arena *arena, uint64_t id,
                           struct segment *segment)
{
    segment->id = id;
    segment->epoch = segment_epoch(id);
    segment->is_indexed = (id & WHOLE_EPOCH) != WHOLE_EPOCH;
    segment->parts.count = 0;
    if (!segment->is_indexed)
        return read_whole_epoch(db, arena, segment);

    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db,
        "SELECT earliest, latest, parts, length(set_totals) IS NOT 0 FROM _segments WHERE id = ?",
        "i", id);
    struct wire in = {0};
    if (rows_next(&rows)) {
        segment->earliest = rows_integer(&rows, 0);
        segment->latest = rows_integer(&rows, 1);
        segment->has_sums = rows_integer(&rows, 3);
        in.rest = rows_text(&rows, 2);
    }
    for (struct part_range range = {0}; in.rest.size;) {
        range.first = range.last + varints_next(&in);
        range.last = range.first + varints_next(&in);
        if (!vector_push(arena, &segment->parts, range))
            return arena_error(arena);
    }
    struct error *err = rows_finish(&rows);
    return err || (segment->parts.count && !in.broken) ? err : database_damaged("segment", id);
}

struct error *segment_visit_totals(struct database *db, struct budget *budget, uint64_t id,
                                   enum totals_kind kind, totals_visit_fn *visit, void *context,
                                   bool *found)
{
    static const char *const queries[] = {
        [TOTALS_BY_MINUTE] = "SELECT earliest, totals FROM _segments WHERE id = ?",
        [TOTALS_BY_SET] = "SELECT earliest, set_totals FROM _segments WHERE id = ?"};
    SCOPED(rows_deinit) struct rows rows = rows_start(db, queries[kind], "i", id);
    struct text blob = rows_next(&rows) ? rows_text(&rows, 1) : (struct text){0};
    *found = blob.size;
    return *found ? totals_decode(budget, blob, rows_integer(&rows, 0), visit, context)
                  : rows_finish(&rows);
}

struct error *epoch_has_few_parts_of(struct database *db, uint64_t epoch, const u64_vector *series,
                                     bool *are_few)
{
    struct error *err = NULL;
    int64_t parts = 0;
    *are_few = series->count <= FEW_PARTS;
    for (size_t i = 0; !err && *are_few && i < series->count; i++) {
        int64_t own;
        err = database_integer(
            db, &own,
            "SELECT count(*) FROM (SELECT 1 FROM _parts INDEXED BY _parts_by_series"
            " WHERE (id - window_offset) >> 11 = ? AND series_id = ? LIMIT ?)",
            "iii", epoch, series->items[i], (int64_t)FEW_PARTS + 1);
        *are_few = (parts += own) <= FEW_PARTS;
    }
    return err;
}

struct error *epoch_list_series(struct database *db, struct arena *arena, uint64_t epoch,
                                u64_vector *series)
{
    return index_collect(rows_start(db,
                                    "SELECT DISTINCT series_id FROM _parts INDEXED BY "
                                    "_parts_by_series WHERE (id - window_offset) >> 11 = ? "
                                    "ORDER BY series_id",
                                    "i", epoch),
                         arena, series);
}
