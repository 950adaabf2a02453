/* Loads dictionary entries, apart from stacks. A kind refers only to other kinds, so a row can stay
 * current while what it refers to is loaded. */
#include "base/containers/sort.h"
#include "storage/read/batch_reader_state.h"

#define SELECT_LOCATIONS                                                                           \
    "SELECT function_id, line, column_number, lines, mapping_id, set_id, address, id "             \
    "FROM _locations "

/* Stepping over this many locations costs about as much as a seek. */
#define NEAR 4

struct error *batch_reader_create(struct reader *reader, struct batch *batch, bool symbolized,
                                  struct batch_reader **batch_reader)
{
    if (!(*batch_reader = arena_alloc(batch->arena, sizeof(**batch_reader))))
        return arena_error(batch->arena);
    **batch_reader = (struct batch_reader){
        .reader = reader, .batch = batch, .arena = batch->arena, .symbolized = symbolized};
    return vector_extend(batch->arena, &(*batch_reader)->sets, 1) ? NULL
                                                                  : arena_error(batch->arena);
}

/* The row being loaded. Its accessors do nothing after a failure, which the row then holds. */
struct row {
    struct batch_reader *batch_reader;
    struct rows rows;
};

static void check_memory(struct row *row, bool ok)
{
    if (!ok && !row->rows.error)
        row->rows.error = arena_error(row->batch_reader->arena);
}

static uint64_t number_at(const struct row *row, int column)
{
    return (uint64_t)rows_integer(&row->rows, column);
}

static struct text text_at(struct row *row, int column)
{
    struct text text = text_copy(row->batch_reader->arena, rows_text(&row->rows, column));
    check_memory(row, text.data);
    return text;
}

static uint32_t entry(struct row *row, enum entry_kind kind, uint64_t id)
{
    uint32_t index = 0;
    if (!row->rows.error)
        row->rows.error = batch_reader_entry(row->batch_reader, kind, id, &index);
    return row->rows.error ? 0 : index;
}

static uint32_t entry_at(struct row *row, enum entry_kind kind, int column)
{
    return entry(row, kind, number_at(row, column));
}

static struct text string_at(struct row *row, int column)
{
    uint32_t index = entry_at(row, ENTRY_STRING, column);
    return batch_string(row->batch_reader->batch, index);
}

static struct indices set_at(struct row *row, int column)
{
    uint32_t index = entry_at(row, ENTRY_SET, column);
    return row->batch_reader->sets.items[index];
}

/* Each of these appends the row's entry to its table, and returns the table's new size. */

static size_t load_string(struct row *row)
{
    struct batch *batch = row->batch_reader->batch;
    struct text text = text_at(row, 0);
    check_memory(row, vector_push(batch->arena, &batch->strings, text));
    return batch->strings.count;
}

static size_t load_attribute(struct row *row)
{
    struct batch *batch = row->batch_reader->batch;
    struct attribute attribute = {0};
    attribute.key = entry_at(row, ENTRY_STRING, 0);
    attribute.unit = entry_at(row, ENTRY_STRING, 1);
    struct text raw = rows_text(&row->rows, 4);
    if (raw.size && !row->rows.error)
        row->rows.error = value_decode(batch->arena, raw, &attribute.value);
    else if (number_at(row, 2) == VALUE_STRING)
        attribute.value = value_of_string(text_at(row, 3));
    else if (number_at(row, 2) == VALUE_INT)
        attribute.value = value_of_integer((int64_t)number_at(row, 3));
    check_memory(row, vector_push(batch->arena, &batch->attributes, attribute));
    return batch->attributes.count;
}

static size_t load_set(struct row *row)
{
    struct batch_reader *batch_reader = row->batch_reader;
    u32_vector members = {0};
    int64_t id;
    for (struct text json = rows_text(&row->rows, 0); next_json_integer(&json, &id);) {
        uint32_t member = entry(row, ENTRY_ATTRIBUTE, (uint64_t)id);
        check_memory(row, vector_push(batch_reader->arena, &members, member));
    }
    check_memory(row, vector_push(batch_reader->arena, &batch_reader->sets,
                                  (struct indices){members.items, members.count}));
    return batch_reader->sets.count;
}

