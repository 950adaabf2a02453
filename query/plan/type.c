/* Which type a report is about, and in what unit. */
#include "base/units.h"
#include "query/plan/plan.h"

#define NANOSECONDS "nanoseconds"

bool series_is_snapshot(const struct series_entry *series)
{
    return series->measure.temporality == TEMPORALITY_SNAPSHOT;
}

struct text series_unit(const struct series_entry *series)
{
    struct text name = series->type->sample_unit;
    struct unit unit = unit_named(name);
    if (unit.nanoseconds || unit.bytes)
        return unit.bytes ? TEXT("bytes") : TEXT(NANOSECONDS);
    return name.size ? name : TEXT("count");
}

static bool has_kind(const struct candidate *candidate, const void *kind)
{
    return candidate->series->measure.kind == *(const enum kind *)kind;
}

static bool has_lock_side(const struct candidate *candidate, const void *side)
{
    return candidate->series->measure.lock_side == *(const enum lock_side *)side;
}

static bool lacks_kind(const struct candidate *candidate, const void *kind)
{
    return !has_kind(candidate, kind);
}

static bool has_sample_type(const struct candidate *candidate, const void *name)
{
    return text_equal(candidate->series->type->sample_type, *(const struct text *)name);
}

static bool has_exact_type(const struct candidate *candidate, const void *context)
{
    const struct profile_type *a = candidate->series->type, *b = context;
    return text_equal(a->sample_type, b->sample_type) &&
           text_equal(a->sample_unit, b->sample_unit) &&
           text_equal(a->period_type, b->period_type) && text_equal(a->period_unit, b->period_unit);
}

/* The first candidate that passes the test and has selected samples, or NULL. */
static const struct candidate *find(const struct plan *plan,
                                    bool (*test)(const struct candidate *, const void *),
                                    const void *context)
{
    vector_each (candidate, &plan->candidates)
        if (candidate->has_samples && (!test || test(candidate, context)))
            return candidate;
    return NULL;
}

/* Keeps the candidates of a kind or a lock profile, if there are any, and else of a sample type. */
static struct error *take_type(struct plan *plan, struct text name, bool as_kind)
{
    enum kind kind = as_kind ? kind_named(name) : KIND_OTHER;
    enum lock_side side = as_kind ? lock_side_named(name) : LOCK_SIDE_NONE;
    bool found = false;
    vector_each (candidate, &plan->candidates)
        found |= (kind && has_kind(candidate, &kind)) || (side && has_lock_side(candidate, &side));
    if (!found)
        plan_retain(plan, has_sample_type, &name);
    else if (kind)
        plan_retain(plan, has_kind, &kind);
    else
        plan_retain(plan, has_lock_side, &side);
    plan->filter.skip_redundant = found;
    return session_keep(plan->session, name, &plan->summary->type) ? NULL
                                                                   : session_error(plan->session);
}

struct error *plan_match_type(struct plan *plan)
{
    const struct selection *selection = plan->selection;
    if (selection->exact_type) {
        plan_retain(plan, has_exact_type, selection->exact_type);
        enum lock_side side = lock_side_named(selection->type);
        if (side)
            plan_retain(plan, has_lock_side, &side);
        return take_type(plan, selection->exact_type->sample_type, false);
    }
    return selection->type.size ? take_type(plan, selection->type, true) : NULL;
}

static bool has_other_type(const struct candidate *candidate, const void *name)
{
    return !has_sample_type(candidate, name);
}

/* pprof shows the type that the file names, or else its last. */
static struct text default_of_pprof(const struct plan *plan)
{
    const struct series_entry *last = NULL;
    vector_each (candidate, &plan->candidates) {
        const struct series_entry *series = candidate->series;
        struct labels labels = series->level->labels;
        const struct text *named = labels_find(labels, TEXT("pprof.scope.default_sample_type"));
        if (named && find(plan, has_sample_type, named))
            return *named;
        const struct text *order = labels_find(labels, TEXT("pprof.scope.sample_type_order"));
        if (candidate->has_samples && order)
            last = series;
    }
    return last ? last->type->sample_type : (struct text){0};
}

struct text plan_default_type(const struct plan *plan)
{
    const struct candidate *first = find(plan, NULL, NULL);
    if (!first)
        return (struct text){0};
    struct text name = first->series->type->sample_type;
    if (!find(plan, has_other_type, &name))
        return name;
    if (find(plan, has_kind, &(enum kind){KIND_CPU}))
        return TEXT("cpu");
    struct text of_pprof = default_of_pprof(plan);
    return of_pprof.size ? of_pprof : name;
}

/* Only a series with a sibling can have redundant profiles. One that the matchers have ruled out
 * is not among those found, but then there has been a survey. */
