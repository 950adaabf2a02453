#include "clickhouse/shipping/shipment.h"

#include "model/process.h"
#include "model/search/key.h"
#include "storage/index/attribute_keys.h"

/* Rows of _series from format 1 have version 0. */
#define SERIES_VERSION 1

static uint64_t id_of(const struct shipment *shipment, enum entry_kind kind, uint32_t index)
{
    return shipment->digest.hashes[kind].items[index].low;
}

/* Whether the entry still needs a row. */
static bool is_new(struct shipment *shipment, enum fleet_table table, uint64_t id)
{
    const uint64_t fields[] = {id, table, (uint64_t)shipment->day};
    struct hash key = hash_bytes(fields, sizeof(fields), 0);
    if (id_table_get(shipment->shipped, key).rest)
        return false;
    uint32_t *slot = map_slot(&shipment->arena, &shipment->added, key);
    shipment->rows[table].failed |= !slot;
    if (!slot || *slot != MAP_ABSENT)
        return false;
    *slot = 0;
    return true;
}

static struct buffer *begin_row(struct shipment *shipment, enum fleet_table table, uint64_t version,
                                uint64_t id)
{
    struct buffer *rows = &shipment->rows[table];
    put_number(rows, (uint64_t)shipment->day, 2);
    put_u64(rows, version);
    put_u64(rows, id);
    return rows;
}

/* For a text that had to be made, which can fail. */
static void put_made(struct buffer *rows, struct text text)
{
    rows->failed |= !text.data;
    put_text(rows, text);
}

static struct text render_pair(struct arena *arena, struct text key, const struct value *value)
{
    struct buffer object = {.arena = arena};
    struct sink sink = sink_to_buffer(&object);
    SCOPED(json_deinit) struct json json;
    json_init(&json, &sink);
    json_begin_object(&json);
    json_text(&json, key);
    value_write_json(value, &json);
    struct error *err = sink_finish(&sink);
    error_destroy(err);
    return err ? (struct text){0} : (struct text){object.data + 1, object.size - 1};
}

/* What the views show of attributes at several levels, the innermost last: the columns `names`,
 * `pairs` (each a member of a JSON object), `thread_name` and `executable_name`. */
static void put_labels(struct buffer *rows, const struct batch *batch, const struct indices *levels,
                       size_t count)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = rows->arena->budget};
    struct buffer names = {.arena = &arena}, pairs = {.arena = &arena};
    struct map seen = {0};
    struct text thread = {0}, executable = {0};
    for (size_t level = count; level--;) {
        for (size_t i = levels[level].count; i--;) {
            const struct attribute *attribute = &batch->attributes.items[levels[level].items[i]];
            struct text name = text_mend(&arena, batch_string(batch, attribute->key));
            if ((!name.size && attribute->value.type == VALUE_EMPTY && name.data) ||
                map_get(&seen, hash_text(name)) != MAP_ABSENT)
                continue;
            rows->failed |= !map_put(&arena, &seen, hash_text(name), 0);
            put_made(&names, name);
            put_made(&pairs, render_pair(&arena, name, &attribute->value));
        }
        thread = thread.size ? thread : thread_name_of(batch, levels[level]);
        executable = executable.size ? executable : executable_name_of(batch, levels[level]);
    }
    rows->failed |= names.failed || pairs.failed;
    put_count(rows, seen.count);
    buffer_append(rows, names.data, names.size);
    put_count(rows, seen.count);
    buffer_append(rows, pairs.data, pairs.size);
    put_made(rows, text_mend(&arena, thread));
    put_made(rows, text_mend(&arena, executable));
}

/* Several array columns of one length, filled side by side. */
struct arrays {
    struct arena arena;
    struct buffer columns[7];
};

static void arrays_init(struct arrays *arrays, struct budget *budget, size_t length)
{
    *arrays = (struct arrays){.arena.budget = budget};
    for (size_t i = 0; i < ARRAY_SIZE(arrays->columns); i++) {
        arrays->columns[i].arena = &arrays->arena;
        put_count(&arrays->columns[i], length);
    }
}

