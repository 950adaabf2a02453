/* What a selection holds: its types, attributes, and profiles. */
#include "base/temporary/sorter.h"
#include "query/export/export.h"
#include "query/plan/partition.h"
#include "query/stacks/stack_walk.h"

#include <stdlib.h>

/* Surveys the plan, and leaves it only the members that have a profile. */
static struct error *drop_absent(struct plan *plan)
{
    struct error *err = plan_survey(plan);
    size_t kept = 0;
    vector_each (member, &plan->members)
        if (member->candidate->profiles)
            plan->members.items[kept++] = *member;
    plan->members.count = kept;
    plan->found_events = kept;
    return err;
}

/* Plans over every type. */
static struct error *take_stock(struct plan *plan, struct session *session,
                                const struct query_options *options, const text_vector *keys,
                                unsigned flags, struct summary *summary)
{
    struct error *err =
        plan_init(plan, session, &options->selection, keys, flags | PLAN_EXACT, summary);
    return err ? err : drop_absent(plan);
}

static struct hash hash_of_type(const struct profile_type *type)
{
    struct hash hash = hash_extend(hash_text(type->sample_type), type->sample_unit);
    return hash_extend(hash_extend(hash, type->period_type), type->period_unit);
}

static bool keep_type(struct session *session, const struct profile_type *type,
                      struct profile_type *kept)
{
    return session_keep(session, type->sample_type, &kept->sample_type) &&
           session_keep(session, type->sample_unit, &kept->sample_unit) &&
           session_keep(session, type->period_type, &kept->period_type) &&
           session_keep(session, type->period_unit, &kept->period_unit);
}

/* As in the views: a series whose siblings count in its place has no kind. */
static struct text kind_of(const struct candidate *candidate)
{
    bool redundant = candidate->redundant == candidate->profiles;
    return text_of(kind_name(redundant ? KIND_OTHER : candidate->series->measure.kind));
}

static struct error *add_type(struct session *session, const struct candidate *candidate,
                              const struct source_span *span, struct map *numbers,
                              struct types *types)
{
    const struct series_entry *series = candidate->series;
    /* A block profile needs a name of its own, since its kind may stand for the mutex profile. */
    bool is_block = series->measure.yields_to_mutex && series->measure.rank == RANK_AMOUNT;
    struct hash key = hash_of_type(series->type);
    uint32_t *slot = map_slot(&session->arena, numbers, map_key(key.low + is_block, key.high));
    if (!slot)
        return session_error(session);
    if (*slot == MAP_ABSENT) {
        struct type_row row = {.kind = TEXT("other"),
                               .averaged = series_is_snapshot(series),
                               .from = INT64_MAX,
                               .to = INT64_MIN};
        *slot = (uint32_t)types->rows.count;
        if (!keep_type(session, series->type, &row.type) ||
            !session_keep(session, series_unit(series), &row.unit))
            return session_error(session);
        row.name = row.type.sample_type;
        if (!vector_push(session->query->arena, &types->rows, row))
            return session_error(session);
    }
    struct type_row *row = &types->rows.items[*slot];
    row->timed |= series->measure.nanoseconds != 0;
    if (!span)
        return NULL;
    if (!span->redundant && series->measure.kind != KIND_OTHER)
        row->name = row->kind = text_of(kind_name(series->measure.kind));
    if (!span->redundant && is_block)
        row->name = text_of(lock_side_name(LOCK_SIDE_BLOCK));
    if (series->measure.nanoseconds && (!span->redundant || !series_counts_ticks(series)))
        row->unit = TEXT("nanoseconds");
    row->profiles += span->profiles;
    row->from = MIN(row->from, MIN(span->start, span->earliest));
    row->to = MAX(row->to, MAX(span->end, saturating_add(span->latest, 1)));
    return NULL;
}

struct error *query_types(const struct query *query, const struct query_options *options,
                          struct types *types)
{
    *types = (struct types){0};
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct numbering index = {0};
    struct map numbers = {0};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = take_stock(&plan, &session, options, NULL, 0, &types->summary)) ||
        (err = plan_index_candidates(&plan, &index)))
        return err;
    /* The first loop puts the rows in the order first sent. */
    vector_each (candidate, &plan.candidates)
        if (candidate->has_samples && (err = add_type(&session, candidate, NULL, &numbers, types)))
            return err;
    vector_each (span, &plan.spans) {
        struct candidate *candidate = &plan.candidates.items[numbering_find(&index, span->series)];
        if (candidate->has_samples && (err = add_type(&session, candidate, span, &numbers, types)))
            return err;
    }

    struct text usual = plan_default_type(&plan);
    bool is_a_name = false;
    vector_each (row, &types->rows)
        is_a_name |= row->is_default = text_equal(row->name, usual);
    vector_each (row, &types->rows)
        row->is_default |= !is_a_name && text_equal(row->type.sample_type, usual);
    return plan_finish(&plan, 0);
}

