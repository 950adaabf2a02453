/* Reads dictionary entries back from ClickHouse. */
#include "clickhouse/source/connection.h"

#include "model/process.h"
#include "proto/pprof/pprof.h"
#include "storage/index/id_list.h"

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

/* One row is selected for each distinct id that has any. */
struct fetch {
    enum fleet_table table;
    const char *columns;
    struct error *(*read)(void *context, struct row_reader rows); /* each reply */
    void *context;
    bool by_service;
};

static void append_conditions(const struct fleet_connection *fleet, const struct fetch *request,
                              struct statement *statement)
{
    if (request->table != TABLE_OF_LOCATIONS || !has_later_names(fleet))
        scope_append_days(&fleet->scope, &statement->sql);
    if (request->by_service)
        scope_append_services(&fleet->scope, statement);
    buffer_printf(&statement->sql, "%s LIMIT 1 BY id",
                  request->table == TABLE_OF_LOCATIONS ? " ORDER BY version DESC" : "");
}

static struct error *fetch(struct source_connection *connection, const u64_vector *ids,
                           struct fetch request)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    u64_vector sorted = {0};
    if (!id_list_append(&arena, &sorted, ids) || !id_list_sort(&arena, &sorted))
        return arena_error(&arena);
    struct error *err = NULL;
    for (size_t first = 0; first < sorted.count && !err; first += IDS_A_REQUEST) {
        SCOPED(arena_deinit) struct arena scratch = {.budget = arena.budget};
        struct statement statement = statement_in(&scratch);
        buffer_printf(&statement.sql, "SELECT %s FROM %s WHERE id IN ", request.columns,
                      fleet_table_name(request.table));
        statement_append_ids(&statement, "wanted", sorted.items + first,
                             MIN(sorted.count - first, IDS_A_REQUEST));
        append_conditions(fleet_of(connection), &request, &statement);
        struct row_reader rows;
        if (!(err = clickhouse_select(client_of(connection), &statement, &rows)))
            err = request.read(request.context, rows);
    }
    return err;
}

static struct error *read_each(struct reading *reading, struct row_reader rows,
                               void (*read_row)(struct reading *))
{
    for (reading->rows = rows; reading->rows.rest.size && !reading->error;)
        read_row(reading);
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

static struct error *read_sets(void *loader, struct row_reader rows)
{
    return read_each(&(struct reading){.loader = loader}, rows, read_set);
}

struct error *fleet_load_sets(struct fleet_loader *loader, const u64_vector *ids,
                              struct indices *attributes)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = loader->batch->arena->budget};
    u64_vector unknown = {0};
    vector_each (id, ids)
        if (*id && map_get(&loader->set_numbers, map_key(*id, 0)) == MAP_ABSENT &&
            !vector_push(&arena, &unknown, *id))
            return arena_error(&arena);
    struct error *err =
        fetch(loader->connection, &unknown,
              (struct fetch){.table = TABLE_OF_SETS,
                             .columns = "id, arrayMap((k, u, r) -> (k, u, r), keys, units, raws)",
                             .read = read_sets,
                             .context = loader});
    for (size_t i = 0; i < ids->count && !err; i++) {
        uint32_t number = map_get(&loader->set_numbers, map_key(ids->items[i], 0));
        if (number == MAP_ABSENT && ids->items[i])
            return fleet_lacks_entry();
        if (attributes)
            attributes[i] = ids->items[i] ? loader->sets.items[number] : (struct indices){0};
    }
    return err;
}

struct set_search {
    struct arena *arena;
    u64_vector ids;
};

static struct error *read_set_ids(void *context, struct row_reader rows)
{
    struct set_search *search = context;
    while (rows.rest.size)
        if (!vector_push(search->arena, &search->ids, get_u64(&rows)))
            return arena_error(search->arena);
    return row_reader_error(&rows);
}

static struct error *load_sets_of_series(struct fleet_loader *loader, const u64_vector *ids)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = loader->batch->arena->budget};
    struct set_search search = {.arena = &arena};
    struct error *err = fetch(loader->connection, ids,
                              (struct fetch){.table = TABLE_OF_SERIES,
                                             .columns = "resource_set, scope_set, profile_set",
                                             .read = read_set_ids,
                                             .context = &search});
    return err ? err : fleet_load_sets(loader, &search.ids, NULL);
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

static struct error *read_series(void *reading, struct row_reader rows)
{
    return read_each(reading, rows, read_one_series);
}

struct error *fleet_load_series(struct fleet_loader *loader, const u64_vector *ids,
                                struct series *series)
{
    static const char columns[] =
        "id, resource_id, resource_set, resource_dropped, resource_schema_url, entity_refs,"
        " scope_name, scope_version, scope_set, scope_dropped, scope_schema_url, profile_set,"
        " profile_dropped, sample_type, sample_unit, period_type, period_unit, period,"
        " payload_format, variant";
    struct series_reading reading = {.base.loader = loader};
    struct error *err;
    if ((err = load_sets_of_series(loader, ids)) ||
        (err = fetch(
             loader->connection, ids,
             (struct fetch){TABLE_OF_SERIES, columns, read_series, .context = &reading.base})))
        return err;
    for (size_t i = 0; i < ids->count; i++) {
        uint32_t number = map_get(&reading.numbers, map_key(ids->items[i], 0));
        if (number == MAP_ABSENT)
            return fleet_lacks_entry();
        series[i] = reading.found.items[number];
    }
    return NULL;
}

