#include "proto/jfr/chunk.h"

#include "proto/builder/builder.h"
#include "proto/jfr/jfr.h"

#include <endian.h>
#include <unistr.h>

#define MAX_NESTING 16

/* Where the header's big-endian fields are. */
enum {
    HEADER_VERSION = 4,
    HEADER_SIZE = 8,
    HEADER_METADATA = 24,
    HEADER_START = 32,
    HEADER_DURATION = 40,
    HEADER_START_TICKS = 48,
    HEADER_TICKS_A_SECOND = 56,
    HEADER_FEATURES = 67,
};
#define FEATURE_VARINTS 1

enum {
    EVENT_METADATA,
    EVENT_CONSTANTS,
};

enum string_form {
    STRING_NULL,
    STRING_EMPTY,
    STRING_CONSTANT,
    STRING_UTF8,
    STRING_UTF16,
    STRING_LATIN1,
};

static uint64_t header_field(struct text header, size_t offset)
{
    uint64_t number;
    memcpy(&number, header.data + offset, sizeof(number));
    return be64toh(number);
}

bool jfr_has_magic(struct text data)
{
    return data.size >= sizeof("FLR") && !memcmp(data.data, "FLR", sizeof("FLR"));
}

struct error *jfr_chunk_size(struct text header, size_t *size)
{
    if (!jfr_has_magic(header))
        return error_new(ERROR_INVALID, "it does not start as JFR does");
    if (header.size < JFR_HEADER_SIZE)
        return error_new(ERROR_INVALID, "the recording is cut short within its header");
    uint64_t version = header_field(header, HEADER_VERSION) >> 32;
    unsigned major = (unsigned)(version >> 16), minor = version & 0xffff;
    if (major < 1 || major > 2)
        return error_new(ERROR_INVALID, "JFR %u.%u is not read; record with JDK 11 or later", major,
                         minor);
    *size = header_field(header, HEADER_SIZE);
    uint64_t metadata = header_field(header, HEADER_METADATA);
    if (!metadata)
        return error_new(ERROR_INVALID, "the recording was never finished, so it has no stacks; "
                                        "stop or dump it before taking the file");
    if (metadata < JFR_HEADER_SIZE || metadata >= *size || *size > UINT32_MAX ||
        !(header.data[HEADER_FEATURES] & FEATURE_VARINTS))
        return error_new(ERROR_INVALID, "invalid JFR: the header is corrupt");
    return NULL;
}

struct error *jfr_chunk_error(const struct jfr_chunk *chunk)
{
    return chunk->fault ? error_new(ERROR_INVALID, "invalid JFR: %s", chunk->fault) : NULL;
}

uint64_t jfr_fail(struct jfr_cursor *cursor, const char *fault)
{
    if (!cursor->chunk->fault)
        cursor->chunk->fault = fault;
    cursor->at = cursor->end;
    return 0;
}

static uint8_t read_byte(struct jfr_cursor *cursor)
{
    if (cursor->at == cursor->end)
        return (uint8_t)jfr_fail(cursor, "a record is cut short");
    return (uint8_t)cursor->chunk->data.data[cursor->at++];
}

static struct text read_bytes(struct jfr_cursor *cursor, size_t size)
{
    if (size > cursor->end - cursor->at)
        size = jfr_fail(cursor, "a record is cut short");
    cursor->at += size;
    return (struct text){cursor->chunk->data.data + cursor->at - size, size};
}

/* As in protobuf, but a ninth byte is the last, and all its bits count. */
static uint64_t read_varint_by_bytes(struct jfr_cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = read_byte(cursor);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return number | (uint64_t)read_byte(cursor) << 56;
}

/* The top bit of each of the next eight bytes that ends a varint. 0 if there are fewer. */
static inline uint64_t peek_ends(const struct jfr_cursor *cursor, uint64_t *word)
{
    if (cursor->end - cursor->at < sizeof(*word))
        return *word = 0;
    memcpy(word, cursor->chunk->data.data + cursor->at, sizeof(*word));
    return ~*word & UINT64_C(0x8080808080808080);
}

