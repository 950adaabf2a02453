#include "proto/pprof/pprof.h"

#include "model/meaning.h"
#include "proto/compression/compression.h"
#include "proto/pprof/keys.h"
#include "proto/protobuf/message.h"
#include "proto/protobuf/wire.h"
#include "proto/schema/pprof.pb-c.h"

#include <inttypes.h>

/* After a failure, the functions that return an index return 0, which is valid in any table. */
struct reader {
    struct batch *batch;
    struct arena *arena;
    const struct origin *origin;
    struct unpacker unpacker;
    struct error *error;
    const char *entry; /* with `position`, what is being read */
    size_t position;
    size_t size, limit; /* of the profile, with the strings that its arrays repeat */

    u32_vector strings;           /* the batch's index for each of the file's */
    struct map ids[PPROF_STRING]; /* by field number: from an entry's id to the batch's index */
    struct map labels, links;     /* from their content to the batch's index */
    struct map temporalities;     /* that comments state, by the hash of a sample type */
    size_t type_count, sample_count, functions_without_id;
    struct sample *samples; /* all of the first type, then all of the second, and so on */
    int64_t *values;        /* likewise */
};

static uint32_t fail(struct reader *reader, struct error *err)
{
    if (reader->error)
        error_destroy(err);
    else if (err && err->code == ERROR_INVALID && reader->entry)
        reader->error = error_wrap(err, "%s[%zu]", reader->entry, reader->position);
    else
        reader->error = err;
    return 0;
}

/* Takes the result of something that allocates. */
static bool check(struct reader *reader, bool ok)
{
    if (!ok)
        fail(reader, arena_error(reader->arena));
    return ok;
}

static uint32_t string_index(struct reader *reader, const char *field, int64_t index)
{
    if ((uint64_t)index < reader->strings.count)
        return reader->strings.items[index];
    return fail(reader, error_new(ERROR_INVALID,
                                  "%s is %" PRId64 ", but the last index of string_table is %zu",
                                  field, index, reader->strings.count - 1));
}

static struct text string_at(struct reader *reader, const char *field, int64_t index)
{
    return batch_string(reader->batch, string_index(reader, field, index));
}

/* An array is stored with its strings, so a few bytes of indices could stand for gigabytes. */
static struct value in_array(struct reader *reader, struct value value)
{
    if (value.type == VALUE_STRING && (reader->size += value.text.size) > reader->limit)
        fail(reader, request_too_large(reader->limit, " once its strings are resolved"));
    return value;
}

static uint32_t find_id(struct reader *reader, const char *field, int table, uint64_t id)
{
    uint32_t index = map_get(&reader->ids[table], map_key(id, 0));
    if (index != MAP_ABSENT)
        return index;
    return fail(reader,
                error_new(ERROR_INVALID, "%s is %" PRIu64 ", which no entry has", field, id));
}

/* `count` is the size of the batch's table, which ends with the entry. */
static void define_id(struct reader *reader, int table, uint64_t id, size_t count)
{
    uint32_t *slot = map_slot(reader->arena, &reader->ids[table], map_key(id, 0));
    if (!check(reader, slot))
        return;
    if (!id || *slot != MAP_ABSENT)
        fail(reader,
             error_new(ERROR_INVALID, "id %" PRIu64 " is %s", id, id ? "used twice" : "reserved"));
    *slot = (uint32_t)count - 1;
}

static void add_attribute(struct reader *reader, struct indices *attributes, const char *key,
                          struct value value)
{
    check(reader, batch_append_attribute(reader->batch, attributes, text_of(key), value));
}

/* Unless it is empty. */
static void add_string(struct reader *reader, struct indices *attributes, const char *key,
                       struct text string)
{
    if (string.size)
        add_attribute(reader, attributes, key, value_of_string(string));
}

