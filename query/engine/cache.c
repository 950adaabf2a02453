#include "query/engine/cache.h"

#include "base/containers/sort.h"
#include "query/engine/names.h"

/* Entries are loaded a slice at a time, into a batch that then is thrown away. Slices are large,
 * since each loads the functions and strings that it shares with others again. */
#define MAX_SLICE 262144
#define BUDGET_PER_ENTRY 2048
#define MAX_SERIES_SLICE 16384

#define STACKS_AT_ONCE 512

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
    *cache = (struct cache){.arena = {budget, .huge_pages = true}};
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

struct error *cache_damaged(void)
{
    return error_new(ERROR_FAILED, "a stored stack is damaged; run `profstore check`");
}

/* A batch that the source fills, for as long as it takes to convert its entries. */
struct load {
    struct cache *cache;
    struct source_connection *source;
    struct arena arena;
    struct batch batch;
    u64_vector ids;
    struct buffer name;
    struct frame_entry
        *functions;    /* for each of the batch's that has a name: what is known of it */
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

static struct error *load_series(struct load *load)
{
    struct cache *cache = load->cache;
    size_t count = load->ids.count = MIN(load->ids.count, MAX_SERIES_SLICE);
    struct series *series = arena_array(&load->arena, count, sizeof(*series));
    if (!series)
        return arena_error(&load->arena);
    struct series_entry *entries = arena_array(&cache->arena, count, sizeof(*entries));
    if (!entries || !vector_reserve(&cache->arena, &cache->series, count))
        return arena_error(&cache->arena);
    struct error *err;
    if ((err =
             load->source->methods->load_series(load->source, &load->ids, &load->batch, series)) ||
        (err = series_entries_init(&cache->arena, &load->batch, &load->ids, series, entries)))
        return err;
    for (size_t i = 0; i < count; i++)
        cache->series.items[cache->series.count++] = &entries[i];
    return NULL;
}

static struct error *load_sets(struct load *load)
{
    struct arena *arena = &load->cache->arena;
    struct indices *lists = arena_array(&load->arena, load->ids.count, sizeof(*lists));
    if (!lists)
        return arena_error(&load->arena);
    struct error *err = load->source->methods->load_sets(
        load->source, &load->ids, &(struct projection){.kind = PROJECT_ALL}, &load->batch, lists);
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

/* Fills in the function that a frame's name holds, and what else it says. False on failure. */
static bool take_name_apart(struct load *load, struct frame_entry *frame)
{
    struct cache *cache = load->cache;
    struct text name = cache_string(cache, frame->name);
    struct name_parts parts = name_take_apart(name);
    struct text function = name_demangle(parts.function, &load->name);
    if (function.data == name.data && function.size == name.size)
        return true;
    frame->line = parts.line;
    frame->inlined = parts.inlined;
    return function.data && intern(cache, function, &frame->stable_name) &&
           (frame->file || intern(cache, parts.file, &frame->file)) &&
           intern(cache, parts.frame_type, &frame->type);
}

static struct error *find_stable_name(struct load *load, struct frame_entry *frame)
{
    struct cache *cache = load->cache;
    frame->stable_name = frame->name;
    if (frame->named && !take_name_apart(load, frame))
        return arena_error(load->name.failed ? &load->arena : &cache->arena);
    struct text name = cache_string(cache, frame->stable_name);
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

/* Fills in a frame's names and file. */
static struct error *name_frame(struct load *load, const struct location *location, size_t line,
                                struct frame_entry *frame)
{
    struct cache *cache = load->cache;
    const struct batch *batch = &load->batch;
    uint32_t index = location->lines.count ? location->lines.items[line].function : 0;
    if (load->functions[index].named) {
        *frame = load->functions[index];
        return NULL;
    }
    const struct function *function = &batch->functions.items[index];
    *frame = (struct frame_entry){.named = batch_string(batch, function->name).size ||
                                           batch_string(batch, function->system_name).size};
    load->name.size = 0;
    frame_name_append(&load->name, batch, location, line);
    if (load->name.failed)
        return buffer_error(&load->name);
    struct text build_id =
        frame->named ? TEXT("") : build_id_of(batch, &batch->mappings.items[location->mapping]);
    if (!intern(cache, (struct text){load->name.data, load->name.size}, &frame->name) ||
        !intern_string(load, function->filename, &frame->file) ||
        !intern(cache, build_id, &frame->build_id))
        return arena_error(&cache->arena);
    struct error *err = find_stable_name(load, frame);
    load->functions[index] = *frame;
    return err;
}

static struct error *add_location(struct load *load, size_t number, const struct location *location)
{
    struct cache *cache = load->cache;
    const struct batch *batch = &load->batch;
    struct location_entry entry = {(uint32_t)cache->frames.count,
                                   (uint32_t)MAX(location->lines.count, 1)};
    struct text type_name = batch_find_string(batch, location->attributes, "profile.frame.type");
    uint32_t binary, type;
    if (!intern_string(load, batch->mappings.items[location->mapping].filename, &binary) ||
        !intern(cache, type_name, &type) ||
        !vector_reserve(&cache->arena, &cache->frames, entry.count))
        return arena_error(&cache->arena);
    cache->locations.items[number] = entry;

