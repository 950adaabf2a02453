/* Two top tables side by side, and whether chance could explain their differences. */
#include "query/comparison/exposure.h"
#include "query/comparison/gate.h"
#include "query/comparison/replicates.h"
#include "query/reports/diff_rows.h"

#include <math.h>
#include <stdlib.h>

/* About the most that is read of a side to learn its spread: exactly, and for an estimate. */
#define SPREAD_SAMPLES 400000
#define SPREAD_SAMPLES_OF_ESTIMATE 16000
#define SPREAD_PROFILES 4096
#define MOST_REPLICATES 64
#define MOST_REPLICATES_OF_ESTIMATE 12

struct comparison {
    struct session *session;
    struct query_options options; /* with no limit */
    struct diff *diff;
    struct diff_rows rows;
    enum side side; /* whose replicates are being read */
    struct compared_row whole;
    bool has_both;        /* sides have profiles, so that changes can be tested */
    bool exceeds_margins; /* some change may */
    struct test test;
    struct gate gate;

    struct sorter sorted; /* the scaled rows */
    struct text *values;  /* of the one that is visited */
    size_t left;          /* to visit */
    diff_row_fn *visit;
    void *context;
};

static void comparison_deinit(struct comparison *comparison)
{
    diff_rows_deinit(&comparison->rows);
    sorter_deinit(&comparison->sorted);
}

/* Estimates how many independent samples a finished plan's total rests on. */
static struct error *count_samples(struct plan *plan, struct evidence *evidence)
{
    struct arena *arena = &plan->session->arena;
    struct numbering quanta = {0}; /* a member's group is what one of its samples is worth */
    bool has_quanta = true;
    vector_each (member, &plan->members) {
        const struct candidate *candidate = member->candidate;
        int64_t quantum = series_quantum(candidate->series);
        uint64_t worth = (uint64_t)saturating_multiply(quantum, candidate->weight);
        if ((member->group = numbering_add(arena, &quanta, worth)) == ID_ABSENT)
            return arena_error(arena);
        has_quanta &= quantum != 0;
    }
    sum_vector sums, events = {0};
    struct error *err;
    if ((err = plan_sum(plan, &(struct source_grouping){0}, &sums)) ||
        (!has_quanta &&
         (err = plan_sum(plan, &(struct source_grouping){.quantity = SOURCE_EVENTS}, &events))))
        return err;

    double count = 0, total = 0;
    vector_each (sum, &sums) {
        assert(sum->group < quanta.ids.count && quanta.ids.items);
        double value = (double)sum->value / (double)plan->divisor;
        total += value;
        if (has_quanta && value)
            count += value / (double)quanta.ids.items[sum->group];
    }
    vector_each (sum, &events)
        count += (double)sum->value;
    /* A filter on frames is taken to keep the same share of the samples as of the total. */
    evidence->samples = total > 0 ? count * (double)plan->summary->total / total : 0;
    evidence->is_counted = has_quanta;
    return NULL;
}

static struct error *end_source(struct comparison *comparison, const struct plan *plan,
                                struct diff_source source)
{
    compared_row_add(&comparison->whole, source, 0, plan->summary->total);
    return diff_rows_end_source(&comparison->rows, source);
}

static struct error *add_side(struct comparison *comparison, struct plan *plan, enum side side)
{
    struct error *err;
    if ((err = diff_rows_add(&comparison->rows, plan)) ||
        (err = end_source(comparison, plan, (struct diff_source){.side = side})))
        return err;
    return count_samples(plan, &comparison->test.sides[side]);
}

static double scale_of(const struct comparison *comparison, enum side side)
{
    return side == SIDE_BASE ? comparison->diff->scaling.scale : 1;
}

/* What a replicate's values are in proportion to. */
static enum per measure_of_replicates(const struct comparison *comparison)
{
    enum per per = comparison->diff->scaling.per;
    return per == PER_SECOND || per == PER_SHARE ? per : PER_PROFILE;
}

static struct error *add_replicate(void *context, struct plan *plan)
{
    struct comparison *comparison = context;
    enum side side = comparison->side;
    struct diff_source source = {side, .is_replicate = true, .scale = scale_of(comparison, side)};
    struct error *err;
    if ((err = diff_rows_add(&comparison->rows, plan)) ||
        (err = plan_exposure(plan, measure_of_replicates(comparison), &source.exposure)))
        return err;
    if (source.exposure > 0) {
        comparison->test.sides[side].replicates++;
        comparison->test.sides[side].replicated += source.exposure;
    }
    return end_source(comparison, plan, source);
}