/* Most of a recording is varints of mixed lengths, so this has no branch on the length. */
static inline uint64_t read_varint(struct jfr_cursor *cursor)
{
    uint64_t word, ends = peek_ends(cursor, &word);
    if (!ends)
        return read_varint_by_bytes(cursor);
    cursor->at += (size_t)__builtin_ctzll(ends) / 8 + 1;
    word &= ends ^ (ends - 1);
    word = (word & UINT64_C(0x7f007f007f007f00)) >> 1 | (word & UINT64_C(0x007f007f007f007f));
    word = (word & UINT64_C(0x3fff00003fff0000)) >> 2 | (word & UINT64_C(0x00003fff00003fff));
    return (word >> 32) << 28 | (word & 0xfffffff);
}

uint64_t jfr_read_varint(struct jfr_cursor *cursor)
{
    return read_varint(cursor);
}

static void skip_varints(struct jfr_cursor *cursor, size_t count)
{
    while (count && !cursor->chunk->fault) {
        uint64_t word, ends = peek_ends(cursor, &word);
        if (ends && count >= sizeof(word)) {
            cursor->at += sizeof(word) - (size_t)__builtin_clzll(ends) / 8;
            count -= (ends >> 7) * UINT64_C(0x0101010101010101) >> 56;
        } else {
            read_varint(cursor);
            count--;
        }
    }
}

size_t jfr_read_count(struct jfr_cursor *cursor)
{
    uint64_t count = jfr_read_varint(cursor);
    return count > cursor->end - cursor->at ? jfr_fail(cursor, "a list is cut short") : count;
}

/* Latin-1 takes a byte for each character, and UTF-16 a varint for each half. */
static struct text read_characters(struct jfr_cursor *cursor, enum string_form form,
                                   struct arena *arena)
{
    size_t count = jfr_read_count(cursor), size = 0;
    uint8_t *utf8 = arena ? arena_alloc(arena, 3 * count) : NULL;
    for (uint32_t high = 0; count--;) {
        uint32_t unit = form == STRING_UTF16 ? jfr_read_varint(cursor) & 0xffff : read_byte(cursor);
        if (high && (unit & 0xfc00) == 0xdc00)
            unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
        high = (unit & ~0x3ffU) == 0xd800 ? unit : 0;
        int written = utf8 ? u8_uctomb(utf8 + size, unit, 4) : 0; /* a lone half gives -1 */
        size += (size_t)MAX(written, 0);
    }
    return (struct text){(const char *)utf8, size};
}

/* Gives a cursor on a constant. False if there is none: a key of 0 usually stands for null. */
static bool find_constant(struct jfr_chunk *chunk, const struct jfr_type *type, uint64_t key,
                          struct jfr_cursor *cursor)
{
    uint32_t at = type ? map_get(&chunk->constants, map_key(key, type->id)) : MAP_ABSENT;
    *cursor = (struct jfr_cursor){chunk, at, chunk->data.size};
    return at != MAP_ABSENT;
}

static struct text read_string_of(struct jfr_cursor *cursor, enum string_form form,
                                  struct arena *arena)
{
    if (form == STRING_UTF8)
        return read_bytes(cursor, jfr_read_count(cursor));
    if (form == STRING_UTF16 || form == STRING_LATIN1)
        return read_characters(cursor, form, arena);
    if (form > STRING_EMPTY)
        jfr_fail(cursor, "a string has an unknown encoding");
    return (struct text){0};
}

/* With no arena, it only steps over the string. */
struct text jfr_read_string(struct jfr_cursor *cursor, struct arena *arena)
{
    struct jfr_chunk *chunk = cursor->chunk;
    struct jfr_cursor constant;
    enum string_form form = read_byte(cursor);
    if (form == STRING_CONSTANT) {
        uint64_t key = jfr_read_varint(cursor);
        if (!arena || !find_constant(chunk, chunk->string_type, key, &constant))
            return (struct text){0};
        cursor = &constant;
        form = read_byte(cursor);
    }
    size_t start = cursor->at;
    struct text text = read_string_of(cursor, form, arena);
    chunk->bytes_read += cursor->at - start;
    return text;
}

static void read_fields(struct jfr_cursor *cursor, const struct jfr_type *type, uint64_t *values,
                        unsigned depth);

