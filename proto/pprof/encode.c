/* Only the entries that a sample reaches are written, and those that an earlier batch had are not
 * written again. Mappings come last, since their order matters and any batch may add to their
 * flags. */
#include "model/meaning.h"
#include "proto/pprof/pprof.h"

#include "proto/pprof/keys.h"
#include "proto/protobuf/message.h"
#include "proto/protobuf/wire.h"
#include "proto/schema/pprof.pb-c.h"

/* What is remembered of each kind of entry takes at most this part of the budget. */
#define BUDGET_FRACTION 32

struct used_mapping {
    Pprof__Mapping message;
    uint32_t index; /* in its first batch */
    bool is_library, has_stated_details;
    unsigned details; /* as stated, or else those that any of its locations has */
};

/* Numbers entries from 1 by their content. One that was forgotten is just written again. */
struct written {
    struct map places; /* from `forgotten` on */
    uint64_t forgotten;
};

struct pprof_encoder {
    struct arena *arena;
    bool has_header;
    struct written strings, functions, locations;
    struct map mapping_places;
    VECTOR(struct used_mapping) mappings; /* by id */
};

/* For one batch. */
struct writer {
    struct pprof_encoder *encoder;
    struct arena *arena;
    const struct batch *batch;
    struct buffer out, string_table;
    bool failed;

    VECTOR(const struct profile *) columns; /* the first profile of each type */
    uint32_t *column_of;                    /* by profile */
    VECTOR(const struct sample *) rows;     /* the first sample with each stack and attributes */
    VECTOR(int64_t) values;                 /* a row after another */

    bool *location_is_used;
    uint64_t *location_ids, *function_ids; /* by index, or 0 */
    uint32_t *mapping_ids;
    u64_vector stack;
    VECTOR(Pprof__Label) labels;
};

static bool check(struct writer *writer, bool ok)
{
    writer->failed |= !ok;
    return ok;
}

/* Gives the entry's number, and says whether it is new. */
static bool number_entry(struct writer *writer, struct written *written, struct hash content,
                         uint64_t *number)
{
    struct arena *arena = writer->encoder->arena;
    struct map *places = &written->places;
    if (places->count >= INT32_MAX || (places->count >= places->capacity / 4 * 3 &&
                                       places->capacity * sizeof(*places->entries) >
                                           budget_capacity(arena->budget) / BUDGET_FRACTION / 2)) {
        written->forgotten += places->count;
        map_clear(arena, places);
    }
    uint32_t *slot = map_slot(arena, places, content);
    bool is_new = check(writer, slot) && *slot == MAP_ABSENT;
    if (is_new)
        *slot = (uint32_t)places->count;
    *number = slot ? written->forgotten + *slot : 1;
    return is_new;
}

static int64_t add_text(struct writer *writer, struct text text)
{
    struct written *strings = &writer->encoder->strings;
    uint64_t number;
    if (!text.size && strings->places.count)
        return 0;
    if (number_entry(writer, strings, hash_text(text), &number))
        wire_append_bytes(&writer->string_table, PPROF_STRING, text);
    return (int64_t)number - 1;
}

static int64_t add_string(struct writer *writer, uint32_t index)
{
    return add_text(writer, batch_string(writer->batch, index));
}

static int64_t add_found(struct writer *writer, struct indices attributes, const char *key)
{
    return add_text(writer, batch_find_string(writer->batch, attributes, key));
}

static int64_t add_value(struct writer *writer, const struct value *value)
{
    if (value->type == VALUE_STRING)
        return add_text(writer, value->text);
    struct text text = value_to_text(writer->arena, value);
    return check(writer, text.data) ? add_text(writer, text) : 0;
}

static struct indices scope_attributes(const struct writer *writer)
{
    const struct batch *batch = writer->batch;
    return batch->scopes.items[batch->profiles.items[0].scope].attributes;
}

/* Where each column was in the pprof that it came from; NULL unless that is known for all. */
static const struct value_member *original_order(struct writer *writer)
{
    size_t count = writer->columns.count;
    const struct value *order =
        batch_find(writer->batch, scope_attributes(writer), PPROF_SAMPLE_TYPE_ORDER);
    bool *is_taken = arena_array(writer->arena, count, sizeof(*is_taken));
    if (!check(writer, is_taken) || !order || order->type != VALUE_ARRAY ||
        order->members.count != count)
        return NULL;
    vector_each (member, &order->members) {
        const struct value *place = &member->value;
        if (place->type != VALUE_INT || (uint64_t)place->integer >= count ||
            is_taken[place->integer])
            return NULL;
        is_taken[place->integer] = true;
    }
    return order->members.items;
}

