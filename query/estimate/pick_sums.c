#include "query/estimate/pick_sums.h"

#include "query/estimate/cell_filter.h"
#include "query/estimate/thinning.h"

#include <math.h>

/* What is scaled together: the picks of one sign, and perhaps of one series. */
struct stratum {
    long double exact;     /* from the cells */
    long double estimated; /* from the picks */
    long double excess;    /* of that sum, by rounding */
};

/* Equal picks all round the same way, which would cost a large total its last digit. */
static void add_estimated(struct stratum *stratum, long double value)
{
    long double corrected = value - stratum->excess, sum = stratum->estimated + corrected;
    stratum->excess = sum - stratum->estimated - corrected;
    stratum->estimated = sum;
}

/* The picks of one cell and group, before they are spread over its time. */
struct cell_sum {
    uint32_t cell, group;
    long double value;
};

struct summing {
    struct pick_sums_options options;
    struct arena arena;
    struct cell_filter cell_filter;
    struct map pairs;
    struct sum_writer writer;
    bool by_series; /* there are strata for each */
    struct stratum *strata;
    struct thinning thinning;

    /* Of the summary at hand. */
    const struct read_summary *summary;
    VECTOR(struct taken_cell) cells;
    struct map cell_sum_numbers;
    VECTOR(struct cell_sum) cell_sums;

    struct sum_error error;
};

static void summing_deinit(struct summing *summing)
{
    arena_deinit(&summing->arena);
}

/* False on failure. */
static bool take_cells(struct summing *summing, const struct read_summary *summary)
{
    bool is_left_out =
        summing->options.filter->skip_redundant && summary->stored.flags & SUMMARY_REDUNDANT;
    summing->summary = summary;
    summing->cells.count = 0;
    if (!vector_extend(&summing->arena, &summing->cells, summary->stored.cells.count))
        return false;
    for (size_t i = 0; !is_left_out && i < summing->cells.count; i++)
        summing->cells.items[i] =
            cell_filter_apply(&summing->cell_filter, &summary->stored.cells.items[i]);
    return true;
}

static bool is_negative(const struct summing *summing)
{
    return summing->summary->stored.flags & SUMMARY_NEGATIVE;
}

/* NULL if the cell's picks are exact as they are. */
static struct stratum *stratum_of(const struct summing *summing, const struct taken_cell *cell)
{
    const struct source_filter *filter = summing->options.filter;
    if (summing->summary->noise <= 0 && !cell->is_cut && cell->snapshot_count <= 1)
        return NULL;
    size_t series = summing->by_series ? (size_t)(cell->series - filter->series.items) : 0;
    return &summing->strata[2 * series + is_negative(summing)];
}

/* False on failure. */
static bool measure_strata(struct summing *summing, const struct reading *reading)
{
    long double derived = 0;
    vector_each (summary, &reading->summaries) {
        struct stratum *stratum;
        if (!take_cells(summing, summary))
            return false;
        vector_each (cell, &summing->cells) {
            if (cell->series && (stratum = stratum_of(summing, cell)))
                stratum->exact += cell->value;
            summing->thinning.whole += (double)cell->value;
            summing->thinning.most_noise =
                fmax(summing->thinning.most_noise, summary->noise * (double)cell->factor);
            if (!summary->is_history)
                derived += is_negative(summing) ? -cell->value : cell->value;
        }
        vector_each (pick, &summary->picks) {
            const struct taken_cell *cell = &summing->cells.items[pick->cell];
            if (cell->series && (stratum = stratum_of(summing, cell)))
                add_estimated(stratum, pick->weight * cell->factor);
        }
    }
    if (summing->options.derived_total && !summing->by_series)
        summing->strata->exact += *summing->options.derived_total - derived;
    return true;
}

