/* Reads dictionary entries back from ClickHouse. */
#include "clickhouse/source/connection.h"

#include "model/process.h"
#include "proto/pprof/pprof.h"

#define IDS_A_REQUEST 50000

/* A reply being read into a batch. Its accessors do nothing after a failure. */
struct reading {
    struct fleet_loader *loader;
    struct row_reader rows;
    struct error *error;
};

static void check_memory(struct reading *reading, bool ok)
{
    if (!ok && !reading->error)
        reading->error = arena_error(reading->loader->batch->arena);
}

static uint32_t get_string(struct reading *reading)
{
    uint32_t index = 0;
    check_memory(reading, batch_intern(reading->loader->batch, get_text(&reading->rows), &index));
    return index;
}

static struct text get_kept_text(struct reading *reading)
{
    uint32_t index = get_string(reading);
    return batch_string(reading->loader->batch, index);
}

static struct indices get_set(struct reading *reading)
{
    struct fleet_loader *loader = reading->loader;
    uint32_t number = map_get(&loader->set_numbers, map_key(get_u64(&reading->rows), 0));
    return number < loader->sets.count ? loader->sets.items[number] : (struct indices){0};
}

/* Whether `id` is new to the map, which then gives it `*index`. Otherwise sets `*index`. */
static bool is_first(struct reading *reading, struct map *map, struct hash key, uint32_t *index)
{
    uint32_t *slot = map_slot(reading->loader->batch->arena, map, key);
    check_memory(reading, slot);
    bool first = slot && *slot == MAP_ABSENT;
    if (first)
        *slot = *index;
    *index = slot ? *slot : 0;
    return first;
}

struct error *fleet_lacks_entry(void)
{
    return error_new(ERROR_UNAVAILABLE,
                     "ClickHouse lacks an entry that its profiles refer to; a replica "
                     "may be behind, so try again");
}

/* Those are stored on the day when they were found, and serve every day. */
static bool has_later_names(const struct fleet_connection *fleet)
{
    vector_each (node, &fleet->status.nodes)
        if (node->symbols)
            return true;
    return false;
}

/* Selects one row for each distinct id, and calls `read` for each reply. */
static struct error *
fetch(struct source_connection *connection, enum fleet_table table, const char *columns,
      const u64_vector *ids,
      struct error *(*read)(void *context, struct row_reader rows, size_t count), void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    u64_vector sorted = *ids;
    if (!(sorted.items = arena_copy(&arena, ids->items, ids->count * sizeof(*ids->items))))
        return arena_error(&arena);
    vector_sort(&sorted, compare_u64);
    /* Only the empty location has a row with id 0. */
    size_t distinct = 0;
    vector_each (id, &sorted)
        if (distinct ? *id != sorted.items[distinct - 1] : *id || table == TABLE_OF_LOCATIONS)
            sorted.items[distinct++] = *id;

    struct error *err = NULL;
    for (size_t first = 0; first < distinct && !err; first += IDS_A_REQUEST) {
        SCOPED(arena_deinit) struct arena scratch = {.budget = arena.budget};
        struct statement statement = statement_in(&scratch);
        size_t count = MIN(distinct - first, IDS_A_REQUEST);
        buffer_printf(&statement.sql, "SELECT %s FROM %s WHERE id IN ", columns,
                      fleet_table_name(table));
        statement_append_ids(&statement, "wanted", sorted.items + first, count);
        if (table != TABLE_OF_LOCATIONS || !has_later_names(fleet_of(connection)))
            scope_append_days(&fleet_of(connection)->scope, &statement.sql);
        buffer_printf(&statement.sql, "%s LIMIT 1 BY id",
                      table == TABLE_OF_LOCATIONS ? " ORDER BY version DESC" : "");
        struct row_reader rows;
        if (!(err = clickhouse_select(client_of(connection), &statement, &rows)))
            err = read(context, rows, count);
    }
    return err;
}