static void arrays_finish(struct arrays *arrays, size_t count, struct buffer *rows)
{
    for (size_t i = 0; i < count; i++) {
        rows->failed |= arrays->columns[i].failed;
        buffer_append(rows, arrays->columns[i].data, arrays->columns[i].size);
    }
    arena_deinit(&arrays->arena);
}

uint64_t shipment_add_set(struct shipment *shipment, struct indices attributes)
{
    uint64_t id = digest_set(&shipment->digest, attributes, NULL).low;
    if (!id || !is_new(shipment, TABLE_OF_SETS, id))
        return id;

    const struct batch *batch = &shipment->batch;
    struct arrays arrays;
    arrays_init(&arrays, shipment->arena.budget, attributes.count);
    vector_each (index, &attributes) {
        const struct attribute *attribute = &batch->attributes.items[*index];
        struct text raw = {0};
        struct error *err = value_encode(&arrays.arena, &attribute->value, &raw);
        arrays.columns[2].failed |= err != NULL;
        error_destroy(err);
        put_text(&arrays.columns[0], batch_string(batch, attribute->key));
        put_text(&arrays.columns[1], batch_string(batch, attribute->unit));
        put_text(&arrays.columns[2], raw);
        put_number(&arrays.columns[3], attribute->value.type, 1);
        put_made(&arrays.columns[4], value_to_text(&arrays.arena, &attribute->value));
    }
    struct buffer *rows = begin_row(shipment, TABLE_OF_SETS, 0, id);
    arrays_finish(&arrays, 5, rows);
    put_labels(rows, batch, &attributes, 1);
    return id;
}

static void put_lines(const struct shipment *shipment, struct buffer *rows,
                      const struct location *location)
{
    const struct batch *batch = &shipment->batch;
    struct arrays arrays;
    arrays_init(&arrays, shipment->arena.budget, location->lines.count);
    vector_each (line, &location->lines) {
        const struct function *function = &batch->functions.items[line->function];
        put_u64(&arrays.columns[0], id_of(shipment, ENTRY_FUNCTION, line->function));
        put_text(&arrays.columns[1], batch_string(batch, function->name));
        put_text(&arrays.columns[2], batch_string(batch, function->system_name));
        put_text(&arrays.columns[3], batch_string(batch, function->filename));
        put_u64(&arrays.columns[4], (uint64_t)function->start_line);
        put_u64(&arrays.columns[5], (uint64_t)line->line);
        put_u64(&arrays.columns[6], (uint64_t)line->column);
    }
    arrays_finish(&arrays, 7, rows);

    SCOPED(arena_deinit) struct arena arena = {.budget = shipment->arena.budget};
    size_t frames = MAX(location->lines.count, 1);
    put_count(rows, frames);
    for (size_t i = 0; i < frames; i++) {
        struct buffer name = {.arena = &arena};
        frame_name_append(&name, batch, location, i);
        put_made(rows, buffer_text(&name));
    }
}

/* Nodes may have different symbols. Lines win over bare names, those over none, and on a tie the
 * newer wins. */
static uint64_t version_of_names(const struct location *location)
{
    return (location->lines.items[0].line ? UINT64_C(2) : 1) << 60 |
           (uint64_t)(clock_unix() / MILLISECOND);
}

