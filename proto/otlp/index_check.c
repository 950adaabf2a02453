#include "proto/otlp/index_check.h"

#include <inttypes.h>

#define PROFILE_ID_SIZE 16
#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

static const char *const table_names[TABLE_COUNT] = {
    [TABLE_MAPPING] = "mapping_table",
    [TABLE_LOCATION] = "location_table",
    [TABLE_FUNCTION] = "function_table",
    [TABLE_LINK] = "link_table",
    [TABLE_STRING] = "string_table",
    [TABLE_ATTRIBUTE] = "attribute_table",
    [TABLE_STACK] = "stack_table",
    [TABLE_RESOURCE] = "resource",
    [TABLE_SCOPE] = "scope",
    [TABLE_SAMPLE] = "samples",
};

bool checker_blame(struct checker *checker, enum table table, uint32_t entry, struct fault fault)
{
    struct arena *arena = checker->batch->arena;
    return vector_push(arena, &checker->faults, fault) &&
           map_put(arena, &checker->faulty, map_key(table, entry),
                   (uint32_t)checker->faults.count - 1);
}

static bool is_sound(struct checker *checker, enum table table, uint32_t entry)
{
    uint32_t found = map_get(&checker->faulty, map_key(table, entry));
    if (found != MAP_ABSENT)
        checker->last = checker->faults.items[found];
    return found == MAP_ABSENT;
}

/* A check that fails by its own field leaves `last.owner` at 0, for `locate` to fill in. */
static inline bool check_index(struct checker *checker, const char *field, enum table table,
                               uint32_t index)
{
    if (index < checker->sizes[table])
        return !checker->faults.count || is_sound(checker, table, index);
    checker->last = (struct fault){.field = field, .table = table, .number = (int32_t)index};
    return false;
}

static inline bool check_indices(struct checker *checker, const char *field, enum table table,
                                 struct indices indices)
{
    for (size_t i = 0; i < indices.count; i++)
        if (!check_index(checker, field, table, indices.items[i]))
            return false;
    return true;
}

static bool check_attributes(struct checker *checker, struct indices attributes)
{
    return check_indices(checker, "attribute_indices", TABLE_ATTRIBUTE, attributes);
}

static bool check_size(struct checker *checker, const char *field, size_t size, size_t limit)
{
    if (size > limit)
        checker->last = (struct fault){.field = field, .number = (int64_t)size, .limit = limit};
    return size <= limit;
}

static bool locate(struct checker *checker, bool passed, enum table owner, uint32_t entry)
{
    if (!passed && !checker->last.owner) {
        checker->last.owner = owner;
        checker->last.entry = entry;
    }
    return passed;
}

static bool check_attribute(struct checker *checker, const void *entry)
{
    const struct attribute *attribute = entry;
    return check_index(checker, "key_strindex", TABLE_STRING, attribute->key) &&
           check_index(checker, "unit_strindex", TABLE_STRING, attribute->unit);
}

static bool check_mapping(struct checker *checker, const void *entry)
{
    const struct mapping *mapping = entry;
    return check_index(checker, "filename_strindex", TABLE_STRING, mapping->filename) &&
           check_attributes(checker, mapping->attributes);
}

static bool check_function(struct checker *checker, const void *entry)
{
    const struct function *function = entry;
    return check_index(checker, "name_strindex", TABLE_STRING, function->name) &&
           check_index(checker, "system_name_strindex", TABLE_STRING, function->system_name) &&
           check_index(checker, "filename_strindex", TABLE_STRING, function->filename);
}

static bool check_location(struct checker *checker, const void *entry)
{
    const struct location *location = entry;
    vector_each (line, &location->lines)
        if (!check_index(checker, "lines.function_index", TABLE_FUNCTION, line->function))
            return false;
    return check_size(checker, "lines", location->lines.count, BATCH_MAX_INLINED_LINES) &&
           check_index(checker, "mapping_index", TABLE_MAPPING, location->mapping) &&
           check_attributes(checker, location->attributes);
}

static bool check_stack(struct checker *checker, const void *entry)
{
    const struct stack *stack = entry;
    return check_indices(checker, "location_indices", TABLE_LOCATION, stack->locations);
}

static bool check_link(struct checker *checker, const void *entry)
{
    const struct link *link = entry;
    return check_size(checker, "trace_id", link->trace_id.size, BATCH_MAX_ID_SIZE) &&
           check_size(checker, "span_id", link->span_id.size, BATCH_MAX_ID_SIZE);
}

static inline bool check_table(struct checker *checker, enum table table, void *items,
                               size_t item_size, bool (*check)(struct checker *, const void *))
{
    for (uint32_t i = 0; i < checker->sizes[table]; i++) {
        void *entry = (char *)items + i * item_size;
        if (locate(checker, check(checker, entry), table, i))
            continue;
        memset(entry, 0, item_size);
        if (!checker_blame(checker, table, i, checker->last))
            return false;
    }
    return true;
}

