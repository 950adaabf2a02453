#include "storage/write/dictionary.h"

#include "model/meaning.h"
#include "storage/write/series_meaning.h"

#include <inttypes.h>

struct error *dictionary_init(struct dictionary *dictionary, struct hash_index *hash_index,
                              struct digest *digest)
{
    *dictionary =
        (struct dictionary){hash_index, hash_index->db, digest, digest->batch, .arena = {0}};
    if (!(dictionary->appender = arena_alloc(&dictionary->arena, sizeof(*dictionary->appender))))
        return error_no_memory();
    dictionary->appender->db = hash_index->db;
    memset(dictionary->appender->rows, 0, sizeof(dictionary->appender->rows));

    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++) {
        dictionary->ids[kind] =
            arena_array(&dictionary->arena, digest->hashes[kind].count, sizeof(uint64_t));
        if (!dictionary->ids[kind])
            return error_no_memory();
    }
    dictionary->key_lists = arena_array(&dictionary->arena, digest->sets.count, sizeof(uint64_t));
    return dictionary->key_lists ? NULL : error_no_memory();
}

void dictionary_deinit(struct dictionary *dictionary)
{
    arena_deinit(&dictionary->arena);
}

/* If `*is_new`, the caller must write the row. `location` is as for runs_find. */
static struct error *find_or_add(struct dictionary *dictionary, enum entry_kind kind,
                                 struct hash hash, uint64_t location, uint64_t *id, bool *is_new)
{
    struct hash_index *hash_index = dictionary->hash_index;
    *id = 0;
    *is_new = false;
    if (hash_is_zero(hash))
        return NULL;
    struct error *err = hash_index_find_with(hash_index, kind, hash, location, id);
    if (err || *id)
        return err;
    *is_new = true;
    *id = hash_index->next_id[kind]++;
    return hash_index_add(hash_index, kind, hash, *id);
}

static struct error *write_string(struct dictionary *dictionary, struct text text, uint64_t id)
{
    struct column_value row[] = {INTEGER_COLUMN(id), TEXT_COLUMN(text), NULL_COLUMN};
    if (!text_is_clean(text)) {
        row[2] = BLOB_COLUMN(text);
        if (!(row[1].bytes = text_mend(&dictionary->arena, text)).data)
            return error_no_memory();
    }
    return appender_add(dictionary->appender, APPEND_STRINGS, row);
}

/* For a string that is not in the batch's table. */
static struct error *text_id(struct dictionary *dictionary, struct text text, uint64_t *id)
{
    bool is_new;
    struct error *err = find_or_add(dictionary, ENTRY_STRING, digest_text(text), 0, id, &is_new);
    return err || !is_new ? err : write_string(dictionary, text, *id);
}

static struct error *string_id(struct dictionary *dictionary, uint32_t index, uint64_t *id)
{
    return dictionary_id(dictionary, ENTRY_STRING, index, id);
}

struct error *dictionary_set(struct dictionary *dictionary, struct indices attributes, uint64_t *id)
{
    bool is_new;
    struct hash hash = digest_set(dictionary->digest, attributes, NULL);
    struct error *err = find_or_add(dictionary, ENTRY_SET, hash, 0, id, &is_new);
    return err || !is_new ? err : dictionary_write_set(dictionary, attributes, *id);
}

static struct error *write_mapping(struct dictionary *dictionary, const struct mapping *mapping,
                                   uint64_t id)
{
    struct error *err;
    uint64_t filename, set;
    if ((err = string_id(dictionary, mapping->filename, &filename)) ||
        (err = dictionary_set(dictionary, mapping->attributes, &set)))
        return err;
    struct text name = text_mend(&dictionary->arena, binary_name_of(dictionary->batch, mapping));
    if (!name.data)
        return error_no_memory();
    return database_run(dictionary->db, "INSERT INTO _mappings VALUES (?, ?, ?, ?, ?, ?, ?)",
                        "iiiiiit", id, filename, set, mapping->memory_start, mapping->memory_limit,
                        mapping->file_offset, name);
}

