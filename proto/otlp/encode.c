/* Writes a batch as a request. An entry joins the dictionary when something first refers to it, so
 * nothing unused is written, and an empty one is the zero entry at index 0. */
#include "proto/otlp/otlp.h"

#include "proto/otlp/decoder.h"
#include "proto/protobuf/wire.h"

enum {
    FIELD_RESOURCE = 1,
    FIELD_RESOURCE_ATTRIBUTES = 1,
    FIELD_SCOPE = 1,
    FIELD_SCOPE_ATTRIBUTES = 3,
    FIELD_SCHEMA_URL = 3,
};

struct encoder {
    struct arena *arena;
    const struct batch *batch;
    struct {
        struct buffer entries;
        int32_t count;
        int32_t *written; /* by the batch's index: the request's, plus 1; or 0 */
    } tables[TABLE_STACK + 1];
    struct map strings;
    VECTOR(int32_t) indices; /* a stack of the lists of the messages in progress */
    VECTOR(Otlp__Line) lines;
    VECTOR(Otlp__Line *) line_pointers;
    struct error *error;
};

static int32_t refer(struct encoder *encoder, enum table table, uint32_t index);

/* Keeps the first error. Returns 0, which is a valid index in any table. */
static int32_t fail(struct encoder *encoder, struct error *err)
{
    if (encoder->error)
        error_destroy(err);
    else
        encoder->error = err;
    return 0;
}

/* The result lasts until the encoder's next use. */
static int32_t *refer_to_all(struct encoder *encoder, enum table table, struct indices indices,
                             size_t *count)
{
    size_t start = encoder->indices.count;
    vector_each (index, &indices) {
        int32_t written = refer(encoder, table, *index);
        if (!vector_push(encoder->arena, &encoder->indices, written))
            fail(encoder, arena_error(encoder->arena));
    }
    *count = encoder->indices.count - start;
    encoder->indices.count = start;
    return *count ? encoder->indices.items + start : NULL;
}

static int32_t add_entry(struct encoder *encoder, enum table table, const ProtobufCMessage *entry)
{
    struct buffer *entries = &encoder->tables[table].entries;
    size_t start = entries->size;
    message_append(entries, table, entry);
    if (entries->size > start + 2) /* a tag and a length */
        return ++encoder->tables[table].count;
    entries->size = start;
    return 0;
}

static int32_t add_string(struct encoder *encoder, uint32_t index)
{
    struct text string = batch_string(encoder->batch, index);
    if (!string.size)
        return 0;
    uint32_t *slot = map_slot(encoder->arena, &encoder->strings, hash_text(string));
    if (!slot)
        return fail(encoder, arena_error(encoder->arena));
    if (*slot == MAP_ABSENT) {
        wire_append_bytes(&encoder->tables[TABLE_STRING].entries, TABLE_STRING, string);
        *slot = (uint32_t)++encoder->tables[TABLE_STRING].count;
    }
    return (int32_t)*slot;
}

static int32_t add_attribute(struct encoder *encoder, uint32_t index)
{
    const struct attribute *attribute = &encoder->batch->attributes.items[index];
    Otlp__AnyValue value;
    fail(encoder, value_to_message(encoder->arena, &attribute->value, &value));
    Otlp__KeyValueAndUnit entry = OTLP__KEY_VALUE_AND_UNIT__INIT;
    entry.key_strindex = refer(encoder, TABLE_STRING, attribute->key);
    entry.unit_strindex = refer(encoder, TABLE_STRING, attribute->unit);
    entry.value = attribute->value.type && !encoder->error ? &value : NULL;
    return add_entry(encoder, TABLE_ATTRIBUTE, &entry.base);
}