static size_t load_mapping(struct row *row)
{
    struct batch *batch = row->batch_reader->batch;
    struct mapping mapping = {.memory_start = number_at(row, 2),
                              .memory_limit = number_at(row, 3),
                              .file_offset = number_at(row, 4)};
    mapping.filename = entry_at(row, ENTRY_STRING, 0);
    mapping.attributes = set_at(row, 1);
    check_memory(row, vector_push(batch->arena, &batch->mappings, mapping));
    return batch->mappings.count;
}

static size_t load_function(struct row *row)
{
    struct batch *batch = row->batch_reader->batch;
    struct function function = {.start_line = (int64_t)number_at(row, 3)};
    function.name = entry_at(row, ENTRY_STRING, 0);
    function.system_name = entry_at(row, ENTRY_STRING, 1);
    function.filename = entry_at(row, ENTRY_STRING, 2);
    check_memory(row, vector_push(batch->arena, &batch->functions, function));
    return batch->functions.count;
}

static uint32_t function_of_line(struct row *row, uint64_t id)
{
    u64_vector *omitted = row->batch_reader->omitted_functions;
    if (!omitted)
        return entry(row, ENTRY_FUNCTION, id);
    check_memory(row, vector_push(row->batch_reader->arena, omitted, id));
    return (uint32_t)omitted->count - 1;
}

/* The row begins with function_id, line, column_number and lines. */
static void load_lines(struct row *row, struct location *location)
{
    struct arena *arena = row->batch_reader->arena;
    struct text json = rows_text(&row->rows, 3);
    if (!json.size) {
        struct line line = {function_of_line(row, number_at(row, 0)), (int64_t)number_at(row, 1),
                            (int64_t)number_at(row, 2)};
        location->lines.items = arena_copy(arena, &line, sizeof(line));
        location->lines.count = 1;
        check_memory(row, location->lines.items);
        return;
    }
    VECTOR(struct line) lines = {0};
    struct line line;
    for (int64_t function; next_json_integer(&json, &function) &&
                           next_json_integer(&json, &line.line) &&
                           next_json_integer(&json, &line.column);) {
        line.function = function_of_line(row, (uint64_t)function);
        check_memory(row, vector_push(arena, &lines, line));
    }
    location->lines.items = lines.items;
    location->lines.count = lines.count;
}

static struct error *load_symbols(struct batch_reader *batch_reader, uint64_t id,
                                  struct location *location)
{
    struct row row = {batch_reader, rows_start(reader_database(batch_reader->reader),
                                               "SELECT function_id, line, column_number, lines "
                                               "FROM _location_symbols WHERE id = ?",
                                               "i", id)};
    if (rows_next(&row.rows)) {
        load_lines(&row, location);
        bool ok = vector_extend(batch_reader->arena, &batch_reader->is_symbolized,
                                batch_reader->batch->locations.count + 1);
        check_memory(&row, ok);
        if (ok)
            *vector_last(&batch_reader->is_symbolized) = true;
    }
    return rows_finish(&row.rows);
}

static size_t load_location(struct row *row)
{
    struct batch *batch = row->batch_reader->batch;
    struct location location = {.address = number_at(row, 6)};
    location.mapping = entry_at(row, ENTRY_MAPPING, 4);
    location.attributes = set_at(row, 5);
    if (!rows_is_null(&row->rows, 0))
        load_lines(row, &location);
    else if (row->batch_reader->symbolized && !row->rows.error)
        row->rows.error = load_symbols(row->batch_reader, number_at(row, 7), &location);
    check_memory(row, vector_push(batch->arena, &batch->locations, location));
    return batch->locations.count;
}

static size_t load_scope(struct row *row)
{
    struct batch *batch = row->batch_reader->batch;
    struct scope scope = {.dropped_attributes = (uint32_t)number_at(row, 4)};
    scope.name = string_at(row, 0);
    scope.version = string_at(row, 1);
    scope.schema_url = string_at(row, 2);
    scope.attributes = set_at(row, 3);
    check_memory(row, vector_push(batch->arena, &batch->scopes, scope));
    return batch->scopes.count;
}

