#include "query/reports/contributions.h"

#include "query/stacks/stack_walk.h"

struct visiting {
    const struct plan *plan;
    struct numbering candidates;
    size_t keys;
    text_vector values;
    struct error *(*visit)(void *context, const struct contribution *);
    void *context;
};

static struct error *visit_sum(void *context, const struct source_profile_sum *sum)
{
    const struct visiting *visiting = context;
    const struct plan *plan = visiting->plan;
    const struct series_entry *series =
        plan->candidates.items[numbering_find(&visiting->candidates, sum->series)].series;
    struct contribution contribution = {
        .group = sum->group,
        .values = visiting->keys ? &visiting->values.items[sum->group * visiting->keys] : NULL,
        .service_name = series->level->service_name,
        .time = sum->time,
        .value = saturating_multiply(sum->value, series_weight(series, plan->summary->unit)),
        .profile_id = sum->profile_id,
        .trace_id = sum->link.trace_id,
        .span_id = sum->link.span_id,
    };
    struct source_filter range = {.from = plan->selection->from, .to = plan->selection->to};
    return contribution.value && filter_has_time(&range, sum->time)
               ? visiting->visit(visiting->context, &contribution)
               : NULL;
}

struct whole_profiles {
    struct visiting *visiting;
    uint32_t *groups; /* of each candidate */
};

static struct error *visit_whole(void *context, const struct source_profile *profile)
{
    const struct whole_profiles *whole = context;
    uint32_t candidate = numbering_find(&whole->visiting->candidates, profile->series);
    return visit_sum(whole->visiting,
                     &(struct source_profile_sum){.series = profile->series,
                                                  .profile_id = profile->id,
                                                  .time = profile->time,
                                                  .group = whole->groups[candidate],
                                                  .value = profile->total});
}

/* Where nothing selects within profiles their totals suffice, and every source has those. */
static struct error *visit_totals(struct plan *plan, struct visiting *visiting)
{
    struct whole_profiles whole = {
        visiting, arena_array(&plan->session->arena, plan->candidates.count, sizeof(uint32_t))};
    if (!whole.groups)
        return session_error(plan->session);
    vector_each (member, &plan->members)
        whole.groups[member->candidate - plan->candidates.items] = member->group;
    return plan_visit_profiles(plan, visit_whole, &whole);
}

struct error *query_contributions(const struct query *query, const struct query_options *options,
                                  bool by_span,
                                  struct error *(*visit)(void *, const struct contribution *),
                                  void *context)
{
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct summary summary;
    struct selection selection = options->selection;
    selection.estimate = ESTIMATE_NEVER;
    struct naming naming = naming_for(&session, options);
    struct visiting visiting = {&plan, .keys = options->by.count, .visit = visit,
                                .context = context};
    size_t groups;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, &selection, &options->by, PLAN_ONE_TYPE, &summary)) ||
        (err = plan_filter_stacks(&plan, &naming, (struct text){0})) ||
        (err = plan_group(&plan, &options->by, &visiting.values, &groups)) ||
        (err = plan_index_candidates(&plan, &visiting.candidates)) || !plan.members.count)
        return err;
    if (!by_span && !plan.by_set && !plan.filter.stacks)
        return visit_totals(&plan, &visiting);

    struct source_connection *source = session.source;
    if ((err = plan_refresh(&plan)))
        return err;
    return source->methods->sum_profiles(source, &plan.filter, by_span, visit_sum, &visiting);
}
