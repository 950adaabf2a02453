#include "query/export/export.h"

#include "query/stacks/stack_walk.h"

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
        (err = plan_init(&plan, &session, &options->selection, NULL, PLAN_SAMPLES_ONLY, summary)) ||
        (err = plan_filter_stacks(&plan, &naming, (struct text){0})) || (err = plan_survey(&plan)))
        return err;

    uint64_t profiles = 0;
    for (struct source_cursor cursor = {.done = !plan.spans.count}; !cursor.done;) {
        SCOPED(arena_deinit) struct arena arena = {.budget = session.arena.budget};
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