static bool may_be_redundant(const struct plan *plan)
{
    const struct series_entry *first = plan->candidates.items[0].series;
    vector_each (candidate, &plan->candidates)
        if (candidate->redundant)
            return true;
    vector_each (series, &plan->found)
        if ((*series)->measure.kind == first->measure.kind &&
            !text_equal((*series)->type->sample_type, first->type->sample_type) &&
            numbering_find(&plan->resources, (*series)->resource) != ID_ABSENT)
            return true;
    return plan->selection->profile_ids.count;
}

bool series_counts_ticks(const struct series_entry *series)
{
    enum kind kind = series->measure.kind;
    struct text unit = series_unit(series);
    return (text_is(unit, "count") || text_starts_with(unit, "sample")) &&
           (series->measure.nanoseconds || kind == KIND_CPU || kind == KIND_WALL ||
            kind == KIND_OFF_CPU);
}

/* Time if any profile knows it, but a count whose sibling has the time stays a count. Otherwise the
 * unit that says the most, such as bytes rather than objects. */
static struct error *choose_unit(struct plan *plan, struct text *unit)
{
    bool surveyed = !plan->filter.skip_redundant && may_be_redundant(plan);
    struct error *err = surveyed ? plan_survey(plan) : NULL;
    const struct series_entry *best = NULL;
    vector_each (candidate, &plan->candidates) {
        const struct series_entry *series = candidate->series;
        bool redundant = surveyed && candidate->redundant == candidate->profiles;
        if (!candidate->has_samples)
            continue;
        if (series->measure.nanoseconds && !(redundant && series_counts_ticks(series))) {
            *unit = TEXT(NANOSECONDS);
            return err;
        }
        if (!best || series->measure.rank > best->measure.rank)
            best = series;
    }
    *unit = series_unit(best ? best : plan->candidates.items[0].series);
    return err;
}

int64_t series_weight(const struct series_entry *series, struct text name)
{
    const struct measure *measure = &series->measure;
    struct unit unit = unit_named(name);
    int64_t own = unit.bytes ? measure->bytes : measure->nanoseconds;
    int64_t wanted = unit.bytes ? unit.bytes : unit.nanoseconds;
    if (wanted)
        return own % wanted ? 0 : own / wanted;
    return text_equal(name, series_unit(series)) || text_equal(name, series->type->sample_unit);
}

static bool has_weight(const struct candidate *candidate, const void *context)
{
    (void)context;
    return candidate->weight;
}

static bool lacks_period(const struct series_entry *series)
{
    return !series->measure.nanoseconds && series_counts_ticks(series);
}

/* Drops the candidates in other units, and says so. */
static struct error *drop_other_units(struct plan *plan, struct text unit)
{
    struct error *err = plan_survey(plan);
    const struct series_entry *example = NULL;
    uint64_t count = 0;
    vector_each (candidate, &plan->candidates) {
        if (!candidate->weight && candidate->has_samples) {
            count += candidate->profiles;
            example = example ? example : candidate->series;
        }
    }
    plan_retain(plan, has_weight, NULL);
    if (err || !example)
        return err;
    struct text other = series_unit(example);
    return plan_note(plan,
                     "left out %s profile%s that %s, such as %.*s of %.*s; see those with "
                     "unit %.*s",
                     format_integer((int64_t)count).text, count == 1 ? "" : "s",
                     lacks_period(example) && text_is(unit, NANOSECONDS) ? "lack a period"
                                                                         : "have another unit",
                     TEXT_ARGS(example->type->sample_type), TEXT_ARGS(example->level->service_name),
                     TEXT_ARGS(other));
}

static struct error *note_default(struct plan *plan, struct text chosen)
{
    struct buffer others = {.arena = &plan->session->arena};
    text_vector seen = {0};
    enum kind kind = kind_named(chosen);
    vector_each (candidate, &plan->candidates) {
        struct text name = candidate->series->type->sample_type;
        bool known = !candidate->has_samples || text_equal(name, chosen) ||
                     (kind != KIND_OTHER && has_kind(candidate, &kind)) || seen.count == 12;
        vector_each (other, &seen)
            known |= text_equal(*other, name);
        if (known)
            continue;
        if (!vector_push(others.arena, &seen, name))
            return arena_error(others.arena);
        buffer_printf(&others, "%s%.*s", others.size ? ", " : "", TEXT_ARGS(name));
    }
    if (others.failed || !others.size)
        return buffer_error(&others);
    return plan_note(plan, "this is type %.*s; there is also %.*s", TEXT_ARGS(chosen),
                     (int)others.size, others.data);
}

static bool measures_otherwise(const struct candidate *candidate, const void *other)
{
    const struct series_entry *a = candidate->series, *b = other;
    return !text_equal(a->type->sample_type, b->type->sample_type) ||
           !text_equal(a->type->sample_unit, b->type->sample_unit) ||
           !a->measure.nanoseconds != !b->measure.nanoseconds ||
           a->measure.kind != b->measure.kind || series_is_snapshot(a) != series_is_snapshot(b);
}