static uint32_t group_of(const struct summing *summing, const struct taken_cell *cell, uint64_t set)
{
    const struct source_filter *filter = summing->options.filter;
    if (!filter->pairs)
        return cell->series->group;
    return map_get(&summing->pairs,
                   map_key(cell->series->series, set_aliases_resolve(filter->aliases, set)));
}

/* False on failure. */
static bool add_to_cell(struct summing *summing, uint32_t cell, uint32_t group, long double value)
{
    uint32_t *number = map_slot(&summing->arena, &summing->cell_sum_numbers, map_key(cell, group));
    if (!number || (*number == MAP_ABSENT && !vector_push(&summing->arena, &summing->cell_sums,
                                                          (struct cell_sum){cell, group, 0})))
        return false;
    *number = *number == MAP_ABSENT ? (uint32_t)summing->cell_sums.count - 1 : *number;
    summing->cell_sums.items[*number].value += value;
    return true;
}

/* `value` and `noise` have all their factors. False on failure. */
static bool add_pick(struct summing *summing, const struct summary_pick *pick, long double value,
                     double noise)
{
    const struct source_filter *filter = summing->options.filter;
    const struct source_grouping *grouping = summing->options.grouping;
    const struct taken_cell *cell = &summing->cells.items[pick->cell];
    uint64_t stack = read_stack_id(summing->summary, pick);
    uint32_t group = group_of(summing, cell, pick->set);
    bool passes = group != MAP_ABSENT && (!filter->stacks || id_set_has(filter->stacks, stack));
    sum_error_add(&summing->error, passes ? (double)value : 0, noise);
    if (!passes)
        return true;
    if (grouping->quantity != SOURCE_VALUES)
        value = grouping->by_stack ? 1
                : cell->value > 0  ? value / cell->value * cell->part.events
                                   : 0;
    else if (is_negative(summing))
        value = -value;
    return grouping->by_stack ? sum_writer_add(&summing->writer, group, stack, value)
                              : add_to_cell(summing, pick->cell, group, value);
}

/* False on failure. */
static bool add_picks(struct summing *summing)
{
    vector_each (pick, &summing->summary->picks) {
        const struct taken_cell *cell = &summing->cells.items[pick->cell];
        if (!cell->series || cell->factor <= 0)
            continue;
        const struct stratum *stratum = stratum_of(summing, cell);
        long double value = pick->weight * cell->factor;
        if (stratum)
            value *= stratum->exact / stratum->estimated;
        double noise = summing->summary->noise * (double)cell->factor +
                       cut_noise(&summing->summary->stored.cells.items[pick->cell], cell);
        if (!add_pick(summing, pick, value, noise))
            return false;
    }
    /* What has a total but no pick counts with no stack and no attributes. */
    for (uint32_t i = 0; i < summing->cells.count; i++) {
        const struct taken_cell *cell = &summing->cells.items[i];
        const struct stratum *stratum = cell->value > 0 ? stratum_of(summing, cell) : NULL;
        if (stratum && stratum->estimated <= 0 &&
            !add_pick(summing, &(struct summary_pick){.cell = i}, cell->value,
                      (double)stratum->exact))
            return false;
    }
    return true;
}

/* False on failure. */
static bool add_summary(struct summing *summing, const struct read_summary *summary)
{
    if (!take_cells(summing, summary) || !add_picks(summing))
        return false;
    struct estimation *estimation = summing->options.filter->estimation;
    vector_each (cell, &summing->cells) {
        estimation->used_history |= summary->is_history && cell->series;
        estimation->cut_history |= summary->is_history && cell->series && cell->is_cut;
    }
    vector_each (sum, &summing->cell_sums)
        if (!sum_writer_spread(&summing->writer, &summing->cells.items[sum->cell], sum->group,
                               sum->value))
            return false;
    summing->cell_sums.count = 0;
    map_clear(&summing->arena, &summing->cell_sum_numbers);
    return true;
}