static size_t load_resource(struct row *row)
{
    struct batch *batch = row->batch_reader->batch;
    struct resource resource = {.dropped_attributes = (uint32_t)number_at(row, 2)};
    resource.schema_url = string_at(row, 0);
    resource.attributes = set_at(row, 1);
    resource.entity_refs = text_at(row, 3);
    check_memory(row, vector_push(batch->arena, &batch->resources, resource));
    return batch->resources.count;
}

static size_t load_series(struct row *row)
{
    struct batch_reader *batch_reader = row->batch_reader;
    struct series series = {.resource_id = number_at(row, 0),
                            .profile.period = (int64_t)number_at(row, 8),
                            .profile.dropped_attributes = (uint32_t)number_at(row, 9),
                            .profile.variant = (unsigned)number_at(row, 10),
                            .process = number_at(row, 11)};
    struct profile *profile = &series.profile;
    series.resource_set = number_at(row, 12);
    series.service_name = text_at(row, 13);
    series.host_name = text_at(row, 14);
    if (!batch_reader->omits_resources)
        profile->resource = entry_at(row, ENTRY_RESOURCE, 0);
    profile->scope = entry_at(row, ENTRY_SCOPE, 1);
    profile->attributes = set_at(row, 2);
    profile->sample_type.type = entry_at(row, ENTRY_STRING, 3);
    profile->sample_type.unit = entry_at(row, ENTRY_STRING, 4);
    profile->period_type.type = entry_at(row, ENTRY_STRING, 5);
    profile->period_type.unit = entry_at(row, ENTRY_STRING, 6);
    profile->payload_format = string_at(row, 7);
    if (!row->rows.error)
        series.measure = measure_of(batch_reader->batch, profile);
    check_memory(row, vector_push(batch_reader->arena, &batch_reader->series, series));
    return batch_reader->series.count;
}

static const struct {
    const char *sql;
    size_t (*load)(struct row *);
} kinds[ENTRY_KINDS] = {
    [ENTRY_SERIES] = {"SELECT resource_id, scope_id, own.set_id, sample_type_id, sample_unit_id,"
                      " period_type_id, period_unit_id, payload_format_id, period,"
                      " own.dropped_attributes, variant, process, resource.set_id, service_name,"
                      " host_name FROM _series own CROSS JOIN _resources resource"
                      " ON resource.id = resource_id WHERE own.id = ?",
                      load_series},
    [ENTRY_RESOURCE] = {"SELECT schema_url_id, set_id, dropped_attributes, entity_refs "
                        "FROM _resources WHERE id = ?",
                        load_resource},
    [ENTRY_SCOPE] = {"SELECT name_id, version_id, schema_url_id, set_id, dropped_attributes "
                     "FROM _scopes WHERE id = ?",
                     load_scope},
    [ENTRY_LOCATION] = {SELECT_LOCATIONS "WHERE id = ?", load_location},
    [ENTRY_FUNCTION] = {"SELECT name_id, system_name_id, filename_id, start_line "
                        "FROM _functions WHERE id = ?",
                        load_function},
    [ENTRY_MAPPING] = {"SELECT filename_id, set_id, memory_start, memory_limit, file_offset "
                       "FROM _mappings WHERE id = ?",
                       load_mapping},
    [ENTRY_SET] = {"SELECT members FROM _attribute_sets WHERE id = ?", load_set},
    [ENTRY_ATTRIBUTE] = {"SELECT key_id, unit_id, type, value, raw FROM _attributes WHERE id = ?",
                         load_attribute},
    [ENTRY_STRING] = {"SELECT coalesce(raw, text) FROM _strings WHERE id = ?", load_string},
};

