#include "query/findings/search.h"

#include "query/findings/finding_id.h"
#include "query/findings/verdicts.h"

#define SHORTEST_ROUNDED (30 * MINUTE)

struct error *search_start_finding(struct search *search, const struct costs *costs,
                                   uint32_t function, const double scales[SIDE_COUNT],
                                   struct finding *finding)
{
    struct session *session = search->plan.session;
    const struct subject *subject = search->subject;
    const struct frame *frame = &costs->functions.items[function];
    *finding = (struct finding){
        .at = {.service_name = subject->service_name, .environment = subject->environment},
        .type = subject->selection.type,
        .frame = *frame,
        .stack = costs_stack_of(costs, session->query->arena, function, scales)};
    bool ok = finding->stack.data && session_keep(session, frame->name, &finding->frame.name) &&
              session_keep(session, frame->file, &finding->frame.file);
    return ok ? NULL : session_error(session);
}

bool search_select(struct search *search, const struct release *release, struct interval time,
                   struct selection *selection)
{
    *selection = search->subject->selection;
    selection->from = time.from;
    selection->to = time.to;
    return !search->releases.key.size ||
           selection_add_equal(&search->plan.session->arena, selection, search->releases.key,
                               release->version, selection);
}

struct error *search_add_finding(struct search *search,
                                 const struct release *const releases[SIDE_COUNT],
                                 struct finding *finding)
{
    struct session *session = search->plan.session;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (!session_keep(session, releases[side]->version, &finding->at.versions[side]))
            return session_error(session);
    finding->id = finding_id_of(finding);
    return finding->link.data && vector_push(session->query->arena, &search->found, *finding)
               ? NULL
               : session_error(session);
}

struct interval search_round_time(struct interval time)
{
    __int128 length = (__int128)time.to - time.from;
    if (length >= SHORTEST_ROUNDED)
        time.to -= (int64_t)(length % TIME_GRAIN);
    return time;
}

static uint64_t hash_numbers(uint64_t first, uint64_t second, uint64_t third)
{
    return hash_bytes((uint64_t[]){first, second}, 2 * sizeof(uint64_t), third).low;
}

/* A sum that changes whenever a profile of the release enters or leaves the time. */
static struct error *sum_profiles(struct search *search, const struct release *release,
                                  struct interval time, uint64_t *sum)
{
    struct plan *plan = &search->plan;
    struct numbering index = {0};
    struct error *err = plan_index_candidates(plan, &index);
    bool is_cut = false;
    *sum = 0;
    for (size_t i = 0; !err && i < plan->spans.count; i++) {
        const struct source_span *span = &plan->spans.items[i];
        if (span->latest < time.from || span->earliest >= time.to ||
            !release->takes[numbering_find(&index, span->series)])
            continue;
        *sum += hash_numbers((uint64_t)span->start, span->profiles, span->series);
        is_cut |= span->end > search->settled.to || span->start < search->settled.from;
    }
    if (err || !is_cut)
        return err;
    /* Such a span differs in the next search, so only its part in the time may count. */
    SCOPED(slice_deinit) struct slice slice;
    if ((err = slice_init(&slice, plan, time, release->takes)) || (err = plan_survey(&slice.plan)))
        return err;
    *sum = 0;
    vector_each (candidate, &slice.plan.candidates)
        *sum += candidate->profiles * hash_numbers(0, 0, candidate->series->id);
    return NULL;
}

static struct error *find_key(struct search *search, const struct search_task *task,
                              struct hash *key)
{
    struct session *session = search->plan.session;
    struct selection timeless = search->subject->selection;
    timeless.from = timeless.to = 0;
    struct text selected = selection_link(&session->arena, &timeless, NULL, timeless.unit);
    if (!selected.data)
        return session_error(session);
    uint64_t state =
        hash_numbers(session->state.identity, session->state.symbols, timeless.estimate);
    *key = hash_extend(hash_extend(map_key(state, 0), selected), search->releases.key);
    for (enum side side = 0; side < SIDE_COUNT && task->releases[side]; side++) {
        struct interval time = task->times[side];
        uint64_t profiles;
        struct error *err = sum_profiles(search, task->releases[side], time, &profiles);
        if (err)
            return err;
        key->low ^= hash_numbers((uint64_t)time.from, (uint64_t)time.to, profiles);
        *key = hash_extend(*key, task->releases[side]->version);
    }
    return NULL;
}

struct error *search_run(struct search *search, const struct search_task *task)
{
    const struct query *query = search->plan.session->query;
    const struct selection *selection = &search->selection;
    if (!query->verdicts || selection_filters_frames(selection) || selection_has_ids(selection))
        return task->run(search, task->releases[SIDE_MAIN]);
    struct hash key;
    size_t first = search->found.count;
    bool is_known;
    struct error *err;
    if ((err = find_key(search, task, &key)) ||
        (err = verdicts_recall(query->verdicts, key, query->arena, &search->found, &is_known)) ||
        is_known || (err = task->run(search, task->releases[SIDE_MAIN])))
        return err;
    finding_vector own = {first < search->found.count ? &search->found.items[first] : NULL,
                          .count = search->found.count - first};
    return verdicts_remember(query->verdicts, key, &own);
}