static int32_t add_mapping(struct encoder *encoder, uint32_t index)
{
    const struct mapping *mapping = &encoder->batch->mappings.items[index];
    Otlp__Mapping entry = OTLP__MAPPING__INIT;
    entry.memory_start = mapping->memory_start;
    entry.memory_limit = mapping->memory_limit;
    entry.file_offset = mapping->file_offset;
    entry.filename_strindex = refer(encoder, TABLE_STRING, mapping->filename);
    entry.attribute_indices =
        refer_to_all(encoder, TABLE_ATTRIBUTE, mapping->attributes, &entry.n_attribute_indices);
    return add_entry(encoder, TABLE_MAPPING, &entry.base);
}

static int32_t add_function(struct encoder *encoder, uint32_t index)
{
    const struct function *function = &encoder->batch->functions.items[index];
    Otlp__Function entry = OTLP__FUNCTION__INIT;
    entry.name_strindex = refer(encoder, TABLE_STRING, function->name);
    entry.system_name_strindex = refer(encoder, TABLE_STRING, function->system_name);
    entry.filename_strindex = refer(encoder, TABLE_STRING, function->filename);
    entry.start_line = function->start_line;
    return add_entry(encoder, TABLE_FUNCTION, &entry.base);
}

static int32_t add_location(struct encoder *encoder, uint32_t index)
{
    const struct location *location = &encoder->batch->locations.items[index];
    if (!vector_reserve(encoder->arena, &encoder->lines, location->lines.count) ||
        !vector_reserve(encoder->arena, &encoder->line_pointers, location->lines.count))
        return fail(encoder, arena_error(encoder->arena));
    Otlp__Location entry = OTLP__LOCATION__INIT;
    entry.mapping_index = refer(encoder, TABLE_MAPPING, location->mapping);
    entry.address = location->address;
    entry.lines = encoder->line_pointers.items;
    vector_each (line, &location->lines) {
        Otlp__Line *written = &encoder->lines.items[entry.n_lines];
        otlp__line__init(written);
        written->function_index = refer(encoder, TABLE_FUNCTION, line->function);
        written->line = line->line;
        written->column = line->column;
        entry.lines[entry.n_lines++] = written;
    }
    entry.attribute_indices =
        refer_to_all(encoder, TABLE_ATTRIBUTE, location->attributes, &entry.n_attribute_indices);
    return add_entry(encoder, TABLE_LOCATION, &entry.base);
}

static int32_t add_stack(struct encoder *encoder, uint32_t index)
{
    Otlp__Stack entry = OTLP__STACK__INIT;
    entry.location_indices =
        refer_to_all(encoder, TABLE_LOCATION, encoder->batch->stacks.items[index].locations,
                     &entry.n_location_indices);
    return add_entry(encoder, TABLE_STACK, &entry.base);
}

static int32_t add_link(struct encoder *encoder, uint32_t index)
{
    const struct link *link = &encoder->batch->links.items[index];
    Otlp__Link entry = OTLP__LINK__INIT;
    entry.trace_id = bytes_of_text(link->trace_id);
    entry.span_id = bytes_of_text(link->span_id);
    return link_is_absent(link) ? 0 : add_entry(encoder, TABLE_LINK, &entry.base);
}

static int32_t refer(struct encoder *encoder, enum table table, uint32_t index)
{
    static int32_t (*const adders[])(struct encoder *, uint32_t) = {
        [TABLE_MAPPING] = add_mapping,   [TABLE_LOCATION] = add_location,
        [TABLE_FUNCTION] = add_function, [TABLE_LINK] = add_link,
        [TABLE_STRING] = add_string,     [TABLE_ATTRIBUTE] = add_attribute,
        [TABLE_STACK] = add_stack,
    };
    int32_t *written = &encoder->tables[table].written[index];
    if (!*written)
        *written = adders[table](encoder, index) + 1;
    return *written - 1;
}

