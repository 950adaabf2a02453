#include "query/reports/deletion.h"

#include "base/units.h"
#include "query/plan/plan.h"
#include "storage/store.h"

#include <stdlib.h>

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

/* A key that only samples have is taken for a wish to delete those samples, which cannot be met. */
static struct error *refuse_keys_of_samples(const struct plan *plan)
{
    const struct matchers *matchers = &plan->selection->matchers;
    for (size_t i = 0; i < matchers->count; i++) {
        struct text key = matchers->items[i].key;
        if ((plan->inner_matchers & ~plan->outer_matchers) >> i & 1)
            return error_new(ERROR_USAGE,
                             "%.*s is an attribute of samples, but only whole "
                             "profiles can be deleted; select by their resources",
                             TEXT_ARGS(key));
    }
    return NULL;
}

/* A profile whose resource, scope, own attributes and own time are selected. */
struct target {
    uint64_t key, samples; /* the key comes first, for compare_u64 */
    bool is_listed;        /* `list` shows it for the same selection */
    bool is_mixed;         /* one of its samples fails a matcher */
};

struct search {
    struct session session;
    struct source_filter range;
    VECTOR(struct target) targets; /* sorted by key, once all are found */
};

static struct error *add_target(void *context, const struct source_profile *profile)
{
    struct search *search = context;
    struct target target = {.key = profile->key, .samples = profile->samples};
    if (filter_has_time(&search->range, profile->time) &&
        !vector_push(&search->session.arena, &search->targets, target))
        return session_error(&search->session);
    return NULL;
}

static struct target *find_target(const struct search *search, uint64_t key)
{
    return bsearch(&key, search->targets.items, search->targets.count, sizeof(struct target),
                   compare_u64);
}

static struct error *mark_listed(void *search, const struct source_profile *profile)
{
    struct target *target = find_target(search, profile->key);
    if (target)
        target->is_listed = true;
    return NULL;
}

static struct error *mark_mixed(void *search, const struct source_profile *profile)
{
    struct target *target = find_target(search, profile->key);
    if (target)
        target->is_mixed = true;
    return NULL;
}

/* Visits the profiles that `list` shows for a selection. */
static struct error *visit_listed(struct search *search, const struct selection *selection,
                                  struct error *(*visit)(void *, const struct source_profile *))
{
    struct plan plan;
    struct summary unused;
    struct error *err = plan_init(&plan, &search->session, selection, NULL, 0, &unused);
    return err ? err : plan_visit_profiles(&plan, visit, search);
}

/* A sample's attribute overrides its resource's, so it can fail a matcher that the resource passes.
 * Such samples are those that the opposite matcher selects. */
static struct error *find_mixed(struct search *search, const struct plan *plan)
{
    static const enum matcher_operator opposites[] = {
        [MATCHER_EQUAL] = MATCHER_NOT_EQUAL,
        [MATCHER_NOT_EQUAL] = MATCHER_EQUAL,
        [MATCHER_REGEX] = MATCHER_NOT_REGEX,
        [MATCHER_NOT_REGEX] = MATCHER_REGEX,
    };
    const struct matchers *matchers = &plan->selection->matchers;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < matchers->count; i++) {
        if (!(plan->inner_matchers >> i & 1))
            continue;
        struct matcher opposite = matchers->items[i];
        opposite.op = opposites[opposite.op];
        struct selection others = query_options_default().selection;
        others.matchers = (struct matchers){&opposite, 1, 1};
        err = visit_listed(search, &others, mark_mixed);
    }
    return err;
}

static struct error *choose_targets(struct removal *removal, const struct search *search,
                                    struct plan *plan)
{
    struct arena *arena = removal->query->arena;
    size_t mixed = 0;
    vector_each (target, &search->targets) {
        mixed += target->is_listed && target->is_mixed;
        if (!target->is_listed || target->is_mixed)
            continue;
        removal->samples += target->samples;
        if (!vector_push(arena, &removal->profiles, target->key))
            return arena_error(arena);
    }
    if (mixed)
        return plan_note(plan,
                         "%s profile%s kept, since some of the samples have attributes that "
                         "--select does not match",
                         format_integer((int64_t)mixed).text, mixed == 1 ? " is" : "s are");
    return removal->profiles.count ? NULL : plan_explain_emptiness(plan);
}

void removal_init(struct removal *removal, const struct query *query, const struct options *given)
{
    *removal = (struct removal){.query = query, .given = given};
}

static void search_deinit(struct search *search)
{
    session_end(&search->session);
}

struct error *removal_plan(struct removal *removal)
{
    struct selection selection;
    struct error *err = read_selection(removal->given, &selection);
    if (err)
        return err;
    /* A profile's own time may lie outside those of its events, by which a source selects. */
    struct selection timeless = selection;
    timeless.from = INT64_MIN;
    timeless.to = INT64_MAX;

    SCOPED(search_deinit)
    struct search search = {.range = {.from = selection.from, .to = selection.to}};
    struct plan plan;
    if ((err = session_begin(&search.session, removal->query)) ||
        (err = plan_init(&plan, &search.session, &timeless, NULL, PLAN_WHOLE_PROFILES,
                         &removal->summary)) ||
        (err = refuse_keys_of_samples(&plan)) ||
        (err = plan_visit_profiles(&plan, add_target, &search)))
        return err;
    vector_sort(&search.targets, compare_u64);
    if (search.targets.count && ((err = visit_listed(&search, &selection, mark_listed)) ||
                                 (err = find_mixed(&search, &plan))))
        return err;
    plan.selection = &selection;
    return choose_targets(removal, &search, &plan);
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
