/* Two top tables side by side, and whether sampling alone could explain their differences. */
#include "query/reports/top.h"

#include <math.h>
#include <stdlib.h>

/* In standard errors. Among hundreds of functions, a smaller one would be passed by chance. */
#define NOISE_BOUND 3.5

/* How much of a series' raw values one sample stands for, or 0 if that is unknown. */
static int64_t quantum_of(const struct series_entry *series)
{
    if (series_counts_ticks(series))
        return 1;
    bool same_unit =
        text_equal(series->type.period_unit, series->type.sample_unit) ||
        (series->measure.nanoseconds == 1 && text_is(series->type.period_unit, "nanoseconds"));
    return same_unit && series->period > 1 ? series->period : 0;
}

/* Estimates how many independent samples a finished plan's total rests on. */
static struct error *count_samples(struct plan *plan, double *samples)
{
    bool has_quanta = true;
    vector_each (member, &plan->members) {
        member->group = (uint32_t)(member->candidate - plan->candidates.items);
        has_quanta &= quantum_of(member->candidate->series) != 0;
    }
    sum_vector sums, events = {0};
    struct error *err;
    if ((err = plan_sum(plan, &(struct source_grouping){0}, &sums)) ||
        (!has_quanta &&
         (err = plan_sum(plan, &(struct source_grouping){.quantity = SOURCE_EVENTS}, &events))))
        return err;

    double count = 0, total = 0;
    vector_each (sum, &sums) {
        const struct candidate *candidate = &plan->candidates.items[sum->group];
        double weight = (double)(plan->summary->averaged ? plan->divisor : candidate->weight);
        total += (double)sum->value / (double)plan->divisor;
        if (has_quanta)
            count += (double)sum->value / weight / (double)quantum_of(candidate->series);
    }
    vector_each (sum, &events)
        count += (double)sum->value;
    /* Filters on frames take their share of the samples. */
    *samples = total > 0 ? count * (double)plan->summary->total / total : 0;
    return NULL;
}

static struct hash key_of(const struct top_row *row, size_t keys)
{
    struct hash hash = hash_text(row->frame.name);
    for (size_t i = 0; i < keys; i++)
        hash = hash_extend(hash, row->values[i]);
    return hash;
}

static struct error *join(struct session *session, const struct top tops[SIDE_COUNT], size_t keys,
                          struct diff *diff)
{
    struct map numbers = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        vector_each (row, &tops[side].rows) {
            uint32_t *slot = map_slot(&session->arena, &numbers, key_of(row, keys));
            struct diff_row first = {.frame = row->frame, .values = row->values};
            if (!slot ||
                (*slot == MAP_ABSENT && !vector_push(session->query->arena, &diff->rows, first)))
                return session_error(session);
            if (*slot == MAP_ABSENT)
                *slot = (uint32_t)diff->rows.count - 1;
            diff->rows.items[*slot].self[side] = row->self;
            diff->rows.items[*slot].total[side] = row->total;
        }
    }
    return NULL;
}

struct comparison {
    double totals[SIDE_COUNT], samples[SIDE_COUNT];
};

/* A test of two proportions. */
static void compare_shares(const struct comparison *comparison, const int64_t values[SIDE_COUNT],
                           double *points, double *noise)
{
    const double *samples = comparison->samples;
    double shares[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++)
        shares[side] =
            comparison->totals[side] ? (double)values[side] / comparison->totals[side] : 0;
    *points = 100 * (shares[SIDE_MAIN] - shares[SIDE_BASE]);
    *noise = 100;
    if (samples[0] > 0 && samples[1] > 0) {
        double pooled =
            (shares[0] * samples[0] + shares[1] * samples[1]) / (samples[0] + samples[1]);
        double variance = pooled * (1 - pooled) * (1 / samples[0] + 1 / samples[1]);
        *noise = 100 * NOISE_BOUND * sqrt(fmax(variance, 0));
    }
}