static void read_function(struct reader *reader, const void *message)
{
    const Pprof__Function *sent = message;
    struct function function = {
        .name = string_index(reader, "name", sent->name),
        .system_name = string_index(reader, "system_name", sent->system_name),
        .filename = string_index(reader, "filename", sent->filename),
        .start_line = sent->start_line,
    };
    /* An old .NET profiler gives no function its id, and means their positions. */
    bool is_by_position = !sent->id && reader->functions_without_id++ == reader->position;
    uint64_t id = is_by_position ? reader->position + 1 : sent->id;
    if (check(reader, vector_push(reader->arena, &reader->batch->functions, function)))
        define_id(reader, PPROF_FUNCTION, id, reader->batch->functions.count);
}

static void read_mapping(struct reader *reader, const void *message)
{
    const Pprof__Mapping *sent = message;
    struct mapping mapping = {
        .memory_start = sent->memory_start,
        .memory_limit = sent->memory_limit,
        .file_offset = sent->file_offset,
        .filename = string_index(reader, "filename", sent->filename),
    };
    const bool details[DETAIL_COUNT] = {sent->has_functions, sent->has_filenames,
                                        sent->has_line_numbers, sent->has_inline_frames};
    /* The first is stated even if false, since an export works out flags that nobody stated. */
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        if (details[detail] || detail == DETAIL_FUNCTIONS)
            add_attribute(reader, &mapping.attributes, pprof_detail_keys[detail],
                          value_of_boolean(details[detail]));

    struct text id = string_at(reader, "build_id", sent->build_id);
    bool is_go = id.size && memchr(id.data, '/', id.size);
    add_string(reader, &mapping.attributes, is_go ? BUILD_ID_KEY("go") : BUILD_ID_KEY("gnu"), id);
    if (check(reader, vector_push(reader->arena, &reader->batch->mappings, mapping)))
        define_id(reader, PPROF_MAPPING, sent->id, reader->batch->mappings.count);
}

static void read_location(struct reader *reader, const void *message)
{
    const Pprof__Location *sent = message;
    if (sent->n_line > BATCH_MAX_INLINED_LINES)
        fail(reader, error_new(ERROR_INVALID, "%zu lines are past the limit of %d", sent->n_line,
                               BATCH_MAX_INLINED_LINES));
    struct line *lines = arena_array(reader->arena, sent->n_line, sizeof(*lines));
    if (!check(reader, lines))
        return;
    for (size_t i = 0; i < sent->n_line && !reader->error; i++) {
        const Pprof__Line *line = sent->line[i];
        uint64_t id = line->function_id;
        lines[i] = (struct line){id ? find_id(reader, "function_id", PPROF_FUNCTION, id) : 0,
                                 line->line, line->column};
    }
    /* pprof takes an unknown mapping for none, and some profilers rely on that. */
    uint32_t mapping = map_get(&reader->ids[PPROF_MAPPING], map_key(sent->mapping_id, 0));
    struct location location = {
        .mapping = mapping == MAP_ABSENT ? 0 : mapping,
        .address = sent->address,
        .lines = {lines, sent->n_line},
    };
    if (sent->is_folded)
        add_attribute(reader, &location.attributes, KEY_IS_FOLDED, value_of_boolean(true));
    if (check(reader, vector_push(reader->arena, &reader->batch->locations, location)))
        define_id(reader, PPROF_LOCATION, sent->id, reader->batch->locations.count);
}

static struct value value_of_label(struct reader *reader, const Pprof__Label *label)
{
    if (label->str || !(label->num || label->num_unit))
        return value_of_string(string_at(reader, "label.str", label->str));
    return value_of_integer(label->num);
}

/* Labels that share their key and unit are one attribute, with an array if there are several. */
static uint32_t read_labels(struct reader *reader, Pprof__Label *const *labels, size_t count)
{
    struct hash content = {0};
    for (size_t i = 0; i < count; i++) {
        const Pprof__Label *label = labels[i];
        int64_t words[] = {(int64_t)content.high, label->key, label->str, label->num,
                           label->num_unit};
        content = hash_bytes(words, sizeof(words), content.low);
    }
    uint32_t *slot = map_slot(reader->arena, &reader->labels, content);
    if (!check(reader, slot) || *slot != MAP_ABSENT)
        return slot ? *slot : 0;

    struct attribute attribute = {
        .key = string_index(reader, "label.key", labels[0]->key),
        .unit = string_index(reader, "label.num_unit", labels[0]->num_unit),
        .value = value_of_label(reader, labels[0]),
    };
    if (count > 1) {
        struct value_member *members = arena_array(reader->arena, count, sizeof(*members));
        if (!check(reader, members))
            return 0;
        for (size_t i = 0; i < count && !reader->error; i++)
            members[i].value = in_array(reader, value_of_label(reader, labels[i]));
        attribute.value = (struct value){.type = VALUE_ARRAY, .members = {members, count}};
    }
    if (!check(reader, vector_push(reader->arena, &reader->batch->attributes, attribute)))
        return 0;
    return *slot = (uint32_t)reader->batch->attributes.count - 1;
}

