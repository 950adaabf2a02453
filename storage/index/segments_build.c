/* Divides an epoch into segments, and writes each with its totals and its hours. */
#include "storage/format/schema.h"
#include "storage/index/id_list.h"
#include "storage/index/segments.h"
#include "storage/index/varints.h"

typedef VECTOR(struct segment) segment_vector;

static struct error *erase_segments(struct database *db, uint64_t epoch)
{
    uint64_t first = epoch << SEGMENT_BITS, end = (epoch + 1) << SEGMENT_BITS;
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db, "SELECT id, hours FROM _segments WHERE id >= ? AND id < ?",
                                  "ii", first, end);
    struct error *err = NULL;
    while (!err && rows_next(&rows)) {
        struct wire in = {.rest = rows_text(&rows, 1)};
        for (int64_t hour = 0; !err && in.rest.size;) {
            hour = varints_next_offset(&in, hour);
            err = database_run(db, "DELETE FROM _segment_hours WHERE hour = ? AND segment_id = ?",
                               "ii", hour, rows_integer(&rows, 0));
        }
    }
    if (err || (err = rows_finish(&rows)))
        return err;
    return database_run(db, "DELETE FROM _segments WHERE id >= ? AND id < ?", "ii", first, end);
}

static struct error *divide(struct database *db, struct arena *arena, uint64_t epoch,
                            segment_vector *segments)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db, "SELECT id, last_part, earliest, latest FROM _windows WHERE id >= ? AND id < ?", "ii",
        epoch << EPOCH_BITS, (epoch + 1) << EPOCH_BITS);
    struct map numbers = {0};
    for (uint32_t previous = MAP_ABSENT; rows_next(&rows);) {
        struct part_range range = {(uint64_t)rows_integer(&rows, 0),
                                   (uint64_t)rows_integer(&rows, 1)};
        int64_t earliest = rows_integer(&rows, 2), latest = rows_integer(&rows, 3);
        uint32_t *number = map_slot(
            arena, &numbers, map_key((uint64_t)hour_of(earliest), (uint64_t)hour_of(latest)));
        if (!number)
            return arena_error(arena);
        if (*number == MAP_ABSENT) {
            *number = (uint32_t)segments->count;
            struct segment first = {
                .id = epoch << SEGMENT_BITS | *number, .earliest = earliest, .latest = latest};
            if (!vector_push(arena, segments, first))
                return arena_error(arena);
        }
        assert(*number < segments->count);
        struct segment *segment = &segments->items[*number];
        segment->earliest = MIN(segment->earliest, earliest);
        segment->latest = MAX(segment->latest, latest);
        if (*number == previous)
            vector_last(&segment->parts)->last = range.last;
        else if (!vector_push(arena, &segment->parts, range))
            return arena_error(arena);
        previous = *number;
    }
    return rows_finish(&rows);
}

/* Writes a row for each hour that has events, and lists them in `hours`. */
static struct error *write_hours(struct database *db, const struct segment *segment,
                                 const struct totals_builder *builder, struct buffer *hours)
{
    /* Negative minutes sort last, but those of one hour still come together and in order. */
    u64_vector minutes = {0};
    if (!totals_list_minutes(builder, &minutes) || !id_list_sort(builder->arena, &minutes))
        return arena_error(builder->arena);
    struct error *err = NULL;
    int64_t previous = 0;
    for (size_t i = 0; !err && i < minutes.count;) {
        int64_t earliest = saturating_multiply((int64_t)minutes.items[i], MINUTE),
                latest = earliest;
        int64_t hour = hour_of(earliest);
        for (; i < minutes.count; i++) {
            int64_t start = saturating_multiply((int64_t)minutes.items[i], MINUTE);
            if (hour_of(start) != hour)
                break;
            latest = saturating_add(start, MINUTE - 1);
        }
        varints_append_offset(hours, hour, previous);
        previous = hour;
        err = database_run(db, "INSERT INTO _segment_hours VALUES (?, ?, ?, ?)", "iiii", hour,
                           segment->id, MAX(earliest, segment->earliest),
                           MIN(latest, segment->latest));
    }
    return err;
}

static struct error *add_part(void *context, const struct part *part, bool *stop)
{
    (void)stop;
    struct totals_builder *builder = context;
    return totals_add(builder, part) ? NULL : arena_error(builder->arena);
}

static struct error *write_segment(struct database *db, struct reader *reader,
                                   const struct segment *segment, struct arena *lasting,
                                   u64_vector *series)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct totals_builder builder = totals_builder_in(&arena, segment->earliest);
    struct scan scan = {SCAN_ALL, .ranges = &segment->parts, .visit = add_part,
                        .context = &builder};
    struct buffer parts = {.arena = &arena}, hours = {.arena = &arena};
    struct text by_minute, by_set;
    struct error *err;
    if ((err = scan_parts(reader, &scan)))
        return err;
    vector_each (span, &builder.spans)
        if (!vector_push(lasting, series, span->series))
            return arena_error(lasting);
    if ((err = totals_encode(&builder, TOTALS_BY_MINUTE, &by_minute)) ||
        (err = totals_encode(&builder, TOTALS_BY_SET, &by_set)) ||
        (err = write_hours(db, segment, &builder, &hours)))
        return err;

    uint64_t previous = 0;
    vector_each (range, &segment->parts) {
        wire_append_varint(&parts, range->first - previous);
        wire_append_varint(&parts, range->last - range->first);
        previous = range->last;
    }
    if (parts.failed || hours.failed)
        return arena_error(&arena);
    return database_run(db, "INSERT INTO _segments VALUES (?, ?, ?, ?, ?, ?, ?)",
                        builder.has_huge_values ? "iiibbbb" : "iiibbbB", segment->id,
                        segment->earliest, segment->latest, (struct text){parts.data, parts.size},
                        (struct text){hours.data, hours.size}, by_minute,
                        builder.has_huge_values ? (struct text){0} : by_set);
}

struct error *segments_build(struct database *db, struct reader *reader, uint64_t epoch,
                             struct arena *arena, u64_vector *series)
{
    segment_vector segments = {0};
    struct error *err;
    *series = (u64_vector){0};
    if ((err = erase_segments(db, epoch)) || (err = divide(db, arena, epoch, &segments)))
        return err;
    for (size_t i = 0; !err && i < segments.count; i++)
        err = write_segment(db, reader, &segments.items[i], arena, series);
    return err || id_list_sort(arena, series) ? err : arena_error(arena);
}
