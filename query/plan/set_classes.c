#include "query/plan/set_classes.h"

#include "base/containers/sort.h"

/* Up to this many sets are loaded whole, and cached for the next query. More would crowd out the
 * stacks, so only their attributes that matter are loaded, and for this query alone. */
#define MAX_CACHED 4096
#define BUDGET_PER_SET (16 * KIB)
#define MAX_SLICE 16384

static bool want_sources(struct set_classes *classes, wanted_key_vector *wanted, struct text key,
                         struct value_partition values)
{
    struct key_sources sources = key_sources_of(key);
    for (size_t i = 0; i < sources.count; i++) {
        struct wanted_key source = {sources.items[i],
                                    sources.count == 1 ? values : (struct value_partition){0}};
        if (!vector_push(&classes->scratch, wanted, source))
            return false;
    }
    return true;
}

/* Values outside these fare alike. */
static struct value_partition telling_values(const struct matcher *matcher)
{
    struct text only = matcher_only_value(matcher);
    return only.size ? (struct value_partition){VALUE_HASH_BITS, value_hash(only)}
                     : (struct value_partition){0};
}

static struct value_partition partition_of(const struct set_classes_options *options,
                                           struct text key)
{
    return text_equal(key, options->partitioned_key) ? options->partition
                                                     : (struct value_partition){0};
}

struct error *set_classes_init(struct set_classes *classes, struct plan *plan,
                               struct set_classes_options options)
{
    struct session *session = plan->session;
    *classes = (struct set_classes){.plan = plan,
                                    .options = options,
                                    .projection.kind = options.kind,
                                    .scratch.budget = session->arena.budget};
    if (!(classes->aliases = arena_array(&session->arena, 1, sizeof(*classes->aliases))))
        return session_error(session);
    *classes->aliases = set_aliases_for(session->source->methods->ids_are_hashes);

    wanted_key_vector *wanted = &classes->projection.keys;
    const struct matchers *matchers = &plan->selection->matchers;
    bool ok = true;
    for (size_t i = 0; ok && i < matchers->count; i++)
        ok = !(options.matchers >> i & 1) || want_sources(classes, wanted, matchers->items[i].key,
                                                          telling_values(&matchers->items[i]));
    for (size_t i = 0; ok && options.keys && i < options.keys->count; i++)
        ok = want_sources(classes, wanted, options.keys->items[i],
                          partition_of(&options, options.keys->items[i]));
    return ok ? NULL : arena_error(&classes->scratch);
}

void set_classes_deinit(struct set_classes *classes)
{
    arena_deinit(&classes->scratch);
}

static struct hash hash_mark(struct hash hash, uint64_t mark)
{
    return hash_bytes(&hash, sizeof(hash), mark);
}

/* Adds all that a level has to say on the value of a key, if that is in the partition. */
static struct hash sign_value(struct hash hash, const struct label_level *level, struct text key,
                              struct value_partition partition)
{
    const struct text *exact = labels_find(level->labels, key);
    const struct text *value = exact ? exact : labels_find_spelled(level->labels, key);
    bool is_wanted = value && (!partition.bits || partition_has(partition, value_hash(*value)));
    hash = hash_mark(hash, 4 * !value + 2 * !exact + is_wanted);
    hash = is_wanted ? hash_extend(hash, *value) : hash;
    return text_is(key, KEY_PROCESS_NAME)
               ? hash_extend(hash_extend(hash, level->executable), level->thread)
               : hash;
}

/* The same, but only as far as it can sway a matcher. */
static struct error *sign_verdict(struct plan *plan, const struct label_level *level,
                                  size_t matcher, struct hash *hash)
{
    struct text key = plan->selection->matchers.items[matcher].key;
    if (text_is(key, KEY_PROCESS_NAME)) {
        *hash = sign_value(*hash, level, key, (struct value_partition){0});
        return NULL;
    }
    const struct text *exact = labels_find(level->labels, key);
    const struct text *value = exact ? exact : labels_find_spelled(level->labels, key);
    bool holds = false;
    struct error *err = value ? plan_test(plan, matcher, *value, &holds) : NULL;
    *hash = hash_mark(*hash, 4 * !value + 2 * !exact + holds);
    return err;
}

