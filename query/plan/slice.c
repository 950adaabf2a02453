#include "query/plan/slice.h"

static struct error *copy_members(struct plan *part, const struct plan *whole, const bool *takes)
{
    struct arena *arena = &part->session->arena;
    uint32_t *index = arena_array(arena, whole->candidates.count, sizeof(*index));
    if (!index)
        return arena_error(arena);
    for (size_t i = 0; i < whole->candidates.count; i++) {
        index[i] = (uint32_t)part->candidates.count;
        if ((!takes || takes[i]) &&
            !vector_push(arena, &part->candidates, whole->candidates.items[i]))
            return arena_error(arena);
    }
    vector_each (member, &whole->members) {
        size_t candidate = (size_t)(member->candidate - whole->candidates.items);
        if (takes && !takes[candidate])
            continue;
        if (!vector_push(arena, &part->members, *member))
            return arena_error(arena);
        vector_last(&part->members)->candidate = &part->candidates.items[index[candidate]];
        vector_last(&part->members)->group = 0;
    }
    return NULL;
}

struct error *slice_init(struct slice *slice, const struct plan *whole, struct interval time,
                         const bool *takes)
{
    struct session *parent = whole->session;
    *slice = (struct slice){.plan = *whole,
                            .summary = {.type = whole->summary->type,
                                        .unit = whole->summary->unit,
                                        .averaged = whole->summary->averaged},
                            .selection = *whole->selection,
                            .session = *parent,
                            .query = *parent->query,
                            .results = {.budget = parent->arena.budget},
                            .parent = parent};
    slice->query.arena = &slice->results;
    slice->session.query = &slice->query;
    slice->session.arena = (struct arena){.budget = parent->arena.budget};
    parent->source->arena = &slice->session.arena;

    struct plan *plan = &slice->plan;
    plan->session = &slice->session;
    plan->selection = &slice->selection;
    plan->summary = &slice->summary;
    plan->is_slice = true;
    plan->filter.from = slice->selection.from = MAX(time.from, whole->filter.from);
    plan->filter.to = slice->selection.to = MIN(time.to, whole->filter.to);
    plan->filter.stacks = NULL;
    plan->filter.pairs = whole->filter.pairs ? &plan->pairs : NULL;
    plan->filter.series = plan->pairs = (choice_vector){0};
    plan->magnitude = 0;
    plan->spans = (span_vector){0};
    plan->has_spans = plan->found_events = false;
    memset(&plan->candidates, 0, sizeof(plan->candidates));
    memset(&plan->members, 0, sizeof(plan->members));
    struct error *err = plan_start_slice_estimation(plan);
    return err ? err : copy_members(plan, whole, takes);
}

void slice_deinit(struct slice *slice)
{
    slice->parent->source->arena = &slice->parent->arena;
    arena_deinit(&slice->session.arena);
    arena_deinit(&slice->results);
}

void slice_follow(struct plan *slice, const struct plan *plan)
{
    slice->filter.stacks = plan->filter.stacks;
    slice->filter.estimation = plan->filter.estimation;
    slice->filter.with_stand_ins = plan->filter.with_stand_ins;
    slice->has_spans = true;
}