struct name_set {
    struct session *session;
    struct map seen;
    text_vector texts;
};

/* False on failure. */
static bool name_set_add(struct name_set *set, struct text text)
{
    struct arena *arena = &set->session->arena;
    if (!text.size)
        return true;
    uint32_t *slot = map_slot(arena, &set->seen, hash_text(text));
    if (!slot || (*slot == MAP_ABSENT && !vector_push(arena, &set->texts, text)))
        return false;
    *slot = 0;
    return true;
}

static struct error *keep_names(struct arena *arena, struct name_set *set, size_t limit,
                                struct names *names)
{
    vector_sort(&set->texts, text_compare_items);
    names->count = set->texts.count;
    for (size_t i = 0; i < set->texts.count && (!limit || i < limit); i++) {
        struct text kept = text_copy(arena, set->texts.items[i]);
        if (!kept.data || !vector_push(arena, &names->items, kept))
            return arena_error(arena);
    }
    return NULL;
}

static bool add_keys(struct name_set *set, struct labels labels)
{
    vector_each (label, &labels)
        if (!name_set_add(set, label->key))
            return false;
    return true;
}

struct error *query_attributes(const struct query *query, const struct query_options *options,
                               struct names *keys)
{
    *keys = (struct names){0};
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct name_set set = {.session = &session};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = take_stock(&plan, &session, options, NULL, PLAN_EVERY_KEY, &keys->summary)))
        return err;
    vector_each (member, &plan.members)
        if (!add_keys(&set, member->set->labels))
            return session_error(&session);
    vector_each (candidate, &plan.candidates)
        if (candidate->has_samples && (!add_keys(&set, candidate->series->level->labels) ||
                                       !add_keys(&set, candidate->resource_level->labels) ||
                                       !name_set_add(&set, TEXT(KEY_SERVICE_NAME))))
            return session_error(&session);
    err = keep_names(query->arena, &set, options->limit, keys);
    return err ? err : plan_finish(&plan, 0);
}

struct value_search {
    struct text key;
    struct sorter *sorter;
    struct error *(*visit)(void *context, struct text value);
    void *context;
};

static struct error *add_values(void *context, struct plan *plan)
{
    const struct value_search *search = context;
    struct name_set set = {.session = plan->session};
    struct error *err = plan->is_slice ? drop_absent(plan) : NULL;
    for (size_t i = 0; !err && i < plan->members.count; i++)
        if (!name_set_add(&set, member_value(&plan->members.items[i], search->key)))
            return session_error(plan->session);
    for (size_t i = 0; !err && i < set.texts.count; i++) {
        sorter_put_text(search->sorter, set.texts.items[i]);
        err = sorter_add(search->sorter);
    }
    return err;
}

static struct error *visit_value(void *context, struct text key)
{
    const struct value_search *search = context;
    return search->visit(search->context, sorter_take_text(&key));
}

struct error *query_values(const struct query *query, const struct query_options *options,
                           struct names *values,
                           struct error *(*visit)(void *context, struct text value), void *context)
{
    *values = (struct names){0};
    if (!options->key.size)
        return error_new(ERROR_USAGE, "name the key of the attribute whose values are wanted");
    SCOPED(session_end) struct session session;
    SCOPED(sorter_deinit) struct sorter sorter;
    sorter_init(&sorter, engine_spool_options(query->engine), options->limit);
    struct plan plan;
    struct value_search search = {options->key, &sorter, visit, context};
    text_vector keys = {&search.key, 1, 1};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = take_stock(&plan, &session, options, &keys, PLAN_MAY_PARTITION, &values->summary)) ||
        (err = plan_visit_partitions(&plan, &keys, add_values, &search)) ||
        (err = plan_finish(&plan, 0)))
        return err;
    values->count = sorter.count;
    return sorter_visit(&sorter, visit_value, &search);
}

/* In `arena`, pointing into the cache. */
static struct error *labels_of(struct arena *arena, const struct member *member,
                               const text_vector *keys, struct labels *labels)
{
    const struct label_level *series = member->candidate->series->level;
    struct label *items = arena_array(arena, keys->count + 1, sizeof(*items));
    struct labels chosen = {items, 0};
    if (!items)
        return arena_error(arena);
    vector_each (key, keys)
        if ((items[chosen.count] = (struct label){*key, member_value(member, *key)}).value.size)
            chosen.count++;
    *labels = (struct labels){0};
    struct error *err = NULL;
    if (!keys->count) {
        items[chosen.count++] = (struct label){TEXT(KEY_SERVICE_NAME), series->service_name};
        if (!(err = labels_merge(arena, member->candidate->resource_level->labels, series->labels,
                                 labels)))
            err = labels_merge(arena, *labels, member->set->labels, labels);
    }
    return err ? err : labels_merge(arena, *labels, chosen, labels);
}