static bool choose_columns(struct writer *writer)
{
    const struct batch *batch = writer->batch;
    struct map by_type = {0};
    for (size_t i = 0; i < batch->profiles.count; i++) {
        const struct profile *profile = &batch->profiles.items[i];
        struct hash type = hash_text(batch_string(batch, profile->sample_type.type));
        struct text unit = batch_string(batch, profile->sample_type.unit);
        type = hash_bytes(unit.data, unit.size, type.low);
        uint32_t *slot = map_slot(writer->arena, &by_type, type);
        if (!slot ||
            (*slot == MAP_ABSENT && !vector_push(writer->arena, &writer->columns, profile)))
            return false;
        if (*slot == MAP_ABSENT)
            *slot = (uint32_t)writer->columns.count - 1;
        writer->column_of[i] = *slot;
    }

    const struct value_member *order = original_order(writer);
    for (size_t i = batch->profiles.count; order && i--;) {
        writer->column_of[i] = (uint32_t)order[writer->column_of[i]].value.integer;
        writer->columns.items[writer->column_of[i]] = &batch->profiles.items[i];
    }
    return true;
}

static bool sum_rows(struct writer *writer)
{
    const struct batch *batch = writer->batch;
    struct arena *arena = writer->arena;
    size_t width = writer->columns.count;
    struct map by_identity = {0};
    if (!map_reserve(arena, &by_identity, batch->profiles.items[0].samples.count))
        return false;
    for (size_t i = 0; i < batch->profiles.count; i++) {
        vector_each (sample, &batch->profiles.items[i].samples) {
            struct indices attributes = sample->attributes;
            struct hash identity =
                hash_bytes(attributes.items, attributes.count * sizeof(uint32_t), 0);
            identity.low += sample->stack;
            uint32_t *row = map_slot(arena, &by_identity, identity);
            if (!row)
                return false;
            if (*row == MAP_ABSENT) {
                *row = (uint32_t)writer->rows.count;
                if (!vector_push(arena, &writer->rows, sample) ||
                    !vector_extend(arena, &writer->values, writer->rows.count * width))
                    return false;
            }
            int64_t *cell = &writer->values.items[*row * width + writer->column_of[i]];
            *cell = saturating_add(*cell, sample_sum(sample));
        }
    }
    map_clear(arena, &by_identity);
    return true;
}

static void add_label(struct writer *writer, const struct attribute *attribute,
                      const struct value *value)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = add_string(writer, attribute->key);
    struct text unit = batch_string(writer->batch, attribute->unit);
    /* pprof takes a 0 without a unit for no label at all. */
    if (value->type == VALUE_INT && (value->integer || unit.size)) {
        label.num = value->integer;
        label.num_unit = add_text(writer, unit);
    } else {
        label.str = add_value(writer, value);
    }
    if (label.key || label.str || label.num || label.num_unit)
        check(writer, vector_push(writer->arena, &writer->labels, label));
}

static void write_samples(struct writer *writer)
{
    const struct batch *batch = writer->batch;
    VECTOR(Pprof__Label *) labels = {0};
    for (size_t row = 0; row < writer->rows.count && !writer->failed; row++) {
        const struct sample *sample = writer->rows.items[row];
        writer->stack.count = writer->labels.count = labels.count = 0;
        vector_each (index, &batch->stacks.items[sample->stack].locations)
            check(writer, vector_push(writer->arena, &writer->stack, writer->location_ids[*index]));
        vector_each (index, &sample->attributes) {
            const struct attribute *attribute = &batch->attributes.items[*index];
            if (attribute->value.type != VALUE_ARRAY)
                add_label(writer, attribute, &attribute->value);
            else
                vector_each (member, &attribute->value.members)
                    add_label(writer, attribute, &member->value);
        }
        vector_each (label, &writer->labels)
            check(writer, vector_push(writer->arena, &labels, label));

        Pprof__Sample message = PPROF__SAMPLE__INIT;
        message.location_id = writer->stack.items;
        message.n_location_id = writer->stack.count;
        message.value = &writer->values.items[row * writer->columns.count];
        message.n_value = writer->columns.count;
        message.label = labels.items;
        message.n_label = labels.count;
        message_append(&writer->out, PPROF_SAMPLE, &message.base);
    }
}

