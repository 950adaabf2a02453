#include "query/estimate/cell_filter.h"

#include <math.h>

/* A timeline whose step is so much finer than a cell gets a comb, rather than millions of rows. */
#define MOST_BUCKETS_OF_CELL 360

bool cell_filter_init(struct cell_filter *cell_filter, struct arena *arena,
                      const struct source_filter *filter)
{
    *cell_filter = (struct cell_filter){.filter = filter};
    vector_each (choice, &filter->series)
        if (numbering_add(arena, &cell_filter->series, choice->series) == ID_ABSENT)
            return false;
    return true;
}

bool cell_filter_may_take(const struct cell_filter *cell_filter,
                          const struct stored_summary *summary)
{
    if (cell_filter->filter->skip_redundant && summary->flags & SUMMARY_REDUNDANT)
        return false;
    vector_each (id, &summary->series)
        if (numbering_find(&cell_filter->series, *id) != ID_ABSENT)
            return true;
    return false;
}

int64_t cell_profile_time(const struct summary_cell *cell, int64_t index)
{
    if (!index || cell->profiles < 2)
        return cell->start;
    __int128 reach = MAX((__int128)cell->end - cell->duration / cell->profiles - cell->start, 0);
    return saturate(cell->start + reach * index / (cell->profiles - 1));
}

static size_t snapshots_before(const snapshot_weights *weights, uint64_t series, int64_t time)
{
    return time == INT64_MIN ? snapshot_weights_up_to(weights, series - 1, INT64_MAX)
                             : snapshot_weights_up_to(weights, series, time - 1);
}

/* A cell without profiles of its own has negative values, or the later events of a profile. */
static void take_snapshots(const struct source_filter *filter, const struct summary_cell *cell,
                           struct taken_cell *taken)
{
    const snapshot_weights *weights = filter->snapshots;
    int64_t last = cell->profiles ? cell_profile_time(cell, cell->profiles - 1) : cell->latest;
    /* Without timestamps, its bounds are exactly the times of its profiles. */
    last =
        cell->start == cell->earliest && cell->latest <= cell->end ? MAX(last, cell->latest) : last;
    size_t first = snapshots_before(weights, cell->series, cell->start);
    size_t end = snapshot_weights_up_to(weights, cell->series, last);
    if (!cell->profiles && first == end && first &&
        weights->items[first - 1].series == cell->series)
        first--;
    size_t count = cell->profiles ? (size_t)cell->profiles : end - first;
    for (; first < end && !filter_has_time(filter, weights->items[first].time); first++)
        continue;
    for (; first < end && !filter_has_time(filter, weights->items[end - 1].time); end--)
        continue;
    taken->part = *cell;
    taken->snapshots = weights->items + first;
    taken->snapshot_count = end - first;
    taken->is_cut = end - first < count;
    long double sum = 0;
    for (size_t i = first; i < end; i++)
        sum += weights->items[i].weight;
    /* Profiles with one time share a weight. */
    bool is_one_time = cell->start == last;
    taken->factor = first == end ? 0 : is_one_time ? sum : sum / MAX(count, end - first);
    taken->is_cut &= !is_one_time;
    taken->value = taken->factor * cell->value;
}

struct taken_cell cell_filter_apply(const struct cell_filter *cell_filter,
                                    const struct summary_cell *cell)
{
    const struct source_filter *filter = cell_filter->filter;
    struct taken_cell taken = {0};
    uint32_t number = numbering_find(&cell_filter->series, cell->series);
    if (number == ID_ABSENT)
        return taken;
    if (filter->snapshots) {
        take_snapshots(filter, cell, &taken);
        if (!taken.snapshot_count)
            return taken;
    } else {
        if (!cell_clip(cell, filter->from, filter->to, &taken.part))
            return taken;
        taken.is_cut = taken.part.earliest > cell->earliest || taken.part.latest < cell->latest;
        taken.factor = taken.is_cut ? cell_share(cell, &taken.part) : 1;
        taken.value = taken.part.value;
    }
    taken.series = &filter->series.items[number];
    taken.factor *= taken.series->weight;
    taken.value *= taken.series->weight;
    return taken;
}