/* The class of a set with this level, which is the next one if there is none like it yet. */
static struct error *find_class(struct set_classes *classes, const struct label_level *level,
                                uint32_t *class)
{
    struct set_classes_options options = classes->options;
    *class = (uint32_t)classes->levels.count;
    if (options.kind == PROJECT_ALL)
        return NULL;

    struct hash signature = {0};
    struct error *err = NULL;
    for (size_t i = 0; !err && i < classes->plan->selection->matchers.count; i++)
        if (options.matchers >> i & 1)
            err = sign_verdict(classes->plan, level, i, &signature);
    for (size_t i = 0; options.keys && i < options.keys->count; i++)
        signature = sign_value(signature, level, options.keys->items[i],
                               partition_of(&options, options.keys->items[i]));
    for (size_t i = 0; options.kind == PROJECT_KEYS && i < level->labels.count; i++)
        signature = hash_extend(signature, level->labels.items[i].key);
    uint32_t *slot = err ? NULL : map_slot(&classes->scratch, &classes->by_signature, signature);
    if (!slot)
        return err ? err : arena_error(&classes->scratch);
    *class = *slot = *slot == MAP_ABSENT ? *class : *slot;
    return NULL;
}

/* `level` is kept if the class is new. */
static struct error *join_class(struct set_classes *classes, uint64_t id, uint32_t class,
                                const struct label_level *level)
{
    struct session *session = classes->plan->session;
    bool ok =
        (class < classes->levels.count || vector_push(&session->arena, &classes->levels, level)) &&
        set_aliases_add(&session->arena, classes->aliases, id, class);
    return ok ? NULL : session_error(session);
}

static struct error *add_cached(struct set_classes *classes, const u64_vector *ids)
{
    struct session *session = classes->plan->session;
    struct cache *cache = session->cache;
    struct error *err = NULL;
    uint32_t number, class;
    for (size_t i = 0; !err && i < ids->count; i++)
        err = cache_add(cache, &cache->set_ids, ids->items[i], &number);
    if (!err)
        err = cache_load(cache, session->source);
    for (size_t i = 0; !err && i < ids->count; i++) {
        const struct label_level *level =
            cache->sets.items[numbering_find(&cache->set_ids, ids->items[i])];
        if (!(err = find_class(classes, level, &class)))
            err = join_class(classes, ids->items[i], class, level);
    }
    return err;
}

static struct error *add_loaded(struct set_classes *classes, const struct batch *batch, uint64_t id,
                                struct indices attributes, uint32_t *class)
{
    struct session *session = classes->plan->session;
    struct label_level level, *kept = NULL;
    struct error *err;
    if ((err = label_level_init(batch->arena, batch, &attributes, 1, &level)) ||
        (err = find_class(classes, &level, class)))
        return err;
    if (*class == classes->levels.count) {
        if (!(kept = arena_alloc(&session->arena, sizeof(*kept))))
            return session_error(session);
        err = label_level_init(&session->arena, batch, &attributes, 1, kept);
    }
    return err ? err : join_class(classes, id, *class, kept);
}

static struct error *add_slice(struct set_classes *classes, const u64_vector *ids)
{
    struct source_connection *source = classes->plan->session->source;
    SCOPED(arena_deinit) struct arena arena = {.budget = classes->scratch.budget};
    struct indices *lists = arena_array(&arena, ids->count, sizeof(*lists));
    struct batch batch;
    if (!lists)
        return arena_error(&arena);
    struct error *err;
    if ((err = batch_init(&batch, &arena)) ||
        (err = query_progress(source->query, "attributes", classes->levels.count)) ||
        (err = source->methods->load_sets(source, ids, &classes->projection, &batch, lists)))
        return err;

    struct map by_list = {0}; /* most sets come with the very same attributes as an earlier one */
    for (size_t i = 0; !err && i < ids->count; i++) {
        uint32_t *class = map_slot(
            &arena, &by_list, hash_bytes(lists[i].items, lists[i].count * sizeof(uint32_t), 0));
        if (!class)
            return arena_error(&arena);
        err = *class == MAP_ABSENT ? add_loaded(classes, &batch, ids->items[i], lists[i], class)
                                   : join_class(classes, ids->items[i], *class, NULL);
    }
    return err;
}

struct error *set_classes_add(struct set_classes *classes, u64_vector *ids)
{
    if (!sort_by_leading_u64(&classes->scratch, ids->items, ids->count, sizeof(*ids->items)))
        return arena_error(&classes->scratch);
    size_t kept = 0;
    vector_each (id, ids)
        if ((!kept || ids->items[kept - 1] != *id) &&
            set_aliases_class(classes->aliases, *id) == ID_ABSENT)
            ids->items[kept++] = *id;
    ids->count = kept;

    size_t affordable = budget_capacity(classes->scratch.budget) / BUDGET_PER_SET + 1;
    bool are_few = !classes->levels.count && kept <= MIN(affordable, MAX_CACHED);
    /* The empty set is always in the cache, and no source is asked about it. */
    size_t done = are_few ? kept : kept && !ids->items[0];
    struct error *err = add_cached(classes, &(u64_vector){ids->items, done, done});
    for (size_t count; !err && done < kept; done += count) {
        count = MIN(kept - done, MIN(affordable, MAX_SLICE));
        err = add_slice(classes, &(u64_vector){ids->items + done, count, count});
    }
    return err;
}
