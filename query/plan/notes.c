/* What a result tells its reader: why it is empty, and why it may count something twice. */
#include "base/units.h"
#include "query/plan/plan.h"

#define MAX_EXAMPLES 12

/* The first few, in order, of some distinct texts. */
struct examples {
    struct text items[MAX_EXAMPLES + 1];
    size_t count;
    bool has_more; /* than were offered */
};

static void examples_add(struct examples *examples, struct text text)
{
    size_t at = 0;
    while (at < examples->count && text_compare(examples->items[at], text) < 0)
        at++;
    if (!text.size || at > MAX_EXAMPLES ||
        (at < examples->count && text_equal(examples->items[at], text)))
        return;
    examples->count = MIN(examples->count + 1, MAX_EXAMPLES + 1);
    memmove(&examples->items[at + 1], &examples->items[at],
            (examples->count - at - 1) * sizeof(text));
    examples->items[at] = text;
}

static const char *examples_text(struct plan *plan, const struct examples *examples)
{
    struct buffer list = {.arena = &plan->session->arena};
    for (size_t i = 0; i < MIN(examples->count, MAX_EXAMPLES); i++)
        buffer_printf(&list, "%s%.*s", i ? ", " : "",
                      TEXT_ARGS(text_truncate(examples->items[i], 64)));
    buffer_append_string(&list,
                         examples->count > MAX_EXAMPLES || examples->has_more ? " and more" : "");
    const char *text = buffer_text(&list).data;
    return text ? text : "";
}

static struct error *explain_range(struct plan *plan)
{
    const struct selection *selection = plan->selection;
    struct source_connection *source = plan->session->source;
    int64_t earliest, latest;
    struct error *err = source->methods->find_extent(source, &earliest, &latest);
    if (err)
        return err;
    if (!earliest && !latest)
        return plan_note(plan, "nothing matches: the store is empty");
    bool by_id = selection_has_ids(selection);
    bool by_time = selection->from != INT64_MIN || selection->to != INT64_MAX;
    return plan_note(plan, "nothing matches: no sample %s%s%s; the store has data from %s to %s",
                     by_id ? "has that id" : "", by_id && by_time ? " and " : "",
                     by_time || !by_id ? "is in that time range" : "", format_time(earliest).text,
                     format_time(latest).text);
}

/* A plan of the same time and ids, for every type, with at most this one matcher. */
struct probe {
    struct matcher matcher;
    struct selection selection;
    struct summary summary;
    struct plan plan;
};

static struct error *probe_init(struct probe *probe, const struct plan *plan,
                                const struct matcher *matcher, unsigned flags)
{
    probe->matcher = matcher ? *matcher : (struct matcher){0};
    probe->selection = *plan->selection;
    probe->selection.matchers = (struct matchers){&probe->matcher, matcher != NULL, 1};
    probe->selection.type.size = 0;
    probe->selection.exact_type = NULL;
    text_vector keys = {&probe->matcher.key, matcher && (flags & PLAN_EXAMPLES), 1};
    return plan_init(&probe->plan, plan->session, &probe->selection, &keys, flags, &probe->summary);
}

static struct error *explain_missing_key(struct plan *plan, struct text key)
{
    struct probe probe;
    struct error *err =
        probe_init(&probe, plan, NULL, PLAN_EXAMPLES | PLAN_EVERY_KEY | PLAN_WHOLE_PROFILES);
    if (err || !probe.plan.candidates.count)
        return err ? err : explain_range(plan);
    struct examples keys = {0}, services = {.has_more = probe.plan.is_partial};
    vector_each (candidate, &probe.plan.candidates) {
        examples_add(&services, candidate->series->level->service_name);
        vector_each (label, &candidate->series->level->labels)
            examples_add(&keys, label->key);
        vector_each (label, &candidate->resource_level->labels)
            examples_add(&keys, label->key);
    }
    return plan_note(plan,
                     "nothing matches: no profile has %.*s; there is %s%sservice_name, which is %s",
                     TEXT_ARGS(text_truncate(key, 80)), examples_text(plan, &keys),
                     keys.count ? ", and " : "", examples_text(plan, &services));
}

static struct error *explain_matcher(struct plan *plan, const struct matcher *matcher)
{
    static const char *const operators[] = {"=", "!=", "=~", "!~"};
    struct matcher has_value = {matcher->key, TEXT(""), MATCHER_NOT_EQUAL};
    struct probe probe;
    struct error *err = probe_init(&probe, plan, &has_value, PLAN_EXAMPLES);
    if (err || !probe.plan.members.count)
        return err ? err : explain_missing_key(plan, matcher->key);
    struct examples values = {.has_more = probe.plan.is_partial};
    vector_each (member, &probe.plan.members)
        examples_add(&values, member_value(member, matcher->key));
    return plan_note(plan, "nothing matches %.*s%s\"%.*s\"; its values are %s",
                     TEXT_ARGS(matcher->key), operators[matcher->op],
                     TEXT_ARGS(text_truncate(matcher->value, 80)), examples_text(plan, &values));
}

