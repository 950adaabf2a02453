/* Which series and attribute sets pass a selection's matchers. The source's index rules out what it
 * can, and what is left is loaded and tested here. */
#include "query/plan/set_classes.h"

/* Pairs of a series and an attribute set are classified so many at a time. */
#define PAIRS_AT_ONCE 16384
/* A partition of attribute sets takes runs of ids, which lie on the same pages. */
#define SETS_KEPT_TOGETHER 1024
#define MAX_EXAMPLE_SERIES 2048
/* A member with its group takes about half of this. */
#define BUDGET_PER_MEMBER KIB

struct error *plan_test(struct plan *plan, size_t matcher, struct text value, bool *holds)
{
    return matcher_test_in(&plan->session->arena, &plan->regexes[matcher],
                           query_watch(plan->session->query),
                           &plan->selection->matchers.items[matcher], value, holds);
}

/* Tests the matchers whose bits are set in `which`. */
static struct error *test_all(struct plan *plan, uint64_t which, const struct member *member,
                              bool *holds)
{
    const struct matchers *matchers = &plan->selection->matchers;
    struct error *err = NULL;
    *holds = true;
    for (size_t i = 0; !err && *holds && i < matchers->count; i++)
        if (which >> i & 1)
            err = plan_test(plan, i, member_value(member, matchers->items[i].key), holds);
    return err;
}

struct search {
    struct plan *plan;
    const text_vector *keys;
    unsigned flags;
    struct arena scratch;

    u64_vector ids; /* of the series that were found */
    /* For each of those: a bit for each matcher that its samples could decide, and whether they
     * could decide its group. */
    uint64_t *inner;
    bool *has_inner_keys;
    uint64_t candidates_inner; /* the same bits, of all candidates together */

    struct value_partition partition; /* of the plan's crowded key */
    bool is_crowded;                  /* the search for pairs has given up */
    struct set_classes resources, samples;
    struct numbering candidates;
    pair_vector waiting, *found_pairs;
    struct map verdicts; /* of each class with each candidate: whether it passes */
    VECTOR(struct passing_pair) passing;
};

struct passing_pair {
    uint64_t series;
    uint32_t class;
};

static void search_deinit(struct search *search)
{
    set_classes_deinit(&search->resources);
    set_classes_deinit(&search->samples);
    arena_deinit(&search->scratch);
}

struct matcher_condition {
    struct key_condition base;
    struct plan *plan;
    size_t index;
};

static struct error *test_condition(const struct key_condition *base, struct text value,
                                    bool *holds)
{
    const struct matcher_condition *condition =
        CONTAINER_OF(base, const struct matcher_condition, base);
    return plan_test(condition->plan, condition->index, value, holds);
}

static struct error *find_series(struct search *search)
{
    struct plan *plan = search->plan;
    struct source_connection *source = plan->session->source;
    const struct matchers *matchers = &plan->selection->matchers;
    struct matcher_condition conditions[MATCHERS_MAX];
    const struct key_condition *items[MATCHERS_MAX];
    struct error *err;
    for (size_t i = 0; i < matchers->count; i++) {
        conditions[i] =
            (struct matcher_condition){{.key = matchers->items[i].key,
                                        .only_value = matcher_only_value(&matchers->items[i]),
                                        .test = test_condition},
                                       plan,
                                       i};
        items[i] = &conditions[i].base;
        if ((err = plan_test(plan, i, TEXT(""), &conditions[i].base.holds_if_absent)))
            return err;
    }
    u64_vector *ids = &search->ids;
    err = source->methods->find_series(source, &plan->filter,
                                       (struct key_conditions){items, matchers->count}, ids);
    if (!err && (search->flags & PLAN_EXAMPLES) && ids->count > MAX_EXAMPLE_SERIES) {
        /* The oldest are those that run all the time, and the newest are those of today. */
        size_t half = MAX_EXAMPLE_SERIES / 2;
        memmove(ids->items + half, ids->items + ids->count - half, half * sizeof(*ids->items));
        ids->count = MAX_EXAMPLE_SERIES;
        plan->is_partial = true;
    }
    return err;
}