uint64_t shipment_add_location(struct shipment *shipment, uint32_t index,
                               const struct stack_home *home)
{
    uint64_t id = id_of(shipment, ENTRY_LOCATION, index);
    bool symbolized = batch_reader_is_symbolized(shipment->loader, index);
    bool is_shared = symbolized || !home;
    if (!is_new(shipment, TABLE_OF_LOCATIONS, is_shared ? id : id ^ home->service_hash) && home)
        return id;

    const struct batch *batch = &shipment->batch;
    const struct location *location = &batch->locations.items[index];
    const struct mapping *mapping = &batch->mappings.items[location->mapping];
    struct buffer *rows =
        begin_row(shipment, TABLE_OF_LOCATIONS, symbolized ? version_of_names(location) : 0, id);
    put_number(rows, symbolized, 1);
    put_u64(rows, location->address);
    put_u64(rows, shipment_add_set(shipment, location->attributes));
    put_text(rows, batch_find_string(batch, location->attributes, "profile.frame.type"));
    put_u64(rows, id_of(shipment, ENTRY_MAPPING, location->mapping));
    put_text(rows, batch_string(batch, mapping->filename));
    put_u64(rows, shipment_add_set(shipment, mapping->attributes));
    put_u64(rows, mapping->memory_start);
    put_u64(rows, mapping->memory_limit);
    put_u64(rows, mapping->file_offset);
    put_lines(shipment, rows, location);
    put_made(rows, is_shared ? TEXT("") : home->service_name);
    return id;
}

static struct text service_of(struct shipment *shipment, uint32_t resource)
{
    const struct batch *batch = &shipment->batch;
    char room[32];
    return text_mend(&shipment->arena,
                     service_name_of(batch, batch->resources.items[resource].attributes, room));
}

struct stack_home shipment_stack_home(struct shipment *shipment, const struct profile *profile,
                                      uint64_t slot)
{
    struct text service = service_of(shipment, profile->resource);
    uint64_t hour = slot / SLOTS_IN_HOUR;
    return (struct stack_home){hour, service, hash_text(service).low,
                               hash_bytes(service.data, service.size, hour).low};
}

uint64_t shipment_add_stack(struct shipment *shipment, uint32_t index,
                            const struct stack_home *home)
{
    uint64_t id = id_of(shipment, ENTRY_STACK, index);
    if (!id || !is_new(shipment, TABLE_OF_STACKS, id ^ home->hash))
        return id;
    struct indices locations = shipment->batch.stacks.items[index].locations;
    struct buffer *rows = begin_row(shipment, TABLE_OF_STACKS, 0, id);
    put_count(rows, locations.count);
    vector_each (location, &locations)
        put_u64(rows, shipment_add_location(shipment, *location, home));
    put_number(rows, home->hour, 4);
    put_made(rows, home->service_name);
    return id;
}

static void put_resource(struct shipment *shipment, struct buffer *rows, uint32_t index)
{
    const struct batch *batch = &shipment->batch;
    const struct resource *resource = &batch->resources.items[index];
    put_u64(rows, id_of(shipment, ENTRY_RESOURCE, index));
    put_made(rows, service_of(shipment, index));
    put_made(rows, text_mend(&shipment->arena, host_name_of(batch, resource->attributes)));
    put_u64(rows, shipment_add_set(shipment, resource->attributes));
    put_number(rows, resource->dropped_attributes, 4);
    put_text(rows, resource->schema_url);
    put_text(rows, resource->entity_refs);
}

static void add_posting(struct shipment *shipment, uint64_t series, struct text service,
                        uint64_t key, struct text value)
{
    struct buffer *rows = begin_row(shipment, TABLE_OF_POSTINGS, 0, series);
    put_u64(rows, key);
    put_u64(rows, posted_value_of(value));
    put_made(rows, value);
    put_made(rows, service);
}

static void add_postings(struct shipment *shipment, uint64_t series, struct text service,
                         const struct indices *levels, size_t count)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = shipment->arena.budget};
    const struct batch *batch = &shipment->batch;
    add_posting(shipment, series, service, KEY_OF_SERVICE, service);
    for (const struct indices *level = levels; level < levels + count; level++) {
        vector_each (index, level) {
            struct text key = attribute_key(batch, *index, &arena);
            shipment->rows[TABLE_OF_POSTINGS].failed |= !key.data;
            add_posting(shipment, series, service, (uint64_t)key_spelling_hash(key),
                        value_to_text(&arena, &batch->attributes.items[*index].value));
        }
    }
}

