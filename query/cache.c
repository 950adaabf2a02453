#include "query/cache.h"

#include "query/engine.h"
#include "query/names.h"

/* How many entries are loaded into one batch, which then is thrown away. */
#define SLICE 32768

static struct error *add_empty_stack(struct cache *cache)
{
    struct arena *arena = &cache->arena;
    if (numbering_add(arena, &cache->stack_ids, 0) == ID_ABSENT ||
        !vector_extend(arena, &cache->stacks, 1))
        return arena_error(arena);
    return NULL;
}

struct error *cache_init(struct cache *cache, struct budget *budget)
{
    static const struct label_level no_labels;
    *cache = (struct cache){.arena = {.budget = budget}};
    struct arena *arena = &cache->arena;
    if (numbering_add(arena, &cache->set_ids, 0) == ID_ABSENT ||
        !vector_push(arena, &cache->sets, &no_labels) ||
        !vector_push(arena, &cache->strings, TEXT("")))
        return arena_error(arena);
    return add_empty_stack(cache);
}

void cache_deinit(struct cache *cache)
{
    arena_deinit(&cache->arena);
    *cache = (struct cache){0};
}

struct error *cache_forget_stacks(struct cache *cache)
{
    struct numbering *table = &cache->stack_ids;
    memset(table->slots, 0, table->capacity * sizeof(*table->slots));
    table->ids.count = cache->stacks.count = cache->path.count = 0;
    return add_empty_stack(cache);
}

/* A batch that the source fills, for as long as it takes to convert its entries. */
struct load {
    struct cache *cache;
    struct source_connection *source;
    struct arena arena;
    struct batch batch;
    u64_vector ids;
    uint32_t *strings; /* the cache's number for each of the batch's, or 0 */
};

static void load_deinit(struct load *load)
{
    arena_deinit(&load->arena);
}

static bool mend(struct arena *arena, struct text text, struct text *mended)
{
    return (*mended = text_mend(arena, text)).data;
}

/* The convention has one array of comments; the Collector's translator numbers a key for each. */
static struct text comments_of(struct arena *arena, const struct batch *batch,
                               struct indices attributes)
{
    struct buffer lines = {.arena = arena};
    vector_each (index, &attributes) {
        const struct attribute *attribute = &batch->attributes.items[*index];
        if (!text_starts_with(batch_string(batch, attribute->key), "pprof.profile.comment"))
            continue;
        const struct value *value = &attribute->value;
        bool many = value->type == VALUE_ARRAY;
        for (size_t i = 0; i < (many ? value->members.count : 1); i++) {
            const struct value *comment = many ? &value->members.items[i].value : value;
            if (comment->type != VALUE_STRING)
                continue;
            buffer_append_string(&lines, lines.size ? "\n" : "");
            buffer_append_mended(&lines, comment->text);
        }
    }
    return lines.size || lines.failed ? buffer_text(&lines) : TEXT("");
}

static struct error *add_series(struct load *load, uint64_t id, const struct series *series)
{
    struct arena *arena = &load->cache->arena;
    const struct batch *batch = &load->batch;
    const struct profile *profile = &series->profile;
    struct series_entry *entry = arena_alloc(arena, sizeof(*entry));
    if (!entry)
        return arena_error(arena);
    *entry = (struct series_entry){.id = id,
                                   .resource = series->resource_id,
                                   .measure = series->measure,
                                   .period = profile->period};

    struct indices resource = batch->resources.items[profile->resource].attributes;
    struct indices lists[] = {resource, batch->scopes.items[profile->scope].attributes,
                              profile->attributes};
    struct error *err = label_level_init(arena, batch, lists, ARRAY_SIZE(lists), &entry->level);
    if (err)
        return err;

    char room[32];
    struct profile_type *type = &entry->type;
    bool ok = mend(arena, service_name_of(batch, resource, room), &entry->level.service_name) &&
              mend(arena, host_name_of(batch, resource), &entry->host_name) &&
              mend(arena, batch_string(batch, profile->sample_type.type), &type->sample_type) &&
              mend(arena, batch_string(batch, profile->sample_type.unit), &type->sample_unit) &&
              mend(arena, batch_string(batch, profile->period_type.type), &type->period_type) &&
              mend(arena, batch_string(batch, profile->period_type.unit), &type->period_unit) &&
              (entry->comments = comments_of(arena, batch, profile->attributes)).data &&
              vector_push(arena, &load->cache->series, entry);
    return ok ? NULL : arena_error(arena);
}