static struct error *load_series(struct search *search)
{
    struct session *session = search->plan->session;
    struct cache *cache = session->cache;
    struct error *err = NULL;
    uint32_t number;
    for (size_t i = 0; !err && i < search->ids.count; i++)
        err = cache_add(cache, &cache->series_ids, search->ids.items[i], &number);
    if (err || (err = cache_load(cache, session->source)))
        return err;
    __auto_type found = &search->plan->found;
    if (!vector_reserve(&session->arena, found, search->ids.count))
        return session_error(session);
    vector_each (id, &search->ids)
        found->items[found->count++] = cache->series.items[numbering_find(&cache->series_ids, *id)];
    return NULL;
}

/* Sets `has[i]` if the samples of a series could change the value of the key. */
static struct error *find_sample_key(struct search *search, struct text key, bool *has)
{
    struct source_connection *source = search->plan->session->source;
    struct key_sources sources = key_sources_of(key);
    return sources.count && search->ids.count
               ? source->methods->find_sample_keys(source, &search->plan->filter, &sources,
                                                   &search->ids, has)
               : NULL;
}

static struct error *find_inner(struct search *search)
{
    const struct matchers *matchers = &search->plan->selection->matchers;
    size_t count = search->ids.count;
    bool *has = search->has_inner_keys = arena_array(&search->scratch, count, sizeof(*has));
    if (!has || !(search->inner = arena_array(&search->scratch, count, sizeof(*search->inner))))
        return arena_error(&search->scratch);
    struct error *err = NULL;
    for (size_t m = 0; !err && m < matchers->count; m++) {
        err = find_sample_key(search, matchers->items[m].key, has);
        for (size_t i = 0; i < count; i++) {
            search->inner[i] |= (uint64_t)has[i] << m;
            search->plan->inner_matchers |= (uint64_t)has[i] << m;
            has[i] = false;
        }
    }
    for (size_t i = 0; !err && search->keys && i < search->keys->count; i++)
        err = find_sample_key(search, search->keys->items[i], has);
    return err;
}

static struct error *classify_resources(struct search *search)
{
    unsigned flags = search->flags;
    struct set_classes_options options = {.matchers = UINT64_MAX,
                                          .keys = search->keys,
                                          .kind = flags & PLAN_EVERY_LABEL ? PROJECT_ALL
                                                  : flags & PLAN_EVERY_KEY ? PROJECT_KEYS
                                                                           : PROJECT_VALUES};
    struct error *err = set_classes_init(&search->resources, search->plan, options);
    if (err || (options.kind == PROJECT_VALUES && !search->resources.projection.keys.count))
        return err;
    u64_vector sets = {0};
    vector_each (series, &search->plan->found)
        if (!vector_push(&search->scratch, &sets, (*series)->resource_set))
            return arena_error(&search->scratch);
    err = set_classes_add(&search->resources, &sets);
    set_classes_deinit(&search->resources);
    vector_release(&search->scratch, &sets);
    return err;
}

static void note_outer_matchers(struct plan *plan, const struct member *member)
{
    const struct matchers *matchers = &plan->selection->matchers;
    for (size_t i = 0; i < matchers->count; i++)
        if (!(plan->outer_matchers >> i & 1) && member_value(member, matchers->items[i].key).size)
            plan->outer_matchers |= (uint64_t)1 << i;
}

static struct error *find_candidates(struct search *search)
{
    struct plan *plan = search->plan;
    struct arena *arena = &plan->session->arena;
    bool sees_samples = !(search->flags & PLAN_WHOLE_PROFILES);
    for (size_t i = 0; i < plan->found.count; i++) {
        const struct series_entry *series = plan->found.items[i];
        struct candidate candidate = {.series = series, .weight = 1};
        if (search->resources.levels.count)
            candidate.resource_level = set_classes_level(&search->resources, series->resource_set);
        struct member whole = {.candidate = &candidate};
        uint64_t inner = sees_samples ? search->inner[i] : 0;
        bool holds;
        note_outer_matchers(plan, &whole);
        struct error *err = test_all(plan, ~inner, &whole, &holds);
        if (err)
            return err;
        if (!holds)
            continue;
        search->candidates_inner |= inner;
        plan->by_set |= inner || (sees_samples && search->has_inner_keys[i]);
        candidate.resource = numbering_add(arena, &plan->resources, series->resource);
        if (candidate.resource == ID_ABSENT || !vector_push(arena, &plan->matching, series) ||
            !vector_push(arena, &plan->candidates, candidate))
            return session_error(plan->session);
    }
    plan->by_set |= sees_samples && (search->flags & PLAN_EVERY_KEY);
    vector_each (candidate, &plan->candidates)
        candidate->has_samples = !search->candidates_inner;
    return NULL;
}