static uint64_t read_value(struct jfr_cursor *cursor, const struct jfr_type *type, bool is_constant,
                           unsigned depth)
{
    size_t start = cursor->at;
    switch (is_constant ? JFR_VARINT : type->encoding) {
    case JFR_VARINT:
        return jfr_read_varint(cursor);
    case JFR_BYTE:
        return read_byte(cursor);
    case JFR_FLOAT:
        read_bytes(cursor, sizeof(float));
        break;
    case JFR_DOUBLE:
        read_bytes(cursor, sizeof(double));
        break;
    case JFR_STRING:
        jfr_read_string(cursor, NULL);
        break;
    case JFR_RECORD:
        read_fields(cursor, type, NULL, depth + 1);
        break;
    }
    return start;
}

/* Every record takes a byte at least, so the work is in proportion to the bytes. */
static void read_fields(struct jfr_cursor *cursor, const struct jfr_type *type, uint64_t *values,
                        unsigned depth)
{
    if (depth > MAX_NESTING || !type->fields.count)
        jfr_fail(cursor, "a type has no fields, or holds itself");
    for (size_t i = 0; i < type->fields.count && !cursor->chunk->fault; i++) {
        const struct jfr_field *field = &type->fields.items[i];
        uint64_t value = cursor->at;
        if (!field->is_array)
            value = read_value(cursor, field->type, field->is_constant, depth);
        else if (field->type->is_flat && !field->is_constant)
            skip_varints(cursor, jfr_read_count(cursor) * field->type->fields.count);
        else
            for (size_t count = jfr_read_count(cursor); count-- && !cursor->chunk->fault;)
                read_value(cursor, field->type, field->is_constant, depth);
        if (values && i < JFR_MAX_FIELDS)
            values[i] = value;
    }
}

void jfr_read_record(struct jfr_cursor *cursor, const struct jfr_type *type,
                     struct jfr_record *record)
{
    size_t start = cursor->at;
    record->values[0] = record->values[JFR_NO_FIELD] = 0;
    if (type->is_flat)
        for (size_t i = 0; i < type->fields.count; i++)
            record->values[i] = read_varint(cursor);
    else
        read_fields(cursor, type, record->values, 0);
    cursor->chunk->bytes_read += cursor->at - start;
    record->type = type;
    if (cursor->chunk->fault)
        *record = (struct jfr_record){0};
}

static const struct jfr_field *field_at(const struct jfr_record *record, unsigned position)
{
    return record->type && position != JFR_NO_FIELD ? &record->type->fields.items[position] : NULL;
}

size_t jfr_open_array(struct jfr_chunk *chunk, const struct jfr_record *record, const char *name,
                      struct jfr_cursor *elements, const struct jfr_type **type)
{
    unsigned position = jfr_field_of(record->type, name);
    const struct jfr_field *field = field_at(record, position);
    *type = NULL;
    if (!field || !field->is_array || field->is_constant || field->type->encoding != JFR_RECORD)
        return 0;
    *type = field->type;
    *elements = (struct jfr_cursor){chunk, record->values[position], chunk->data.size};
    return jfr_read_count(elements);
}

void jfr_follow(struct jfr_chunk *chunk, const struct jfr_record *record, unsigned position,
                struct jfr_record *constant)
{
    const struct jfr_field *field = field_at(record, position);
    struct jfr_cursor cursor;
    if (field && field->is_constant && !field->is_array && field->type->encoding == JFR_RECORD &&
        find_constant(chunk, field->type, record->values[position], &cursor))
        jfr_read_record(&cursor, field->type, constant);
    else
        *constant = (struct jfr_record){0};
}

struct text jfr_text(struct jfr_chunk *chunk, const struct jfr_record *record, unsigned position,
                     struct arena *arena)
{
    const struct jfr_field *field = field_at(record, position);
    struct jfr_record wrapper;
    if (field && field->type->encoding == JFR_RECORD) {
        jfr_follow(chunk, record, position, &wrapper);
        field = field_at(record = &wrapper, position = 0);
    }
    if (!field || field->is_array || field->type->encoding != JFR_STRING)
        return (struct text){0};
    struct jfr_cursor cursor = {chunk, record->values[position], chunk->data.size};
    if (field->is_constant && !find_constant(chunk, field->type, record->values[position], &cursor))
        return (struct text){0};
    return jfr_read_string(&cursor, arena);
}