struct link_ids {
    char trace[16], span[8];
};

/* Whether the label is a trace or span id, which then goes into `ids`. */
static bool read_link_label(struct reader *reader, const Pprof__Label *label, struct link_ids *ids)
{
    struct text key = string_at(reader, "label.key", label->key);
    struct text hex = string_at(reader, "label.str", label->str);
    size_t size = link_id_size(key);
    char bytes[sizeof(ids->trace)];
    if (!size || hex.size != 2 * size || !text_from_hex(hex, bytes))
        return false;
    memcpy(size == sizeof(ids->trace) ? ids->trace : ids->span, bytes, size);
    return true;
}

static uint32_t add_link(struct reader *reader, const struct link_ids *ids)
{
    if (text_is_all_zero((struct text){(const char *)ids, sizeof(*ids)}))
        return 0;
    uint32_t *slot = map_slot(reader->arena, &reader->links, hash_bytes(ids, sizeof(*ids), 0));
    if (!check(reader, slot) || *slot != MAP_ABSENT)
        return slot ? *slot : 0;
    ids = arena_copy(reader->arena, ids, sizeof(*ids));
    if (!check(reader, ids))
        return 0;
    struct link link = {{ids->trace, sizeof(ids->trace)}, {ids->span, sizeof(ids->span)}};
    link.trace_id.size *= !text_is_all_zero(link.trace_id);
    link.span_id.size *= !text_is_all_zero(link.span_id);
    if (!check(reader, vector_push(reader->arena, &reader->batch->links, link)))
        return 0;
    return *slot = (uint32_t)reader->batch->links.count - 1;
}

static void read_sample_labels(struct reader *reader, const Pprof__Sample *sent,
                               struct sample *sample)
{
    uint32_t *attributes = arena_array(reader->arena, sent->n_label, sizeof(*attributes));
    if (!check(reader, attributes))
        return;
    sample->attributes.items = attributes;
    struct link_ids ids = {0};
    for (size_t at = 0, end; at < sent->n_label && !reader->error; at = end) {
        const Pprof__Label *label = sent->label[at];
        for (end = at + 1; end < sent->n_label && sent->label[end]->key == label->key &&
                           sent->label[end]->num_unit == label->num_unit;)
            end++;
        if (!read_link_label(reader, label, &ids) || !reader->origin->ids_are_only_links)
            attributes[sample->attributes.count++] =
                read_labels(reader, sent->label + at, end - at);
    }
    sample->link = add_link(reader, &ids);
}

static void read_sample(struct reader *reader, const void *message)
{
    const Pprof__Sample *sent = message;
    if (sent->n_value != reader->type_count) {
        fail(reader, error_new(ERROR_INVALID, "it has %zu values for %zu sample types",
                               sent->n_value, reader->type_count));
        return;
    }
    uint32_t *locations = arena_alloc(reader->arena, sent->n_location_id * sizeof(*locations));
    struct stack stack = {{locations, sent->n_location_id}};
    struct sample sample = {.stack = (uint32_t)reader->batch->stacks.count, .observations = 1};
    if (!check(reader, locations && vector_push(reader->arena, &reader->batch->stacks, stack)))
        return;
    for (size_t i = 0; i < sent->n_location_id && !reader->error; i++)
        locations[i] = find_id(reader, "location_id", PPROF_LOCATION, sent->location_id[i]);
    if (sent->n_label)
        read_sample_labels(reader, sent, &sample);

    for (size_t type = 0; type < reader->type_count; type++) {
        size_t at = type * reader->sample_count + reader->position;
        reader->values[at] = sent->value[type];
        reader->samples[at] = sample;
        reader->samples[at].values = &reader->values[at];
    }
}

