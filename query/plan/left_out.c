/* The series that a sum leaves out, with a note, because adding them would make it wrong. */
#include "base/units.h"
#include "query/plan/plan.h"

#include <stdlib.h>

struct rule {
    bool (*prevails)(const struct series_entry *);
    bool (*may_yield)(const struct series_entry *);
    /* One series gives way only to another with the same key. */
    uint64_t (*key)(const struct series_entry *);
    const char *what;
};

struct contest {
    const struct rule *rule;
    struct numbering prevailing;
};

static bool stays(const struct candidate *candidate, const void *context)
{
    const struct contest *contest = context;
    return !contest->rule->may_yield(candidate->series) ||
           numbering_find(&contest->prevailing, contest->rule->key(candidate->series)) == ID_ABSENT;
}

/* Finds the keys that prevail, and the first candidate that gives way, or NULL. */
static struct error *find_loser(struct plan *plan, struct contest *contest,
                                const struct candidate **loser)
{
    *loser = NULL;
    contest->prevailing = (struct numbering){0};
    bool is_contested = false;
    vector_each (candidate, &plan->candidates)
        is_contested |= contest->rule->may_yield(candidate->series);
    if (!is_contested)
        return NULL;
    vector_each (candidate, &plan->candidates)
        if (candidate->has_samples && contest->rule->prevails(candidate->series) &&
            numbering_add(&plan->session->arena, &contest->prevailing,
                          contest->rule->key(candidate->series)) == ID_ABSENT)
            return session_error(plan->session);
    vector_each (candidate, &plan->candidates)
        if (!*loser && candidate->has_samples && !stays(candidate, contest))
            *loser = candidate;
    return NULL;
}

static struct error *apply(struct plan *plan, const struct rule *rule)
{
    struct contest contest = {.rule = rule};
    const struct candidate *loser;
    struct error *err;
    /* Only a survey tells which series really have profiles in the range. */
    if ((err = find_loser(plan, &contest, &loser)) || !loser || (err = plan_survey(plan)) ||
        (err = find_loser(plan, &contest, &loser)) || !loser)
        return err;
    uint64_t count = 0;
    vector_each (candidate, &plan->candidates)
        count += candidate->has_samples && !stays(candidate, &contest) ? candidate->profiles : 0;
    err = plan_note(plan, "left out %s profile%s, such as %.*s of %.*s: %s",
                    format_integer((int64_t)count).text, count == 1 ? "" : "s",
                    TEXT_ARGS(loser->series->type->sample_type),
                    TEXT_ARGS(loser->series->level->service_name), rule->what);
    plan_retain(plan, stays, &contest);
    return err;
}

static bool is_mutex(const struct series_entry *series)
{
    return series->measure.lock_side == LOCK_SIDE_MUTEX;
}

static bool yields_to_mutex(const struct series_entry *series)
{
    return series->measure.yields_to_mutex;
}

static bool is_no_snapshot(const struct series_entry *series)
{
    return !series_is_snapshot(series);
}

static uint64_t by_process(const struct series_entry *series)
{
    return series->process;
}

static uint64_t by_sample_type(const struct series_entry *series)
{
    return hash_text(series->type->sample_type).low;
}

static uint64_t all_alike(const struct series_entry *series)
{
    (void)series;
    return 1;
}

struct error *plan_drop_incompatible(struct plan *plan, bool one_type)
{
    const struct rule locks = {is_mutex, yields_to_mutex, by_process,
                               "a block profile times the same waits as its process's mutex "
                               "profile; see it with type block"};
    const struct rule snapshots = {series_is_snapshot, is_no_snapshot,
                                   one_type ? all_alike : by_sample_type,
                                   "a change over time cannot be added to snapshots"};
    struct error *err = apply(plan, &locks);
    return err ? err : apply(plan, &snapshots);
}

struct error *plan_note_absurd(struct plan *plan, size_t count, const struct candidate *example)
{
    return plan_note(
        plan, "left out %s series whose values are too large to add, such as %.*s of %.*s",
        format_integer((int64_t)count).text, TEXT_ARGS(example->series->type->sample_type),
        TEXT_ARGS(example->series->level->service_name));
}

static int compare_magnitudes(const void *first, const void *second)
{
    const struct source_sum *a = first, *b = second;
    return (a->value > b->value) - (a->value < b->value);
}

/* The magnitude of each candidate's total, under its index, the smallest first. */
static struct error *rank_candidates(struct plan *plan, sum_vector *ranked)
{
    struct source_connection *source = plan->session->source;
    struct error *err = plan_refresh(plan);
    if (err || !vector_extend(&plan->session->arena, ranked, plan->candidates.count))
        return err ? err : session_error(plan->session);
    struct source_filter filter = plan->filter;
    filter.pairs = NULL;
    filter.stacks = NULL;
    for (uint32_t i = 0; i < plan->candidates.count; i++)
        filter.series.items[i].group = ranked->items[i].group = i;
    sum_vector sums = {0};
    if ((err = source->methods->sum(source, &filter, &(struct source_grouping){0}, &sums, NULL)))
        return err;
    vector_each (sum, &sums) {
        assert(sum->group < ranked->count && ranked->items);
        int64_t *magnitude = &ranked->items[sum->group].value;
        *magnitude = saturate(*magnitude + (sum->value < 0 ? -(__int128)sum->value : sum->value));
    }
    vector_sort(ranked, compare_magnitudes);
    return NULL;
}

struct error *plan_drop_absurd(struct plan *plan, struct error *overflow)
{
    sum_vector ranked = {0};
    struct error *err = rank_candidates(plan, &ranked);
    size_t kept = 0;
    int64_t total = 0;
    for (; !err && kept < ranked.count && ranked.items[kept].value < INT64_MAX / 2 - total; kept++)
        total += ranked.items[kept].value;
    /* If many series are large together, none of them is at fault. */
    if (!err && (!total || kept == ranked.count || ranked.items[kept].value < INT64_MAX / 16))
        return overflow;
    error_destroy(overflow);
    if (err)
        return err;
    for (size_t i = kept; i < ranked.count; i++)
        plan->candidates.items[ranked.items[i].group].weight = 0;
    return plan_note_absurd(plan, ranked.count - kept,
                            &plan->candidates.items[vector_last(&ranked)->group]);
}
