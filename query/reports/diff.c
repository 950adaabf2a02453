/* Two top tables side by side, and whether chance could explain their differences. */
#include "query/reports/exposure.h"
#include "query/reports/gate.h"
#include "query/reports/replicates.h"
#include "query/reports/significance.h"
#include "query/reports/top.h"

#include <math.h>
#include <stdlib.h>

/* About the most that is read of a side to learn its spread: exactly, and for an estimate. */
#define SPREAD_SAMPLES 400000
#define SPREAD_SAMPLES_OF_ESTIMATE 40000
#define SPREAD_PROFILES 4096
#define MOST_REPLICATES 64

struct comparison {
    struct session *session;
    const struct query_options *options; /* with no limit */
    struct diff *diff;
    struct map numbers;              /* of the rows */
    struct contrast (*contrasts)[2]; /* the self and total of each row, and then of the whole */
    struct test test;
    enum side side; /* whose replicates are being read */
};

/* Estimates how many independent samples a finished plan's total rests on. */
static struct error *count_samples(struct plan *plan, struct evidence *evidence)
{
    bool has_quanta = true;
    vector_each (member, &plan->members) {
        member->group = (uint32_t)(member->candidate - plan->candidates.items);
        has_quanta &= series_quantum(member->candidate->series) != 0;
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
        double weight = (double)candidate->weight * (double)plan->divisor;
        total += (double)sum->value / (double)plan->divisor;
        if (has_quanta)
            count += (double)sum->value / weight / (double)series_quantum(candidate->series);
    }
    vector_each (sum, &events)
        count += (double)sum->value;
    /* A filter on frames is taken to keep the same share of the samples as of the total. */
    evidence->samples = total > 0 ? count * (double)plan->summary->total / total : 0;
    evidence->is_counted = has_quanta;
    return NULL;
}

static struct hash key_of(const struct top_row *row, size_t keys)
{
    struct hash hash = hash_text(row->frame.name);
    for (size_t i = 0; i < keys; i++)
        hash = hash_extend(hash, row->values[i]);
    return hash;
}

static struct error *add_side(struct comparison *comparison, struct plan *plan, enum side side)
{
    struct session *session = comparison->session;
    struct diff *diff = comparison->diff;
    struct top top = {0};
    struct error *err;
    if ((err = top_of_plan(plan, comparison->options, &top)) ||
        (err = count_samples(plan, &comparison->test.sides[side])))
        return err;
    vector_each (row, &top.rows) {
        uint32_t *slot = map_slot(&session->arena, &comparison->numbers,
                                  key_of(row, comparison->options->by.count));
        struct diff_row first = {.frame = row->frame, .values = row->values};
        if (!slot ||
            (*slot == MAP_ABSENT && !vector_push(session->query->arena, &diff->rows, first)))
            return session_error(session);
        if (*slot == MAP_ABSENT)
            *slot = (uint32_t)diff->rows.count - 1;
        diff->rows.items[*slot].self[side] = row->self;
        diff->rows.items[*slot].total[side] = row->total;
    }
    diff->whole.total[side] = plan->summary->total;
    return NULL;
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
    double exposure, scale = scale_of(comparison, side);
    struct top top = {0};
    struct error *err;
    if ((err = top_of_plan(plan, comparison->options, &top)) ||
        (err = plan_exposure(plan, measure_of_replicates(comparison), &exposure)) || exposure <= 0)
        return err;
    comparison->test.sides[side].replicates++;
    comparison->test.sides[side].replicated += exposure;
    vector_each (row, &top.rows) {
        uint32_t number = map_get(&comparison->numbers, key_of(row, comparison->options->by.count));
        if (number == MAP_ABSENT)
            continue;
        struct contrast *contrasts = comparison->contrasts[number];
        contrast_add_replicate(&contrasts[0], side, scale * (double)row->self, exposure);
        contrast_add_replicate(&contrasts[1], side, scale * (double)row->total, exposure);
    }
    contrast_add_replicate(&comparison->contrasts[comparison->diff->rows.count][1], side,
                           scale * (double)plan->summary->total, exposure);
    return NULL;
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
    double budget = summary->margin ? SPREAD_SAMPLES_OF_ESTIMATE : SPREAD_SAMPLES;
    double fraction = fmin(budget / fmax(evidence->samples, 1),
                           SPREAD_PROFILES / fmax((double)summary->profiles, 1));
    comparison->side = side;
    struct replicate_limits limits = {MOST_REPLICATES, fmin(fraction, 1)};
    return plan_visit_replicates(plan, limits, add_replicate, comparison);
}