static void read_strings(struct reader *reader, struct text data)
{
    struct batch *batch = reader->batch;
    struct wire wire = {.rest = data};
    for (struct text string; !reader->error && wire_next_of(&wire, PPROF_STRING, &string);) {
        uint32_t index = string.size ? (uint32_t)batch->strings.count : 0;
        struct text copy = {arena_copy(reader->arena, string.data, string.size), string.size};
        check(reader, copy.data && vector_push(reader->arena, &reader->strings, index) &&
                          (!index || vector_push(reader->arena, &batch->strings, copy)));
    }
    if (!reader->strings.count || reader->strings.items[0])
        fail(reader, error_new(ERROR_INVALID, "string_table must start with an empty string"));
}

static void read_entries(struct reader *reader, struct text data, uint32_t number,
                         void (*read)(struct reader *reader, const void *message))
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(&pprof__profile__descriptor, number);
    reader->entry = field->name;
    reader->position = 0;
    struct wire wire = {.rest = data};
    for (struct text entry; !reader->error && wire_next_of(&wire, number, &entry);) {
        void *message;
        fail(reader, unpacker_read(&reader->unpacker, field->descriptor, entry, &message));
        if (!reader->error)
            read(reader, message);
        reader->position++;
    }
    reader->entry = NULL;
}

static struct value_kind read_value_kind(struct reader *reader, const char *field,
                                         const Pprof__ValueType *sent)
{
    if (!sent)
        return (struct value_kind){0};
    return (struct value_kind){string_index(reader, field, sent->type),
                               string_index(reader, field, sent->unit)};
}

/* Notes what a TEMPORALITY_COMMENT states. False for any other comment. */
static bool read_temporality(struct reader *reader, struct text comment)
{
    if (!text_starts_with(comment, TEMPORALITY_COMMENT))
        return false;
    text_cut(&comment, '=');
    enum temporality temporality = temporality_named(text_cut(&comment, ' '));
    return temporality != TEMPORALITY_COUNT &&
           check(reader,
                 map_put(reader->arena, &reader->temporalities, hash_text(comment), temporality));
}

static void read_comments(struct reader *reader, const Pprof__Profile *sent,
                          struct indices *attributes)
{
    struct value_member *comments = arena_array(reader->arena, sent->n_comment, sizeof(*comments));
    size_t count = 0;
    if (!check(reader, comments))
        return;
    for (size_t i = 0; i < sent->n_comment && !reader->error; i++) {
        struct value comment =
            in_array(reader, value_of_string(string_at(reader, "comment", sent->comment[i])));
        if (!read_temporality(reader, comment.text))
            comments[count++].value = comment;
    }
    if (count)
        add_attribute(reader, attributes, PPROF_COMMENT,
                      (struct value){.type = VALUE_ARRAY, .members = {comments, count}});
}

static struct scope read_scope(struct reader *reader, const Pprof__Profile *sent)
{
    struct scope scope = {0};
    size_t count = sent->n_sample_type;
    struct value_member *order = arena_array(reader->arena, count, sizeof(*order));
    if (!check(reader, order))
        return scope;
    for (size_t i = 0; i < count; i++)
        order[i].value = value_of_integer((int64_t)i);
    add_attribute(reader, &scope.attributes, PPROF_SAMPLE_TYPE_ORDER,
                  (struct value){.type = VALUE_ARRAY, .members = {order, count}});
    add_string(reader, &scope.attributes, KEY_DEFAULT_SAMPLE_TYPE,
               string_at(reader, "default_sample_type", sent->default_sample_type));
    return scope;
}