struct error *checker_check_dictionary(struct checker *checker)
{
    struct batch *batch = checker->batch;
#define CHECK(table, vector, check)                                                                \
    check_table(checker, table, (vector).items, sizeof(*(vector).items), check)
    /* Each table refers only to those before it. */
    bool ok = CHECK(TABLE_ATTRIBUTE, batch->attributes, check_attribute) &&
              CHECK(TABLE_MAPPING, batch->mappings, check_mapping) &&
              CHECK(TABLE_FUNCTION, batch->functions, check_function) &&
              CHECK(TABLE_LOCATION, batch->locations, check_location) &&
              CHECK(TABLE_STACK, batch->stacks, check_stack) &&
              CHECK(TABLE_LINK, batch->links, check_link);
#undef CHECK
    return ok ? NULL : arena_error(batch->arena);
}

bool checker_check_profile(struct checker *checker, const struct profile *profile)
{
    struct value_kind sample = profile->sample_type, period = profile->period_type;
    bool passed = is_sound(checker, TABLE_RESOURCE, profile->resource) &&
                  is_sound(checker, TABLE_SCOPE, profile->scope) &&
                  check_index(checker, "sample_type.type_strindex", TABLE_STRING, sample.type) &&
                  check_index(checker, "sample_type.unit_strindex", TABLE_STRING, sample.unit) &&
                  check_index(checker, "period_type.type_strindex", TABLE_STRING, period.type) &&
                  check_index(checker, "period_type.unit_strindex", TABLE_STRING, period.unit) &&
                  check_size(checker, "profile_id", profile->id.size, BATCH_MAX_ID_SIZE) &&
                  check_attributes(checker, profile->attributes);
    return locate(checker, passed, TABLE_PROFILE, 0);
}

bool checker_check_sample(struct checker *checker, uint32_t position, const struct sample *sample)
{
    bool passed = check_index(checker, "stack_index", TABLE_STACK, sample->stack) &&
                  check_index(checker, "link_index", TABLE_LINK, sample->link) &&
                  check_attributes(checker, sample->attributes);
    return locate(checker, passed, TABLE_SAMPLE, position);
}

const char *checker_explain(const struct checker *checker)
{
    const struct fault *fault = &checker->last;
    struct buffer text = {.arena = checker->batch->arena};
    if (fault->owner == TABLE_RESOURCE || fault->owner == TABLE_SCOPE)
        buffer_printf(&text, "%s.attributes.", table_names[fault->owner]);
    else if (fault->owner != TABLE_PROFILE)
        buffer_printf(&text, "%s[%" PRIu32 "].", table_names[fault->owner], fault->entry);
    if (fault->table)
        buffer_printf(&text, "%s is %" PRId64 ", but the last index of %s is %zu", fault->field,
                      fault->number, table_names[fault->table], checker->sizes[fault->table] - 1);
    else
        buffer_printf(&text, "%s has a length of %" PRId64 ", past the limit of %zu", fault->field,
                      fault->number, fault->limit);
    return buffer_text(&text).data;
}

static void warn_of_id(struct batch *batch, const char *field, struct text id, size_t size)
{
    if (id.size != size && !text_is_all_zero(id))
        batch_warn(batch, "a %s has %zu bytes instead of %zu; it is kept as sent", field, id.size,
                   size);
}

static bool has_real_attributes(const struct batch *batch, struct indices attributes)
{
    vector_each (index, &attributes) {
        const struct attribute *attribute = &batch->attributes.items[*index];
        if (attribute->value.type || batch_string(batch, attribute->key).size)
            return true;
    }
    return false;
}

void checker_warn(const struct checker *checker)
{
    struct batch *batch = checker->batch;
    vector_each (profile, &batch->profiles) {
        warn_of_id(batch, "profile_id", profile->id, PROFILE_ID_SIZE);
        if (profile->payload.size && !profile->payload_format.size)
            batch_warn(batch, "an original_payload has no original_payload_format; it is kept");
    }
    vector_each (link, &batch->links) {
        warn_of_id(batch, "trace_id", link->trace_id, TRACE_ID_SIZE);
        warn_of_id(batch, "span_id", link->span_id, SPAN_ID_SIZE);
    }

    const struct mapping *mapping = &batch->mappings.items[0];
    enum table table = 0;
    if (batch_string(batch, 0).size)
        table = TABLE_STRING;
    else if (!link_is_absent(&batch->links.items[0]))
        table = TABLE_LINK;
    else if (mapping->memory_start || mapping->memory_limit || mapping->file_offset ||
             batch_string(batch, mapping->filename).size ||
             has_real_attributes(batch, mapping->attributes))
        table = TABLE_MAPPING;
    if (table)
        batch_warn(batch, "%s[0] should be empty, but holds data; it is kept as sent",
                   table_names[table]);
}