static struct error *weigh_side(struct comparison *comparison, struct plan *plan, enum side side)
{
    const struct summary *summary = plan->summary;
    struct evidence *evidence = &comparison->test.sides[side];
    enum per per = comparison->diff->scaling.per;
    struct error *err = plan_exposure(plan, measure_of_replicates(comparison), &evidence->exposure);
    if (err)
        return err;
    evidence->total = scale_of(comparison, side) * (double)summary->total;
    evidence->margin = fabs(evidence->total) * summary->margin / 100;
    /* A sum varies more the longer it runs, and a rate less. */
    evidence->weight = per == PER_SHARE   ? (double)summary->profiles
                       : per == PER_TOTAL ? 1 / evidence->exposure
                                          : evidence->exposure;
    return NULL;
}

static struct error *learn_spread(struct comparison *comparison, struct plan *plan, enum side side)
{
    const struct summary *summary = plan->summary;
    const struct evidence *evidence = &comparison->test.sides[side];
    double budget = summary->margin ? SPREAD_SAMPLES_OF_ESTIMATE : SPREAD_SAMPLES;
    double fraction = fmin(budget / fmax(evidence->samples, 1),
                           SPREAD_PROFILES / fmax((double)summary->profiles, 1));
    comparison->side = side;
    struct replicate_limits limits = {
        summary->margin ? MOST_REPLICATES_OF_ESTIMATE : MOST_REPLICATES, fmin(fraction, 1)};
    return plan_visit_replicates(plan, limits, add_replicate, comparison);
}

/* What percentage points are of. */
static double scaled_base(const struct diff *diff)
{
    return fabs(diff->scaling.scale * (double)diff->base.whole);
}

/* Scales the base, and works out the points. */
static void scale_row(const struct diff *diff, struct compared_row *compared)
{
    struct diff_row *row = &compared->row;
    long double scale = diff->scaling.scale;
    double whole = scaled_base(diff);
    int64_t *values[] = {row->self, row->total};
    double *points[] = {&row->self_points, &row->total_points};
    for (int i = 0; i < 2; i++) {
        double *shown = compared->contrasts[i].values;
        long double base = fminl(fmaxl(scale * values[i][SIDE_BASE], INT64_MIN), INT64_MAX);
        values[i][SIDE_BASE] = (int64_t)roundl(base);
        shown[SIDE_MAIN] = (double)values[i][SIDE_MAIN];
        shown[SIDE_BASE] = (double)values[i][SIDE_BASE];
        *points[i] = whole ? 100 * (shown[SIDE_MAIN] - shown[SIDE_BASE]) / whole : 0;
    }
}

static struct error *check_margins(void *context, struct compared_row *row)
{
    struct comparison *comparison = context;
    struct compared_row scaled = *row;
    scale_row(comparison->diff, &scaled);
    for (int i = 0; i < 2; i++) {
        const double *values = scaled.contrasts[i].values;
        comparison->exceeds_margins |=
            test_exceeds_margins(&comparison->test, values[SIDE_MAIN] - values[SIDE_BASE]);
    }
    return NULL;
}

/* The spread is slow to learn, and of no use where the margins explain every change. */
static struct error *weigh_sides(struct comparison *comparison, struct plan plans[SIDE_COUNT])
{
    struct error *err = NULL;
    for (enum side side = 0; !err && side < SIDE_COUNT; side++)
        err = weigh_side(comparison, &plans[side], side);
    comparison->exceeds_margins =
        !comparison->diff->summary.margin && !comparison->diff->base.margin;
    if (!err && !comparison->exceeds_margins &&
        !(err = check_margins(comparison, &comparison->whole)))
        err = diff_rows_visit(&comparison->rows, check_margins, comparison);
    for (enum side side = 0; !err && comparison->exceeds_margins && side < SIDE_COUNT; side++)
        err = learn_spread(comparison, &plans[side], side);
    return err;
}

/* Scales a row, learns from it, and files it by the size of its change. */
static struct error *sort_row(void *context, struct compared_row *compared)
{
    struct comparison *comparison = context;
    const struct query_options *options = &comparison->options;
    struct sorter *sorted = &comparison->sorted;
    struct diff_row *row = &compared->row;
    scale_row(comparison->diff, compared);
    if (comparison->has_both)
        test_learn(&comparison->test, &compared->contrasts[0]);
    for (int i = 0; i < 2; i++) {
        const int64_t *values = i ^ options->sort_by_total ? row->total : row->self;
        sorter_put_number(
            sorted, ~((uint64_t)MAX(values[0], values[1]) - (uint64_t)MIN(values[0], values[1])));
    }
    sorter_put_text(sorted, row->frame.name);
    sorter_put_texts(sorted, row->values, options->by.count);
    sorter_put_bytes(sorted, compared, sizeof(*compared));
    return sorter_add(sorted);
}

static struct compared_row take_row(struct comparison *comparison, struct text key)
{
    struct compared_row compared;
    size_t keys = comparison->options.by.count;
    sorter_take_number(&key);
    sorter_take_number(&key);
    sorter_take_text(&key);
    sorter_take_texts(&key, comparison->values, keys);
    sorter_take_bytes(&key, &compared, sizeof(compared));
    compared.row.values = keys ? comparison->values : NULL;
    return compared;
}