static bool is_library(struct text path)
{
    struct text name = text_basename(path);
    return !name.size || name.data[0] == '[' || text_is(name, "vmlinux") ||
           text_ends_with(name, ".so") || memmem(name.data, name.size, ".so.", 4);
}

static struct used_mapping describe_mapping(struct writer *writer, uint32_t index)
{
    const struct mapping *mapping = &writer->batch->mappings.items[index];
    struct used_mapping used = {PPROF__MAPPING__INIT, index,
                                .is_library =
                                    is_library(batch_string(writer->batch, mapping->filename))};
    Pprof__Mapping *message = &used.message;
    message->memory_start = mapping->memory_start;
    message->memory_limit = mapping->memory_limit;
    message->file_offset = mapping->file_offset;
    message->filename = add_string(writer, mapping->filename);
    struct text build_id = build_id_of(writer->batch, mapping);
    message->build_id = check(writer, build_id.data) ? add_text(writer, build_id) : 0;
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++) {
        const struct value *flag =
            batch_find(writer->batch, mapping->attributes, pprof_detail_keys[detail]);
        used.has_stated_details |= flag != NULL;
        used.details |= (unsigned)value_is_true(flag) << detail;
    }
    return used;
}

/* pprof takes the first mapping for the main program. */
static int compare_mappings(const void *first, const void *second)
{
    const struct used_mapping *a = first, *b = second;
    if (a->is_library != b->is_library)
        return a->is_library - b->is_library;
    if (a->message.memory_start != b->message.memory_start)
        return a->message.memory_start < b->message.memory_start ? -1 : 1;
    if (a->message.id != b->message.id)
        return a->message.id < b->message.id ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void number_mapping(struct writer *writer, struct used_mapping used)
{
    struct pprof_encoder *encoder = writer->encoder;
    const Pprof__Mapping *message = &used.message;
    const uint64_t content[] = {
        message->memory_start,       message->memory_limit,
        message->file_offset,        (uint64_t)message->filename,
        (uint64_t)message->build_id, used.details << 1 | used.has_stated_details};
    uint32_t *slot =
        map_slot(encoder->arena, &encoder->mapping_places, hash_bytes(content, sizeof(content), 0));
    used.message.id = encoder->mappings.count + 1;
    if (!check(writer, slot && (*slot != MAP_ABSENT ||
                                vector_push(encoder->arena, &encoder->mappings, used))))
        return;
    if (*slot == MAP_ABSENT)
        *slot = (uint32_t)used.message.id;
    writer->mapping_ids[used.index] = *slot;
}

static void number_mappings(struct writer *writer)
{
    const struct batch *batch = writer->batch;
    VECTOR(struct used_mapping) used = {0};
    for (size_t i = 0; i < batch->locations.count; i++) {
        uint32_t index = batch->locations.items[i].mapping;
        const struct mapping *mapping = &batch->mappings.items[index];
        if (!writer->location_is_used[i] || writer->mapping_ids[index] ||
            !(mapping->memory_start || mapping->memory_limit || mapping->file_offset ||
              batch_string(batch, mapping->filename).size || mapping->attributes.count))
            continue;
        writer->mapping_ids[index] = 1;
        check(writer, vector_push(writer->arena, &used, describe_mapping(writer, index)));
    }
    vector_sort(&used, compare_mappings);
    vector_each (mapping, &used)
        number_mapping(writer, *mapping);
}

static void write_mappings(struct writer *writer)
{
    vector_sort(&writer->encoder->mappings, compare_mappings);
    vector_each (used, &writer->encoder->mappings) {
        Pprof__Mapping *message = &used->message;
        message->has_functions = used->details >> DETAIL_FUNCTIONS & 1;
        message->has_filenames = used->details >> DETAIL_FILENAMES & 1;
        message->has_line_numbers = used->details >> DETAIL_LINE_NUMBERS & 1;
        message->has_inline_frames = used->details >> DETAIL_INLINE_FRAMES & 1;
        message_append(&writer->out, PPROF_MAPPING, &message->base);
    }
}

static uint64_t add_function(struct writer *writer, uint32_t index)
{
    uint64_t *id = &writer->function_ids[index];
    if (*id)
        return *id;
    const struct function *function = &writer->batch->functions.items[index];
    Pprof__Function message = PPROF__FUNCTION__INIT;
    message.name = add_string(writer, function->name);
    message.system_name = add_string(writer, function->system_name);
    message.filename = add_string(writer, function->filename);
    message.start_line = function->start_line;
    const int64_t content[] = {message.name, message.system_name, message.filename,
                               message.start_line};
    if (number_entry(writer, &writer->encoder->functions, hash_bytes(content, sizeof(content), 0),
                     &message.id))
        message_append(&writer->out, PPROF_FUNCTION, &message.base);
    return *id = message.id;
}

static struct hash hash_location(const Pprof__Location *message)
{
    struct hash hash = {message->address, message->mapping_id << 1 | (bool)message->is_folded};
    for (size_t i = 0; i < message->n_line; i++) {
        const Pprof__Line *line = message->line[i];
        const uint64_t content[] = {hash.low, hash.high, line->function_id, (uint64_t)line->line,
                                    (uint64_t)line->column};
        hash = hash_bytes(content, sizeof(content), 0);
    }
    return hash;
}

static void write_locations(struct writer *writer)
{
    const struct batch *batch = writer->batch;
    VECTOR(Pprof__Line) lines = {0};
    VECTOR(Pprof__Line *) pointers = {0};
    for (size_t i = 0; i < batch->locations.count && !writer->failed; i++) {
        const struct location *location = &batch->locations.items[i];
        if (!writer->location_is_used[i] ||
            !check(writer, vector_reserve(writer->arena, &lines, location->lines.count) &&
                               vector_reserve(writer->arena, &pointers, location->lines.count)))
            continue;
        Pprof__Location message = PPROF__LOCATION__INIT;
        message.mapping_id = writer->mapping_ids[location->mapping];
        message.address = location->address;
        message.is_folded = value_is_true(batch_find(batch, location->attributes, KEY_IS_FOLDED));
        message.line = pointers.items;
        vector_each (line, &location->lines) {
            Pprof__Line *written = &lines.items[message.n_line];
            pprof__line__init(written);
            written->function_id = add_function(writer, line->function);
            written->line = line->line;
            written->column = line->column;
            message.line[message.n_line++] = written;
        }
        /* Without its flags, pprof would look for the binary, to name what has names already. */
        struct used_mapping *mapping =
            message.mapping_id ? &writer->encoder->mappings.items[message.mapping_id - 1] : NULL;
        if (mapping && !mapping->has_stated_details)
            mapping->details |= pprof_details_of(batch, location);
        if (number_entry(writer, &writer->encoder->locations, hash_location(&message), &message.id))
            message_append(&writer->out, PPROF_LOCATION, &message.base);
        writer->location_ids[i] = message.id;
    }
}

static Pprof__ValueType value_type_of(struct writer *writer, struct value_kind kind)
{
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = add_string(writer, kind.type);
    message.unit = add_string(writer, kind.unit);
    return message;
}

/* Whether it is a delta, and would be read as one from a file that has none of its attributes. */
static bool is_plain_delta(const struct batch *batch, const struct profile *column)
{
    struct profile bare = *column;
    bare.attributes.count = 0;
    bare.variant = variant_of(batch, &bare) & VARIANT_DUMP;
    return measure_of(batch, column).temporality == TEMPORALITY_DELTA &&
           measure_of(batch, &bare).temporality == TEMPORALITY_DELTA;
}

/* Dumps are merged as their increases, which are deltas. */
static int64_t add_temporality(struct writer *writer, const struct profile *column)
{
    bool is_snapshot = measure_of(writer->batch, column).temporality == TEMPORALITY_SNAPSHOT;
    struct buffer comment = {.arena = writer->arena};
    buffer_printf(&comment, TEMPORALITY_COMMENT "%s ",
                  temporality_name(is_snapshot ? TEMPORALITY_SNAPSHOT : TEMPORALITY_DELTA));
    buffer_append_text(&comment, batch_string(writer->batch, column->sample_type.type));
    struct text text = buffer_text(&comment);
    return check(writer, text.data) ? add_text(writer, text) : 0;
}

static void write_comments(struct writer *writer, struct indices attributes,
                           Pprof__Profile *message)
{
    const struct value *value = batch_find(writer->batch, attributes, PPROF_COMMENT);
    VECTOR(int64_t) comments = {0};
    if (value && value->type == VALUE_ARRAY)
        vector_each (member, &value->members)
            check(writer, vector_push(writer->arena, &comments, add_value(writer, &member->value)));
    else if (value)
        check(writer, vector_push(writer->arena, &comments, add_value(writer, value)));

    /* The Collector's translator numbers them instead. */
    vector_each (index, &attributes) {
        const struct attribute *numbered = &writer->batch->attributes.items[*index];
        if (text_starts_with(batch_string(writer->batch, numbered->key), PPROF_COMMENT "."))
            check(writer,
                  vector_push(writer->arena, &comments, add_value(writer, &numbered->value)));
    }
    vector_each (column, &writer->columns)
        if (!is_plain_delta(writer->batch, *column))
            check(writer, vector_push(writer->arena, &comments, add_temporality(writer, *column)));
    message->comment = comments.items;
    message->n_comment = comments.count;
}

static void write_header(struct writer *writer)
{
    enum {
        SAMPLE_TYPE = 1
    };
    const struct batch *batch = writer->batch;
    const struct profile *first = &batch->profiles.items[0];
    Pprof__Profile message = PPROF__PROFILE__INIT;
    struct text usual = batch_find_string(batch, scope_attributes(writer), KEY_DEFAULT_SAMPLE_TYPE);
    vector_each (column, &writer->columns) {
        Pprof__ValueType type = value_type_of(writer, (*column)->sample_type);
        message_append(&writer->out, SAMPLE_TYPE, &type.base);
        if (text_equal(usual, batch_string(batch, (*column)->sample_type.type)))
            message.default_sample_type = type.type;
    }

    Pprof__ValueType period_type = value_type_of(writer, first->period_type);
    message.period_type = period_type.type || period_type.unit ? &period_type : NULL;
    message.period = first->period;
    message.time_nanos = (int64_t)first->time;
    message.duration_nanos = (int64_t)first->duration;
    message.drop_frames = add_found(writer, first->attributes, KEY_DROP_FRAMES);
    message.keep_frames = add_found(writer, first->attributes, KEY_KEEP_FRAMES);
    message.doc_url = add_found(writer, first->attributes, KEY_DOC_URL);
    write_comments(writer, first->attributes, &message);
    message_append(&writer->out, 0, &message.base);
}

struct error *pprof_encoder_create(struct arena *arena, struct pprof_encoder **encoder)
{
    if (!(*encoder = arena_alloc(arena, sizeof(**encoder))))
        return arena_error(arena);
    **encoder = (struct pprof_encoder){.arena = arena};
    return NULL;
}

static void write_batch(struct writer *writer)
{
    if (!check(writer, choose_columns(writer) && sum_rows(writer)))
        return;
    if (!writer->encoder->has_header)
        write_header(writer);
    writer->encoder->has_header = true;
    vector_each (row, &writer->rows)
        vector_each (index, &writer->batch->stacks.items[(*row)->stack].locations)
            writer->location_is_used[*index] = true;
    number_mappings(writer);
    write_locations(writer);
    write_samples(writer);
}

struct error *pprof_encoder_add(struct pprof_encoder *encoder, const struct batch *batch,
                                bool is_last, struct arena *arena, struct text *data)
{
    struct writer writer = {
        .encoder = encoder,
        .arena = arena,
        .batch = batch,
        .out.arena = arena,
        .string_table.arena = arena,
        .column_of = arena_array(arena, batch->profiles.count, sizeof(uint32_t)),
        .location_is_used = arena_array(arena, batch->locations.count, sizeof(bool)),
        .location_ids = arena_array(arena, batch->locations.count, sizeof(uint64_t)),
        .function_ids = arena_array(arena, batch->functions.count, sizeof(uint64_t)),
        .mapping_ids = arena_array(arena, batch->mappings.count, sizeof(uint32_t)),
    };
    add_text(&writer, TEXT(""));
    if (check(&writer, writer.column_of && writer.location_is_used && writer.location_ids &&
                           writer.function_ids && writer.mapping_ids) &&
        batch->profiles.count)
        write_batch(&writer);
    if (is_last)
        write_mappings(&writer);
    buffer_append(&writer.out, writer.string_table.data, writer.string_table.size);
    *data = buffer_text(&writer.out);
    if (writer.failed || writer.string_table.failed || !data->data)
        return arena_error(encoder->arena->failure ? encoder->arena : arena);
    return NULL;
}

struct error *pprof_encode(struct arena *arena, const struct batch *batch, struct text *data)
{
    return pprof_encoder_add(&(struct pprof_encoder){.arena = arena}, batch, true, arena, data);
}
