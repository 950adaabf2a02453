#include "query/reports/deletion.h"

#include "base/units.h"
#include "query/plan/plan.h"
#include "storage/store.h"

static struct error *read_selection(const struct options *given, struct selection *selection)
{
    struct query_options options = query_options_default();
    struct error *err = query_options_read(given, &options);
    *selection = options.selection;
    if (!err && selection_is_everything(selection) && !options_flag(given, OPTION_ALL))
        return error_new(ERROR_USAGE, "nothing is selected; give --select, --from or --to, or "
                                      "--all to delete every profile");
    return err;
}

struct error *removal_check(const struct options *given)
{
    return read_selection(given, &(struct selection){0});
}

/* Samples' attributes are not looked at, so such a matcher would select nothing, or everything. */
static struct error *refuse_keys_of_samples(const struct plan *plan)
{
    const struct matchers *matchers = &plan->selection->matchers;
    for (size_t i = 0; i < matchers->count; i++) {
        struct text key = matchers->items[i].key;
        bool known = !plan->found.count;
        vector_each (series, &plan->found)
            known = known || label_value(&(*series)->level, NULL, key).size;
        if (!known && plan->inner_matchers >> i & 1)
            return error_new(ERROR_USAGE,
                             "%.*s is an attribute of samples, but only whole "
                             "profiles can be deleted; select by their resources",
                             TEXT_ARGS(key));
    }
    return NULL;
}

struct search {
    struct removal *removal;
    struct source_filter range;
};

static struct error *consider(void *context, const struct source_profile *profile)
{
    struct search *search = context;
    struct removal *removal = search->removal;
    struct arena *arena = removal->query->arena;
    if (!filter_has_time(&search->range, profile->time))
        return NULL;
    removal->samples += profile->samples;
    return vector_push(arena, &removal->profiles, profile->key) ? NULL : arena_error(arena);
}

struct error *removal_plan(struct removal *removal)
{
    struct selection selection;
    struct error *err = read_selection(removal->given, &selection);
    if (err)
        return err;
    /* A profile's own time may lie outside those of its events, by which a source selects. */
    struct search search = {removal, {.from = selection.from, .to = selection.to}};
    struct selection timeless = selection;
    timeless.from = INT64_MIN;
    timeless.to = INT64_MAX;

    SCOPED(session_end) struct session session;
    struct plan plan;
    if ((err = session_begin(&session, removal->query)) ||
        (err =
             plan_init(&plan, &session, &timeless, NULL, PLAN_WHOLE_PROFILES, &removal->summary)) ||
        (err = refuse_keys_of_samples(&plan)) ||
        (err = plan_visit_profiles(&plan, consider, &search)))
        return err;
    vector_sort(&removal->profiles, compare_u64);
    plan.selection = &selection;
    return removal->profiles.count ? NULL : plan_explain_emptiness(&plan);
}

bool removal_has_more(const struct removal *removal)
{
    return removal->done < removal->profiles.count && !options_flag(removal->given, OPTION_DRY_RUN);
}

struct error *removal_step(struct store *store, void *context)
{
    struct removal *removal = context;
    size_t count = removal->profiles.count, done = 0;
    struct error *err =
        store_delete(store, removal->profiles.items + removal->done, count - removal->done, &done);
    removal->done += err ? 0 : done;
    return error_wrap(err, "stopped after %zu of %zu profiles", removal->done, count);
}

void removal_write(const struct removal *removal, enum table_format format, struct sink *sink)
{
    bool dry_run = options_flag(removal->given, OPTION_DRY_RUN);
    int64_t profiles = (int64_t)removal->profiles.count, samples = (int64_t)removal->samples;
    if (format == TABLE_ALIGNED) {
        sink_printf(sink, "%s %s profile%s with %s sample%s\n",
                    dry_run ? "would delete" : "deleted", format_integer(profiles).text,
                    profiles == 1 ? "" : "s", format_integer(samples).text,
                    samples == 1 ? "" : "s");
        return;
    }
    SCOPED(table_deinit) struct table table;
    table_init(&table, sink, format);
    table_column(&table, "profiles"), table_column(&table, "samples");
    table_column(&table, "dry_run");
    table_integer(&table, profiles), table_integer(&table, samples);
    table_boolean(&table, dry_run);
    table_finish(&table);
}