/* Looks for a matcher that nothing in range passes. */
static struct error *explain_matchers(struct plan *plan)
{
    vector_each (matcher, &plan->selection->matchers) {
        struct probe probe;
        struct error *err = probe_init(&probe, plan, matcher, 0);
        if (err || !probe.plan.members.count)
            return err ? err : explain_matcher(plan, matcher);
    }
    return plan_note(plan, "nothing matches: each matcher holds for some samples, but none of "
                           "this type passes them all");
}

static struct error *explain_type(struct plan *plan)
{
    struct examples types = {0}, kinds = {0};
    vector_each (series, &plan->matching) {
        examples_add(&types, (*series)->type->sample_type);
        if ((*series)->measure.kind != KIND_OTHER)
            examples_add(&kinds, text_of(kind_name((*series)->measure.kind)));
        examples_add(&kinds, text_of(lock_side_name((*series)->measure.lock_side)));
    }
    struct text unit = plan->selection->unit;
    return plan_note(plan, "nothing matches type %.*s%s%.*s; the sample types are %s%s%s",
                     TEXT_ARGS(text_truncate(plan->summary->type, 80)), unit.size ? " in " : "",
                     TEXT_ARGS(text_truncate(unit, 80)), examples_text(plan, &types),
                     kinds.count ? ", and the kinds " : "", examples_text(plan, &kinds));
}

struct error *plan_explain_emptiness(struct plan *plan)
{
    const struct selection *selection = plan->selection;
    if (!plan->found.count && !selection->matchers.count)
        return explain_range(plan);
    if (plan->matching.count && !plan->candidates.count)
        return explain_type(plan);
    if ((plan->members.count || !selection->matchers.count) && !plan->summary->profiles)
        return explain_range(plan);
    if (!plan->members.count && selection->matchers.count)
        return explain_matchers(plan);
    bool by_frame = selection_filters_frames(selection) || plan->filter.stacks;
    uint64_t count = plan->summary->profiles;
    return plan_note(plan, "nothing matches: %s profile%s selected, but %s",
                     format_integer((int64_t)count).text, count == 1 ? " is" : "s are",
                     by_frame ? "no stack has the frames asked for" : "no sample has a value");
}

struct error *plan_note_missing(struct plan *plan, struct text function)
{
    return plan_note(plan,
                     "no selected stack has \"%.*s\" there; names must be exactly as top "
                     "shows them",
                     TEXT_ARGS(text_truncate(function, 200)));
}

struct busy_time {
    const struct candidate *candidate;
    uint64_t sampler;
    int64_t start, end, duration;
};

/* One process has several types of allocation and of lock at once, each of different events. */
static uint64_t sampler_of(const struct series_entry *series)
{
    if (series->measure.kind != KIND_ALLOC && series->measure.kind != KIND_LOCK)
        return series->process;
    return series->process + series->measure.lock_side + hash_text(series->type->sample_type).low +
           hash_text(series->type->period_type).high;
}

static int compare_intervals(const void *a, const void *b)
{
    const struct busy_time *x = a, *y = b;
    if (x->sampler != y->sampler)
        return x->sampler < y->sampler ? -1 : 1;
    return (x->start > y->start) - (x->start < y->start);
}

struct error *plan_note_overlaps(struct plan *plan)
{
    struct session *session = plan->session;
    struct numbering index = {0};
    SCOPED(arena_deinit) struct arena scratch = session_arena(session);
    VECTOR(struct busy_time) intervals = {0};
    struct error *err = plan_index_candidates(plan, &index);
    if (err)
        return err;
    vector_each (span, &plan->spans) {
        const struct candidate *candidate =
            &plan->candidates.items[numbering_find(&index, span->series)];
        struct busy_time interval = {candidate, sampler_of(candidate->series), span->start,
                                     span->end, span->duration};
        /* Dumps that share a start overlap, but their increases do not. */
        bool is_delta = interval.candidate->series->measure.temporality == TEMPORALITY_DELTA;
        if (is_delta && interval.candidate->has_samples &&
            !vector_push(&scratch, &intervals, interval))
            return arena_error(&scratch);
    }
    vector_sort(&intervals, compare_intervals);

    /* Senders' windows overlap a little, so a run must hold a twentieth more than its length. */
    for (size_t i = 0; i < intervals.count;) {
        struct busy_time run = intervals.items[i++];
        for (; i < intervals.count && intervals.items[i].start < run.end &&
               intervals.items[i].sampler == run.sampler;
             i++) {
            run.end = MAX(run.end, intervals.items[i].end);
            run.duration = saturating_add(run.duration, intervals.items[i].duration);
        }
        __int128 length = (__int128)run.end - run.start;
        if (run.duration > length + length / 20)
            return plan_note(plan,
                             "profiles of %.*s overlap in time from %s on, so some work may "
                             "count twice (as with two profilers on one process)",
                             TEXT_ARGS(run.candidate->series->level->service_name),
                             format_time(run.start).text);
    }
    return NULL;
}