uint64_t shipment_add_series(struct shipment *shipment, const struct profile *profile)
{
    const struct batch *batch = &shipment->batch;
    uint64_t id = digest_series(&shipment->digest, profile).low;
    if (!is_new(shipment, TABLE_OF_SERIES, id))
        return id;

    struct measure measure = measure_of(batch, profile);
    uint64_t process = process_of(batch, profile);
    struct buffer *rows = begin_row(shipment, TABLE_OF_SERIES, SERIES_VERSION, id);
    put_u64(rows, family_of(batch, profile, process));
    put_number(rows, (uint64_t)measure.rank, 1);
    put_text(rows, text_of(kind_name(measure.kind)));
    put_u64(rows, (uint64_t)measure.nanoseconds);
    put_resource(shipment, rows, profile->resource);

    const struct scope *scope = &batch->scopes.items[profile->scope];
    put_text(rows, scope->name);
    put_text(rows, scope->version);
    put_u64(rows, shipment_add_set(shipment, scope->attributes));
    put_number(rows, scope->dropped_attributes, 4);
    put_text(rows, scope->schema_url);

    put_u64(rows, shipment_add_set(shipment, profile->attributes));
    put_number(rows, profile->dropped_attributes, 4);
    put_text(rows, batch_string(batch, profile->sample_type.type));
    put_text(rows, batch_string(batch, profile->sample_type.unit));
    put_text(rows, batch_string(batch, profile->period_type.type));
    put_text(rows, batch_string(batch, profile->period_type.unit));
    put_u64(rows, (uint64_t)profile->period);
    put_text(rows, profile->payload_format);
    const struct indices levels[] = {batch->resources.items[profile->resource].attributes,
                                     scope->attributes, profile->attributes};
    put_labels(rows, batch, levels, ARRAY_SIZE(levels));
    put_number(rows, profile->variant, 1);
    put_u64(rows, process);
    put_text(rows, text_of(temporality_name(measure.temporality)));
    put_number(rows, measure.yields_to_mutex, 1);
    add_postings(shipment, id, service_of(shipment, profile->resource), levels, ARRAY_SIZE(levels));
    return id;
}

static void add_program(struct shipment *shipment, uint64_t series, struct text file,
                        struct text build_id)
{
    if (!is_new(shipment, TABLE_OF_PROGRAMS,
                hash_extend(hash_extend(map_key(series, 0), file), build_id).low))
        return;
    struct buffer *rows = begin_row(shipment, TABLE_OF_PROGRAMS, 0, series);
    put_text(rows, file);
    put_made(rows, build_id);
}

void shipment_add_programs(struct shipment *shipment, const struct profile *profile,
                           uint64_t series)
{
    const struct batch *batch = &shipment->batch;
    u64_vector *last_series = &shipment->series_of_mappings;
    add_program(shipment, series, TEXT(""), TEXT(""));
    if (!vector_extend(&shipment->arena, last_series, batch->mappings.count)) {
        shipment->rows[TABLE_OF_PROGRAMS].failed = true;
        return;
    }
    vector_each (sample, &profile->samples) {
        vector_each (location, &batch->stacks.items[sample->stack].locations) {
            uint32_t index = batch->locations.items[*location].mapping;
            if (last_series->items[index] == series)
                continue;
            last_series->items[index] = series;
            const struct mapping *mapping = &batch->mappings.items[index];
            struct text file = text_basename(batch_string(batch, mapping->filename));
            struct text build_id = is_library_name(file) ? TEXT("") : build_id_of(batch, mapping);
            if (build_id.size || !build_id.data)
                add_program(shipment, series, file, build_id);
        }
    }
}

void shipment_add_sample_keys(struct shipment *shipment, struct indices attributes)
{
    vector_each (index, &attributes) {
        uint32_t key = shipment->batch.attributes.items[*index].key;
        uint64_t id = id_of(shipment, ENTRY_STRING, key);
        if (is_new(shipment, TABLE_OF_SAMPLE_KEYS, id))
            put_text(begin_row(shipment, TABLE_OF_SAMPLE_KEYS, 0, id),
                     batch_string(&shipment->batch, key));
    }
}