/* A source may offer series that have nothing in the time range. They must not sway a choice. */
static struct error *rule_out_absent(struct plan *plan)
{
    const struct candidate *first = find(plan, NULL, NULL);
    bool is_bounded = plan->filter.from != INT64_MIN || plan->filter.to != INT64_MAX;
    return first && is_bounded && find(plan, measures_otherwise, first->series) ? plan_survey(plan)
                                                                                : NULL;
}

struct error *plan_choose_type(struct plan *plan)
{
    const struct selection *selection = plan->selection;
    struct summary *summary = plan->summary;
    bool may_hide_siblings = selection->matchers.count && !plan->filter.skip_redundant;
    struct error *err = may_hide_siblings ? plan_survey(plan) : rule_out_absent(plan);
    if (err || !find(plan, NULL, NULL))
        return err;
    if (!selection->type.size && !selection->exact_type) {
        struct text name = plan_default_type(plan);
        bool as_kind = find(plan, has_other_type, &name);
        enum kind kind = find(plan, NULL, NULL)->series->measure.kind;
        if (!as_kind && kind != KIND_OTHER && !find(plan, lacks_kind, &kind) &&
            !may_be_redundant(plan))
            name = text_of(kind_name(kind)), as_kind = true;
        if ((err = note_default(plan, name)) || (err = take_type(plan, name, as_kind)))
            return err;
    }

    struct text unit = selection->unit;
    if ((err = plan_drop_incompatible(plan, true)) ||
        (!unit.size && (err = choose_unit(plan, &unit))))
        return err;
    if (!session_keep(plan->session, unit, &summary->unit))
        return session_error(plan->session);
    bool mixed = false;
    vector_each (candidate, &plan->candidates)
        mixed |= !(candidate->weight = series_weight(candidate->series, unit));
    if (mixed && (err = drop_other_units(plan, unit)))
        return err;

    const struct candidate *first = find(plan, NULL, NULL);
    if (!first)
        return NULL;
    plan->kind = first->series->measure.kind;
    summary->averaged = series_is_snapshot(first->series);
    if (!selection->unit.size && lacks_period(first->series))
        return plan_note(plan, "these profiles lack a period, so values are counts of samples, "
                               "rather than time");
    return NULL;
}

/* The type that makes another selection comparable with this plan's. */
static struct text comparable_type(const struct plan *plan)
{
    bool is_timed = text_is(plan->summary->unit, NANOSECONDS) && plan->kind != KIND_OTHER;
    const struct candidate *first = find(plan, NULL, NULL);
    if (first && (is_timed || lacks_period(first->series)))
        return text_of(kind_name(plan->kind));
    return plan->summary->type;
}

struct error *plan_init_sides(struct plan plans[SIDE_COUNT], struct session *session,
                              const struct query_options *options, bool shares_only,
                              struct selection selections[SIDE_COUNT],
                              struct summary *summaries[SIDE_COUNT])
{
    struct error *err;
    unsigned flags = PLAN_ONE_TYPE | (options->by.count ? PLAN_MAY_PARTITION | PLAN_ONE_OF_TWO : 0);
    selections[SIDE_MAIN] = options->selection;
    selections[SIDE_BASE] = options->base;
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (side == SIDE_BASE && !selections[side].type.size)
            selections[side].type = comparable_type(&plans[SIDE_MAIN]);
        if ((err = plan_init(&plans[side], session, &selections[side], &options->by, flags,
                             summaries[side])))
            return err;
    }

    struct text units[] = {summaries[SIDE_MAIN]->unit, summaries[SIDE_BASE]->unit};
    if (!units[SIDE_MAIN].size || !units[SIDE_BASE].size || text_equal(units[0], units[1]))
        return NULL;
    /* One side lacks a period, say. Then the other may be counted in samples too. */
    for (int side = 0; side < SIDE_COUNT; side++) {
        bool convertible = !selections[side].unit.size;
        vector_each (candidate, &plans[side].candidates)
            convertible &= series_weight(candidate->series, units[!side]) != 0;
        selections[side].unit = convertible ? units[!side] : selections[side].unit;
        if (convertible)
            return plan_init(&plans[side], session, &selections[side], &options->by, flags,
                             summaries[side]);
    }
    if (shares_only)
        return NULL;
    return error_new(ERROR_USAGE,
                     "the selection is in %.*s and its base in %.*s; name one type for "
                     "both, or compare their shares with normalize",
                     TEXT_ARGS(units[SIDE_MAIN]), TEXT_ARGS(units[SIDE_BASE]));
}
