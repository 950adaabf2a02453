#include "query/findings/releases.h"

#include "query/findings/build_ids.h"

#include <string.h>

/* A version was away if it missed this many of its profiles. */
#define PROFILES_MISSED 5

/* In order of preference, and in the spelling that finds both forms. */
static const struct text version_keys[] = {
    TEXT("service_version"),
    TEXT("container_image_tag"),
    TEXT("container_image_tags"),
    TEXT("service_git_ref"),
    TEXT("version"),
    TEXT("process_executable_build_id_gnu"),
    TEXT("process_executable_build_id_go"),
};

text_vector releases_keys(void)
{
    return (text_vector){(struct text *)version_keys, ARRAY_SIZE(version_keys),
                         ARRAY_SIZE(version_keys)};
}

/* The first key that has several values. Failing that, `*varies` is false, and it is the first that
 * has one. A tag such as "latest" hides no new build that way. */
static struct text choose_key(const struct plan *plan, bool *varies)
{
    struct text constant = TEXT("");
    *varies = true;
    for (size_t i = 0; i < ARRAY_SIZE(version_keys); i++) {
        struct text first = {0};
        vector_each (member, &plan->members) {
            struct text value = member_value(member, version_keys[i]);
            if (!member->candidate->has_samples)
                continue;
            if (first.data && !text_equal(first, value))
                return version_keys[i];
            first = value.size ? value : TEXT("");
        }
        constant = !constant.size && first.size ? version_keys[i] : constant;
    }
    *varies = false;
    return constant;
}

static int compare_starts(const void *a, const void *b)
{
    const struct tenure *x = a, *y = b;
    return (x->time.from > y->time.from) - (x->time.from < y->time.from);
}

/* One for each span, by their starts. */
static struct error *list_tenures(struct plan *plan, struct text key, tenure_vector *tenures)
{
    struct arena *arena = &plan->session->arena;
    struct numbering index = {0};
    struct interval usual;
    struct text *versions = arena_array(arena, plan->candidates.count, sizeof(*versions));
    struct error *err;
    if (!versions)
        return arena_error(arena);
    if ((err = plan_index_candidates(plan, &index)) || (err = plan_find_usual_times(plan, &usual)))
        return err;
    vector_each (member, &plan->members)
        versions[member->candidate - plan->candidates.items] =
            key.size ? member_value(member, key) : key;
    vector_each (span, &plan->spans) {
        uint32_t candidate = numbering_find(&index, span->series);
        struct tenure tenure = {
            .candidate = candidate,
            .version = versions[candidate].size ? versions[candidate] : TEXT(""),
            .time = {span->start,
                     MAX(span_coverage(plan, span).to, saturating_add(span->start, 1))},
            .bounds = {INT64_MIN, INT64_MAX},
            .profiles = span->profiles};
        if (plan->candidates.items[candidate].has_samples && span->start >= usual.from &&
            span->start < usual.to && !vector_push(arena, tenures, tenure))
            return arena_error(arena);
    }
    vector_sort(tenures, compare_starts);
    return NULL;
}

/* The mean time from one profile of a series to its next. */
static struct error *find_pace(struct plan *plan, const tenure_vector *tenures, int64_t *pace)
{
    struct interval *lives =
        arena_array(&plan->session->arena, plan->candidates.count, sizeof(*lives));
    if (!lives)
        return session_error(plan->session);
    vector_each (tenure, tenures) {
        struct interval *life = &lives[tenure->candidate];
        *life = (struct interval){life->to ? life->from : tenure->time.from,
                                  MAX(life->to, tenure->time.to)};
    }
    double time = 0, profiles = 0;
    for (size_t i = 0; i < plan->candidates.count; i++) {
        time += (double)lives[i].to - (double)lives[i].from;
        profiles += (double)plan->candidates.items[i].profiles;
    }
    *pace = saturate((__int128)(profiles ? time / profiles : 0));
    return NULL;
}

/* The release that a tenure continues, or NULL. */
static struct release *release_of(struct releases *releases, const struct tenure *tenure,
                                  int64_t pace)
{
    struct release *same = NULL;
    int64_t others_end = INT64_MIN;
    vector_each (release, &releases->list) {
        if (text_equal(release->version, tenure->version))
            same = release;
        else
            others_end = MAX(others_end, release->time.to);
    }
    if (!same)
        return NULL;
    int64_t due = saturating_add(same->time.to, saturating_multiply(pace, PROFILES_MISSED));
    return tenure->time.from > due && others_end > due ? NULL : same;
}

static struct error *join_tenures(struct plan *plan, const tenure_vector *tenures,
                                  struct releases *releases)
{
    struct arena *arena = &plan->session->arena;
    int64_t pace = 0;
    struct error *err = find_pace(plan, tenures, &pace);
    if (err)
        return err;
    vector_each (tenure, tenures) {
        struct release *release = release_of(releases, tenure, pace);
        if (!release) {
            struct release first = {.version = tenure->version,
                                    .time = tenure->time,
                                    .bounds = {INT64_MIN, INT64_MAX},
                                    .takes = arena_array(arena, plan->candidates.count, 1)};
            if (!first.takes || !vector_push(arena, &releases->list, first))
                return arena_error(arena);
            release = vector_last(&releases->list);
        }
        release->time.to = MAX(release->time.to, tenure->time.to);
        release->bounds = (struct interval){MAX(release->bounds.from, tenure->bounds.from),
                                            MIN(release->bounds.to, tenure->bounds.to)};
        release->profiles += tenure->profiles;
        release->takes[tenure->candidate] = true;
    }
    return NULL;
}

/* Of two that are there from the start, the higher version is taken as the newer. */
static bool is_older(const struct release *a, const struct release *b, int64_t beginning)
{
    if (a->time.from > beginning || b->time.from > beginning)
        return a->time.from < b->time.from;
    return strverscmp(a->version.data, b->version.data) < 0;
}

/* Of the older ones, that which ran last; and of several that still run, the largest. */
static const struct release *find_replaced(const struct releases *releases,
                                           const struct release *release, int64_t beginning)
{
    const struct release *best = NULL;
    int64_t best_end = INT64_MIN;
    vector_each (other, &releases->list) {
        int64_t end = MIN(other->time.to, release->time.from);
        if (!is_older(other, release, beginning) || text_equal(other->version, release->version))
            continue;
        if (!best || end > best_end || (end == best_end && other->profiles > best->profiles))
            best = other, best_end = end;
    }
    return best;
}

struct error *releases_find(struct plan *plan, struct releases *releases)
{
    bool varies, has_builds = false;
    tenure_vector tenures = {0};
    *releases = (struct releases){.key = choose_key(plan, &varies)};
    struct error *err;
    if ((err = list_tenures(plan, releases->key, &tenures)) ||
        (!varies && (err = build_ids_divide(plan, &tenures, &has_builds))) || !tenures.count)
        return err;
    if (has_builds) {
        releases->key = TEXT("");
        vector_sort(&tenures, compare_starts);
    }
    if ((err = join_tenures(plan, &tenures, releases)))
        return err;
    int64_t beginning = saturating_add(tenures.items[0].time.from, 15 * SECOND);
    vector_each (release, &releases->list)
        release->replaces = find_replaced(releases, release, beginning);
    return NULL;
}