static struct diff_row *row_at(struct diff *diff, size_t number)
{
    return number < diff->rows.count ? &diff->rows.items[number] : &diff->whole;
}

/* Scales the base, and works out the points. */
static void scale_rows(struct comparison *comparison)
{
    struct diff *diff = comparison->diff;
    long double scale = diff->scaling.scale;
    double whole = fabs(diff->scaling.scale * (double)diff->base.whole);
    for (size_t i = 0; i <= diff->rows.count; i++) {
        struct diff_row *row = row_at(diff, i);
        int64_t *values[] = {row->self, row->total};
        double *points[] = {&row->self_points, &row->total_points};
        for (int j = 0; j < 2; j++) {
            double *shown = comparison->contrasts[i][j].values;
            long double base = fminl(fmaxl(scale * values[j][SIDE_BASE], INT64_MIN), INT64_MAX);
            values[j][SIDE_BASE] = (int64_t)roundl(base);
            shown[SIDE_MAIN] = (double)values[j][SIDE_MAIN];
            shown[SIDE_BASE] = (double)values[j][SIDE_BASE];
            *points[j] = whole ? 100 * (shown[SIDE_MAIN] - shown[SIDE_BASE]) / whole : 0;
        }
    }
}

static struct error *judge(struct comparison *comparison, struct plan plans[SIDE_COUNT])
{
    struct diff *diff = comparison->diff;
    struct test *test = &comparison->test;
    struct gate_scores(*scores)[2] =
        arena_array(&comparison->session->arena, diff->rows.count + 1, sizeof(*scores));
    if (!scores)
        return session_error(comparison->session);
    bool has_both = diff->summary.profiles && diff->base.profiles &&
                    plans[SIDE_MAIN].members.count && plans[SIDE_BASE].members.count;
    struct error *err;
    for (enum side side = 0; has_both && side < SIDE_COUNT; side++)
        if ((err = weigh_side(comparison, &plans[side], side)))
            return err;

    test->of_shares = diff->scaling.per == PER_SHARE;
    for (size_t i = 0; has_both && i < diff->rows.count; i++)
        test_learn(test, &comparison->contrasts[i][0]);
    double fail_over = comparison->options->fail_over;
    double allowed = fail_over / 100 * fabs(diff->scaling.scale * (double)diff->base.whole);
    for (size_t i = 0; has_both && i <= diff->rows.count; i++) {
        for (int j = 0; j < 2; j++) {
            const struct contrast *contrast = &comparison->contrasts[i][j];
            const double *values = contrast->values;
            scores[i][j].score = test_score(test, contrast, values[SIDE_MAIN] - values[SIDE_BASE]);
            scores[i][j].allowed = fail_over >= 0 && (values[SIDE_MAIN] || values[SIDE_BASE])
                                       ? test_score(test, contrast, allowed)
                                       : INFINITY;
            row_at(diff, i)->significant |= scores[i][j].score > SIGNIFICANT_SCORE;
        }
    }
    return fail_over < 0 ? NULL
                         : gate_judge(comparison->session->query->arena, fail_over,
                                      (const struct gate_scores(*)[2])scores, diff);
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

struct error *query_diff(const struct query *query, const struct query_options *options,
                         struct diff *diff)
{
    *diff = (struct diff){.whole.frame.name = TEXT("the whole")};
    SCOPED(session_end) struct session session;
    struct plan plans[SIDE_COUNT];
    struct selection selections[SIDE_COUNT];
    struct summary *summaries[] = {&diff->summary, &diff->base};
    struct query_options unlimited = *options;
    unlimited.limit = 0;
    struct comparison comparison = {.session = &session, .options = &unlimited, .diff = diff};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init_sides(plans, &session, options, options->normalize, selections,
                               summaries)) ||
        (err = add_side(&comparison, &plans[SIDE_MAIN], SIDE_MAIN)) ||
        (err = add_side(&comparison, &plans[SIDE_BASE], SIDE_BASE)) ||
        (err = exposure_choose_scale(plans, options, &diff->scaling)))
        return err;
    diff->row_count = diff->rows.count;
    if (!(comparison.contrasts =
              arena_array(&session.arena, diff->row_count + 1, sizeof(*comparison.contrasts))))
        return session_error(&session);
    scale_rows(&comparison);
    if ((err = judge(&comparison, plans)))
        return err;

    if (diff->row_count)
        qsort_r(diff->rows.items, diff->rows.count, sizeof(*diff->rows.items), compare_rows,
                &unlimited);
    if (options->limit)
        diff->rows.count = MIN(diff->rows.count, options->limit);
    return NULL;
}
