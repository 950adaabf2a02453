#include "query/comparison/replicates.h"

#include "query/comparison/exposure.h"

#include <math.h>

#define FEWEST_REPLICATES 4
#define STARTS_PICKED 4096

struct layout {
    size_t groups, stretches;
    uint64_t rounds; /* the most profiles that a series has */
    uint32_t *place; /* for each candidate, the number of its resource within its service */
};

/* Every group must have resources of every service, so the smallest service limits them. */
static struct error *number_resources(struct plan *plan, struct layout *layout)
{
    struct arena *arena = &plan->session->arena;
    struct map services = {0};
    u32_vector counts = {0};
    uint32_t *of_resource = arena_array(arena, plan->resources.ids.count, sizeof(*of_resource));
    layout->place = arena_array(arena, plan->candidates.count, sizeof(*layout->place));
    if (!of_resource || !layout->place)
        return arena_error(arena);
    vector_each (candidate, &plan->candidates) {
        if (!candidate->has_samples)
            continue;
        uint32_t *service =
            map_slot(arena, &services, hash_text(candidate->series->level->service_name));
        if (!service || !vector_extend(arena, &counts, services.count))
            return arena_error(arena);
        *service = *service == MAP_ABSENT ? (uint32_t)services.count - 1 : *service;
        if (!of_resource[candidate->resource])
            of_resource[candidate->resource] = ++counts.items[*service];
        layout->place[candidate - plan->candidates.items] = of_resource[candidate->resource] - 1;
        layout->rounds = MAX(layout->rounds, candidate->profiles);
    }
    layout->groups = counts.count ? SIZE_MAX : 1;
    vector_each (count, &counts)
        layout->groups = MIN(layout->groups, *count);
    return NULL;
}

struct visitor {
    struct error *(*visit)(void *, struct plan *);
    void *context;
};

/* Of short-lived processes, few are alive in a stretch. A snapshot counts beyond its span. */
static struct error *visit_slice(struct plan *plan, struct interval time, const bool *takes,
                                 struct visitor visitor)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    bool *are_alive = arena_array(&arena, plan->candidates.count, sizeof(*are_alive));
    if (!are_alive)
        return arena_error(&arena);
    struct numbering index = {0};
    struct error *err = plan_index_candidates(plan, &index);
    if (err)
        return err;
    vector_each (span, &plan->spans) {
        uint32_t number = numbering_find(&index, span->series);
        are_alive[number] |= takes[number] && MIN(span->start, span->earliest) < time.to &&
                             MAX(span->end, span->latest) >= time.from;
    }
    SCOPED(slice_deinit) struct slice slice;
    err = slice_init(&slice, plan, time, plan->summary->averaged ? takes : are_alive);
    return err ? err : visitor.visit(visitor.context, &slice.plan);
}

/* Cuts a group's time where its profiles start. Of each stretch, `fraction` is visited. */
static struct error *visit_group(struct plan *plan, const struct layout *layout, const bool *takes,
                                 double fraction, struct visitor visitor)
{
    time_vector starts;
    uint64_t profiles;
    struct error *err = plan_pick_starts(plan, takes, STARTS_PICKED, &starts, &profiles);
    if (err || !starts.count)
        return err;
    double rounds = (double)layout->rounds / (double)layout->stretches;
    fraction = fmax(floor(fraction * rounds), 1) / rounds;
    for (size_t i = 0; !err && i < layout->stretches; i++) {
        size_t first = starts.count * i / layout->stretches,
               next = starts.count * (i + 1) / layout->stretches;
        struct interval time = {starts.items[first],
                                next < starts.count ? starts.items[next] : INT64_MAX};
        if (fraction < 0.5) {
            double length =
                (double)((__int128)starts.items[MIN(next, starts.count - 1)] - time.from);
            time.to = saturate(time.from + (__int128)fmax(length * fraction, 1));
        } else if (!i) {
            time.from = INT64_MIN;
        }
        if (time.from < time.to)
            err = visit_slice(plan, time, takes, visitor);
    }
    return err;
}

struct error *plan_visit_replicates(struct plan *plan, struct replicate_limits limits,
                                    struct error *(*visit)(void *, struct plan *), void *context)
{
    struct layout layout = {0};
    struct error *err = number_resources(plan, &layout);
    bool *takes = arena_array(&plan->session->arena, plan->candidates.count, sizeof(*takes));
    if (err || !takes)
        return err ? err : session_error(plan->session);

    double affordable = fmax(limits.fraction * (double)layout.rounds, FEWEST_REPLICATES);
    layout.stretches = (size_t)fmin(fmin(affordable, (double)limits.most), (double)layout.rounds);
    size_t visited = MIN(layout.groups, limits.most / MAX(layout.stretches, 1));
    if (visited * layout.stretches < 2)
        return NULL;
    /* Where even one round of profiles in each stretch is too much, only some groups are read. */
    double excess = fmax((double)layout.stretches / (limits.fraction * (double)layout.rounds), 1);
    layout.groups = (size_t)fmin((double)layout.groups, (double)visited * excess);
    for (size_t group = 0; !err && group < visited; group++) {
        for (size_t i = 0; i < plan->candidates.count; i++)
            takes[i] =
                plan->candidates.items[i].has_samples && layout.place[i] % layout.groups == group;
        err = visit_group(plan, &layout, takes, limits.fraction, (struct visitor){visit, context});
    }
    return err;
}
