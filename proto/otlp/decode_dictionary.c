/* Reads a request's dictionary into the batch's tables, at the indices that the sender used. */
#include "proto/otlp/decoder.h"
#include "proto/protobuf/wire.h"

struct error *decoder_blame_references(struct decoder *decoder, enum table table, uint32_t entry)
{
    struct value_reader *values = &decoder->values;
    struct fault fault = {table, entry, values->bad_field, TABLE_STRING, values->bad_index, 0};
    values->bad_field = NULL;
    if (fault.field && !checker_blame(&decoder->checker, table, entry, fault))
        return arena_error(decoder->arena);
    return NULL;
}

static struct error *read_mapping(struct decoder *decoder, const void *message, uint32_t index)
{
    const Otlp__Mapping *sent = message;
    bool failed = false;
    decoder->batch->mappings.items[index] = (struct mapping){
        .memory_start = sent->memory_start,
        .memory_limit = sent->memory_limit,
        .file_offset = sent->file_offset,
        .filename = (uint32_t)sent->filename_strindex,
        .attributes = decoder_keep_indices(decoder, sent->attribute_indices,
                                           sent->n_attribute_indices, &failed),
    };
    return failed ? arena_error(decoder->arena) : NULL;
}

static struct error *read_location(struct decoder *decoder, const void *message, uint32_t index)
{
    const Otlp__Location *sent = message;
    struct line *lines = arena_alloc(decoder->arena, sent->n_lines * sizeof(*lines));
    bool failed = !lines;
    for (size_t i = 0; lines && i < sent->n_lines; i++) {
        const Otlp__Line *line = sent->lines[i];
        lines[i] = (struct line){(uint32_t)line->function_index, line->line, line->column};
    }
    decoder->batch->locations.items[index] = (struct location){
        .mapping = (uint32_t)sent->mapping_index,
        .address = sent->address,
        .lines = {lines, sent->n_lines},
        .attributes = decoder_keep_indices(decoder, sent->attribute_indices,
                                           sent->n_attribute_indices, &failed),
    };
    return failed ? arena_error(decoder->arena) : NULL;
}

static struct error *read_function(struct decoder *decoder, const void *message, uint32_t index)
{
    const Otlp__Function *sent = message;
    decoder->batch->functions.items[index] = (struct function){
        .name = (uint32_t)sent->name_strindex,
        .system_name = (uint32_t)sent->system_name_strindex,
        .filename = (uint32_t)sent->filename_strindex,
        .start_line = sent->start_line,
    };
    return NULL;
}

static struct error *read_link(struct decoder *decoder, const void *message, uint32_t index)
{
    const Otlp__Link *sent = message;
    bool failed = false;
    decoder->batch->links.items[index] = (struct link){
        .trace_id = decoder_keep_bytes(decoder, sent->trace_id, &failed),
        .span_id = decoder_keep_bytes(decoder, sent->span_id, &failed),
    };
    return failed ? arena_error(decoder->arena) : NULL;
}

static struct error *read_attribute(struct decoder *decoder, const void *message, uint32_t index)
{
    const Otlp__KeyValueAndUnit *sent = message;
    struct attribute *attribute = &decoder->batch->attributes.items[index];
    attribute->key = (uint32_t)sent->key_strindex;
    attribute->unit = (uint32_t)sent->unit_strindex;
    struct error *err = value_from_message(&decoder->values, sent->value, &attribute->value);
    return err ? err : decoder_blame_references(decoder, TABLE_ATTRIBUTE, index);
}

static struct error *read_stack(struct decoder *decoder, const void *message, uint32_t index)
{
    const Otlp__Stack *sent = message;
    bool failed = false;
    decoder->batch->stacks.items[index].locations =
        decoder_keep_indices(decoder, sent->location_indices, sent->n_location_indices, &failed);
    return failed ? arena_error(decoder->arena) : NULL;
}

static const struct {
    const ProtobufCMessageDescriptor *type;
    struct error *(*read)(struct decoder *decoder, const void *message, uint32_t index);
} tables[TABLE_STACK + 1] = {
    [TABLE_MAPPING] = {&otlp__mapping__descriptor, read_mapping},
    [TABLE_LOCATION] = {&otlp__location__descriptor, read_location},
    [TABLE_FUNCTION] = {&otlp__function__descriptor, read_function},
    [TABLE_LINK] = {&otlp__link__descriptor, read_link},
    [TABLE_ATTRIBUTE] = {&otlp__key_value_and_unit__descriptor, read_attribute},
    [TABLE_STACK] = {&otlp__stack__descriptor, read_stack},
};

/* Walks the entries of a request's dictionary. Sent in several pieces, it is their sum. */
struct entries {
    struct wire request, dictionary;
};

static inline bool next_entry(struct entries *entries, struct wire_field *entry)
{
    do {
        while (wire_next(&entries->dictionary, entry))
            if (entry->number <= TABLE_STACK)
                return true;
    } while (!entries->dictionary.broken &&
             wire_next_of(&entries->request, FIELD_DICTIONARY, &entries->dictionary.rest));
    return false;
}

struct error *decoder_start_dictionary(struct decoder *decoder, struct text request)
{
    struct arena *arena = decoder->arena;
    struct batch *batch = decoder->batch;
    size_t *sizes = decoder->checker.sizes;
    struct entries entries = {.request.rest = request};
    for (struct wire_field entry; next_entry(&entries, &entry);) {
        sizes[entry.number]++;
        if (entry.number != TABLE_STRING)
            continue;
        struct text copy = {arena_copy(arena, entry.value.data, entry.value.size),
                            entry.value.size};
        if (!copy.data || !vector_push(arena, &batch->strings, copy))
            return arena_error(arena);
    }

    /* Index 0 of a table that was not sent is its empty entry. */
    for (enum table table = TABLE_MAPPING; table <= TABLE_STACK; table++)
        sizes[table] = MAX(sizes[table], 1);
    bool ok = vector_extend(arena, &batch->strings, sizes[TABLE_STRING]) &&
              vector_extend(arena, &batch->attributes, sizes[TABLE_ATTRIBUTE]) &&
              vector_extend(arena, &batch->mappings, sizes[TABLE_MAPPING]) &&
              vector_extend(arena, &batch->functions, sizes[TABLE_FUNCTION]) &&
              vector_extend(arena, &batch->locations, sizes[TABLE_LOCATION]) &&
              vector_extend(arena, &batch->stacks, sizes[TABLE_STACK]) &&
              vector_extend(arena, &batch->links, sizes[TABLE_LINK]);
    decoder->values.strings = batch->strings.items;
    decoder->values.string_count = batch->strings.count;
    return ok ? NULL : arena_error(arena);
}

struct error *decoder_finish_dictionary(struct decoder *decoder, struct text request)
{
    uint32_t counts[ARRAY_SIZE(tables)] = {0};
    struct entries entries = {.request.rest = request};
    for (struct wire_field entry; next_entry(&entries, &entry);) {
        if (entry.type != WIRE_BYTES)
            return message_malformed(&otlp__profiles_dictionary__descriptor);
        if (entry.number == TABLE_STRING)
            continue;
        void *message;
        struct error *err;
        if ((err = unpacker_read(&decoder->unpacker, tables[entry.number].type, entry.value,
                                 &message)) ||
            (err = tables[entry.number].read(decoder, message, counts[entry.number]++)))
            return err;
    }
    if (entries.dictionary.broken)
        return message_malformed(&otlp__profiles_dictionary__descriptor);
    return checker_check_dictionary(&decoder->checker);
}