static struct error *write_function(struct dictionary *dictionary, const struct function *function,
                                    uint64_t id)
{
    struct error *err;
    uint64_t name, system_name, filename;
    if ((err = string_id(dictionary, function->name, &name)) ||
        (err = string_id(dictionary, function->system_name, &system_name)) ||
        (err = string_id(dictionary, function->filename, &filename)))
        return err;
    const struct column_value row[] = {INTEGER_COLUMN(id), INTEGER_COLUMN(name),
                                       INTEGER_COLUMN(system_name), INTEGER_COLUMN(filename),
                                       INTEGER_COLUMN(function->start_line)};
    return appender_add(dictionary->appender, APPEND_FUNCTIONS, row);
}

struct error *dictionary_lines(struct dictionary *dictionary, const struct location *location,
                               struct stored_lines *lines)
{
    *lines = (struct stored_lines){0};
    struct error *err = dictionary_id(dictionary, ENTRY_FUNCTION, location->lines.items[0].function,
                                      &lines->function);
    if (err || location->lines.count == 1)
        return err;

    struct buffer json = {.arena = &dictionary->arena};
    vector_each (line, &location->lines) {
        uint64_t function;
        if ((err = dictionary_id(dictionary, ENTRY_FUNCTION, line->function, &function)))
            return err;
        buffer_printf(&json, "%c[%" PRIu64 ",%" PRId64 ",%" PRId64 "]", json.size ? ',' : '[',
                      function, line->line, line->column);
    }
    buffer_append_string(&json, "]");
    lines->json = buffer_text(&json);
    return buffer_error(&json);
}

static struct error *write_location(struct dictionary *dictionary, const struct location *location,
                                    uint64_t id)
{
    struct error *err;
    uint64_t mapping, set;
    if ((err = dictionary_id(dictionary, ENTRY_MAPPING, location->mapping, &mapping)) ||
        (err = dictionary_set(dictionary, location->attributes, &set)))
        return err;
    struct column_value row[] = {INTEGER_COLUMN(id), [5] = INTEGER_COLUMN(mapping),
                                 INTEGER_COLUMN(set), INTEGER_COLUMN(location->address)};
    if (location->lines.count) {
        struct stored_lines lines;
        if ((err = dictionary_lines(dictionary, location, &lines)))
            return err;
        row[1] = INTEGER_COLUMN(lines.function);
        row[2] = INTEGER_COLUMN(location->lines.items[0].line);
        row[3] = INTEGER_COLUMN(location->lines.items[0].column);
        row[4] = lines.json.size ? TEXT_COLUMN(lines.json) : NULL_COLUMN;
    }
    return appender_add(dictionary->appender, APPEND_LOCATIONS, row);
}

static struct error *write_scope(struct dictionary *dictionary, const struct scope *scope,
                                 uint64_t id)
{
    struct error *err;
    uint64_t name, version, schema_url, set;
    if ((err = text_id(dictionary, scope->name, &name)) ||
        (err = text_id(dictionary, scope->version, &version)) ||
        (err = text_id(dictionary, scope->schema_url, &schema_url)) ||
        (err = dictionary_set(dictionary, scope->attributes, &set)))
        return err;
    return database_run(dictionary->db, "INSERT INTO _scopes VALUES (?, ?, ?, ?, ?, ?)", "iiiiii",
                        id, name, version, schema_url, set, (int64_t)scope->dropped_attributes);
}

static struct error *write_resource(struct dictionary *dictionary, const struct resource *resource,
                                    uint64_t id)
{
    struct error *err;
    uint64_t schema_url, set;
    if ((err = text_id(dictionary, resource->schema_url, &schema_url)) ||
        (err = dictionary_set(dictionary, resource->attributes, &set)))
        return err;

    SCOPED(arena_deinit) struct arena arena = {0};
    char room[32];
    const struct batch *batch = dictionary->batch;
    struct text service = text_mend(&arena, service_name_of(batch, resource->attributes, room));
    struct text host = text_mend(&arena, host_name_of(batch, resource->attributes));
    if (!service.data || !host.data)
        return error_no_memory();
    return database_run(dictionary->db, "INSERT INTO _resources VALUES (?, ?, ?, ?, ?, ?, ?)",
                        "itTiiiB", id, service, host, schema_url, set,
                        (int64_t)resource->dropped_attributes, resource->entity_refs);
}