static struct error *read_each(struct reading *reading, size_t count,
                               void (*read_row)(struct reading *))
{
    for (size_t i = 0; i < count && !reading->error; i++) {
        if (!reading->rows.rest.size)
            return fleet_lacks_entry();
        read_row(reading);
    }
    return reading->error ? reading->error : row_reader_error(&reading->rows);
}

static void read_set(struct reading *reading)
{
    struct fleet_loader *loader = reading->loader;
    struct batch *batch = loader->batch;
    uint64_t id = get_u64(&reading->rows);
    u32_vector members = {0};
    for (size_t left = get_count(&reading->rows); left && !reading->error; left--) {
        struct attribute attribute = {.key = get_string(reading)};
        attribute.unit = get_string(reading);
        if (!reading->error)
            reading->error = value_decode(batch->arena, get_text(&reading->rows), &attribute.value);
        check_memory(reading,
                     vector_push(batch->arena, &members, (uint32_t)batch->attributes.count) &&
                         vector_push(batch->arena, &batch->attributes, attribute));
    }
    check_memory(reading, map_put(batch->arena, &loader->set_numbers, map_key(id, 0),
                                  (uint32_t)loader->sets.count) &&
                              vector_push(batch->arena, &loader->sets,
                                          (struct indices){members.items, members.count}));
}

static struct error *read_sets(void *loader, struct row_reader rows, size_t count)
{
    return read_each(&(struct reading){loader, rows, NULL}, count, read_set);
}

struct error *fleet_load_sets(struct fleet_loader *loader, const u64_vector *ids,
                              struct indices *attributes)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = loader->batch->arena->budget};
    u64_vector unknown = {0};
    vector_each (id, ids)
        if (map_get(&loader->set_numbers, map_key(*id, 0)) == MAP_ABSENT &&
            !vector_push(&arena, &unknown, *id))
            return arena_error(&arena);
    struct error *err = fetch(loader->connection, TABLE_OF_SETS,
                              "id, arrayMap((k, u, r) -> (k, u, r), keys, units, raws)", &unknown,
                              read_sets, loader);
    for (size_t i = 0; attributes && i < ids->count && !err; i++) {
        uint32_t number = map_get(&loader->set_numbers, map_key(ids->items[i], 0));
        attributes[i] = number == MAP_ABSENT ? (struct indices){0} : loader->sets.items[number];
    }
    return err;
}

struct set_search {
    struct arena arena;
    size_t columns;
    u64_vector ids;
};

static struct error *read_set_ids(void *context, struct row_reader rows, size_t count)
{
    struct set_search *search = context;
    (void)count;
    while (rows.rest.size) {
        get_u64(&rows);
        for (size_t i = 0; i < search->columns; i++)
            if (!vector_push(&search->arena, &search->ids, get_u64(&rows)))
                return arena_error(&search->arena);
    }
    return row_reader_error(&rows);
}

/* Loads the sets that these rows name, in the `count` columns after their id. */
static struct error *load_sets_of(struct fleet_loader *loader, enum fleet_table table,
                                  const char *columns, size_t count, const u64_vector *ids)
{
    struct set_search search = {.arena.budget = loader->batch->arena->budget, .columns = count};
    struct error *err = fetch(loader->connection, table, columns, ids, read_set_ids, &search);
    if (!err)
        err = fleet_load_sets(loader, &search.ids, NULL);
    arena_deinit(&search.arena);
    return err;
}

struct series_reading {
    struct reading base;
    struct map numbers;
    VECTOR(struct series) found;
};

