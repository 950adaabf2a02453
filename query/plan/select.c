/* Which series and attribute sets pass a selection's matchers. */
#include "query/plan/plan.h"

struct error *plan_test(struct plan *plan, size_t matcher, struct text value, bool *holds)
{
    return matcher_test_in(&plan->session->arena, &plan->regexes[matcher],
                           query_watch(plan->session->query),
                           &plan->selection->matchers.items[matcher], value, holds);
}

/* Tests the matchers whose bits are set in `which`. */
static struct error *test_all(struct plan *plan, uint64_t which, const struct label_level *series,
                              const struct label_level *set, bool *holds)
{
    const struct matchers *matchers = &plan->selection->matchers;
    struct error *err = NULL;
    *holds = true;
    for (size_t i = 0; !err && *holds && i < matchers->count; i++)
        if (which >> i & 1)
            err = plan_test(plan, i, label_value(series, set, matchers->items[i].key), holds);
    return err;
}

static bool depends_on_any(struct text key, const text_vector *sample_keys, bool complete)
{
    if (!complete)
        return label_depends_on(key, key);
    vector_each (sample_key, sample_keys)
        if (label_depends_on(key, *sample_key))
            return true;
    return false;
}

/* Sets a bit for each matcher that a sample's attributes could decide. */
static struct error *find_inner_matchers(struct plan *plan, const text_vector *keys,
                                         uint64_t *inner)
{
    const struct matchers *matchers = &plan->selection->matchers;
    struct source_connection *source = plan->session->source;
    text_vector sample_keys = {0};
    bool complete = true;
    *inner = 0;
    if (!matchers->count && !(keys && keys->count))
        return NULL;
    struct error *err = source->methods->find_sample_keys(source, &sample_keys, &complete);
    for (size_t i = 0; i < matchers->count; i++)
        *inner |= (uint64_t)depends_on_any(matchers->items[i].key, &sample_keys, complete) << i;
    for (size_t i = 0; keys && i < keys->count; i++)
        plan->by_set |= depends_on_any(keys->items[i], &sample_keys, complete);
    return err;
}

static struct error *find_candidates(struct plan *plan, uint64_t inner)
{
    struct session *session = plan->session;
    struct cache *cache = session->cache;
    u64_vector ids = {0};
    uint32_t number;
    struct error *err = session->source->methods->find_series(session->source, &plan->filter, &ids);
    for (size_t i = 0; !err && i < ids.count; i++)
        err = cache_add(cache, &cache->series_ids, ids.items[i], &number);
    if (err || (err = cache_load(cache, session->source)))
        return err;

    vector_each (id, &ids) {
        const struct series_entry *series =
            cache->series.items[numbering_find(&cache->series_ids, *id)];
        bool holds;
        if (!vector_push(&session->arena, &plan->found, series))
            return session_error(session);
        if ((err = test_all(plan, ~inner, &series->level, NULL, &holds)))
            return err;
        if (!holds)
            continue;
        struct candidate candidate = {
            series, 1, numbering_add(&session->arena, &plan->resources, series->resource),
            !inner, 0, 0};
        if (candidate.resource == ID_ABSENT ||
            !vector_push(&session->arena, &plan->matching, series) ||
            !vector_push(&session->arena, &plan->candidates, candidate))
            return session_error(session);
    }
    return NULL;
}

static const struct label_level *cached_set(const struct cache *cache, uint64_t id)
{
    return cache->sets.items[numbering_find(&cache->set_ids, id)];
}

/* Finds the pairs of a candidate and an attribute set that pass the inner matchers. */
static struct error *find_pairs(struct plan *plan, uint64_t inner, choice_vector *pairs)
{
    struct session *session = plan->session;
    struct cache *cache = session->cache;
    struct numbering index = {0};
    uint32_t number;
    struct error *err;
    if ((err = plan_refresh(plan)) || (err = plan_index_candidates(plan, &index)) ||
        (err = session->source->methods->find_pairs(session->source, &plan->filter, pairs)))
        return err;
    for (size_t i = 0; !err && i < pairs->count; i++)
        err = cache_add(cache, &cache->set_ids, pairs->items[i].set, &number);
    if (err || (err = cache_load(cache, session->source)))
        return err;

    size_t kept = 0;
    vector_each (pair, pairs) {
        struct candidate *candidate = &plan->candidates.items[numbering_find(&index, pair->series)];
        bool holds;
        if ((err = test_all(plan, inner, &candidate->series->level, cached_set(cache, pair->set),
                            &holds)))
            return err;
        candidate->has_samples |= holds;
        if (holds)
            pairs->items[kept++] = *pair;
    }
    pairs->count = kept;
    return NULL;
}

static struct error *make_members(struct plan *plan, const choice_vector *pairs)
{
    struct session *session = plan->session;
    if (!vector_reserve(&session->arena, &plan->members,
                        plan->by_set ? pairs->count : plan->candidates.count))
        return session_error(session);
    if (!plan->by_set) {
        vector_each (candidate, &plan->candidates)
            plan->members.items[plan->members.count++] = (struct member){.candidate = candidate};
        return NULL;
    }
    struct numbering index = {0};
    struct error *err = plan_index_candidates(plan, &index);
    if (err)
        return err;
    vector_each (pair, pairs) {
        uint32_t number = numbering_find(&index, pair->series);
        if (number != ID_ABSENT)
            plan->members.items[plan->members.count++] =
                (struct member){&plan->candidates.items[number],
                                cached_set(session->cache, pair->set), pair->set, 0};
    }
    plan->filter.pairs = &plan->pairs;
    return NULL;
}

struct error *plan_select(struct plan *plan, const text_vector *keys, unsigned flags)
{
    struct error *err;
    if ((err = find_inner_matchers(plan, keys, &plan->inner_matchers)))
        return err;
    uint64_t inner = flags & PLAN_WHOLE_PROFILES ? 0 : plan->inner_matchers;
    plan->by_set |= inner != 0;
    choice_vector pairs = {0};
    if ((err = find_candidates(plan, inner)) || (err = plan_match_type(plan)) ||
        (plan->by_set && plan->candidates.count && (err = find_pairs(plan, inner, &pairs))) ||
        ((flags & PLAN_ONE_TYPE) && (err = plan_choose_type(plan))) ||
        ((flags & PLAN_EACH_TYPE) && (err = plan_drop_incompatible(plan, false))) ||
        (err = make_members(plan, &pairs)))
        return err;
    return NULL;
}