static bool start_tables(struct encoder *encoder)
{
    const struct batch *batch = encoder->batch;
    const size_t sizes[] = {
        [TABLE_MAPPING] = batch->mappings.count,   [TABLE_LOCATION] = batch->locations.count,
        [TABLE_FUNCTION] = batch->functions.count, [TABLE_LINK] = batch->links.count,
        [TABLE_STRING] = batch->strings.count,     [TABLE_ATTRIBUTE] = batch->attributes.count,
        [TABLE_STACK] = batch->stacks.count,
    };
    for (enum table table = TABLE_MAPPING; table <= TABLE_STACK; table++) {
        encoder->tables[table].entries.arena = encoder->arena;
        wire_append_bytes(&encoder->tables[table].entries, table, TEXT(""));
        encoder->tables[table].written = arena_array(encoder->arena, sizes[table], sizeof(int32_t));
        if (!encoder->tables[table].written)
            return false;
    }
    return true;
}

/* Moves `inner` to the end of `out`, as the field `number`; with 0, as fields of its own. */
static void nest(struct buffer *out, uint32_t number, struct buffer *inner)
{
    struct text contents = {inner->data, inner->size};
    if (number)
        wire_append_bytes(out, number, contents);
    else
        buffer_append_text(out, contents);
    out->failed |= inner->failed;
    arena_release(inner->arena, inner->data, inner->capacity);
}

static Otlp__ValueType *write_value_kind(struct encoder *encoder, struct value_kind kind,
                                         Otlp__ValueType *room)
{
    otlp__value_type__init(room);
    room->type_strindex = refer(encoder, TABLE_STRING, kind.type);
    room->unit_strindex = refer(encoder, TABLE_STRING, kind.unit);
    return room->type_strindex || room->unit_strindex ? room : NULL;
}

static void write_sample(struct encoder *encoder, const struct sample *sample, struct buffer *out)
{
    Otlp__Sample message = OTLP__SAMPLE__INIT;
    message.stack_index = refer(encoder, TABLE_STACK, sample->stack);
    message.link_index = refer(encoder, TABLE_LINK, sample->link);
    message.attribute_indices =
        refer_to_all(encoder, TABLE_ATTRIBUTE, sample->attributes, &message.n_attribute_indices);
    message.values = (int64_t *)sample->values;
    message.n_values = sample->values ? sample->observations : 0;
    message.timestamps_unix_nano = (uint64_t *)sample->timestamps;
    message.n_timestamps_unix_nano = sample->timestamps ? sample->observations : 0;
    message_append(out, FIELD_SAMPLES, &message.base);
}

static void write_profile(struct encoder *encoder, const struct profile *profile,
                          struct buffer *out)
{
    Otlp__ValueType sample_type, period_type;
    Otlp__Profile message = OTLP__PROFILE__INIT;
    message.sample_type = write_value_kind(encoder, profile->sample_type, &sample_type);
    message.time_unix_nano = profile->time;
    message.duration_nano = profile->duration;
    message.period_type = write_value_kind(encoder, profile->period_type, &period_type);
    message.period = profile->period;
    message.profile_id = bytes_of_text(profile->id);
    message.dropped_attributes_count = profile->dropped_attributes;
    message.original_payload_format = bytes_of_text(profile->payload_format);
    message.original_payload = bytes_of_text(profile->payload);
    message.attribute_indices =
        refer_to_all(encoder, TABLE_ATTRIBUTE, profile->attributes, &message.n_attribute_indices);

    struct buffer fields = {.arena = encoder->arena};
    message_append(&fields, 0, &message.base);
    vector_each (sample, &profile->samples)
        write_sample(encoder, sample, &fields);
    nest(out, FIELD_PROFILES, &fields);
}

static void write_key_values(struct encoder *encoder, struct indices attributes, uint32_t number,
                             struct buffer *out)
{
    vector_each (index, &attributes) {
        const struct attribute *attribute = &encoder->batch->attributes.items[*index];
        struct text key = batch_string(encoder->batch, attribute->key);
        fail(encoder, value_append_member(out, number, key, &attribute->value));
    }
}

