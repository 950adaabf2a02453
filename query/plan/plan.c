#include "query/plan/plan.h"

#include "query/plan/coverage.h"
#include "query/plan/snapshots.h"

#include <stdarg.h>
#include <stdlib.h>

struct error *plan_note(struct plan *plan, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    struct arena *arena = plan->session->query->arena;
    const char *note = text_mend(arena, text_of(message)).data;
    return note && vector_push(arena, &plan->summary->notes, note) ? NULL : arena_error(arena);
}

void plan_retain(struct plan *plan, bool (*keep)(const struct candidate *, const void *),
                 const void *context)
{
    size_t kept = 0;
    vector_each (candidate, &plan->candidates)
        if (keep(candidate, context))
            plan->candidates.items[kept++] = *candidate;
    plan->candidates.count = kept;
}

struct error *plan_index_candidates(struct plan *plan, struct numbering *index)
{
    const u64_vector *known = &plan->index.ids;
    bool is_current = known->count == plan->candidates.count;
    for (size_t i = 0; is_current && i < known->count; i++)
        is_current = known->items[i] == plan->candidates.items[i].series->id;
    if (!is_current) {
        plan->index = (struct numbering){0};
        vector_each (candidate, &plan->candidates)
            if (numbering_add(&plan->session->arena, &plan->index, candidate->series->id) ==
                ID_ABSENT)
                return session_error(plan->session);
    }
    *index = plan->index;
    return NULL;
}

struct error *plan_start(struct plan *plan, struct session *session,
                         const struct selection *selection, const text_vector *keys, unsigned flags,
                         struct summary *summary)
{
    *summary = (struct summary){.type = TEXT(""), .unit = TEXT("")};
    *plan = (struct plan){session,
                          selection,
                          summary,
                          .by_set = flags & PLAN_EVERY_SET,
                          .divisor = 1,
                          .filter = {.from = selection->from,
                                     .to = selection->to,
                                     .timed_only = selection->timestamped,
                                     .trace_ids = selection->trace_ids,
                                     .span_ids = selection->span_ids,
                                     .profile_ids = selection->profile_ids}};
    if (selection->matchers.count > MATCHERS_MAX)
        return error_new(ERROR_USAGE, "a selection takes at most %d matchers", MATCHERS_MAX);

    struct error *err = plan_start_estimation(plan, flags);
    return err ? err : plan_select(plan, keys, flags);
}

struct error *plan_init(struct plan *plan, struct session *session,
                        const struct selection *selection, const text_vector *keys, unsigned flags,
                        struct summary *summary)
{
    bool too_coarse;
    struct error *err;
    if (!(err = plan_start(plan, session, selection, keys, flags, summary)) &&
        !(err = plan_is_too_coarse(plan, &too_coarse)) && too_coarse)
        err = plan_start(plan, session, selection, keys, flags |= PLAN_EXACT, summary);
    return err ? err : plan_take_snapshots(plan, keys, flags);
}

struct error *plan_refresh(struct plan *plan)
{
    struct arena *arena = &plan->session->arena;
    choice_vector *series = &plan->filter.series;
    series->count = plan->pairs.count = 0;
    if (!vector_reserve(arena, series, plan->candidates.count) ||
        !vector_reserve(arena, &plan->pairs, plan->by_set ? plan->members.count : 0))
        return arena_error(arena);
    vector_each (candidate, &plan->candidates)
        series->items[series->count++] =
            (struct source_choice){.series = candidate->series->id, .weight = candidate->weight};
    vector_each (member, &plan->members) {
        if (plan->by_set)
            plan->pairs.items[plan->pairs.count++] = (struct source_choice){
                member->candidate->series->id, member->set_id, 0, member->group};
        else
            series->items[member->candidate - plan->candidates.items].group = member->group;
    }
    return NULL;
}

/* Asks the source, with the filter as it stands. The spans come with the first answer. */
static struct error *ask(struct plan *plan, const struct source_grouping *grouping,
                         sum_vector *sums)
{
    struct source_connection *source = plan->session->source;
    span_vector *spans = plan->has_spans ? NULL : &plan->spans;
    if (spans)
        *spans = (span_vector){0};
    if (sums)
        *sums = (sum_vector){0};
    plan->has_spans = true;
    if (!plan->filter.series.count || (!sums && !spans))
        return NULL;
    return source->methods->sum(source, &plan->filter, grouping, sums, spans);
}

struct error *plan_check_magnitude(__int128 magnitude)
{
    if (magnitude >= INT64_MAX)
        return error_new(ERROR_TOO_LARGE, "the selected values add up to more than 2^63; select "
                                          "less, or count in another unit");
    return NULL;
}