static int64_t scale_base(const struct comparison *comparison, int64_t value)
{
    const double *totals = comparison->totals;
    long double scaled = (long double)value * totals[SIDE_MAIN] / totals[SIDE_BASE];
    return saturate((__int128)roundl(scaled));
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct diff_row *x = a, *y = b;
    const struct query_options *options = context;
    for (int i = 0; i < 2; i++) {
        bool by_total = i ^ options->sort_by_total;
        const int64_t *p = by_total ? x->total : x->self, *q = by_total ? y->total : y->self;
        double first = fabs((double)p[0] - (double)p[1]),
               second = fabs((double)q[0] - (double)q[1]);
        if (first != second)
            return first > second ? -1 : 1;
    }
    return top_compare_names(x->frame.name, y->frame.name, x->values, y->values, options->by.count);
}

static struct error *judge(struct arena *arena, double allowed, struct diff *diff)
{
    if (diff->summary.empty || diff->base.empty) {
        diff->failure = diff->summary.empty ? "there is nothing to compare: the selection is empty"
                                            : "there is nothing to compare: the base is empty";
        return NULL;
    }
    const struct diff_row *worst = NULL;
    double most = allowed;
    size_t count = 0;
    bool worst_in_self = false;
    vector_each (row, &diff->rows) {
        double self = row->self_points > row->self_noise ? row->self_points : 0;
        double total = row->total_points > row->total_noise ? row->total_points : 0;
        count += self > allowed || total > allowed;
        /* Its callers grow with a function, so one that grew by itself is the one to name. */
        bool in_self = self > allowed;
        double points = in_self ? self : total;
        if (points > allowed && (in_self != worst_in_self ? in_self : points > most))
            worst = row, most = points, worst_in_self = in_self;
    }
    if (!worst)
        return NULL;
    struct text name = text_truncate(worst->values ? worst->values[0] : worst->frame.name, 200);
    diff->failure = arena_printf(
        arena, "the %s share of %.*s grew by %.2f percentage points; %zu %s by more than %g",
        worst_in_self ? "self" : "total", TEXT_ARGS(name), most, count,
        count == 1 ? "row grew" : "rows grew", allowed);
    return diff->failure ? NULL : arena_error(arena);
}

struct error *query_diff(const struct query *query, const struct query_options *options,
                         struct diff *diff)
{
    *diff = (struct diff){0};
    SCOPED(session_end) struct session session;
    struct plan plans[SIDE_COUNT];
    struct selection selections[SIDE_COUNT];
    struct summary *summaries[] = {&diff->summary, &diff->base};
    struct top tops[SIDE_COUNT] = {0};
    struct comparison comparison = {0};
    struct query_options unlimited = *options;
    unlimited.limit = 0;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err =
             plan_init_sides(plans, &session, options, options->normalize, selections, summaries)))
        return err;
    for (int side = 0; side < SIDE_COUNT; side++) {
        if ((err = top_of_plan(&plans[side], &unlimited, &tops[side])) ||
            (err = count_samples(&plans[side], &comparison.samples[side])))
            return err;
        comparison.totals[side] = (double)summaries[side]->total;
    }
    if ((err = join(&session, tops, options->by.count, diff)))
        return err;

    vector_each (row, &diff->rows) {
        compare_shares(&comparison, row->self, &row->self_points, &row->self_noise);
        compare_shares(&comparison, row->total, &row->total_points, &row->total_noise);
        if (options->normalize && diff->summary.total && diff->base.total) {
            row->self[SIDE_BASE] = scale_base(&comparison, row->self[SIDE_BASE]);
            row->total[SIDE_BASE] = scale_base(&comparison, row->total[SIDE_BASE]);
        }
    }
    if ((diff->row_count = diff->rows.count))
        qsort_r(diff->rows.items, diff->rows.count, sizeof(*diff->rows.items), compare_rows,
                &unlimited);
    err = options->fail_over >= 0 ? judge(query->arena, options->fail_over, diff) : NULL;
    if (options->limit)
        diff->rows.count = MIN(diff->rows.count, options->limit);
    return err;
}
