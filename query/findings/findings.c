#include "query/findings/search.h"

#include <math.h>
#include <pthread.h>

/* A process that has sent nothing for this long has ended. */
#define SETTLED_AFTER (5 * MINUTE)

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[] = {"regression", "improvement", "leak"};
    return names[kind];
}

bool findings_append(struct arena *arena, finding_vector *to, const finding_vector *from)
{
    vector_each (original, from) {
        if (!vector_push(arena, to, *original))
            return false;
        struct finding *copy = vector_last(to);
        struct text *texts[] = {&copy->at.service_name,
                                &copy->at.environment,
                                &copy->at.versions[SIDE_MAIN],
                                &copy->at.versions[SIDE_BASE],
                                &copy->type,
                                &copy->frame.name,
                                &copy->frame.file,
                                &copy->stack,
                                &copy->link};
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
            if (!(*texts[i] = text_copy(arena, *texts[i])).data)
                return false;
    }
    return true;
}

/* `search` must stay in place. */
static struct error *search_init(struct search *search, struct session *session,
                                 const struct subject *subject)
{
    text_vector keys = releases_keys();
    *search = (struct search){.subject = subject, .selection = subject->selection};
    if (!subject->of_snapshots)
        search->selection.from = saturating_add(search->selection.from, -COMPARED_TIME);
    struct error *err;
    if ((err = plan_init(&search->plan, session, &search->selection, &keys, PLAN_ONE_TYPE,
                         &search->summary)) ||
        (err = plan_survey(&search->plan)))
        return err;
    struct summary *summary = &search->summary;
    plan_extent(&search->plan, &summary->from, &summary->to);
    search->settled = (struct interval){saturating_add(search->selection.from, SETTLED_AFTER),
                                        saturating_add(summary->to, -SETTLED_AFTER)};
    summary->from = MAX(summary->from, subject->selection.from);
    vector_each (span, &search->plan.spans)
        summary->profiles += span->latest >= subject->selection.from ? span->profiles : 0;
    return releases_find(&search->plan, &search->releases);
}

static bool is_deployed_in_range(const struct search *search, const struct release *release)
{
    return release->replaces && release->time.from >= search->subject->selection.from;
}

static struct error *search_changes(struct search *search)
{
    vector_each (release, &search->releases.list) {
        struct error *err;
        if ((is_deployed_in_range(search, release) && (err = search_deploy(search, release))) ||
            (err = search_steps(search, release)))
            return err;
    }
    return NULL;
}

/* Whether it is in the range, and repeats none that was found before it. */
static bool is_news(const struct search *search, const struct finding *finding)
{
    for (const struct finding *known = search->found.items; known < finding; known++)
        if (known->id == finding->id &&
            (finding->kind == FINDING_LEAK ||
             fabs((double)known->at.time - (double)finding->at.time) < COMPARED_TIME))
            return false;
    return finding->kind == FINDING_LEAK || finding->at.time >= search->subject->selection.from;
}

/* Each subject has a session of its own, so that its memory and its snapshot are soon let go. */
static struct error *search_subject(const struct query *query, const struct subject *subject,
                                    struct findings *own)
{
    SCOPED(session_end) struct session session;
    struct search search;
    struct error *err;
    if ((err = session_begin(&session, query)) || (err = search_init(&search, &session, subject)))
        return err;
    if ((err = search.summary.averaged ? search_leaks(&search) : search_changes(&search)))
        return err;
    subject_add_to_summary(&search.summary, &own->summary);
    vector_each (finding, &search.found)
        if (is_news(&search, finding) && !vector_push(query->arena, &own->rows, *finding))
            return arena_error(query->arena);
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

/* The subjects, which several threads take in turn. */
struct survey {
    const struct query *query;
    const subject_vector *subjects;
    bool is_shared;
    pthread_t caller;
    _Atomic size_t next;
    _Atomic bool has_failed;
    pthread_mutex_t lock; /* for the rest, and the query's arena */
    struct findings *findings;
    struct error *failure;
};

static bool proceed(void *context, const char *what, uint64_t count)
{
    const struct survey *survey = context;
    const struct query *query = survey->query;
    return !survey->has_failed &&
           (!query->proceed || !pthread_equal(pthread_self(), survey->caller) ||
            query->proceed(query->context, what, count));
}

static void *take_subjects(void *context)
{
    struct survey *survey = context;
    struct arena *results = survey->query->arena;
    for (size_t i; !survey->has_failed && (i = survey->next++) < survey->subjects->count;) {
        SCOPED(arena_deinit) struct arena arena = {.budget = results->budget};
        struct query query = *survey->query;
        query.arena = &arena;
        query.proceed = proceed;
        query.context = survey;
        query.is_serial |= survey->is_shared;
        struct findings own = {0};
        struct error *err = search_subject(&query, &survey->subjects->items[i], &own);

        pthread_mutex_lock(&survey->lock);
        err = excuse(err, results, &survey->subjects->items[i], &survey->findings->summary);
        subject_add_to_summary(&own.summary, &survey->findings->summary);
        if (!err && !findings_append(results, &survey->findings->rows, &own.rows))
            err = arena_error(results);
        if (survey->failure)
            error_destroy(err);
        else
            survey->has_failed = (survey->failure = err);
        pthread_mutex_unlock(&survey->lock);
    }
    return NULL;
}

static struct error *search_subjects(const struct query *query, const struct subjects *subjects,
                                     struct findings *findings)
{
    struct survey survey = {query,
                            &subjects->list,
                            subjects->threads > 1,
                            pthread_self(),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .findings = findings};
    pthread_t threads[SOURCE_MAX_THREADS];
    size_t started = 0;
    while (started + 1 < subjects->threads &&
           !pthread_create(&threads[started], NULL, take_subjects, &survey))
        started++;
    take_subjects(&survey);
    while (started)
        pthread_join(threads[--started], NULL);
    pthread_mutex_destroy(&survey.lock);
    return survey.failure;
}

/* A note says why a subject was left out. */
static struct error *finish_summary(const struct query *query, const struct selection *selection,
                                    struct summary *summary)
{
    return summary->profiles || summary->notes.count
               ? NULL
               : subjects_explain_emptiness(query, selection, summary);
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
    struct subjects subjects;
    struct error *err;
    if ((err = subjects_list(query, &selection, &subjects, &findings->summary)) ||
        (err = search_subjects(query, &subjects, findings)) ||
        (err = finish_summary(query, &selection, &findings->summary)) ||
        (err = mark_dismissed(query, findings)) ||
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
    if ((err = session_begin(&session, query)) || (err = search_init(&search, &session, subject)))
        return err;
    subject_add_to_summary(&search.summary, &deploys->summary);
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
    struct subjects subjects;
    struct error *err = subjects_list(query, &options->selection, &subjects, &deploys->summary);
    for (size_t i = 0; !err && i < subjects.list.count; i++) {
        /* A service's first type tells its deploys. */
        const struct subject *subject = &subjects.list.items[i];
        if (!i || !text_equal(subject[-1].service_name, subject->service_name) ||
            !text_equal(subject[-1].environment, subject->environment))
            err = excuse(list_deploys(query, subject, deploys), query->arena, subject,
                         &deploys->summary);
    }
    vector_sort(&deploys->rows, compare_deploys);
    deploys->row_count = deploys->rows.count;
    if (options->limit)
        deploys->rows.count = MIN(deploys->rows.count, options->limit);
    return err ? err : finish_summary(query, &options->selection, &deploys->summary);
}