static struct error *load_series(struct load *load)
{
    struct series *series = arena_array(&load->arena, load->ids.count, sizeof(*series));
    if (!series)
        return arena_error(&load->arena);
    struct error *err =
        load->source->methods->load_series(load->source, &load->ids, &load->batch, series);
    for (size_t i = 0; !err && i < load->ids.count; i++)
        err = add_series(load, load->ids.items[i], &series[i]);
    return err;
}

static struct error *load_sets(struct load *load)
{
    struct arena *arena = &load->cache->arena;
    struct indices *lists = arena_array(&load->arena, load->ids.count, sizeof(*lists));
    if (!lists)
        return arena_error(&load->arena);
    struct error *err =
        load->source->methods->load_sets(load->source, &load->ids, &load->batch, lists);
    for (size_t i = 0; !err && i < load->ids.count; i++) {
        struct label_level *level = arena_alloc(arena, sizeof(*level));
        if (!level || !vector_push(arena, &load->cache->sets, level))
            return arena_error(arena);
        err = label_level_init(arena, &load->batch, &lists[i], 1, level);
    }
    return err;
}

/* False on failure. */
static bool intern(struct cache *cache, struct text text, uint32_t *number)
{
    *number = 0;
    if (!text.size)
        return true;
    struct arena *arena = &cache->arena;
    uint32_t *slot = map_slot(arena, &cache->string_numbers, hash_text(text));
    if (!slot)
        return false;
    if (*slot != MAP_ABSENT) {
        *number = *slot;
        return true;
    }
    struct text mended;
    if (!mend(arena, text, &mended))
        return false;
    if (!text_equal(mended, text)) /* different bytes may mend to the same */
        return intern(cache, mended, number) &&
               map_put(arena, &cache->string_numbers, hash_text(text), *number);
    *number = *slot = (uint32_t)cache->strings.count;
    return vector_push(arena, &cache->strings, mended);
}

static bool intern_string(struct load *load, uint32_t index, uint32_t *number)
{
    uint32_t *known = &load->strings[index];
    if (!*known && !intern(load->cache, batch_string(&load->batch, index), known))
        return false;
    *number = *known;
    return true;
}

static struct error *find_stable_name(struct load *load, struct frame_entry *frame)
{
    struct cache *cache = load->cache;
    struct text name = cache_string(cache, frame->name);
    frame->stable_name = frame->name;
    if (!frame->named || !name_may_be_generated(name))
        return NULL;

    struct error *err;
    if (!cache->generated && (err = names_compile_generated(&cache->arena, &cache->generated)))
        return err;
    char *stable = arena_alloc(&load->arena, name.size + 1);
    size_t size;
    if (!stable)
        return arena_error(&load->arena);
    if ((err = regex_remove(cache->generated, name, stable, &size))) {
        error_destroy(err); /* a name too odd to match stays as it is */
        return NULL;
    }
    return intern(cache, (struct text){stable, size}, &frame->stable_name)
               ? NULL
               : arena_error(&cache->arena);
}

static struct text build_id_of(const struct batch *batch, const struct mapping *mapping)
{
    static const char *const keys[] = {
        "process.executable.build_id.gnu", "process.executable.build_id.go",
        "process.executable.build_id.htlhash", "process.executable.build_id.profiling"};
    struct text id = {0};
    for (size_t i = 0; !id.size && i < ARRAY_SIZE(keys); i++)
        id = batch_find_string(batch, mapping->attributes, keys[i]);
    return id;
}

static struct error *add_location(struct load *load, const struct location *location,
                                  struct buffer *name)
{
    struct cache *cache = load->cache;
    struct arena *arena = &cache->arena;
    const struct batch *batch = &load->batch;
    const struct mapping *mapping = &batch->mappings.items[location->mapping];
    struct location_entry entry = {(uint32_t)cache->frames.count,
                                   (uint32_t)MAX(location->lines.count, 1)};
    struct frame_entry common = {0};
    if (!intern_string(load, mapping->filename, &common.binary) ||
        !intern(cache, batch_find_string(batch, location->attributes, "profile.frame.type"),
                &common.type) ||
        !vector_push(arena, &cache->locations, entry))
        return arena_error(arena);