static struct error *check_magnitude(const sum_vector *sums)
{
    __int128 magnitude = 0;
    vector_each (sum, sums)
        magnitude += sum->value < 0 ? -(__int128)sum->value : sum->value;
    return plan_check_magnitude(magnitude);
}

struct error *plan_sum(struct plan *plan, const struct source_grouping *grouping, sum_vector *sums)
{
    struct error *err;
    if ((err = plan_refresh(plan)) || (err = ask(plan, grouping, sums)))
        return err;
    vector_each (sum, sums)
        plan->found_events |= sum->value != 0;
    /* Each round leaves out a series or fails. */
    if (grouping->drain || !(err = check_magnitude(sums)) || (err = plan_drop_absurd(plan, err)))
        return err;
    return plan_sum(plan, grouping, sums);
}

struct error *plan_visit_profiles(struct plan *plan,
                                  struct error *(*visit)(void *, const struct source_profile *),
                                  void *context)
{
    struct source_connection *source = plan->session->source;
    struct error *err = plan_refresh(plan);
    if (err || !plan->members.count)
        return err;
    return source->methods->find_profiles(source, &plan->filter, visit, context);
}

void plan_extent(const struct plan *plan, int64_t *from, int64_t *to)
{
    *from = INT64_MAX, *to = INT64_MIN;
    vector_each (span, &plan->spans) {
        *from = MIN(*from, MIN(span->start, span->earliest));
        *to = MAX(*to, MAX(span->end, saturating_add(span->latest, 1)));
    }
    *from = plan->spans.count ? MAX(*from, plan->selection->from) : 0;
    *to = plan->spans.count ? MIN(*to, plan->selection->to) : 0;
    if (plan->snapshots && plan->spans.count)
        *to = MAX(*to, saturating_add(*from, 1)); /* all may have been taken before the range */
}

struct error *plan_survey(struct plan *plan)
{
    struct numbering index = {0};
    struct error *err;
    if ((err = plan_refresh(plan)) || (err = ask(plan, &(struct source_grouping){0}, NULL)) ||
        (err = plan_index_candidates(plan, &index)))
        return err;
    vector_each (candidate, &plan->candidates)
        candidate->profiles = candidate->redundant = 0;
    size_t kept = 0;
    vector_each (span, &plan->spans) {
        uint32_t number = numbering_find(&index, span->series);
        if (number == ID_ABSENT || (span->redundant && plan->filter.skip_redundant))
            continue; /* it was dropped after the spans were found */
        plan->candidates.items[number].profiles += span->profiles;
        plan->candidates.items[number].redundant += span->redundant ? span->profiles : 0;
        plan->spans.items[kept++] = *span;
    }
    plan->spans.count = kept;
    vector_each (candidate, &plan->candidates)
        candidate->has_samples &= candidate->profiles != 0;
    return NULL;
}

struct error *plan_group(struct plan *plan, const text_vector *keys, text_vector *values,
                         size_t *groups)
{
    struct session *session = plan->session;
    SCOPED(arena_deinit) struct arena scratch = session_arena(session);
    struct map numbers = {0};
    *values = (text_vector){0};
    *groups = 0;
    vector_each (member, &plan->members) {
        struct hash hash = {0};
        vector_each (key, keys)
            hash = hash_extend(hash, member_value(member, *key));
        uint32_t *slot = map_slot(&scratch, &numbers, hash);
        if (!slot)
            return arena_error(&scratch);
        if (*slot == MAP_ABSENT) {
            *slot = (uint32_t)(*groups)++;
            vector_each (key, keys) {
                struct text kept;
                if (!session_keep(session, member_value(member, *key), &kept) ||
                    !vector_push(session->query->arena, values, kept))
                    return session_error(session);
            }
        }
        member->group = *slot;
    }
    return NULL;
}

struct error *plan_finish(struct plan *plan, int64_t sum)
{
    struct summary *summary = plan->summary;
    struct error *err = plan_survey(plan);
    if (err)
        return err;
    vector_each (span, &plan->spans)
        summary->profiles += span->profiles;
    plan_extent(plan, &summary->from, &summary->to);
    summary->total = plan_value(plan, sum);
    summary->whole = MAX(llabs(summary->total), plan_value(plan, plan->magnitude));
    summary->empty = !plan->found_events;
    if (plan->is_slice || (err = plan_cover(plan, &summary->covered)))
        return err;

    if (summary->empty)
        err = plan_explain_emptiness(plan);
    else if (summary->unit.size && !summary->averaged)
        err = plan_note_overlaps(plan);
    if (!err)
        err = plan_note_estimate(plan, sum);
    if (!err && plan->session->state.note)
        err = plan_note(plan, "%s", plan->session->state.note);
    return err;
}