const struct jfr_type *jfr_type_by_id(const struct jfr_chunk *chunk, uint64_t id)
{
    uint32_t index = map_get(&chunk->type_index, map_key(id, 0));
    return index == MAP_ABSENT ? NULL : &chunk->types.items[index];
}

const struct jfr_type *jfr_type_by_name(const struct jfr_chunk *chunk, const char *name)
{
    struct text wanted = text_of(name);
    vector_each (type, &chunk->types)
        if (text_equal(type->name, wanted))
            return type;
    return NULL;
}

unsigned jfr_field_of(const struct jfr_type *type, const char *name)
{
    struct text wanted = text_of(name);
    for (unsigned i = 0; type && i < MIN(type->fields.count, JFR_MAX_FIELDS); i++)
        if (text_equal(type->fields.items[i].name, wanted))
            return i;
    return JFR_NO_FIELD;
}

bool jfr_next_event(struct jfr_chunk *chunk, size_t *at, uint64_t *type_id,
                    struct jfr_cursor *fields)
{
    if (*at >= chunk->data.size || chunk->fault)
        return false;
    *fields = (struct jfr_cursor){chunk, *at, chunk->data.size};
    uint64_t size = jfr_read_varint(fields);
    *type_id = jfr_read_varint(fields);
    if (size < fields->at - *at || size > chunk->data.size - *at)
        return jfr_fail(fields, "an event has an impossible size");
    fields->end = *at += size;
    return !chunk->fault;
}

/* False if there was no memory. */
static bool index_constants(struct jfr_cursor *cursor)
{
    struct jfr_chunk *chunk = cursor->chunk;
    for (int i = 0; i < 3; i++) /* its time, its duration, and the distance to the one before */
        jfr_read_varint(cursor);
    read_byte(cursor); /* why it was written */
    for (size_t pools = jfr_read_count(cursor); pools-- && !chunk->fault;) {
        const struct jfr_type *type = jfr_type_by_id(chunk, jfr_read_varint(cursor));
        size_t count = jfr_read_count(cursor);
        if (!type && count)
            jfr_fail(cursor, "constants have a type that the metadata lacks");
        while (count-- && !chunk->fault) {
            struct hash key = map_key(jfr_read_varint(cursor), type->id);
            if (!map_put(chunk->arena, &chunk->constants, key, (uint32_t)cursor->at))
                return false;
            read_value(cursor, type, false, 0);
        }
    }
    return true;
}

struct error *jfr_chunk_open(struct jfr_chunk *chunk, struct arena *arena, struct text data)
{
    int64_t ticks_a_second = (int64_t)header_field(data, HEADER_TICKS_A_SECOND);
    *chunk = (struct jfr_chunk){
        .arena = arena,
        .data = data,
        .start = (int64_t)header_field(data, HEADER_START),
        .duration = (int64_t)header_field(data, HEADER_DURATION),
        .start_ticks = header_field(data, HEADER_START_TICKS),
        .tick = (double)SECOND / (double)MAX(ticks_a_second, 1),
    };
    if (ticks_a_second <= 0 || chunk->start < 0 || chunk->duration < 0)
        chunk->fault = "the header has an impossible time";

    struct jfr_cursor cursor;
    uint64_t type_id;
    size_t at = header_field(data, HEADER_METADATA);
    if (jfr_next_event(chunk, &at, &type_id, &cursor)) {
        if (type_id != EVENT_METADATA)
            jfr_fail(&cursor, "the metadata is not where the header says");
        if (!jfr_read_metadata(&cursor))
            return arena_error(arena);
    }
    for (at = JFR_HEADER_SIZE; jfr_next_event(chunk, &at, &type_id, &cursor);)
        if (type_id == EVENT_CONSTANTS && !index_constants(&cursor))
            return arena_error(arena);
    return jfr_chunk_error(chunk);
}

int64_t jfr_nanoseconds(const struct jfr_chunk *chunk, uint64_t ticks)
{
    return builder_round((double)(int64_t)ticks * chunk->tick);
}

int64_t jfr_time(const struct jfr_chunk *chunk, uint64_t ticks)
{
    return saturating_add(chunk->start, jfr_nanoseconds(chunk, ticks - chunk->start_ticks));
}
