#include "query/reports/deletion.h"

#include "base/units.h"
#include "query/plan/slice.h"
#include "storage/index/id_list.h"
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
    int64_t arrived_by;
    VECTOR(struct target) targets; /* sorted by key, once all are found */
    struct numbering mixed_series; /* those of which some sample fails a matcher */
};

static struct error *add_target(void *context, const struct source_profile *profile)
{
    struct search *search = context;
    struct target target = {.key = profile->key, .samples = profile->samples};
    if (filter_has_time(&search->range, profile->time) && profile->arrival <= search->arrived_by &&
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
                                  struct error *(*visit)(void *, const struct source_profile *),
                                  struct plan *plan)
{
    struct arena *arena = &search->session.arena;
    struct summary *unused = arena_alloc(arena, sizeof(*unused));
    struct error *err =
        unused ? plan_init(plan, &search->session, selection, NULL, 0, unused) : arena_error(arena);
    return err ? err : plan_visit_profiles(plan, visit, search);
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
        struct plan mixed;
        if ((err = visit_listed(search, &others, mark_mixed, &mixed)))
            return err;
        vector_each (member, &mixed.members)
            if (numbering_add(&search->session.arena, &search->mixed_series,
                              member->candidate->series->id) == ID_ABSENT)
                return session_error(&search->session);
    }
    return err;
}

static bool is_unmixed(const struct candidate *candidate, const void *search)
{
    const struct numbering *mixed = &((const struct search *)search)->mixed_series;
    return numbering_find(mixed, candidate->series->id) == ID_ABSENT;
}

/* History has no single profiles, so it loses whole series, over the time range. */
static struct error *choose_history(struct removal *removal, const struct search *search,
                                    const struct plan *plan)
{
    struct arena *arena = removal->query->arena;
    bool *takes = arena_array(arena, plan->candidates.count + 1, sizeof(*takes));
    if (!takes)
        return arena_error(arena);
    for (size_t i = 0; i < plan->candidates.count; i++) {
        const struct candidate *candidate = &plan->candidates.items[i];
        takes[i] = is_unmixed(candidate, search);
        if (takes[i] && !vector_push(arena, &removal->history_series, candidate->series->id))
            return arena_error(arena);
    }
    if (!id_list_sort(arena, &removal->history_series))
        return arena_error(arena);
    removal->history = (struct erasure){.series = &removal->history_series,
                                        .skip_redundant = plan->filter.skip_redundant,
                                        .from = search->range.from,
                                        .to = search->range.to,
                                        .done = plan->filter.profile_ids.count};

    SCOPED(slice_deinit) struct slice slice;
    struct interval time = {search->range.from, search->range.to};
    struct error *err;
    if ((err = slice_init(&slice, plan, time, takes)) || (err = plan_survey(&slice.plan)))
        return err;
    removal->history_profiles = slice.plan.filter.estimation->history_profiles;
    removal->history_events = slice.plan.filter.estimation->history_events;
    return NULL;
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
    if (removal->history_profiles)
        return plan_note(plan, "%s of these profiles %s only in history",
                         format_integer((int64_t)removal->history_profiles).text,
                         removal->history_profiles == 1 ? "is" : "are");
    if (!removal->profiles.count && plan->filter.estimation->omitted_history)
        return plan_note(plan, "nothing matches among the samples that are still kept; history has "
                               "no single profiles, so select by attributes and time");
    return removal->profiles.count ? NULL : plan_explain_emptiness(plan);
}

void removal_init(struct removal *removal, const struct query *query, const struct options *given)
{
    *removal = (struct removal){.query = query, .given = given, .arrived_by = INT64_MAX};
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
    struct search search = {.range = {.from = selection.from, .to = selection.to},
                            .arrived_by = removal->arrived_by};
    struct plan plan;
    if ((err = session_begin(&search.session, removal->query)) ||
        (err = plan_init(&plan, &search.session, &timeless, NULL, PLAN_WHOLE_PROFILES,
                         &removal->summary)) ||
        (err = refuse_keys_of_samples(&plan)) ||
        (err = plan_visit_profiles(&plan, add_target, &search)))
        return err;
    vector_sort(&search.targets, compare_u64);
    struct plan listed;
    if ((search.targets.count && (err = visit_listed(&search, &selection, mark_listed, &listed))) ||
        (err = find_mixed(&search, &plan)) || (err = choose_history(removal, &search, &plan)))
        return err;
    plan.selection = &selection;
    return choose_targets(removal, &search, &plan);
}

bool removal_has_more(const struct removal *removal)
{
    return (removal->done < removal->profiles.count || !removal->history.done) &&
           !options_flag(removal->given, OPTION_DRY_RUN);
}

struct error *removal_step(struct store *store, void *context)
{
    struct removal *removal = context;
    size_t count = removal->profiles.count, done = 0;
    if (removal->done == count)
        return error_wrap(store_erase_history(store, &removal->history), "stopped in history");
    struct error *err =
        store_delete(store, removal->profiles.items + removal->done, count - removal->done, &done);
    removal->done += err ? 0 : done;
    return error_wrap(err, "stopped after %zu of %zu profiles", removal->done, count);
}

void removal_write(const struct removal *removal, enum table_format format, struct sink *sink)
{
    bool dry_run = options_flag(removal->given, OPTION_DRY_RUN);
    int64_t profiles = (int64_t)(removal->profiles.count + removal->history_profiles);
    int64_t samples = (int64_t)(removal->samples + removal->history_events);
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