static struct error *test_class(struct search *search, struct passing_pair pair, bool *passes)
{
    struct plan *plan = search->plan;
    struct candidate *candidate =
        &plan->candidates.items[numbering_find(&search->candidates, pair.series)];
    struct member member = {.candidate = candidate,
                            .set = search->samples.levels.items[pair.class]};
    struct error *err = test_all(plan, search->candidates_inner, &member, passes);
    if (err || !*passes)
        return err;
    candidate->has_samples = true;
    if (search->partition.bits && search->keys)
        *passes =
            partition_has(search->partition, value_hash(member_value(&member, plan->crowded_key)));
    return !*passes || vector_push(&search->scratch, &search->passing, pair)
               ? NULL
               : arena_error(&search->scratch);
}

static struct error *test_pair(struct search *search, struct source_pair pair)
{
    struct session *session = search->plan->session;
    uint32_t class = set_aliases_class(search->samples.aliases, pair.set);
    uint32_t *verdict = map_slot(&search->scratch, &search->verdicts, map_key(pair.series, class));
    if (!verdict)
        return arena_error(&search->scratch);
    if (*verdict == MAP_ABSENT) {
        bool passes;
        struct error *err = test_class(search, (struct passing_pair){pair.series, class}, &passes);
        if (err)
            return err;
        *verdict = passes;
    }
    if (*verdict && search->found_pairs && !vector_push(&session->arena, search->found_pairs, pair))
        return session_error(session);
    return NULL;
}

static struct error *test_waiting(struct search *search)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = search->scratch.budget};
    u64_vector sets = {0};
    if (!vector_reserve(&arena, &sets, search->waiting.count))
        return arena_error(&arena);
    vector_each (pair, &search->waiting)
        sets.items[sets.count++] = pair->set;
    struct error *err = set_classes_add(&search->samples, &sets);
    for (size_t i = 0; !err && i < search->waiting.count; i++)
        err = test_pair(search, search->waiting.items[i]);
    search->waiting.count = 0;
    return err;
}

static bool has_too_many_pairs(const struct search *search)
{
    return MAX(search->passing.count, search->samples.levels.count) >
           search->plan->most_members + search->plan->candidates.count;
}

static struct error *add_pair(void *context, uint64_t series, uint64_t set, bool *stop)
{
    struct search *search = context;
    struct source_pair pair = {series, set};
    if ((search->flags & PLAN_EVERY_SET) &&
        !partition_has(search->partition, (unsigned)(set / SETS_KEPT_TOGETHER)))
        return NULL;
    if ((search->flags & PLAN_MAY_PARTITION) && has_too_many_pairs(search)) {
        *stop = search->is_crowded = true;
        return NULL;
    }
    if (set_aliases_class(search->samples.aliases, set) != ID_ABSENT)
        return test_pair(search, pair);
    if (!vector_push(&search->scratch, &search->waiting, pair))
        return arena_error(&search->scratch);
    if (search->waiting.count < PAIRS_AT_ONCE)
        return NULL;
    search->plan->is_partial |= *stop = search->flags & PLAN_EXAMPLES;
    return test_waiting(search);
}

/* Finds the pairs of a candidate and a class of attribute sets that pass the inner matchers. */
static struct error *find_pairs(struct search *search)
{
    struct plan *plan = search->plan;
    struct session *session = plan->session;
    const struct source_methods *methods = session->source->methods;
    struct set_classes_options options = {.matchers = search->candidates_inner,
                                          .keys = search->keys,
                                          .kind = search->flags & PLAN_EVERY_SET   ? PROJECT_ALL
                                                  : search->flags & PLAN_EVERY_KEY ? PROJECT_KEYS
                                                                                   : PROJECT_VALUES,
                                          .partitioned_key = plan->crowded_key,
                                          .partition = search->partition};
    if (methods->joins_on_sets &&
        !(search->found_pairs = arena_array(&session->arena, 1, sizeof(*search->found_pairs))))
        return session_error(session);
    struct error *err;
    if ((err = set_classes_init(&search->samples, plan, options)) || (err = plan_refresh(plan)) ||
        (err = plan_index_candidates(plan, &search->candidates)) ||
        (err = methods->find_pairs(session->source, &plan->filter, add_pair, search)) ||
        (err = test_waiting(search)))
        return err;
    map_clear(&search->scratch, &search->verdicts);
    set_classes_deinit(&search->samples);
    plan->filter.aliases = search->samples.aliases;
    plan->filter.found_pairs = search->found_pairs;
    return NULL;
}