    for (size_t i = entry.count; i--;) {
        struct frame_entry *frame = &cache->frames.items[cache->frames.count++];
        struct error *err = name_frame(load, location, i, frame);
        if (err)
            return err;
        frame->binary = binary;
        /* What the location states goes before what the name says. */
        frame->type = type ? type : frame->type;
        if (location->lines.count && location->lines.items[i].line)
            frame->line = location->lines.items[i].line;
        frame->inlined |= i + 1 < entry.count;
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
    if (!(load->strings = arena_array(&load->arena, load->batch.strings.count, sizeof(uint32_t))) ||
        !(load->functions =
              arena_array(&load->arena, load->batch.functions.count, sizeof(*load->functions))))
        return arena_error(&load->arena);

    /* In the batch's own order, what they refer to lies close together. */
    struct cache *cache = load->cache;
    size_t first = cache->locations.count, count = load->ids.count;
    struct {
        uint64_t index, number;
    } *order = arena_alloc(&load->arena, count * sizeof(*order));
    for (size_t i = 0; order && i < count; i++)
        order[i].index = indices[i], order[i].number = first + i;
    if (!order || !sort_by_leading_u64(&load->arena, order, count, sizeof(*order)))
        return arena_error(&load->arena);
    if (!vector_extend(&cache->arena, &cache->locations, first + count) ||
        !vector_reserve(&cache->arena, &cache->frames, count))
        return arena_error(&cache->arena);
    load->name.arena = &load->arena;
    for (size_t i = 0; !err && i < count; i++)
        err = add_location(load, order[i].number, &load->batch.locations.items[order[i].index]);
    return err;
}

/* Calls `convert`, which appends to the vector that `*loaded` counts, until that is complete. */
static struct error *load_missing(struct cache *cache, struct source_connection *source,
                                  const struct numbering *table, const size_t *loaded,
                                  struct error *(*convert)(struct load *))
{
    struct error *err = NULL;
    size_t slice = MIN(budget_capacity(cache->arena.budget) / BUDGET_PER_ENTRY + 1, MAX_SLICE);
    while (!err && *loaded < table->ids.count) {
        SCOPED(load_deinit)
        struct load load = {cache, source, .arena = {cache->arena.budget, .huge_pages = true},
                            .ids = numbering_since(table, *loaded)};
        load.ids.count = MIN(load.ids.count, slice);
        if (!(err = query_progress(source->query, "names", *loaded)) &&
            !(err = batch_init(&load.batch, &load.arena)))
            err = convert(&load);
    }
    return err;
}

/* Stacks that wait for their ids to be numbered, which is much faster for many at once. */
struct arrivals {
    struct cache *cache;
    struct arena arena;
    size_t count;
    uint64_t ids[STACKS_AT_ONCE], bases[STACKS_AT_ONCE];
    struct stack_entry entries[STACKS_AT_ONCE];
    u64_vector locations;
};

static void arrivals_deinit(struct arrivals *arrivals)
{
    arena_deinit(&arrivals->arena);
}

static struct error *admit(struct arrivals *arrivals)
{
    struct cache *cache = arrivals->cache;
    struct arena *arena = &cache->arena;
    u64_vector *locations = &arrivals->locations;
    uint32_t numbers[STACKS_AT_ONCE], bases[STACKS_AT_ONCE];
    if (!numbering_add_many(arena, &cache->stack_ids, arrivals->ids, arrivals->count, numbers) ||
        !numbering_add_many(arena, &cache->stack_ids, arrivals->bases, arrivals->count, bases) ||
        !vector_reserve(arena, &cache->path, locations->count + 1) ||
        !numbering_add_many(arena, &cache->location_ids, locations->items, locations->count,
                            cache->path.items + cache->path.count))
        return arena_error(arena);
    for (size_t i = 0; i < arrivals->count; i++) {
        arrivals->entries[i].base = bases[i];
        cache->stacks.items[numbers[i]] = arrivals->entries[i];
    }
    cache->path.count += locations->count;
    arrivals->count = locations->count = 0;
    return NULL;
}

static struct error *add_stack(void *context, uint64_t id, const struct stack_row *row)
{
    struct arrivals *arrivals = context;
    u64_vector *locations = &arrivals->locations;
    size_t first = arrivals->cache->path.count + locations->count;
    if (first + row->own_count > INT32_MAX || row->kept > INT32_MAX)
        return error_new(ERROR_TOO_LARGE, "the selection has too many frames; select less");
    if (!vector_reserve(&arrivals->arena, locations, row->own_count))
        return arena_error(&arrivals->arena);
    for (size_t i = 0; i < row->own_count; i++)
        locations->items[locations->count++] = row->own[i];
    arrivals->ids[arrivals->count] = id;
    arrivals->bases[arrivals->count] = row->base;
    arrivals->entries[arrivals->count++] =
        (struct stack_entry){0, (uint32_t)row->kept, (uint32_t)first, (uint32_t)row->own_count};
    return arrivals->count == STACKS_AT_ONCE ? admit(arrivals) : NULL;
}

/* Each round loads the bases that the one before met. */
static struct error *load_stacks(struct cache *cache, struct source_connection *source)
{
    struct error *err = NULL;
    while (!err && cache->stacks.count < cache->stack_ids.ids.count) {
        SCOPED(arrivals_deinit)
        struct arrivals arrivals = {cache, .arena = {.budget = cache->arena.budget}};
        u64_vector ids = numbering_since(&cache->stack_ids, cache->stacks.count);
        if (!(ids.items = arena_copy(&arrivals.arena, ids.items, ids.count * sizeof(*ids.items))))
            return arena_error(&arrivals.arena);
        if (!vector_extend(&cache->arena, &cache->stacks, cache->stack_ids.ids.count))
            return arena_error(&cache->arena);
        if (!(err = source->methods->load_stacks(source, &ids, add_stack, &arrivals)))
            err = admit(&arrivals);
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