    for (size_t i = entry.count; i--;) {
        struct frame_entry frame = common;
        if (location->lines.count) {
            const struct line *line = &location->lines.items[i];
            const struct function *function = &batch->functions.items[line->function];
            frame.line = line->line;
            frame.inlined = i + 1 < entry.count;
            frame.named = batch_string(batch, function->name).size ||
                          batch_string(batch, function->system_name).size;
            if (!intern_string(load, function->filename, &frame.file))
                return arena_error(arena);
        }
        name->size = 0;
        frame_name_append(name, batch, location, i);
        if (name->failed)
            return buffer_error(name);
        if (!intern(cache, (struct text){name->data, name->size}, &frame.name) ||
            (!frame.named && !intern(cache, build_id_of(batch, mapping), &frame.build_id)))
            return arena_error(arena);
        struct error *err = find_stable_name(load, &frame);
        if (err)
            return err;
        if (!vector_push(arena, &cache->frames, frame))
            return arena_error(arena);
    }
    return NULL;
}

static struct error *load_locations(struct load *load)
{
    uint32_t *indices = arena_array(&load->arena, load->ids.count, sizeof(*indices));
    if (!indices)
        return arena_error(&load->arena);
    struct error *err =
        load->source->methods->load_locations(load->source, &load->ids, &load->batch, indices);
    if (err)
        return err;
    if (!(load->strings = arena_array(&load->arena, load->batch.strings.count, sizeof(uint32_t))))
        return arena_error(&load->arena);
    struct buffer name = {.arena = &load->arena};
    for (size_t i = 0; !err && i < load->ids.count; i++)
        err = add_location(load, &load->batch.locations.items[indices[i]], &name);
    return err;
}

/* Calls `convert`, which appends to the vector that `*loaded` counts, until that is complete. */
static struct error *load_missing(struct cache *cache, struct source_connection *source,
                                  const struct numbering *table, const size_t *loaded,
                                  struct error *(*convert)(struct load *))
{
    struct error *err = NULL;
    while (!err && *loaded < table->ids.count) {
        SCOPED(load_deinit)
        struct load load = {cache, source, .arena = {.budget = cache->arena.budget},
                            .ids = numbering_since(table, *loaded)};
        load.ids.count = MIN(load.ids.count, SLICE);
        if (!(err = query_progress(source->query, "names", *loaded)) &&
            !(err = batch_init(&load.batch, &load.arena)))
            err = convert(&load);
    }
    return err;
}

static struct error *add_stack(void *context, uint64_t id, const struct stack_row *row)
{
    struct cache *cache = context;
    struct arena *arena = &cache->arena;
    if (cache->path.count + row->own_count > UINT32_MAX || row->kept > UINT32_MAX)
        return error_new(ERROR_TOO_LARGE, "the selection has too many frames; select less");
    struct stack_entry entry = {numbering_add(arena, &cache->stack_ids, row->base),
                                (uint32_t)row->kept, (uint32_t)cache->path.count,
                                (uint32_t)row->own_count};
    if (entry.base == ID_ABSENT || !vector_reserve(arena, &cache->path, row->own_count))
        return arena_error(arena);
    for (size_t i = 0; i < row->own_count; i++) {
        uint32_t location = numbering_add(arena, &cache->location_ids, row->own[i]);
        if (location == ID_ABSENT)
            return arena_error(arena);
        cache->path.items[cache->path.count++] = location;
    }
    cache->stacks.items[numbering_find(&cache->stack_ids, id)] = entry;
    return NULL;
}

/* Each round loads the bases that the one before met. */
static struct error *load_stacks(struct cache *cache, struct source_connection *source)
{
    struct error *err = NULL;
    while (!err && cache->stacks.count < cache->stack_ids.ids.count) {
        SCOPED(arena_deinit) struct arena scratch = {.budget = cache->arena.budget};
        u64_vector ids = numbering_since(&cache->stack_ids, cache->stacks.count);
        if (!(ids.items = arena_copy(&scratch, ids.items, ids.count * sizeof(*ids.items))))
            return arena_error(&scratch);
        if (!vector_extend(&cache->arena, &cache->stacks, cache->stack_ids.ids.count))
            return arena_error(&cache->arena);
        err = source->methods->load_stacks(source, &ids, add_stack, cache);
    }
    return err;
}

struct error *cache_load(struct cache *cache, struct source_connection *source)
{
    struct error *err;
    cache->incomplete = true;
    if ((err =
             load_missing(cache, source, &cache->series_ids, &cache->series.count, load_series)) ||
        (err = load_missing(cache, source, &cache->set_ids, &cache->sets.count, load_sets)) ||
        (err = load_stacks(cache, source)) ||
        (err = load_missing(cache, source, &cache->location_ids, &cache->locations.count,
                            load_locations)))
        return err;
    cache->incomplete = false;
    return NULL;
}
