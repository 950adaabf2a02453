#include "query/reports/deletion.h"

#include "base/units.h"
#include "query/plan/slice.h"
#include "storage/index/id_list.h"
#include "storage/store.h"

/* Of a set of ids: up to 65,536 profiles, more than one commit deletes. */
#define BLOCKS_A_STEP 1024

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

struct search {
    struct removal *removal;
    struct session session;
    struct source_filter range;
    struct id_set listed; /* the profiles that `list` shows for the same selection */
    struct id_set mixed;  /* those of which some sample fails a matcher */
    struct numbering mixed_series;
    size_t kept; /* profiles that are selected but for being mixed */
};

static struct error *mark(struct search *search, struct id_set *set, uint64_t key)
{
    return id_set_add(&search->session.arena, set, key) ? NULL : session_error(&search->session);
}

static struct error *mark_listed(void *search, const struct source_profile *profile)
{
    return mark(search, &((struct search *)search)->listed, profile->key);
}

static struct error *mark_mixed(void *search, const struct source_profile *profile)
{
    return mark(search, &((struct search *)search)->mixed, profile->key);
}

/* Takes a profile whose resource, scope and own attributes are selected. */
static struct error *choose_profile(void *context, const struct source_profile *profile)
{
    struct search *search = context;
    struct removal *removal = search->removal;
    struct arena *arena = removal->query->arena;
    if (!filter_has_time(&search->range, profile->time) || profile->arrival > removal->arrived_by ||
        !id_set_has(&search->listed, profile->key))
        return NULL;
    if (id_set_has(&search->mixed, profile->key)) {
        search->kept++;
        return NULL;
    }
    removal->samples += profile->samples;
    return id_set_add(arena, &removal->profiles, profile->key) ? NULL : arena_error(arena);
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

static struct error *explain(const struct removal *removal, size_t mixed, struct plan *plan)
{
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
    struct search search = {removal, .range = {.from = selection.from, .to = selection.to}};
    struct plan plan, listed;
    if ((err = session_begin(&search.session, removal->query)) ||
        (err = plan_init(&plan, &search.session, &timeless, NULL, PLAN_WHOLE_PROFILES,
                         &removal->summary)) ||
        (err = refuse_keys_of_samples(&plan)) ||
        (err = visit_listed(&search, &selection, mark_listed, &listed)) ||
        (err = find_mixed(&search, &plan)) ||
        (err = plan_visit_profiles(&plan, choose_profile, &search)) ||
        (err = choose_history(removal, &search, &plan)))
        return err;
    plan.selection = &selection;
    return explain(removal, search.kept, &plan);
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
    u64_vector *next = &removal->next;
    const struct id_set *all = &removal->profiles;
    if (!next->count) {
        size_t end = MIN(removal->blocks_listed + BLOCKS_A_STEP, all->bits.count);
        if (!id_set_list_blocks(removal->query->arena, all, removal->blocks_listed, end, next))
            return arena_error(removal->query->arena);
        removal->blocks_listed = end;
        vector_sort(next, compare_u64);
    }
    struct error *err = store_delete(store, next->items, next->count, &done);
    if (!err) {
        removal->done += done;
        next->count -= done;
        memmove(next->items, next->items + done, next->count * sizeof(*next->items));
    }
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
