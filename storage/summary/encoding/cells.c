#include "storage/summary/encoding/cells.h"

#include "storage/summary/encoding/columns.h"

#include <inttypes.h>
#include <stdlib.h>

/* Most are differences that are 0, or repeat, while a sender keeps its pace. */
enum {
    COLUMN_COUNTS, /* of each series' cells */
    COLUMN_EARLIEST,
    COLUMN_LATEST,
    COLUMN_VALUE,
    COLUMN_EVENTS,
    COLUMN_PROFILES,
    COLUMN_START,
    COLUMN_END,
    COLUMN_DURATION,
    CELL_COLUMNS,
};

void cell_join(struct summary_cell *cell, const struct summary_cell *other)
{
    cell->earliest = MIN(cell->earliest, other->earliest);
    cell->latest = MAX(cell->latest, other->latest);
    cell->value = saturating_add(cell->value, other->value);
    cell->events += other->events;
    if (other->profiles) {
        cell->start = cell->profiles ? MIN(cell->start, other->start) : other->start;
        cell->end = cell->profiles ? MAX(cell->end, other->end) : other->end;
        cell->duration = saturating_add(cell->duration, other->duration);
        cell->profiles += other->profiles;
    }
    if (!cell->profiles)
        cell->start = cell->end = cell->earliest;
}

static __int128 length_of(const struct summary_cell *cell)
{
    return (__int128)cell->latest - cell->earliest + 1;
}

static int64_t prorate(int64_t amount, const struct summary_cell *cell,
                       const struct summary_cell *part)
{
    __int128 length = length_of(cell), before = (__int128)part->earliest - cell->earliest;
    __int128 until = before + length_of(part);
    return (int64_t)((amount * until + length / 2) / length -
                     (amount * before + length / 2) / length);
}

bool cell_clip(const struct summary_cell *cell, int64_t from, int64_t to, struct summary_cell *part)
{
    if (cell->latest < from || (cell->earliest >= to && to != INT64_MAX) || from >= to)
        return false;
    struct summary_cell whole = *cell;
    *part = whole;
    part->earliest = MAX(whole.earliest, from);
    part->latest = to == INT64_MAX ? whole.latest : MIN(whole.latest, to - 1);
    if (length_of(part) == length_of(&whole))
        return true;
    part->value = prorate(whole.value, &whole, part);
    part->events = prorate(whole.events, &whole, part);
    part->profiles = prorate(whole.profiles, &whole, part);
    part->duration = prorate(whole.duration, &whole, part);
    if (part->earliest > whole.earliest)
        part->start = MAX(whole.start, part->earliest);
    if (part->latest < whole.latest)
        part->end = MIN(whole.end, to);
    part->end = MAX(part->end, part->start);
    if (!part->profiles) {
        part->start = part->end = part->earliest;
        part->duration = 0;
    }
    return true;
}

double cell_share(const struct summary_cell *cell, const struct summary_cell *part)
{
    return (double)length_of(part) / (double)length_of(cell);
}

uint64_t cells_events(const cell_vector *cells)
{
    uint64_t events = 0;
    vector_each (cell, cells)
        events += (uint64_t)cell->events;
    return events;
}

static int compare_indices(const void *a, const void *b, void *cells)
{
    const struct summary_cell *x = (struct summary_cell *)cells + *(const uint32_t *)a;
    const struct summary_cell *y = (struct summary_cell *)cells + *(const uint32_t *)b;
    if (x->series != y->series)
        return x->series < y->series ? -1 : 1;
    return (x->earliest > y->earliest) - (x->earliest < y->earliest);
}

const uint32_t *cells_sort(struct arena *arena, cell_vector *cells)
{
    size_t count = cells->count;
    uint32_t *order = arena_array(arena, 2 * count + 1, sizeof(*order));
    struct summary_cell *sorted = arena_array(arena, count + 1, sizeof(*sorted));
    if (!order || !sorted)
        return NULL;
    uint32_t *places = order + count;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), compare_indices, cells->items);
    for (uint32_t i = 0; i < count; i++) {
        sorted[i] = cells->items[order[i]];
        places[order[i]] = i;
    }
    *cells = (cell_vector){sorted, count, count};
    return places;
}

