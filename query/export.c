/* Whole profiles on their way out: to an encoder, or to deletion. */
#include "query/export.h"

#include "query/forest.h"

struct error *query_export(const struct query *query, const struct query_options *options,
                           bool symbolized,
                           struct error *(*visit)(void *context, struct batch *batch),
                           void *context, struct summary *summary)
{
    if (options->selection.hide.size)
        return error_new(ERROR_USAGE, "OTLP keeps stacks as they were sent, so hide does not "
                                      "apply; use it with pprof or folded");
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct naming naming = naming_for(&session, options);
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, &options->selection, NULL, 0, summary)) ||
        (err = forest_filter_plan(&plan, &naming, (struct text){0})) || (err = plan_survey(&plan)))
        return err;

    uint64_t profiles = 0;
    for (struct source_cursor cursor = {.done = !plan.spans.count}; !cursor.done;) {
        SCOPED(arena_deinit) struct arena arena = {.budget = query->arena->budget};
        struct batch batch;
        if ((err = batch_init(&batch, &arena)) ||
            (err = session.source->methods->load_profiles(session.source, &plan.filter, symbolized,
                                                          &cursor, &batch)))
            return err;
        session_pause(&session);
        profiles += batch.profiles.count;
        if ((batch.profiles.count && (err = visit(context, &batch))) ||
            (err = query_progress(query, "profiles", profiles)) || (err = session_resume(&session)))
            return err;
    }
    plan.found_events = profiles;
    err = plan_finish(&plan, 0);
    summary->profiles = profiles;
    return err;
}

struct doomed {
    struct arena *arena;
    int64_t from, to;
    u64_vector *profiles;
    uint64_t *samples;
};

static struct error *doom(void *context, const struct source_profile *profile)
{
    struct doomed *doomed = context;
    if (profile->time < doomed->from || (profile->time >= doomed->to && doomed->to != INT64_MAX))
        return NULL;
    *doomed->samples += profile->samples;
    return vector_push(doomed->arena, doomed->profiles, profile->key) ? NULL
                                                                      : arena_error(doomed->arena);
}

/* A matcher that only samples could pass would otherwise select nothing, or with != everything. */
static struct error *refuse_keys_of_samples(const struct plan *plan)
{
    const struct matchers *matchers = &plan->selection->matchers;
    for (size_t i = 0; i < matchers->count; i++) {
        struct text key = matchers->items[i].key;
        bool known = !plan->found.count;
        vector_each (series, &plan->found)
            known = known || label_value(&(*series)->level, NULL, key).size;
        if (!known && plan->inner_matchers >> i & 1)
            return error_new(ERROR_USAGE, "%.*s is an attribute of samples, but only whole "
                             "profiles can be deleted; select by their resources",
                             TEXT_ARGS(key));
    }
    return NULL;
}

struct error *query_deletable(const struct query *query, const struct query_options *options,
                              u64_vector *profiles, uint64_t *samples, struct summary *summary)
{
    struct selection selection = options->selection;
    if (selection.trace_ids.count || selection.span_ids.count || selection_filters_frames(&selection))
        return error_new(ERROR_USAGE, "only whole profiles can be deleted, so traces, spans and "
                                      "frames cannot select them");
    /* A profile's own time may lie outside those of its events, by which the indexes find it. */
    struct doomed doomed = {query->arena, selection.from, selection.to, profiles, samples};
    selection.from = INT64_MIN;
    selection.to = INT64_MAX;
    *profiles = (u64_vector){0};
    *samples = 0;

    SCOPED(session_end) struct session session;
    struct plan plan;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, &selection, NULL, PLAN_WHOLE_PROFILES, summary)) ||
        (err = refuse_keys_of_samples(&plan)))
        return err;
    if ((err = plan_visit_profiles(&plan, doom, &doomed)))
        return err;
    vector_sort(profiles, compare_u64);

    plan.selection = &options->selection;
    plan.found_events = profiles->count;
    plan.has_spans = !profiles->count;
    err = plan_finish(&plan, 0);
    summary->profiles = profiles->count;
    return err;
}