static struct error *write_entry(struct dictionary *dictionary, enum entry_kind kind,
                                 uint32_t index, uint64_t id)
{
    const struct batch *batch = dictionary->batch;
    switch (kind) {
    case ENTRY_RESOURCE:
        return write_resource(dictionary, &batch->resources.items[index], id);
    case ENTRY_SCOPE:
        return write_scope(dictionary, &batch->scopes.items[index], id);
    case ENTRY_STACK:
        return dictionary_write_stack(dictionary, index, id);
    case ENTRY_LOCATION:
        return write_location(dictionary, &batch->locations.items[index], id);
    case ENTRY_FUNCTION:
        return write_function(dictionary, &batch->functions.items[index], id);
    case ENTRY_MAPPING:
        return write_mapping(dictionary, &batch->mappings.items[index], id);
    case ENTRY_SET:
        return dictionary_write_set(dictionary, dictionary->digest->sets.items[index], id);
    case ENTRY_ATTRIBUTE:
        return dictionary_write_attribute(dictionary, index, id);
    default:
        assert(kind == ENTRY_STRING);
        return write_string(dictionary, batch_string(batch, index), id);
    }
}

struct error *dictionary_id(struct dictionary *dictionary, enum entry_kind kind, uint32_t index,
                            uint64_t *id)
{
    uint64_t *known = &dictionary->ids[kind][index];
    if (*known) {
        *id = *known - 1;
        return NULL;
    }
    bool is_new;
    struct hash hash = dictionary->digest->hashes[kind].items[index];
    uint64_t location = 0;
    struct error *err =
        kind == ENTRY_STACK ? dictionary_recent_location(dictionary, index, &location) : NULL;
    if (err)
        return err;
    err = find_or_add(dictionary, kind, hash, location, id, &is_new);
    *known = *id + 1;
    /* The empty stack has a row only while it is in use, as `stacks` shows every row. */
    if (!err && (is_new || (kind == ENTRY_STACK && !*id)))
        err = write_entry(dictionary, kind, index, *id);
    return err;
}

struct error *dictionary_series(struct dictionary *dictionary, const struct profile *profile,
                                struct hash hash, uint64_t *id)
{
    bool is_new;
    struct error *err = find_or_add(dictionary, ENTRY_SERIES, hash, 0, id, &is_new);
    if (err || !is_new)
        return err;

    uint64_t resource, scope, set, type, unit, period_type, period_unit, format;
    if ((err = dictionary_id(dictionary, ENTRY_RESOURCE, profile->resource, &resource)) ||
        (err = dictionary_id(dictionary, ENTRY_SCOPE, profile->scope, &scope)) ||
        (err = dictionary_set(dictionary, profile->attributes, &set)) ||
        (err = string_id(dictionary, profile->sample_type.type, &type)) ||
        (err = string_id(dictionary, profile->sample_type.unit, &unit)) ||
        (err = string_id(dictionary, profile->period_type.type, &period_type)) ||
        (err = string_id(dictionary, profile->period_type.unit, &period_unit)) ||
        (err = text_id(dictionary, profile->payload_format, &format)))
        return err;

    struct series_meaning meaning = series_meaning_of(dictionary->batch, profile);
    return database_run(dictionary->db,
                        "INSERT INTO _series (id, " SERIES_SENT_COLUMNS ", " SERIES_MEANING_COLUMNS
                        ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, " SERIES_MEANING_PLACES ")",
                        "iiiiiiiiiii" SERIES_MEANING_TYPES, *id, resource, scope, set, type, unit,
                        period_type, period_unit, format, profile->period,
                        (int64_t)profile->dropped_attributes, SERIES_MEANING_VALUES(&meaning));
}