/* Entries get their attributes once all are read, which spares a pass over the table. */
struct owed_sets {
    u64_vector ids;
    u32_vector owners;
};

struct location_reading {
    struct reading base;
    struct arena arena;
    struct owed_sets of_locations, of_mappings;
};

static void location_reading_deinit(struct location_reading *reading)
{
    arena_deinit(&reading->arena);
}

static void owe_set(struct location_reading *all, struct owed_sets *owed, uint64_t id,
                    uint32_t owner)
{
    if (id && !all->base.error &&
        !(vector_push(&all->arena, &owed->ids, id) &&
          vector_push(&all->arena, &owed->owners, owner)))
        all->base.error = arena_error(&all->arena);
}

static uint32_t read_mapping(struct location_reading *all)
{
    struct reading *reading = &all->base;
    struct batch *batch = reading->loader->batch;
    uint64_t id = get_u64(&reading->rows);
    struct mapping mapping = {.filename = get_string(reading)};
    uint64_t set = get_u64(&reading->rows);
    mapping.memory_start = get_u64(&reading->rows);
    mapping.memory_limit = get_u64(&reading->rows);
    mapping.file_offset = get_u64(&reading->rows);
    uint32_t index = id ? (uint32_t)batch->mappings.count : 0;
    if (id && is_first(reading, &reading->loader->mappings, map_key(id, 0), &index)) {
        check_memory(reading, vector_push(batch->arena, &batch->mappings, mapping));
        owe_set(all, &all->of_mappings, set, index);
    }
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
    struct location_reading *all = CONTAINER_OF(reading, struct location_reading, base);
    struct fleet_loader *loader = reading->loader;
    struct batch *batch = loader->batch;
    uint32_t index = (uint32_t)batch->locations.count;
    uint64_t id = get_u64(&reading->rows);
    bool symbolized = get_number(&reading->rows, 1);
    struct location location = {.address = get_u64(&reading->rows)};
    owe_set(all, &all->of_locations, get_u64(&reading->rows), index);
    location.mapping = read_mapping(all);
    size_t count = get_count(&reading->rows);
    struct line *lines = arena_array(batch->arena, count, sizeof(*lines));
    for (size_t i = 0; lines && i < count; i++)
        lines[i] = read_line(reading);
    location.lines.items = lines;
    location.lines.count = count;

    check_memory(reading, lines &&
                              map_put(batch->arena, &loader->locations, map_key(id, 0), index) &&
                              vector_push(batch->arena, &batch->locations, location) &&
                              vector_extend(batch->arena, &loader->is_symbolized, index + 1));
    if (!reading->error)
        loader->is_symbolized.items[index] = symbolized;
}

static struct error *read_locations(void *reading, struct row_reader rows)
{
    return read_each(reading, rows, read_location);
}

static struct error *load_owed_sets(struct location_reading *reading)
{
    struct fleet_loader *loader = reading->base.loader;
    const struct owed_sets *of_locations = &reading->of_locations,
                           *of_mappings = &reading->of_mappings;
    u64_vector ids = {0};
    struct indices *sets = arena_array(
        &reading->arena, of_locations->ids.count + of_mappings->ids.count, sizeof(*sets));
    if (!sets || !id_list_append(&reading->arena, &ids, &of_locations->ids) ||
        !id_list_append(&reading->arena, &ids, &of_mappings->ids))
        return arena_error(&reading->arena);
    struct error *err = fleet_load_sets(loader, &ids, sets);
    vector_each (owner, &of_locations->owners)
        loader->batch->locations.items[*owner].attributes = *sets++;
    vector_each (owner, &of_mappings->owners)
        loader->batch->mappings.items[*owner].attributes = *sets++;
    return err;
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

/* Looks among all services only for those that the scope's lack, as an upgraded table may. */
struct error *fleet_load_locations(struct fleet_loader *loader, const u64_vector *ids,
                                   uint32_t *indices)
{
    SCOPED(location_reading_deinit)
    struct location_reading reading = {.base.loader = loader,
                                       .arena.budget = loader->batch->arena->budget};
    struct fetch request = {TABLE_OF_LOCATIONS,
                            loader->symbolized ? LOCATION_COLUMNS("1")
                                               : LOCATION_COLUMNS("NOT symbolized"),
                            read_locations, &reading.base, .by_service = true};
    u64_vector missing = {0};
    struct error *err = fetch(loader->connection, ids, request);
    if (err)
        return err;
    vector_each (id, ids)
        if (map_get(&loader->locations, map_key(*id, 0)) == MAP_ABSENT &&
            !vector_push(&reading.arena, &missing, *id))
            return arena_error(&reading.arena);
    request.by_service = false;
    if ((err = fetch(loader->connection, &missing, request)) || (err = load_owed_sets(&reading)))
        return err;
    for (size_t i = 0; i < ids->count; i++)
        if ((indices[i] = map_get(&loader->locations, map_key(ids->items[i], 0))) == MAP_ABSENT)
            return fleet_lacks_entry();
    return loader->symbolized ? pprof_note_names(loader->batch, fleet_was_named, loader) : NULL;
}
