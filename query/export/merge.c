/* A selection as one profile for each sample type, which is what a pprof file can hold. */
#include "query/export/export.h"
#include "query/plan/snapshots.h"
#include "query/stacks/stack_tree.h"

/* One sample type of the result. */
struct column {
    struct text type, unit;
    const struct candidate *first;
    bool converted; /* it holds the time of a kind, from profiles of several types or periods */
    bool mixed;     /* it counts samples of several periods, so none holds for it */
};

struct merging {
    struct session *session;
    struct plan *plan;
    struct batch *batch;
    VECTOR(struct column) columns;
    u32_vector column_of; /* for each candidate */
    /* The cache's numbers, renumbered. The batch's stacks follow its empty one in this order. */
    struct numbering stacks, locations;
    struct numbering sets; /* of the source's ids */
    struct frame_filter filter;
};

static bool counts_as_time(const struct candidate *candidate)
{
    const struct measure *measure = &candidate->series->measure;
    return measure->kind != KIND_OTHER && measure->nanoseconds &&
           candidate->redundant < candidate->profiles;
}

/* Sets a bit for each kind whose values cannot be added up as they are. */
static unsigned kinds_to_convert(const struct plan *plan)
{
    const struct series_entry *first[KIND_COUNT] = {0};
    unsigned kinds = 0;
    if (plan->selection->unit.size && !text_is(plan->selection->unit, "nanoseconds"))
        return 0;
    vector_each (candidate, &plan->candidates) {
        const struct series_entry *series = candidate->series,
                                  **other = &first[series->measure.kind];
        if (!counts_as_time(candidate))
            continue;
        *other = *other ? *other : series;
        if (series->measure.nanoseconds != (*other)->measure.nanoseconds ||
            !text_equal(series->type.sample_type, (*other)->type.sample_type) ||
            (text_is(plan->selection->unit, "nanoseconds") && series->measure.nanoseconds != 1))
            kinds |= 1 << series->measure.kind;
    }
    return kinds;
}

static struct error *choose_columns(struct merging *merging)
{
    struct plan *plan = merging->plan;
    struct arena *arena = &merging->session->arena;
    unsigned converted = kinds_to_convert(plan);
    struct map numbers = {0};
    vector_each (candidate, &plan->candidates) {
        const struct series_entry *series = candidate->series;
        struct column column = {series->type.sample_type, series->type.sample_unit, candidate,
                                .converted = counts_as_time(candidate) &&
                                             converted >> series->measure.kind & 1};
        if (column.converted) {
            column.type = text_of(kind_name(series->measure.kind));
            column.unit = TEXT("nanoseconds");
        }
        struct text unit = plan->selection->unit;
        bool wanted = candidate->has_samples &&
                      (!unit.size || text_equal(unit, column.unit) ||
                       (!column.converted && text_equal(unit, series_unit(series))));
        struct hash key = hash_extend(hash_text(column.type), column.unit);
        if (wanted && map_get(&numbers, key) == MAP_ABSENT &&
            (!map_put(arena, &numbers, key, (uint32_t)merging->columns.count) ||
             !vector_push(arena, &merging->columns, column)))
            return arena_error(arena);
        if (!vector_push(arena, &merging->column_of, wanted ? map_get(&numbers, key) : MAP_ABSENT))
            return arena_error(arena);
        if (wanted && !column.converted) {
            struct column *own = &merging->columns.items[map_get(&numbers, key)];
            own->mixed |= own->first->series->measure.nanoseconds != series->measure.nanoseconds;
        }
        candidate->weight = column.converted ? series->measure.nanoseconds : 1;
    }
    return NULL;
}

/* Makes the plan of one column, with each member in the group of its attribute set. */
static struct error *plan_column(struct merging *merging, uint32_t index, struct plan *part)
{
    const struct plan *plan = merging->plan;
    struct arena *arena = &merging->session->arena;
    *part = (struct plan){
        plan->session,  plan->selection, plan->summary,         .resources = plan->resources,
        .by_set = true, .divisor = 1,    .filter = plan->filter};
    part->filter.series = (choice_vector){0};
    part->filter.pairs = &part->pairs;
    part->filter.skip_redundant |= merging->columns.items[index].converted;