/* The key with the most values among the last classes that were found. */
static struct error *find_crowded_key(struct search *search, const struct set_classes *classes)
{
    size_t most = 0, count = classes->levels.count;
    vector_each (key, search->keys) {
        struct map values = {0};
        for (size_t i = count - MIN(count, 4096); i < count; i++) {
            const struct label_level *level = classes->levels.items[i];
            if (!map_put(&search->scratch, &values,
                         hash_text(label_value(NULL, level, level, *key)), 0))
                return arena_error(&search->scratch);
        }
        if (values.count > most && key->size)
            search->plan->crowded_key = *key;
        most = MAX(most, values.count);
    }
    return NULL;
}

/* If the keys make too many pairs, leaves them to plan_select_partition. */
static struct error *find_pairs_that_fit(struct search *search)
{
    struct error *err = find_pairs(search);
    if (err || !search->is_crowded || (err = find_crowded_key(search, &search->samples)))
        return err;
    struct plan *plan = search->plan;
    search->flags &= ~PLAN_MAY_PARTITION;
    vector_release(&search->scratch, &search->passing);
    if ((plan->has_crowded_samples = plan->crowded_key.size)) {
        search->keys = NULL;
        plan->by_set = search->candidates_inner;
    }
    return plan->by_set ? find_pairs(search) : NULL;
}

static struct error *make_members(struct search *search)
{
    struct plan *plan = search->plan;
    struct session *session = plan->session;
    if (!vector_reserve(&session->arena, &plan->members,
                        plan->by_set ? search->passing.count : plan->candidates.count))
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
    vector_each (pair, &search->passing) {
        uint32_t number = numbering_find(&index, pair->series);
        if (number != ID_ABSENT)
            plan->members.items[plan->members.count++] =
                (struct member){.candidate = &plan->candidates.items[number],
                                .set = search->samples.levels.items[pair->class],
                                .set_id = search->samples.aliases->first_sets.items[pair->class]};
    }
    plan->filter.pairs = &plan->pairs;
    return NULL;
}

struct error *plan_select(struct plan *plan, const text_vector *keys, unsigned flags)
{
    SCOPED(search_deinit)
    struct search search = {
        .plan = plan, .keys = keys, .flags = flags, .scratch.budget = plan->session->arena.budget};
    plan->most_members = budget_capacity(search.scratch.budget) / BUDGET_PER_MEMBER /
                         (flags & PLAN_ONE_OF_TWO ? 3 : 1);
    struct error *err;
    if ((err = find_series(&search)) || (err = load_series(&search)) ||
        (err = find_inner(&search)) || (err = classify_resources(&search)) ||
        (err = find_candidates(&search)) || (err = plan_match_type(plan)) ||
        (plan->by_set && plan->candidates.count && (err = find_pairs_that_fit(&search))) ||
        ((flags & PLAN_ONE_TYPE) && (err = plan_choose_type(plan))) ||
        ((flags & PLAN_EACH_TYPE) && (err = plan_drop_incompatible(plan, false))))
        return err;
    bool is_crowded = (search.flags & PLAN_MAY_PARTITION) && !plan->by_set &&
                      search.resources.levels.count > plan_most_candidates(plan) &&
                      plan->candidates.count > plan_most_candidates(plan);
    if (is_crowded && (err = find_crowded_key(&search, &search.resources)))
        return err;
    return make_members(&search);
}

struct error *plan_select_partition(struct plan *plan, const text_vector *keys,
                                    struct value_partition partition, bool *fits)
{
    SCOPED(search_deinit)
    struct search search = {.plan = plan,
                            .keys = keys,
                            .flags = (partition.bits < VALUE_HASH_BITS ? PLAN_MAY_PARTITION : 0) |
                                     (keys ? 0 : PLAN_EVERY_SET),
                            .scratch.budget = plan->session->arena.budget,
                            .candidates_inner = plan->inner_matchers,
                            .partition = partition};
    plan->by_set = true;
    plan->members.count = 0;
    plan->filter.pairs = NULL;
    struct error *err = find_pairs(&search);
    *fits = !search.is_crowded;
    return err || !*fits ? err : make_members(&search);
}