static void add_profiles(struct reader *reader, const Pprof__Profile *sent)
{
    struct batch *batch = reader->batch;
    struct profile profile = {
        .resource = (uint32_t)batch->resources.count,
        .scope = (uint32_t)batch->scopes.count,
        .period_type = read_value_kind(reader, "period_type", sent->period_type),
        .period = sent->period,
        .time = (uint64_t)sent->time_nanos,
        .duration = (uint64_t)sent->duration_nanos,
        .samples.count = reader->sample_count,
    };
    struct indices *attributes = &profile.attributes;
    read_comments(reader, sent, attributes);
    add_string(reader, attributes, KEY_DOC_URL, string_at(reader, "doc_url", sent->doc_url));
    add_string(reader, attributes, KEY_DROP_FRAMES,
               string_at(reader, "drop_frames", sent->drop_frames));
    add_string(reader, attributes, KEY_KEEP_FRAMES,
               string_at(reader, "keep_frames", sent->keep_frames));

    struct scope scope = read_scope(reader, sent);
    check(reader, vector_push(reader->arena, &batch->resources, (struct resource){0}) &&
                      vector_push(reader->arena, &batch->scopes, scope));
    for (size_t type = 0; type < reader->type_count && !reader->error; type++) {
        profile.sample_type = read_value_kind(reader, "sample_type", sent->sample_type[type]);
        profile.samples.items = reader->samples + type * reader->sample_count;
        struct profile own = profile;
        uint32_t stated =
            map_get(&reader->temporalities, hash_text(batch_string(batch, own.sample_type.type)));
        if (stated != MAP_ABSENT)
            add_string(reader, &own.attributes, ATTRIBUTE_TEMPORALITY,
                       text_of(temporality_name(stated)));
        check(reader, vector_push(reader->arena, &batch->profiles, own));
    }
}

static struct error *read_profile(struct reader *reader, struct text data)
{
    SCOPED(unpacker_deinit) struct unpacker head = {.arena = reader->arena};
    size_t counts[PPROF_STRING + 1] = {0};
    uint32_t tables = 1 << PPROF_SAMPLE | 1 << PPROF_MAPPING | 1 << PPROF_LOCATION |
                      1 << PPROF_FUNCTION | 1 << PPROF_STRING;
    Pprof__Profile *sent;
    struct error *err =
        unpacker_read_head(&head, &pprof__profile__descriptor, data, tables, counts, &sent);
    if (err)
        return err;
    reader->type_count = sent->n_sample_type;
    reader->sample_count = counts[PPROF_SAMPLE];
    reader->size = data.size;
    size_t cells = reader->type_count * reader->sample_count;
    if (cells > data.size || (reader->sample_count && !reader->type_count))
        return error_new(ERROR_INVALID, "its samples do not have a value for each sample type");
    reader->samples = arena_alloc(reader->arena, cells * sizeof(*reader->samples));
    reader->values = arena_alloc(reader->arena, cells * sizeof(*reader->values));
    if (!reader->samples || !reader->values)
        return arena_error(reader->arena);

    read_strings(reader, data);
    read_entries(reader, data, PPROF_FUNCTION, read_function);
    read_entries(reader, data, PPROF_MAPPING, read_mapping);
    read_entries(reader, data, PPROF_LOCATION, read_location);
    read_entries(reader, data, PPROF_SAMPLE, read_sample);
    if (!reader->error)
        add_profiles(reader, sent);
    return reader->error;
}

struct error *pprof_decode(struct batch *batch, struct text data, size_t limit,
                           const struct origin *origin)
{
    struct arena *arena = batch->arena;
    struct text plain;
    struct error *err = compression_inflate(arena, compression_by_magic(data), data, limit, &plain);
    if (err)
        return err;

    size_t first = batch->profiles.count;
    struct reader reader = {
        .batch = batch, .arena = arena, .origin = origin, .unpacker.arena = arena, .limit = limit};
    err = read_profile(&reader, plain);
    unpacker_deinit(&reader.unpacker);
    for (size_t i = 0; i < ARRAY_SIZE(reader.ids); i++)
        map_clear(arena, &reader.ids[i]);
    if (plain.data != data.data)
        arena_release(arena, (void *)plain.data, plain.size);
    if (err)
        return err->code == ERROR_INVALID ? error_wrap(err, "invalid pprof") : err;
    batch->revision = REVISION_PPROF;
    return origin_apply(origin, batch, first);
}