    uint32_t *position = arena_array(arena, plan->candidates.count, sizeof(*position));
    if (!position)
        return arena_error(arena);
    for (size_t i = 0; i < plan->candidates.count; i++) {
        position[i] = (uint32_t)part->candidates.count;
        if (merging->column_of.items[i] == index &&
            !vector_push(arena, &part->candidates, plan->candidates.items[i]))
            return arena_error(arena);
    }
    vector_each (member, &plan->members) {
        size_t candidate = (size_t)(member->candidate - plan->candidates.items);
        if (merging->column_of.items[candidate] != index)
            continue;
        struct member copy = {&part->candidates.items[position[candidate]], member->set,
                              member->set_id, numbering_add(arena, &merging->sets, member->set_id)};
        if (copy.group == ID_ABSENT || !vector_push(arena, &part->members, copy))
            return arena_error(arena);
    }
    return series_is_snapshot(merging->columns.items[index].first->series) ? plan_average(part)
                                                                           : NULL;
}

/* For now, a sample's stack is its number in `stacks`, and its link its number in `sets`. */
static struct error *add_samples(struct merging *merging, struct plan *part,
                                 struct profile *profile)
{
    struct session *session = merging->session;
    struct arena *arena = merging->batch->arena;
    sum_vector sums;
    struct error *err = plan_sum(part, &(struct source_grouping){.by_stack = true}, &sums);
    if (err)
        return err;
    struct sample *samples = arena_array(arena, sums.count, sizeof(*samples));
    int64_t *values = arena_array(arena, sums.count, sizeof(*values));
    if (!samples || !values)
        return arena_error(arena);

    struct rounding rounding = {0};
    size_t count = 0;
    vector_each (sum, &sums) {
        uint32_t stack;
        if (!(values[count] = rounding_next(&rounding, part, sum->value)))
            continue;
        if ((err = cache_add(session->cache, &session->cache->stack_ids, sum->key, &stack)))
            return err;
        if ((stack = numbering_add(&session->arena, &merging->stacks, stack)) == ID_ABSENT)
            return session_error(session);
        samples[count] =
            (struct sample){stack, sum->group, .observations = 1, .values = &values[count]};
        count++;
    }
    vector_release(&session->arena, &sums);
    profile->samples.items = samples;
    profile->samples.count = count;
    merging->plan->found_events |= count != 0;
    return NULL;
}

static struct error *add_profile(struct merging *merging, uint32_t index)
{
    struct session *session = merging->session;
    struct batch *batch = merging->batch;
    const struct column *column = &merging->columns.items[index];
    uint64_t id = column->first->series->id;
    struct series series;
    struct plan part;
    struct error *err;
    if ((err = session->source->methods->load_series(session->source, &(u64_vector){&id, 1, 1},
                                                     batch, &series)) ||
        (err = plan_column(merging, index, &part)) ||
        (err = add_samples(merging, &part, &series.profile)))
        return err;

    struct profile *profile = &series.profile;
    int64_t from = INT64_MAX, to = INT64_MIN;
    vector_each (span, &merging->plan->spans) {
        from = MIN(from, MAX(span->start, part.selection->from));
        to = MAX(to, MIN(span->end, part.selection->to));
    }
    profile->time = (uint64_t)from;
    profile->duration = to > from ? (uint64_t)to - (uint64_t)from : 0;
    profile->payload_format = (struct text){0};
    profile->period = column->mixed ? 0 : profile->period;
    if (index) {
        profile->resource = batch->profiles.items[0].resource;
        profile->scope = batch->profiles.items[0].scope;
    }
    bool ok = batch_intern(batch, column->type, &profile->sample_type.type) &&
              batch_intern(batch, column->unit, &profile->sample_type.unit) &&
              vector_push(batch->arena, &batch->profiles, *profile);
    return ok ? NULL : arena_error(batch->arena);
}

/* Appends a stack to the batch. For now, its locations are their numbers in `locations`. */
static struct error *add_stack(struct merging *merging, uint32_t number)
{
    const struct cache *cache = merging->session->cache;
    struct batch *batch = merging->batch;
    struct stack_entry stack = cache->stacks.items[number];
    size_t depth = (size_t)stack.kept + stack.count, left = depth;
    uint32_t *locations = arena_array(batch->arena, depth, sizeof(*locations));
    if (!locations ||
        !vector_push(batch->arena, &batch->stacks, (struct stack){{locations, depth}}))
        return arena_error(batch->arena);
    for (; left; stack = cache->stacks.items[stack.base]) {
        if (left <= stack.kept || left - stack.kept > stack.count)
            return cache_damaged();
        for (; left > stack.kept; left--) {
            uint32_t location = cache->path.items[stack.first + left - 1 - stack.kept];
            location = numbering_add(&merging->session->arena, &merging->locations, location);
            if ((locations[depth - left] = location) == ID_ABSENT)
                return session_error(merging->session);
        }
    }
    return NULL;
}