static void read_origin(struct reading *reading, struct series *series)
{
    struct batch *batch = reading->loader->batch;
    struct row_reader *rows = &reading->rows;
    series->resource_id = get_u64(rows);
    series->resource_set = get_u64(&(struct row_reader){.rest = rows->rest});
    struct resource resource = {.attributes = get_set(reading)};
    char room[32];
    series->service_name =
        text_copy(batch->arena, service_name_of(batch, resource.attributes, room));
    series->host_name = host_name_of(batch, resource.attributes);
    check_memory(reading, series->service_name.data);
    resource.dropped_attributes = (uint32_t)get_number(rows, 4);
    resource.schema_url = get_kept_text(reading);
    resource.entity_refs = get_kept_text(reading);
    series->profile.resource = (uint32_t)batch->resources.count;
    if (is_first(reading, &reading->loader->resources, map_key(series->resource_id, 0),
                 &series->profile.resource))
        check_memory(reading, vector_push(batch->arena, &batch->resources, resource));

    struct text bytes = rows->rest;
    struct scope scope = {.name = get_kept_text(reading)};
    scope.version = get_kept_text(reading);
    scope.attributes = get_set(reading);
    scope.dropped_attributes = (uint32_t)get_number(rows, 4);
    scope.schema_url = get_kept_text(reading);
    bytes.size -= rows->rest.size;
    series->profile.scope = (uint32_t)batch->scopes.count;
    if (is_first(reading, &reading->loader->scopes, hash_text(bytes), &series->profile.scope))
        check_memory(reading, vector_push(batch->arena, &batch->scopes, scope));
}

static void read_one_series(struct reading *reading)
{
    struct series_reading *all = CONTAINER_OF(reading, struct series_reading, base);
    struct batch *batch = reading->loader->batch;
    uint64_t id = get_u64(&reading->rows);
    struct series series = {0};
    struct profile *profile = &series.profile;
    read_origin(reading, &series);
    profile->attributes = get_set(reading);
    profile->dropped_attributes = (uint32_t)get_number(&reading->rows, 4);
    profile->sample_type.type = get_string(reading);
    profile->sample_type.unit = get_string(reading);
    profile->period_type.type = get_string(reading);
    profile->period_type.unit = get_string(reading);
    profile->period = get_i64(&reading->rows);
    profile->payload_format = get_kept_text(reading);
    profile->variant = (unsigned)get_number(&reading->rows, 1);
    series.measure = measure_of(batch, profile);
    series.process = process_of(batch, profile);
    check_memory(reading,
                 map_put(batch->arena, &all->numbers, map_key(id, 0), (uint32_t)all->found.count) &&
                     vector_push(batch->arena, &all->found, series));
}

static struct error *read_series(void *context, struct row_reader rows, size_t count)
{
    struct series_reading *reading = context;
    reading->base.rows = rows;
    return read_each(&reading->base, count, read_one_series);
}

struct error *fleet_load_series(struct fleet_loader *loader, const u64_vector *ids,
                                struct series *series)
{
    struct series_reading reading = {.base.loader = loader};
    struct error *err;
    if ((err = load_sets_of(loader, TABLE_OF_SERIES, "id, resource_set, scope_set, profile_set", 3,
                            ids)) ||
        (err = fetch(
             loader->connection, TABLE_OF_SERIES,
             "id, resource_id, resource_set, resource_dropped, resource_schema_url, entity_refs,"
             " scope_name, scope_version, scope_set, scope_dropped, scope_schema_url, profile_set,"
             " profile_dropped, sample_type, sample_unit, period_type, period_unit, period, "
             "payload_format, variant",
             ids, read_series, &reading)))
        return err;
    for (size_t i = 0; i < ids->count; i++) {
        uint32_t number = map_get(&reading.numbers, map_key(ids->items[i], 0));
        if (number == MAP_ABSENT)
            return fleet_lacks_entry();
        series[i] = reading.found.items[number];
    }
    return NULL;
}

