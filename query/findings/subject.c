#include "query/findings/subject.h"

#include "base/units.h"

#include <ctype.h>

/* In the spelling that finds both forms. Versions are compared only where all of these agree. */
static const struct text environment_keys[] = {TEXT("deployment_environment_name"),
                                               TEXT("deployment_environment"),
                                               TEXT("k8s_namespace_name")};

#define MEMORY_PER_THREAD (128 * MIB)
#define ENVIRONMENT_KEYS ARRAY_SIZE(environment_keys)

bool selection_add_equal(struct arena *arena, const struct selection *selection, struct text key,
                         struct text value, struct selection *with)
{
    struct matchers matchers = {0};
    vector_each (matcher, &selection->matchers)
        if (!vector_push(arena, &matchers, *matcher))
            return false;
    *with = *selection;
    with->matchers = matchers;
    return vector_push(arena, &with->matchers, (struct matcher){key, value, MATCHER_EQUAL});
}

/* The type under which a series is searched, or nothing. */
static struct text type_of(const struct series_entry *series, const struct selection *selection)
{
    enum kind kind = series->measure.kind;
    if (selection->type.size)
        return selection->type;
    if (kind == KIND_CPU || kind == KIND_ALLOC || kind == KIND_LOCK || kind == KIND_INUSE)
        return text_of(kind_name(kind));
    return text_starts_with(series->type->sample_type, "goroutine") ? series->type->sample_type
                                                                    : TEXT("");
}

struct listing {
    struct session *session;
    const struct selection *selection;
    struct map seen;
    struct map keys_used; /* by service: a bit for each key of an environment that it has */
};

static struct error *add_subject(struct listing *listing, const struct member *member,
                                 subject_vector *subjects)
{
    struct session *session = listing->session;
    struct arena *arena = session->query->arena;
    const struct series_entry *series = member->candidate->series;
    struct text type = type_of(series, listing->selection);
    struct hash service = hash_text(series->level->service_name), key = hash_extend(service, type);
    for (size_t i = 0; i < ENVIRONMENT_KEYS; i++)
        key = hash_extend(key, member_value(member, environment_keys[i]));
    if (!type.size || !member->candidate->has_samples || map_get(&listing->seen, key) != MAP_ABSENT)
        return NULL;

    struct subject subject = {.environment = TEXT(""),
                              .of_snapshots = series->measure.kind == KIND_INUSE ||
                                              series->measure.temporality == TEMPORALITY_SNAPSHOT};
    struct selection *own = &subject.selection;
    bool ok = map_put(&session->arena, &listing->seen, key, 0) &&
              session_keep(session, series->level->service_name, &subject.service_name) &&
              selection_add_equal(arena, listing->selection, TEXT("service_name"),
                                  subject.service_name, own) &&
              session_keep(session, type, &own->type);
    for (size_t i = 0; ok && i < ENVIRONMENT_KEYS; i++) {
        struct text value;
        if (!(map_get(&listing->keys_used, service) >> i & 1))
            continue;
        ok = session_keep(session, member_value(member, environment_keys[i]), &value) &&
             selection_add_equal(arena, own, environment_keys[i], value, own);
        subject.environment = ok && !subject.environment.size ? value : subject.environment;
    }
    return ok && vector_push(arena, subjects, subject) ? NULL : session_error(session);
}

static int compare_subjects(const void *a, const void *b)
{
    const struct subject *x = a, *y = b;
    int order = text_compare(x->service_name, y->service_name);
    order = order ? order : text_compare(x->environment, y->environment);
    order = order ? order : text_is(y->selection.type, "cpu") - text_is(x->selection.type, "cpu");
    return order ? order : text_compare(x->selection.type, y->selection.type);
}

struct error *subjects_list(const struct query *query, const struct selection *selection,
                            struct subjects *subjects, struct summary *summary)
{
    SCOPED(session_end) struct session session;
    struct listing listing = {.session = &session, .selection = selection};
    text_vector keys = {(struct text *)environment_keys, ENVIRONMENT_KEYS, ENVIRONMENT_KEYS};
    struct plan plan;
    struct error *err;
    *subjects = (struct subjects){0};
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, selection, &keys, 0, summary)))
        return err;
    vector_each (member, &plan.members) {
        uint32_t *used = map_slot(&session.arena, &listing.keys_used,
                                  hash_text(member->candidate->series->level->service_name));
        if (!used)
            return session_error(&session);
        *used = *used == MAP_ABSENT ? 0 : *used;
        for (size_t i = 0; i < ENVIRONMENT_KEYS; i++)
            *used |= (uint32_t)(member_value(member, environment_keys[i]).size != 0) << i;
    }
    vector_each (member, &plan.members)
        if ((err = add_subject(&listing, member, &subjects->list)))
            return err;
    vector_sort(&subjects->list, compare_subjects);
    /* A borrowed connection serves one thread, and a fleet's database has threads of its own. */
    size_t cores = engine_reads_file(query->engine) ? parallel_threads(session.source) : 1;
    subjects->threads =
        MIN(MIN(cores, subjects->list.count), session_capacity(&session) / MEMORY_PER_THREAD);
    return session.state.note ? plan_note(&plan, "%s", session.state.note) : NULL;
}

struct error *subjects_explain_emptiness(const struct query *query,
                                         const struct selection *selection, struct summary *summary)
{
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, selection, NULL, 0, summary)) ||
        (err = plan_survey(&plan)))
        return err;
    plan.found_events = plan.spans.count && plan.members.count;
    return plan_finish(&plan, 0);
}

void subject_add_to_summary(const struct summary *own, struct summary *summary)
{
    if (!own->profiles)
        return;
    summary->from = summary->profiles ? MIN(summary->from, own->from) : own->from;
    summary->to = summary->profiles ? MAX(summary->to, own->to) : own->to;
    summary->profiles += own->profiles;
}

static void append_encoded(struct buffer *url, struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if ((byte < 0x80 && isalnum(byte)) || (byte && strchr("-._:", byte)))
            buffer_append(url, &byte, 1);
        else
            buffer_printf(url, "%%%02X", byte);
    }
}

static void append_range(struct buffer *url, const char *prefix, const struct selection *selection)
{
    struct buffer selector = {.arena = url->arena};
    matchers_append(&selector, &selection->matchers);
    url->failed |= selector.failed;
    buffer_printf(url, "&%sselect=", prefix);
    append_encoded(url, buffer_text(&selector));
    buffer_printf(url, "&%sfrom=%s&%sto=%s", prefix, format_time(selection->from).text, prefix,
                  format_time(selection->to).text);
}

struct text selection_link(struct arena *arena, const struct selection *selection,
                           const struct selection *base, struct text function)
{
    struct buffer url = {.arena = arena};
    buffer_printf(&url, "/?view=%s&type=", base ? "compare" : "profile");
    append_encoded(&url, selection->type);
    append_range(&url, "", selection);
    if (base)
        append_range(&url, "base_", base);
    buffer_append_string(&url, "&function=");
    append_encoded(&url, function);
    return buffer_text(&url);
}