static void add_cell(struct buffer *columns, const struct summary_cell *cell,
                     const struct summary_cell *previous)
{
    column_add_difference(&columns[COLUMN_EARLIEST], cell->earliest, previous->earliest);
    column_add_difference(&columns[COLUMN_LATEST], cell->latest, cell->earliest);
    column_add(&columns[COLUMN_VALUE], cell->value);
    column_add(&columns[COLUMN_EVENTS], cell->events);
    column_add(&columns[COLUMN_PROFILES], cell->profiles);
    column_add_difference(&columns[COLUMN_START], cell->start, cell->earliest);
    column_add_difference(&columns[COLUMN_END], cell->end, cell->start);
    column_add_difference(&columns[COLUMN_DURATION], cell->duration,
                          (uint64_t)cell->end - (uint64_t)cell->start);
}

struct error *cells_encode(struct arena *arena, const cell_vector *cells, struct text *series,
                           struct text *rest)
{
    u64_vector ids = {0};
    struct buffer columns[CELL_COLUMNS];
    for (size_t i = 0; i < CELL_COLUMNS; i++)
        columns[i] = (struct buffer){.arena = arena};
    const struct summary_cell *previous = &(struct summary_cell){0};
    for (size_t first = 0, end = 0; first < cells->count; first = end) {
        uint64_t id = cells->items[first].series;
        if (!vector_push(arena, &ids, id))
            return arena_error(arena);
        for (; end < cells->count && cells->items[end].series == id; end++) {
            add_cell(columns, &cells->items[end], previous);
            previous = &cells->items[end];
        }
        column_add(&columns[COLUMN_COUNTS], end - first);
    }
    struct error *err = ascending_pack(arena, &ids, series);
    return err ? err : columns_pack(columns, CELL_COLUMNS, rest);
}

struct error *cells_list_totals(struct arena *arena, const cell_vector *cells, struct text *totals)
{
    struct buffer json = {.arena = arena};
    buffer_append_string(&json, "[");
    for (size_t i = 0; i < cells->count;) {
        struct summary_cell sum = cells->items[i++];
        for (; i < cells->count && cells->items[i].series == sum.series &&
               slot_of(cells->items[i].earliest, HOUR) == slot_of(sum.earliest, HOUR);
             i++)
            cell_join(&sum, &cells->items[i]);
        int64_t first = slot_of(sum.earliest, SECOND), last = slot_of(sum.latest, SECOND);
        buffer_printf(&json,
                      "%s[%" PRIu64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "]",
                      json.size > 1 ? "," : "", sum.series, first, last + 1 - first, sum.profiles,
                      sum.events, sum.value);
    }
    buffer_append_string(&json, "]");
    *totals = buffer_text(&json);
    return buffer_error(&json);
}

static struct summary_cell next_cell(struct column_reader *columns, uint64_t series,
                                     int64_t previous)
{
    struct summary_cell cell = {.series = series};
    cell.earliest = (int64_t)column_next_difference(&columns[COLUMN_EARLIEST], previous);
    cell.latest = (int64_t)column_next_difference(&columns[COLUMN_LATEST], cell.earliest);
    cell.value = (int64_t)column_next(&columns[COLUMN_VALUE]);
    cell.events = (int64_t)column_next(&columns[COLUMN_EVENTS]);
    cell.profiles = (int64_t)column_next(&columns[COLUMN_PROFILES]);
    cell.start = (int64_t)column_next_difference(&columns[COLUMN_START], cell.earliest);
    cell.end = (int64_t)column_next_difference(&columns[COLUMN_END], cell.start);
    cell.duration = (int64_t)column_next_difference(&columns[COLUMN_DURATION],
                                                    (uint64_t)cell.end - (uint64_t)cell.start);
    return cell;
}

struct error *cells_decode(struct arena *arena, const u64_vector *series, struct text rest,
                           cell_vector *cells)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    struct column_reader columns[CELL_COLUMNS];
    struct error *err = columns_unpack(&scratch, rest, 0, CELL_COLUMNS, columns);
    if (err)
        return err;
    *cells = (cell_vector){0};
    int64_t previous = 0;
    vector_each (id, series) {
        for (uint64_t left = column_next(&columns[COLUMN_COUNTS]); left; left--) {
            struct summary_cell cell = next_cell(columns, *id, previous);
            if (columns[COLUMN_EARLIEST].overrun || cell.latest < cell.earliest ||
                (cell.value | cell.events | cell.profiles | cell.duration) < 0)
                return summary_damaged();
            if (!vector_push(arena, cells, cell))
                return arena_error(arena);
            previous = cell.earliest;
        }
    }
    return columns_finish(columns, CELL_COLUMNS);
}