/* Takes the hidden lines out of a location. It becomes ID_ABSENT if none is left. */
static struct error *hide_lines(struct merging *merging, uint32_t number, uint32_t *index)
{
    struct location_entry entry = merging->session->cache->locations.items[number];
    struct location *location = &merging->batch->locations.items[*index];
    struct line *lines = arena_array(merging->batch->arena, entry.count, sizeof(*lines));
    size_t shown = 0;
    if (!lines)
        return arena_error(merging->batch->arena);
    for (uint32_t i = 0; i < entry.count; i++) {
        uint32_t frame = entry.first + entry.count - 1 - i;
        struct error *err = frame_filter_meet(&merging->filter, frame);
        if (err)
            return err;
        if (merging->filter.of_frame.items[frame] & FRAME_HIDDEN)
            continue;
        if (i < location->lines.count)
            lines[shown] = location->lines.items[i];
        shown++;
    }
    location->lines.items = lines;
    location->lines.count = MIN(location->lines.count, shown);
    *index = shown ? *index : ID_ABSENT;
    return NULL;
}

static struct error *add_stacks(struct merging *merging)
{
    struct session *session = merging->session;
    struct batch *batch = merging->batch;
    struct error *err;
    if ((err = cache_load(session->cache, session->source)) ||
        (err = frame_filter_extend(&merging->filter)))
        return err;
    vector_each (number, &merging->stacks.ids)
        if ((err = add_stack(merging, (uint32_t)*number)))
            return err;

    const u64_vector *numbers = &merging->locations.ids;
    u64_vector ids = {0};
    uint32_t *indices = arena_array(&session->arena, numbers->count, sizeof(*indices));
    if (!indices || !vector_reserve(&session->arena, &ids, numbers->count))
        return session_error(session);
    vector_each (number, numbers)
        ids.items[ids.count++] = session->cache->location_ids.ids.items[*number];
    err = ids.count
              ? session->source->methods->load_locations(session->source, &ids, batch, indices)
              : NULL;
    for (size_t i = 0; !err && merging->filter.hide && i < ids.count; i++)
        err = hide_lines(merging, (uint32_t)numbers->items[i], &indices[i]);

    for (size_t i = 1; !err && i < batch->stacks.count; i++) {
        struct indices *stack = &batch->stacks.items[i].locations;
        uint32_t *locations = (uint32_t *)stack->items;
        size_t kept = 0;
        for (size_t depth = 0; depth < stack->count; depth++)
            if (indices[locations[depth]] != ID_ABSENT)
                locations[kept++] = indices[locations[depth]];
        stack->count = kept;
    }
    return err;
}

static struct error *complete_samples(struct merging *merging)
{
    struct session *session = merging->session;
    u64_vector ids = numbering_since(&merging->sets, 1);
    struct indices *sets = arena_array(&session->arena, ids.count + 1, sizeof(*sets));
    if (!sets)
        return session_error(session);
    struct error *err =
        ids.count ? session->source->methods->load_sets(session->source, &ids,
                                                        &(struct projection){.kind = PROJECT_ALL},
                                                        merging->batch, sets + 1)
                  : NULL;
    vector_each (profile, &merging->batch->profiles) {
        struct sample *samples = (struct sample *)profile->samples.items;
        for (size_t i = 0; i < profile->samples.count; i++) {
            samples[i].stack++;
            samples[i].attributes = sets[samples[i].link];
            samples[i].link = 0;
        }
    }
    return err;
}

struct error *query_merge(const struct query *query, const struct query_options *options,
                          struct batch *batch, struct summary *summary)
{
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct naming naming = naming_for(&session, options);
    struct merging merging = {.session = &session, .plan = &plan, .batch = batch};
    struct error *err;
    if ((err = session_begin(&session, query)) || (err = batch_init(batch, query->arena)) ||
        (err = frame_filter_init(&merging.filter, &naming, &options->selection, TEXT(""), false)) ||
        (err = plan_init(&plan, &session, &options->selection, NULL,
                         PLAN_EVERY_SET | PLAN_EACH_TYPE, summary)) ||
        (err = plan_filter_stacks(&plan, &naming, (struct text){0})) ||
        (err = plan_survey(&plan)) || (err = choose_columns(&merging)))
        return err;
    if (numbering_add(&session.arena, &merging.sets, 0) == ID_ABSENT)
        return session_error(&session);
    for (uint32_t i = 0; i < merging.columns.count; i++)
        if ((err = add_profile(&merging, i)))
            return err;
    if ((err = add_stacks(&merging)) || (err = complete_samples(&merging)))
        return err;
    plan.found_events |= merging.columns.count && !plan.filter.stacks;
    if (!plan.found_events)
        batch->profiles.count = 0;
    return plan_finish(&plan, 0);
}
