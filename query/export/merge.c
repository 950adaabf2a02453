/* A selection as one profile for each sample type, which is what a pprof file can hold. */
#include "query/export/export.h"
#include "query/export/merged_batch.h"
#include "query/plan/partition.h"
#include "query/stacks/stack_walk.h"

#define MAX_BATCH_BYTES (256 * MIB)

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
    VECTOR(struct column) columns;
    u32_vector column_of;  /* for each candidate */
    struct numbering sets; /* of the source's ids */
    struct arena set_arena;
    struct naming naming;
    struct frame_filter filter;
    struct stack_sums sums;
    struct stack_sums_reader reader;
    struct merged_source source;
};

static void merging_deinit(struct merging *merging)
{
    stack_sums_reader_deinit(&merging->reader);
    stack_sums_deinit(&merging->sums);
    arena_deinit(&merging->set_arena);
}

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
            !text_equal(series->type->sample_type, (*other)->type->sample_type) ||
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
        struct column column = {series->type->sample_type, series->type->sample_unit, candidate,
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

/* Snapshots need a plan of their own, which also takes those that were alive as the range began. */
static struct error *plan_snapshots(struct merging *merging, const struct column *column,
                                    struct selection *selection, struct summary *summary,
                                    struct plan *part)
{
    *selection = *merging->plan->selection;
    selection->type = column->type;
    selection->unit = column->unit;
    struct error *err = plan_init(part, merging->session, selection, NULL, PLAN_ONE_TYPE, summary);
    for (size_t i = 0; !err && i < summary->notes.count; i++)
        err = plan_note(merging->plan, "%s", summary->notes.items[i]);
    part->summary = merging->plan->summary;
    return err ? err : plan_filter_stacks(part, &merging->naming, (struct text){0});
}

/* Adds a part of the next column, with each member in the group that merged_source asks for. */
static struct error *sum_part(void *context, struct plan *part)
{
    struct merging *merging = context;
    size_t index = merging->source.columns.count;
    vector_each (member, &part->members) {
        uint32_t set = numbering_add(&merging->set_arena, &merging->sets, member->set_id);
        if (set == ID_ABSENT)
            return arena_error(&merging->set_arena);
        if (__builtin_mul_overflow(set, merging->columns.count, &member->group) ||
            __builtin_add_overflow(member->group, index, &member->group))
            return error_new(ERROR_TOO_LARGE, "the selection has too many types and attributes "
                                              "for one pprof; choose a --type");
    }
    part->filter.skip_redundant |= merging->columns.items[index].converted;
    struct error *err = stack_sums_add(&merging->sums, part, SOURCE_VALUES);
    merging->plan->found_events |= part->found_events;
    return err;
}

static struct error *sum_column(struct merging *merging, uint32_t index)
{
    const struct column *own = &merging->columns.items[index];
    struct plan *plan = merging->plan;
    struct arena *arena = &merging->session->arena;
    struct merged_column column = {.divisor = 1};
    struct error *err;
    if (series_is_snapshot(own->first->series)) {
        struct selection selection;
        struct summary summary;
        struct plan snapshots;
        if ((err = plan_snapshots(merging, own, &selection, &summary, &snapshots)) ||
            (err = plan_visit_every_set(&snapshots, NULL, sum_part, merging)))
            return err;
        column.divisor = snapshots.divisor;
    } else {
        bool *takes = arena_array(arena, plan->candidates.count, sizeof(*takes));
        if (!takes)
            return arena_error(arena);
        for (size_t i = 0; i < plan->candidates.count; i++)
            takes[i] = merging->column_of.items[i] == index;
        if ((err = plan_visit_every_set(plan, takes, sum_part, merging)))
            return err;
    }
    return vector_push(arena, &merging->source.columns, column) ? NULL : arena_error(arena);
}

static struct error *add_profile(struct merging *merging, uint32_t index, struct batch *batch)
{
    struct session *session = merging->session;
    const struct selection *selection = merging->plan->selection;
    const struct column *column = &merging->columns.items[index];
    uint64_t id = column->first->series->id;
    struct series series;
    struct error *err = session->source->methods->load_series(
        session->source, &(u64_vector){&id, 1, 1}, batch, &series);
    if (err)
        return err;

    struct profile *profile = &series.profile;
    int64_t from = INT64_MAX, to = INT64_MIN;
    vector_each (span, &merging->plan->spans) {
        from = MIN(from, MAX(span->start, selection->from));
        to = MAX(to, MIN(span->end, selection->to));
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

static struct error *sum_all(struct merging *merging, const struct query_options *options,
                             struct summary *summary)
{
    struct session *session = merging->session;
    struct plan *plan = merging->plan;
    struct error *err;
    stack_sums_init(&merging->sums, session, (struct stack_sums_options){.stack_first = true});
    merging->set_arena = session_arena(session);
    merging->naming = naming_for(session, options);
    merging->source =
        (struct merged_source){session, &merging->filter, &merging->reader, .sets = &merging->sets};
    if ((err = frame_filter_init(&merging->filter, &merging->naming, &options->selection, TEXT(""),
                                 false)) ||
        (err = plan_init(plan, session, &options->selection, NULL, PLAN_EACH_TYPE, summary)) ||
        (err = plan_filter_stacks(plan, &merging->naming, (struct text){0})) ||
        (err = plan_survey(plan)) || (err = choose_columns(merging)))
        return err;
    for (uint32_t i = 0; i < merging->columns.count; i++)
        if ((err = sum_column(merging, i)))
            return err;
    plan->found_events |= merging->columns.count && !plan->filter.stacks;
    return stack_sums_reader_init(&merging->reader, &merging->sums);
}

static struct error *fill_batch(struct merging *merging, size_t room, struct arena *arena,
                                struct batch *batch)
{
    struct error *err = batch_init(batch, arena);
    for (uint32_t i = 0; !err && merging->plan->found_events && i < merging->columns.count; i++)
        err = add_profile(merging, i, batch);
    return err ? err : merged_batch_fill(&merging->source, room, batch);
}

struct error *query_merge(const struct query *query, const struct query_options *options,
                          struct error *(*visit)(void *context, struct batch *batch, bool is_last),
                          void *context, struct summary *summary)
{
    SCOPED(session_end) struct session session;
    struct plan plan;
    SCOPED(merging_deinit) struct merging merging = {.session = &session, .plan = &plan};
    struct error *err;
    if ((err = session_begin(&session, query)) || (err = sum_all(&merging, options, summary)))
        return err;
    do {
        SCOPED(arena_deinit) struct arena arena = {.budget = session.arena.budget};
        struct batch batch;
        size_t room = session_room(&session, MIN(session_capacity(&session) / 4, MAX_BATCH_BYTES));
        if ((err = fill_batch(&merging, room, &arena, &batch)) ||
            (err = visit(context, &batch, merged_source_is_done(&merging.source))))
            return err;
    } while (!merged_source_is_done(&merging.source));
    return plan_finish(&plan, 0);
}