static struct error *add_label_set(struct session *session, const struct member *member,
                                   const text_vector *keys, struct map *seen,
                                   struct label_sets *sets)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = session->arena.budget};
    const struct series_entry *series = member->candidate->series;
    struct label_set row = {.kind = kind_of(member->candidate),
                            .lock_side = text_of(lock_side_name(series->measure.lock_side)),
                            .timed = series->measure.nanoseconds};
    struct error *err = labels_of(&scratch, member, keys, &row.labels);
    if (err)
        return err;
    struct hash hash = hash_extend(hash_of_type(series->type), row.kind);
    hash.low += row.timed + 2 * series->measure.lock_side;
    vector_each (label, &row.labels)
        hash = hash_extend(hash_extend(hash, label->key), label->value);
    if (map_get(seen, hash) != MAP_ABSENT)
        return NULL;

    struct arena *arena = session->query->arena;
    struct label *kept = arena_array(arena, row.labels.count, sizeof(*kept));
    bool ok = kept && map_put(&session->arena, seen, hash, 0) &&
              keep_type(session, series->type, &row.type);
    for (size_t i = 0; ok && i < row.labels.count; i++)
        ok = session_keep(session, row.labels.items[i].key, &kept[i].key) &&
             session_keep(session, row.labels.items[i].value, &kept[i].value);
    row.labels.items = kept;
    return ok && vector_push(arena, &sets->rows, row) ? NULL : session_error(session);
}

struct error *query_label_sets(const struct query *query, const struct query_options *options,
                               struct label_sets *sets)
{
    *sets = (struct label_sets){0};
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct map seen = {0};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err =
             take_stock(&plan, &session, options, &options->by,
                        options->by.count ? 0 : PLAN_EVERY_SET | PLAN_EVERY_LABEL, &sets->summary)))
        return err;
    vector_each (member, &plan.members)
        if ((!options->limit || sets->rows.count < options->limit) &&
            (err = add_label_set(&session, member, &options->by, &seen, sets)))
            return err;
    return plan_finish(&plan, 0);
}

struct listing {
    const struct cache *cache;
    struct sorter *sorter;
    struct buffer id; /* in hex */
    profile_row_fn *visit;
    void *context;
};

static struct error *list_profile(void *context, const struct source_profile *profile)
{
    struct listing *listing = context;
    listing->id.size = 0;
    buffer_append_hex(&listing->id, profile->id);
    if (listing->id.failed)
        return buffer_error(&listing->id);
    sorter_put_number(listing->sorter, (uint64_t)INT64_MAX - (uint64_t)profile->time);
    sorter_put_text(listing->sorter, buffer_text(&listing->id));
    sorter_put_bytes(listing->sorter, profile, sizeof(*profile));
    return sorter_add(listing->sorter);
}

static struct error *describe_profile(void *context, struct text key)
{
    const struct listing *listing = context;
    struct source_profile profile;
    sorter_take_number(&key);
    struct text id = sorter_take_text(&key);
    sorter_take_bytes(&key, &profile, sizeof(profile));

    const struct cache *cache = listing->cache;
    const struct series_entry *series =
        cache->series.items[numbering_find(&cache->series_ids, profile.series)];
    const struct text *url = labels_find(series->level->labels, TEXT("pprof.profile.doc_url"));
    struct profile_row row = {
        .id = id,
        .service_name = series->level->service_name,
        .host_name = series->host_name,
        .kind = text_of(kind_name(profile.redundant ? KIND_OTHER : series->measure.kind)),
        .type = *series->type,
        .time = profile.time,
        .duration = saturate(profile.duration),
        .samples = profile.samples,
        .total = profile.total,
        .nanoseconds = profile.redundant ? 0 : series->measure.nanoseconds,
        .comments = series->comments,
        .doc_url = url ? *url : TEXT("")};
    return listing->visit(listing->context, &row);
}

struct error *query_profiles(const struct query *query, const struct query_options *options,
                             struct summary *summary, profile_row_fn *visit, void *context)
{
    SCOPED(session_end) struct session session;
    SCOPED(sorter_deinit) struct sorter sorter;
    sorter_init(&sorter, engine_spool_options(query->engine), options->limit);
    struct plan plan;
    struct naming naming = naming_for(&session, options);
    struct error *err = session_begin(&session, query);
    struct listing listing = {session.cache, &sorter, {.arena = &session.arena}, visit, context};
    if (err ||
        (err = plan_init(&plan, &session, &options->selection, NULL, PLAN_SAMPLES_ONLY, summary)) ||
        (err = plan_filter_stacks(&plan, &naming, (struct text){0})) ||
        (err = plan_visit_profiles(&plan, list_profile, &listing)))
        return err;
    plan.found_events = sorter.count;
    err = plan_finish(&plan, 0);
    summary->profiles = sorter.count;
    return err ? err : sorter_visit(&sorter, describe_profile, &listing);
}
