#include "query/reports/shares.h"

#include "query/stacks/stack_walk.h"

#include <stdlib.h>

static const struct matcher of_base = {TEXT("pprof::base"), TEXT("true"), MATCHER_EQUAL};

static struct error *may_have_base(struct plan *plan, bool *may)
{
    struct source_connection *source = plan->session->source;
    SCOPED(arena_deinit) struct arena arena = {.budget = plan->session->arena.budget};
    u64_vector series = {0};
    bool *has = arena_array(&arena, plan->candidates.count, sizeof(*has));
    if (!has || !vector_reserve(&arena, &series, plan->candidates.count))
        return arena_error(&arena);
    vector_each (candidate, &plan->candidates)
        series.items[series.count++] = candidate->series->id;
    struct key_sources keys = key_sources_of(of_base.key);
    struct error *err =
        source->methods->find_sample_keys(source, &plan->filter, &keys, &series, has);
    for (size_t i = 0; i < series.count; i++)
        *may |= has[i];
    return err;
}

struct error *shares_use_labelled_base(struct plan *plan, const struct query_options *options)
{
    struct session *session = plan->session;
    bool may = false;
    struct error *err = plan->summary->empty ? NULL : may_have_base(plan, &may);
    if (err || !may || plan->selection->matchers.count == MATCHERS_MAX)
        return err;

    struct selection selection = *plan->selection;
    selection.type = plan->summary->type;
    selection.unit = plan->summary->unit;
    selection.matchers = (struct matchers){0};
    vector_each (matcher, &plan->selection->matchers)
        if (!vector_push(&session->arena, &selection.matchers, *matcher))
            return session_error(session);
    if (!vector_push(&session->arena, &selection.matchers, of_base))
        return session_error(session);

    struct plan base;
    struct summary unused;
    struct naming naming = naming_for(session, options);
    sum_vector sums;
    if ((err = plan_init(&base, session, &selection, NULL, PLAN_ONE_TYPE, &unused)) ||
        (err = plan_filter_stacks(&base, &naming, (struct text){0})) ||
        (err = plan_sum(&base, &(struct source_grouping){0}, &sums)))
        return err;
    int64_t total = 0;
    vector_each (sum, &sums)
        total += sum->value;
    if (total)
        plan->summary->whole = llabs(plan_value(&base, total));
    return NULL;
}