/* False on failure. */
static bool prepare(struct summing *summing)
{
    const struct source_filter *filter = summing->options.filter;
    size_t strata = 2 * (summing->by_series ? filter->series.count : 1);
    if (!cell_filter_init(&summing->cell_filter, &summing->arena, filter) ||
        !(summing->strata = arena_array(&summing->arena, strata + 1, sizeof(struct stratum))))
        return false;
    for (size_t i = 0; filter->pairs && i < filter->pairs->count; i++) {
        const struct source_choice *pair = &filter->pairs->items[i];
        if (!map_put(&summing->arena, &summing->pairs, map_key(pair->series, pair->set),
                     pair->group))
            return false;
    }
    return true;
}

struct error *reading_sum(const struct reading *reading, struct arena *arena,
                          struct pick_sums_options options, sum_vector *sums)
{
    /* Scaling each series by itself would shift frames against each other. Without stacks it makes
     * what a series' own attributes decide exact. */
    SCOPED(summing_deinit)
    struct summing summing = {
        .options = options,
        .arena.budget = arena->budget,
        .writer = {.arena = arena, .grouping = options.grouping, .sums = sums},
        .by_series = !options.grouping->by_stack && !options.filter->stacks};
    bool ok = prepare(&summing) && measure_strata(&summing, reading);
    if (ok && reading->stands_for_samples && options.grouping->by_stack &&
        options.grouping->quantity == SOURCE_VALUES)
        ok = sums_thin(&summing.arena, sums, summing.thinning, &summing.error);
    for (size_t i = 0; ok && i < reading->summaries.count; i++)
        ok = add_summary(&summing, &reading->summaries.items[i]);
    if (!ok)
        return arena_error(summing.arena.failure ? &summing.arena : arena);
    if (options.grouping->quantity == SOURCE_VALUES)
        sum_error_tell(&summing.error, sums, options.filter->estimation);
    return NULL;
}

static struct error *visit_pairs(struct summing *summing, bool *has_picks, pair_visit_fn *visit,
                                 void *context, bool *stop)
{
    const struct source_filter *filter = summing->options.filter;
    const struct read_summary *summary = summing->summary;
    struct error *err = NULL;
    for (size_t i = 0; !err && !*stop && i < summary->picks.count; i++) {
        const struct summary_pick *pick = &summary->picks.items[i];
        const struct source_choice *series = summing->cells.items[pick->cell].series;
        if (!series)
            continue;
        has_picks[series - filter->series.items] = true;
        uint32_t *seen =
            map_slot(&summing->arena, &summing->pairs, map_key(series->series, pick->set));
        if (!seen)
            return arena_error(&summing->arena);
        if (*seen == MAP_ABSENT)
            err = visit(context, series->series, pick->set, stop);
        *seen = 0;
    }
    return err;
}

struct error *reading_find_pairs(const struct reading *reading, struct arena *arena,
                                 const struct source_filter *filter, pair_visit_fn *visit,
                                 void *context)
{
    SCOPED(summing_deinit)
    struct summing summing = {.options.filter = filter, .arena.budget = arena->budget};
    size_t count = filter->series.count;
    bool *has_cells = arena_array(&summing.arena, 2 * count + 1, sizeof(bool)), stop = false;
    if (!has_cells || !cell_filter_init(&summing.cell_filter, &summing.arena, filter))
        return arena_error(&summing.arena);
    bool *has_picks = has_cells + count;
    struct error *err;
    vector_each (summary, &reading->summaries) {
        if (!take_cells(&summing, summary))
            return arena_error(&summing.arena);
        vector_each (cell, &summing.cells)
            if (cell->series)
                has_cells[cell->series - filter->series.items] = true;
        if ((err = visit_pairs(&summing, has_picks, visit, context, &stop)))
            return err;
    }
    for (size_t i = 0; !stop && i < count; i++)
        if (has_cells[i] && !has_picks[i] &&
            (err = visit(context, filter->series.items[i].series, 0, &stop)))
            return err;
    return NULL;
}