double cut_noise(const struct summary_cell *cell, const struct taken_cell *taken)
{
    if (!taken->is_cut || !cell->events)
        return 0;
    return (double)cell->value / (double)cell->events *
           (taken->snapshot_count ? (double)taken->factor : (double)taken->series->weight);
}

bool sum_writer_add(struct sum_writer *writer, uint32_t group, uint64_t key, long double value)
{
    value += writer->owed;
    int64_t whole = fabsl(value) < 0x1p63L - 1 ? llroundl(value)
                    : value < 0                ? INT64_MIN
                                               : INT64_MAX;
    writer->owed = fabsl(value - whole) < 1 ? value - whole : 0;
    if (writer->sums->count) {
        struct source_sum *last = vector_last(writer->sums);
        if (last->key == key && last->group == group) {
            last->value = saturating_add(last->value, whole);
            return true;
        }
    }
    return !whole ||
           vector_push(writer->arena, writer->sums, (struct source_sum){key, whole, group});
}

static int64_t bucket_of(const struct source_grouping *grouping, __int128 time)
{
    return slot_of(saturate(time - grouping->origin), grouping->step);
}

static bool spread_over_snapshots(struct sum_writer *writer, const struct taken_cell *cell,
                                  uint32_t group, long double value)
{
    long double sum = 0;
    for (size_t i = 0; i < cell->snapshot_count; i++)
        sum += cell->snapshots[i].weight;
    for (size_t i = 0; sum > 0 && i < cell->snapshot_count; i++) {
        const struct snapshot_weight *snapshot = &cell->snapshots[i];
        if (!sum_writer_add(writer, group, (uint64_t)bucket_of(writer->grouping, snapshot->time),
                            value * snapshot->weight / sum))
            return false;
    }
    return true;
}

bool sum_writer_splits(const struct sum_writer *writer, const struct taken_cell *cell)
{
    return writer->sums && writer->grouping->step && !cell->snapshot_count &&
           bucket_of(writer->grouping, cell->part.earliest) !=
               bucket_of(writer->grouping, cell->part.latest);
}

bool sum_writer_spread(struct sum_writer *writer, const struct taken_cell *cell, uint32_t group,
                       long double value)
{
    const struct source_grouping *grouping = writer->grouping;
    if (!grouping->step)
        return sum_writer_add(writer, group, 0, value);
    if (cell->snapshot_count)
        return spread_over_snapshots(writer, cell, group, value);
    __int128 from = cell->part.earliest, to = (__int128)cell->part.latest + 1, length = to - from;
    __int128 least =
        length / grouping->step > MOST_BUCKETS_OF_CELL ? length / MOST_BUCKETS_OF_CELL : 1;
    while (from < to) {
        int64_t bucket = bucket_of(grouping, from);
        __int128 end = grouping->origin + ((__int128)bucket + 1) * grouping->step;
        end = MIN(MAX(end, from + least), to);
        if (!sum_writer_add(writer, group, (uint64_t)bucket,
                            end - from == length ? value : value * (end - from) / length))
            return false;
        from = end;
    }
    return true;
}

bool sum_writer_add_cell(struct sum_writer *writer, const struct taken_cell *cell, bool is_negative)
{
    enum source_quantity quantity = writer->grouping->quantity;
    long double value = quantity == SOURCE_EVENTS ? cell->part.events
                        : is_negative             ? -cell->value
                                                  : cell->value;
    return sum_writer_spread(writer, cell, cell->series->group, value);
}

void sum_error_add(struct sum_error *error, double value, double noise)
{
    error->variance += fabs(value) * noise;
    error->noise = fmax(error->noise, noise);
}

void sum_error_tell(const struct sum_error *error, const sum_vector *sums,
                    struct estimation *estimation)
{
    double total = 0;
    vector_each (sum, sums)
        total += fabs((double)sum->value);
    if (error->noise <= 0)
        return;
    estimation->last_error = *error;
    estimation->margin = fmax(estimation->margin, sum_error_margin(error, total));
}