static uint32_t read_mapping(struct reading *reading)
{
    struct batch *batch = reading->loader->batch;
    uint64_t id = get_u64(&reading->rows);
    struct mapping mapping = {.filename = get_string(reading)};
    mapping.attributes = get_set(reading);
    mapping.memory_start = get_u64(&reading->rows);
    mapping.memory_limit = get_u64(&reading->rows);
    mapping.file_offset = get_u64(&reading->rows);
    uint32_t index = id ? (uint32_t)batch->mappings.count : 0;
    if (id && is_first(reading, &reading->loader->mappings, map_key(id, 0), &index))
        check_memory(reading, vector_push(batch->arena, &batch->mappings, mapping));
    return index;
}

static struct line read_line(struct reading *reading)
{
    struct batch *batch = reading->loader->batch;
    uint64_t id = get_u64(&reading->rows);
    struct function function = {.name = get_string(reading)};
    function.system_name = get_string(reading);
    function.filename = get_string(reading);
    function.start_line = get_i64(&reading->rows);
    struct line line = {.function = (uint32_t)batch->functions.count,
                        .line = get_i64(&reading->rows)};
    line.column = get_i64(&reading->rows);
    if (is_first(reading, &reading->loader->functions, map_key(id, 0), &line.function))
        check_memory(reading, vector_push(batch->arena, &batch->functions, function));
    return line;
}

static void read_location(struct reading *reading)
{
    struct fleet_loader *loader = reading->loader;
    struct batch *batch = loader->batch;
    uint64_t id = get_u64(&reading->rows);
    bool symbolized = get_number(&reading->rows, 1);
    struct location location = {.address = get_u64(&reading->rows)};
    location.attributes = get_set(reading);
    location.mapping = read_mapping(reading);
    size_t count = get_count(&reading->rows);
    struct line *lines = arena_array(batch->arena, count, sizeof(*lines));
    for (size_t i = 0; lines && i < count; i++)
        lines[i] = read_line(reading);
    location.lines.items = lines;
    location.lines.count = count;

    uint32_t index = (uint32_t)batch->locations.count;
    check_memory(reading, lines &&
                              map_put(batch->arena, &loader->locations, map_key(id, 0), index) &&
                              vector_push(batch->arena, &batch->locations, location) &&
                              vector_extend(batch->arena, &loader->is_symbolized, index + 1));
    if (!reading->error)
        loader->is_symbolized.items[index] = symbolized;
}

static struct error *read_locations(void *loader, struct row_reader rows, size_t count)
{
    return read_each(&(struct reading){loader, rows, NULL}, count, read_location);
}

bool fleet_was_named(void *context, uint32_t location)
{
    const struct fleet_loader *loader = context;
    return location < loader->is_symbolized.count && loader->is_symbolized.items[location];
}

#define LOCATION_COLUMNS(count)                                                                    \
    "id, symbolized, address, set_id, mapping_id, mapping_file, mapping_set, memory_start,"        \
    " memory_limit, file_offset, arrayFilter(x -> " count ", arrayMap((a, b, c, d, e, f, g) ->"    \
    " (a, b, c, d, e, f, g), function_ids, function_names, system_names, files, start_lines, "     \
    "lines,"                                                                                       \
    " column_numbers))"

struct error *fleet_load_locations(struct fleet_loader *loader, const u64_vector *ids,
                                   uint32_t *indices)
{
    struct error *err;
    if ((err = load_sets_of(loader, TABLE_OF_LOCATIONS, "id, set_id, mapping_set", 2, ids)) ||
        (err =
             fetch(loader->connection, TABLE_OF_LOCATIONS,
                   loader->symbolized ? LOCATION_COLUMNS("1") : LOCATION_COLUMNS("NOT symbolized"),
                   ids, read_locations, loader)))
        return err;
    for (size_t i = 0; i < ids->count; i++)
        if ((indices[i] = map_get(&loader->locations, map_key(ids->items[i], 0))) == MAP_ABSENT)
            return fleet_lacks_entry();
    return loader->symbolized ? pprof_note_names(loader->batch, fleet_was_named, loader) : NULL;
}
