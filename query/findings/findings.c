#include "query/findings/search.h"

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[] = {"regression", "improvement", "leak"};
    return names[kind];
}

/* `search` must stay in place. */
static struct error *search_init(struct search *search, struct session *session,
                                 const struct subject *subject, struct findings *findings)
{
    text_vector keys = releases_keys();
    *search =
        (struct search){.subject = subject, .selection = subject->selection, .findings = findings};
    if (!subject->of_snapshots)
        search->selection.from = saturating_add(search->selection.from, -COMPARED_TIME);
    struct error *err;
    if ((err = plan_init(&search->plan, session, &search->selection, &keys, PLAN_ONE_TYPE,
                         &search->summary)) ||
        (err = plan_survey(&search->plan)))
        return err;
    return releases_find(&search->plan, &search->releases);
}

static bool is_deployed_in_range(const struct search *search, const struct release *release)
{
    return release->replaces && release->time.from >= search->subject->selection.from;
}

/* Each subject has a session of its own, so that its memory and its snapshot are soon let go. */
static struct error *search_subject(const struct query *query, const struct subject *subject,
                                    struct findings *findings)
{
    SCOPED(session_end) struct session session;
    struct search search;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = search_init(&search, &session, subject, findings)))
        return err;
    if (search.summary.averaged)
        return search_leaks(&search);
    vector_each (release, &search.releases.list) {
        struct turning_point deploy = {.time = release->time.from,
                                       .releases = {release, release->replaces}};
        if ((is_deployed_in_range(&search, release) && (err = search_compare(&search, &deploy))) ||
            (err = search_steps(&search, release)))
            return err;
    }
    return NULL;
}

/* A service with absurd values, or too large for the budget, must not hide the others' findings. */
static struct error *excuse(struct error *err, struct arena *arena, const struct subject *subject,
                            struct summary *summary)
{
    if (!err || err->code != ERROR_TOO_LARGE || arena->failure)
        return err;
    const char *note = arena_printf(arena, "left out %s of %s: %s", subject->selection.type.data,
                                    subject->service_name.data, err->message);
    error_destroy(err);
    return note && vector_push(arena, &summary->notes, note) ? NULL : arena_error(arena);
}

/* A later change of the same function is new. A leak stays the same one. */
static struct error *mark_dismissed(const struct query *query, struct findings *findings)
{
    dismissal_vector dismissals = {0};
    struct error *err = findings->rows.count ? engine_read_dismissals(query, &dismissals) : NULL;
    vector_each (finding, &findings->rows)
        vector_each (dismissal, &dismissals)
            finding->dismissed |=
                dismissal->id == finding->id &&
                (finding->kind == FINDING_LEAK || finding->at.time <= dismissal->time);
    return err;
}

static int compare_findings(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;
    return x->cost != y->cost ? (x->cost < y->cost ? 1 : -1) : compare_u64(&x->id, &y->id);
}

static struct error *hide_dismissed(struct arena *arena, struct findings *findings)
{
    size_t all = findings->rows.count, kept = 0;
    vector_each (finding, &findings->rows)
        if (!finding->dismissed)
            findings->rows.items[kept++] = *finding;
    if ((findings->rows.count = kept) == all)
        return NULL;
    const char *note =
        arena_printf(arena, "%zu dismissed finding%s left out; --dismissed shows them", all - kept,
                     all - kept == 1 ? " is" : "s are");
    return note && vector_push(arena, &findings->summary.notes, note) ? NULL : arena_error(arena);
}

struct error *query_findings(const struct query *query, const struct query_options *options,
                             struct findings *findings)
{
    *findings = (struct findings){0};
    struct selection selection = options->selection;
    if (selection.from == INT64_MIN)
        selection.from = saturating_add(MIN(selection.to, options->now), -FINDINGS_USUAL_RANGE);
    subject_vector subjects;
    struct error *err = subjects_list(query, &selection, &subjects, &findings->summary);
    for (size_t i = 0; !err && i < subjects.count; i++)
        err = excuse(search_subject(query, &subjects.items[i], findings), query->arena,
                     &subjects.items[i], &findings->summary);
    if (err || (err = mark_dismissed(query, findings)) ||
        (!options->dismissed && (err = hide_dismissed(query->arena, findings))))
        return err;
    struct summary *summary = &findings->summary;
    if (!findings->rows.count && !summary->notes.count &&
        !vector_push(query->arena, &summary->notes, "found no regression, improvement or leak"))
        return arena_error(query->arena);
    vector_sort(&findings->rows, compare_findings);
    findings->row_count = findings->rows.count;
    if (options->limit)
        findings->rows.count = MIN(findings->rows.count, options->limit);
    return NULL;
}

static struct error *list_deploys(const struct query *query, const struct subject *subject,
                                  struct deploys *deploys)
{
    SCOPED(session_end) struct session session;
    struct search search;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = search_init(&search, &session, subject, NULL)))
        return err;
    vector_each (release, &search.releases.list) {
        struct deploy deploy = {
            subject->service_name, subject->environment, release->time.from, {{0}}};
        if (is_deployed_in_range(&search, release) &&
            (!session_keep(&session, release->version, &deploy.versions[SIDE_MAIN]) ||
             !session_keep(&session, release->replaces->version, &deploy.versions[SIDE_BASE]) ||
             !vector_push(query->arena, &deploys->rows, deploy)))
            return session_error(&session);
    }
    return NULL;
}

static int compare_deploys(const void *a, const void *b)
{
    const struct deploy *x = a, *y = b;
    return x->time != y->time ? (x->time < y->time ? 1 : -1)
                              : text_compare(x->service_name, y->service_name);
}

struct error *query_deploys(const struct query *query, const struct query_options *options,
                            struct deploys *deploys)
{
    *deploys = (struct deploys){0};
    subject_vector subjects;
    struct error *err = subjects_list(query, &options->selection, &subjects, &deploys->summary);
    for (size_t i = 0; !err && i < subjects.count; i++) {
        /* A service's first type tells its deploys. */
        const struct subject *subject = &subjects.items[i];
        if (!i || !text_equal(subject[-1].service_name, subject->service_name) ||
            !text_equal(subject[-1].environment, subject->environment))
            err = excuse(list_deploys(query, subject, deploys), query->arena, subject,
                         &deploys->summary);
    }
    vector_sort(&deploys->rows, compare_deploys);
    deploys->row_count = deploys->rows.count;
    if (options->limit)
        deploys->rows.count = MIN(deploys->rows.count, options->limit);
    return err;
}
