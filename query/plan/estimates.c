/* How far a plan may rest on summaries, and what its result then says about that. */
#include "query/plan/plan.h"

#include <math.h>

/* Enough to hold every frame within 0.02 percentage points. */
#define USUAL_PICKS 80000
/* A filter or a zoom shows a small part of them, enlarged. */
#define PICKS_OF_CLOSER_LOOK 160000
/* A diff takes many slices, only to see how they differ. */
#define PICKS_OF_SLICE 2000
/* If the attributes of samples leave so few picks that the margin passes this, samples are read. */
#define WIDEST_USEFUL_MARGIN 10
#define SLOW_ANSWER (700 * MILLISECOND)

static struct error *start(struct plan *plan, struct estimation estimation)
{
    estimation.began = clock_monotonic();
    plan->filter.estimation = arena_copy(&plan->session->arena, &estimation, sizeof(estimation));
    return plan->filter.estimation ? NULL : session_error(plan->session);
}

struct error *plan_start_estimation(struct plan *plan, unsigned flags)
{
    const struct selection *selection = plan->selection;
    bool is_closer = selection->is_zoomed || selection->focus.count || selection->search.count ||
                     selection->prefix.count;
    return start(
        plan, (struct estimation){.mode = flags & PLAN_EXACT ? ESTIMATE_NEVER : selection->estimate,
                                  .samples_only = flags & PLAN_SAMPLES_ONLY,
                                  .picks = is_closer ? PICKS_OF_CLOSER_LOOK : USUAL_PICKS});
}

struct error *plan_start_slice_estimation(struct plan *plan)
{
    plan->filter.with_stand_ins = true;
    return start(plan, (struct estimation){.mode = MIN(plan->selection->estimate, ESTIMATE_IF_SLOW),
                                           .picks = PICKS_OF_SLICE});
}

struct error *plan_is_too_coarse(struct plan *plan, bool *too_coarse)
{
    struct estimation *estimation = plan->filter.estimation;
    *too_coarse =
        estimation->mode == ESTIMATE_IF_SLOW && estimation->skipped_samples && plan->inner_matchers;
    if (!*too_coarse || !plan->members.count)
        return NULL;
    struct source_connection *source = plan->session->source;
    sum_vector sums = {0};
    struct error *err = plan_refresh(plan);
    if (!err)
        err =
            source->methods->sum(source, &plan->filter, &(struct source_grouping){0}, &sums, NULL);
    *too_coarse = estimation->margin > WIDEST_USEFUL_MARGIN;
    estimation->margin = 0;
    return err;
}

/* To two digits, so that it claims no more than it knows. */
static double round_up(double margin)
{
    double scale = pow(10, 1 - floor(log10(margin)));
    return ceil(margin * scale) / scale;
}

struct error *plan_note_estimate(struct plan *plan, int64_t sum)
{
    const struct estimation *estimation = plan->filter.estimation;
    struct summary *summary = plan->summary;
    double whole = fmax(fabs((double)sum), (double)plan->magnitude), margin = estimation->margin;
    if (whole > 0 || summary->empty)
        margin = fmax(margin, sum_error_margin(&estimation->last_error, whole));
    summary->margin = margin > 0 ? round_up(margin) : 0;
    summary->history = estimation->used_history;
    if (estimation->could_skip_samples && clock_monotonic() - estimation->began > SLOW_ANSWER)
        summary->hint = "with --estimate, summaries would answer this much sooner";

    struct error *err = NULL;
    if (summary->history)
        err = plan_note(plan, "this uses history: summaries of samples that are no longer kept%s",
                        estimation->cut_history
                            ? "; it does not know times this finely, so totals are prorated"
                            : "");
    else if (estimation->omitted_history)
        err = plan_note(plan, "only the samples that are still kept were looked at: history has no "
                              "single profiles, traces, spans or timestamps");
    if (err || summary->margin <= 0)
        return err;
    if (summary->empty)
        return plan_note(plan, "this is an estimate from summaries, which may lack rare stacks and "
                               "rare attributes of samples, such as request ids");
    return plan_note(plan,
                     "this is an estimate from summaries, with a margin of %g percentage points",
                     summary->margin);
}
