#include "storage/index/series_epochs.h"

#include "base/containers/sort.h"

/* After a longer absence, a series starts a new range, until it has the most that it may. */
#define LONGEST_ABSENCE 1
#define MAX_RANGES 16
/* More series than this are rarely in few epochs, and each takes a seek. */
#define MAX_LOOKED_UP 512

#define LAST_EPOCH ((uint64_t)1 << 50)

static struct rows start_ranges(struct database *db, uint64_t series)
{
    return rows_start(db,
                      "SELECT first_epoch, last_epoch FROM _series_epochs WHERE series_id = ? "
                      "ORDER BY first_epoch",
                      "i", series);
}

static struct epoch_range range_at(const struct rows *rows)
{
    return (struct epoch_range){(uint64_t)rows_integer(rows, 0), (uint64_t)rows_integer(rows, 1)};
}

struct error *series_epochs_add(struct database *db, uint64_t series, uint64_t epoch,
                                uint64_t *covered)
{
    struct epoch_range before = {0};
    uint64_t next = LAST_EPOCH;
    size_t earlier = 0;
    struct rows rows = start_ranges(db, series);
    while (next == LAST_EPOCH && rows_next(&rows)) {
        struct epoch_range range = range_at(&rows);
        if (range.first > epoch) {
            next = range.first;
        } else {
            before = range;
            earlier++;
        }
    }
    struct error *err = rows_finish(&rows);
    *covered = before.last;
    if (err || (earlier && before.last >= epoch))
        return err;

    bool extends = earlier >= MAX_RANGES || (earlier && epoch - before.last - 1 <= LONGEST_ABSENCE);
    uint64_t first = extends ? before.first : epoch;
    *covered = MIN(epoch + 2 * (epoch - first), next - 1);
    return database_run(db, "REPLACE INTO _series_epochs VALUES (?, ?, ?)", "iii", series, first,
                        *covered);
}

struct error *series_epochs_find(struct database *db, struct arena *arena, const u64_vector *series,
                                 epoch_range_vector *epochs)
{
    *epochs = (epoch_range_vector){0};
    if (!series || series->count > MAX_LOOKED_UP)
        return vector_push(arena, epochs, (struct epoch_range){0, LAST_EPOCH}) ? NULL
                                                                               : arena_error(arena);
    vector_each (id, series) {
        struct rows rows = start_ranges(db, *id);
        while (rows_next(&rows))
            if (!vector_push(arena, epochs, range_at(&rows)))
                rows.error = arena_error(arena);
        struct error *err = rows_finish(&rows);
        if (err)
            return err;
    }
    if (!sort_by_leading_u64(arena, epochs->items, epochs->count, sizeof(*epochs->items)))
        return arena_error(arena);
    size_t kept = 0;
    vector_each (range, epochs) {
        struct epoch_range *last = kept ? &epochs->items[kept - 1] : NULL;
        if (last && range->first <= last->last + 1)
            last->last = MAX(last->last, range->last);
        else
            epochs->items[kept++] = *range;
    }
    epochs->count = kept;
    return NULL;
}

struct error *series_epochs_erase(struct database *db, uint64_t first, uint64_t last)
{
    return database_run(db, "DELETE FROM _series_epochs WHERE series_id BETWEEN ? AND ?", "ii",
                        first, last);
}