/* Starts a ResourceProfiles or a ScopeProfiles with what `fields` say of its subject. */
static struct buffer start_group(uint32_t number, struct buffer *fields, struct text schema_url)
{
    struct buffer group = {.arena = fields->arena};
    nest(&group, number, fields);
    if (schema_url.size)
        wire_append_bytes(&group, FIELD_SCHEMA_URL, schema_url);
    return group;
}

static struct buffer start_resource(struct encoder *encoder, const struct resource *resource)
{
    struct buffer fields = {.arena = encoder->arena};
    write_key_values(encoder, resource->attributes, FIELD_RESOURCE_ATTRIBUTES, &fields);
    Otlp__Resource message = OTLP__RESOURCE__INIT;
    message.dropped_attributes_count = resource->dropped_attributes;
    message_append(&fields, 0, &message.base);
    buffer_append_text(&fields, resource->entity_refs);
    return start_group(FIELD_RESOURCE, &fields, resource->schema_url);
}

static struct buffer start_scope(struct encoder *encoder, const struct scope *scope)
{
    struct buffer fields = {.arena = encoder->arena};
    Otlp__InstrumentationScope message = OTLP__INSTRUMENTATION_SCOPE__INIT;
    message.name = bytes_of_text(scope->name);
    message.version = bytes_of_text(scope->version);
    message.dropped_attributes_count = scope->dropped_attributes;
    message_append(&fields, 0, &message.base);
    write_key_values(encoder, scope->attributes, FIELD_SCOPE_ATTRIBUTES, &fields);
    return start_group(FIELD_SCOPE, &fields, scope->schema_url);
}

static int compare_groups(const void *first, const void *second)
{
    const struct profile *a = *(const struct profile *const *)first;
    const struct profile *b = *(const struct profile *const *)second;
    if (a->resource != b->resource)
        return a->resource < b->resource ? -1 : 1;
    if (a->scope != b->scope)
        return a->scope < b->scope ? -1 : 1;
    return (a > b) - (a < b);
}

static void write_groups(struct encoder *encoder, struct buffer *out)
{
    const struct batch *batch = encoder->batch;
    VECTOR(const struct profile *) sorted = {0};
    vector_each (profile, &batch->profiles)
        out->failed |= !vector_push(encoder->arena, &sorted, profile);
    vector_sort(&sorted, compare_groups);

    for (size_t at = 0; at < sorted.count;) {
        uint32_t resource = sorted.items[at]->resource;
        struct buffer scopes = start_resource(encoder, &batch->resources.items[resource]);
        while (at < sorted.count && sorted.items[at]->resource == resource) {
            uint32_t scope = sorted.items[at]->scope;
            struct buffer profiles = start_scope(encoder, &batch->scopes.items[scope]);
            while (at < sorted.count && sorted.items[at]->resource == resource &&
                   sorted.items[at]->scope == scope)
                write_profile(encoder, sorted.items[at++], &profiles);
            nest(&scopes, FIELD_SCOPE_PROFILES, &profiles);
        }
        nest(out, FIELD_RESOURCE_PROFILES, &scopes);
    }
}

struct error *otlp_encode(struct arena *arena, enum otlp_encoding encoding,
                          const struct batch *batch, struct text *request)
{
    struct encoder encoder = {.arena = arena, .batch = batch};
    if (!start_tables(&encoder))
        return arena_error(arena);
    struct buffer out = {.arena = arena}, dictionary = {.arena = arena};
    write_groups(&encoder, &out);
    for (enum table table = TABLE_MAPPING; table <= TABLE_STACK; table++)
        nest(&dictionary, 0, &encoder.tables[table].entries);
    nest(&out, FIELD_DICTIONARY, &dictionary);
    map_clear(arena, &encoder.strings);

    *request = buffer_text(&out);
    fail(&encoder, buffer_error(&out));
    if (encoder.error || encoding == OTLP_PROTOBUF)
        return encoder.error;
    return otlp_to_json(arena, &otlp__export_profiles_service_request__descriptor, request);
}