struct error *batch_reader_entry(struct batch_reader *batch_reader, enum entry_kind kind,
                                 uint64_t id, uint32_t *index)
{
    if (kind == ENTRY_STACK)
        return batch_reader_stack(batch_reader, id, index);
    *index = id || kind == ENTRY_SERIES ? map_get(&batch_reader->indices[kind], map_key(id, 0)) : 0;
    if (*index != MAP_ABSENT)
        return NULL;

    struct row row = {batch_reader,
                      rows_start(reader_database(batch_reader->reader), kinds[kind].sql, "i", id)};
    if (rows_next(&row.rows))
        *index = (uint32_t)kinds[kind].load(&row) - 1;
    else if (!row.rows.error)
        row.rows.error = database_damaged(entry_tables[kind].name, id);
    if (!row.rows.error)
        check_memory(&row, map_put(batch_reader->arena, &batch_reader->indices[kind],
                                   map_key(id, 0), *index));
    return rows_finish(&row.rows);
}

struct error *batch_reader_location(struct batch_reader *batch_reader, uint64_t id, uint32_t *index)
{
    return batch_reader_entry(batch_reader, ENTRY_LOCATION, id, index);
}

struct error *batch_reader_locations(struct batch_reader *batch_reader, const uint64_t *ids,
                                     size_t count, uint32_t *indices)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = batch_reader->arena->budget};
    struct wanted {
        uint64_t id, position;
    } *sorted = arena_alloc(&arena, count * sizeof(*sorted));
    for (size_t i = 0; sorted && i < count; i++)
        sorted[i] = (struct wanted){ids[i], i};
    if (!sorted || !sort_by_leading_u64(&arena, sorted, count, sizeof(*sorted)))
        return arena_error(&arena);
    if (!vector_reserve(batch_reader->arena, &batch_reader->batch->locations, count))
        return arena_error(batch_reader->arena);

    struct row row = {.batch_reader = batch_reader};
    uint64_t at = 0;
    for (const struct wanted *next = sorted; next != sorted + count && !row.rows.error; next++) {
        if (!next->id) {
            indices[next->position] = 0;
            continue;
        }
        if (!row.rows.statement || next->id - at > NEAR) {
            rows_deinit(&row.rows);
            row.rows = rows_start(reader_database(batch_reader->reader),
                                  SELECT_LOCATIONS "WHERE id >= ?", "i", next->id);
        }
        while (at < next->id && rows_next(&row.rows))
            at = number_at(&row, 7);
        if (at == next->id)
            indices[next->position] = (uint32_t)load_location(&row) - 1;
        else if (!row.rows.error)
            row.rows.error = database_damaged(entry_tables[ENTRY_LOCATION].name, next->id);
    }
    return rows_finish(&row.rows);
}

struct error *batch_reader_mapping(struct batch_reader *batch_reader, uint64_t id, uint32_t *index)
{
    return batch_reader_entry(batch_reader, ENTRY_MAPPING, id, index);
}

struct error *batch_reader_attribute_set(struct batch_reader *batch_reader, uint64_t id,
                                         struct indices *attributes)
{
    uint32_t index;
    struct error *err = batch_reader_entry(batch_reader, ENTRY_SET, id, &index);
    if (!err)
        *attributes = batch_reader->sets.items[index];
    return err;
}

struct error *batch_reader_omit_functions(struct batch_reader *batch_reader, u64_vector *ids)
{
    batch_reader->omitted_functions = ids;
    return vector_extend(batch_reader->arena, ids, 1) ? NULL : arena_error(batch_reader->arena);
}

void batch_reader_omit_resources(struct batch_reader *batch_reader)
{
    batch_reader->omits_resources = true;
}

struct error *batch_reader_series(struct batch_reader *batch_reader, uint64_t id,
                                  struct series *series)
{
    uint32_t index;
    struct error *err = batch_reader_entry(batch_reader, ENTRY_SERIES, id, &index);
    if (!err)
        *series = batch_reader->series.items[index];
    return err;
}

bool batch_reader_is_symbolized(const struct batch_reader *batch_reader, uint32_t location)
{
    return location < batch_reader->is_symbolized.count &&
           batch_reader->is_symbolized.items[location];
}

bool batch_reader_was_named(void *batch_reader, uint32_t location)
{
    return batch_reader_is_symbolized(batch_reader, location);
}