static bool has_gate(const struct comparison *comparison)
{
    return comparison->options.fail_over >= 0;
}

/* Marks the row if it is significant. */
static void score_row(const struct comparison *comparison, struct compared_row *compared,
                      struct gate_scores scores[2])
{
    const struct test *test = &comparison->test;
    double allowed = comparison->options.fail_over / 100 * scaled_base(comparison->diff);
    scores[0] = scores[1] = (struct gate_scores){0};
    for (int i = 0; comparison->has_both && i < 2; i++) {
        const struct contrast *contrast = &compared->contrasts[i];
        const double *values = contrast->values;
        scores[i].score = test_score(test, contrast, values[SIDE_MAIN] - values[SIDE_BASE]);
        scores[i].allowed = has_gate(comparison) && (values[SIDE_MAIN] || values[SIDE_BASE])
                                ? test_score(test, contrast, allowed)
                                : INFINITY;
        compared->row.significant |= scores[i].score > SIGNIFICANT_SCORE;
    }
}

static struct error *weigh_row(void *context, struct text key)
{
    struct comparison *comparison = context;
    struct compared_row compared = take_row(comparison, key);
    struct gate_scores scores[2];
    score_row(comparison, &compared, scores);
    return gate_weigh(&comparison->gate, scores);
}

static struct error *judge_row(void *context, struct text key)
{
    struct comparison *comparison = context;
    struct compared_row compared = take_row(comparison, key);
    struct gate_scores scores[2];
    score_row(comparison, &compared, scores);
    if (has_gate(comparison))
        gate_judge_row(&comparison->gate, scores, &compared.row);
    if (!comparison->left)
        return NULL;
    comparison->left--;
    struct error *err = diff_rows_describe(&comparison->rows, &compared);
    return err ? err : comparison->visit(comparison->context, &compared.row);
}

static struct error *judge(struct comparison *comparison)
{
    struct diff *diff = comparison->diff;
    struct gate *gate = &comparison->gate;
    struct gate_scores scores[2];
    struct error *err = diff_rows_visit(&comparison->rows, sort_row, comparison);
    if (err)
        return err;
    diff->row_count = comparison->sorted.count;
    scale_row(diff, &comparison->whole);
    score_row(comparison, &comparison->whole, scores);
    diff->whole = comparison->whole.row;
    if (!has_gate(comparison))
        return sorter_visit(&comparison->sorted, judge_row, comparison);

    gate_init(gate, &comparison->session->arena, comparison->options.fail_over);
    for (int column = 0; column < 2; column++) {
        if ((err = sorter_visit(&comparison->sorted, weigh_row, comparison)) ||
            (err = gate_weigh(gate, scores)))
            return err;
        gate_set_bound(gate);
    }
    err = sorter_visit(&comparison->sorted, judge_row, comparison);
    return err ? err : gate_finish(gate, scores, comparison->session->query->arena, diff);
}

struct error *query_diff(const struct query *query, const struct query_options *options,
                         struct diff *diff, diff_row_fn *visit, void *context)
{
    *diff = (struct diff){0};
    SCOPED(session_end) struct session session;
    struct plan plans[SIDE_COUNT];
    struct selection selections[SIDE_COUNT];
    struct summary *summaries[] = {&diff->summary, &diff->base};
    struct error *err = session_begin(&session, query);
    if (err)
        return err;

    SCOPED(comparison_deinit)
    struct comparison comparison = {&session,
                                    *options,
                                    diff,
                                    .whole.row.frame.name = TEXT("the whole"),
                                    .left = options->limit ?: SIZE_MAX,
                                    .visit = visit,
                                    .context = context};
    size_t keys = options->by.count;
    comparison.options.limit = 0;
    diff_rows_init(&comparison.rows, &session, &comparison.options);
    sorter_init(&comparison.sorted, session_spool_options(&session, 1),
                has_gate(&comparison) ? 0 : options->limit);
    if (!(comparison.values = arena_array(&session.arena, keys, sizeof(*comparison.values))))
        return session_error(&session);
    if ((err = plan_init_sides(plans, &session, options, options->normalize, selections,
                               summaries)) ||
        (err = add_side(&comparison, &plans[SIDE_MAIN], SIDE_MAIN)) ||
        (err = add_side(&comparison, &plans[SIDE_BASE], SIDE_BASE)) ||
        (err = exposure_choose_scale(plans, options, &diff->scaling)))
        return err;

    comparison.test.of_shares = diff->scaling.per == PER_SHARE;
    comparison.has_both = diff->summary.profiles && diff->base.profiles &&
                          plans[SIDE_MAIN].members.count && plans[SIDE_BASE].members.count;
    err = comparison.has_both ? weigh_sides(&comparison, plans) : NULL;
    return err ? err : judge(&comparison);
}
