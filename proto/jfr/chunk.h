/* One chunk of a JFR file, whatever its events mean. Private to this folder.
 *
 * A chunk is a header and a run of events, each behind its size and the id of its type. The event
 * of type 0 is the metadata, which gives every type's fields. Those of type 1 hold constants, such
 * as stacks and threads, to which other records refer by a key. Nothing here relies on the order of
 * a type's fields, which differs among JDKs and profilers.
 *
 * Constants are only indexed, and decoded when they are asked for. Reading never leaves the chunk:
 * past its end, or in anything malformed, it sets `fault` and gives zeros. */
#pragma once

#include "base/buffer.h"
#include "base/containers/map.h"
#include "base/vector.h"

/* Later fields of a type are skipped. */
#define JFR_MAX_FIELDS 32
/* The position of a field that a type lacks. Its value is 0. */
#define JFR_NO_FIELD JFR_MAX_FIELDS

enum jfr_encoding {
    JFR_RECORD,
    JFR_BYTE,
    JFR_VARINT,
    JFR_FLOAT,
    JFR_DOUBLE,
    JFR_STRING,
};

struct jfr_field {
    struct text name;
    uint64_t type_id;
    const struct jfr_type *type;
    bool is_constant, is_array;
};

struct jfr_type {
    struct text name;
    uint64_t id;
    enum jfr_encoding encoding;
    VECTOR(struct jfr_field) fields;
    bool is_flat; /* a record of varints alone, as a frame and most events are */
};

/* A number or a constant's key is its own value. That of anything else is where it starts. */
struct jfr_record {
    const struct jfr_type *type; /* NULL if there is no such record */
    uint64_t values[JFR_MAX_FIELDS + 1];
};

struct jfr_chunk {
    struct arena *arena;
    struct text data;
    int64_t start, duration;
    uint64_t start_ticks;
    double tick; /* in nanoseconds */

    VECTOR(struct jfr_type) types;
    struct map type_index; /* by id */
    struct map constants;  /* where each starts, by its type's id and its key */
    const struct jfr_type *string_type;

    const char *fault;
    size_t bytes_read; /* again and again, which a caller must bound */
};

struct jfr_cursor {
    struct jfr_chunk *chunk;
    size_t at, end;
};

/* `data` has the size that jfr_chunk_size gave. */
MUST_CHECK struct error *jfr_chunk_open(struct jfr_chunk *chunk, struct arena *arena,
                                        struct text data);
/* The ERROR_INVALID for its `fault`, or NULL. */
MUST_CHECK struct error *jfr_chunk_error(const struct jfr_chunk *chunk);

/* NULL if there is none. */
const struct jfr_type *jfr_type_by_id(const struct jfr_chunk *chunk, uint64_t id);
const struct jfr_type *jfr_type_by_name(const struct jfr_chunk *chunk, const char *name);
/* Its position, or JFR_NO_FIELD. Accepts a NULL type. */
unsigned jfr_field_of(const struct jfr_type *type, const char *name);

/* Steps over the event that starts at `*at`, and gives a cursor on its fields. False at the end. */
bool jfr_next_event(struct jfr_chunk *chunk, size_t *at, uint64_t *type_id,
                    struct jfr_cursor *fields);
void jfr_read_record(struct jfr_cursor *cursor, const struct jfr_type *type,
                     struct jfr_record *record);
/* Gives a cursor on the elements of a field that is an array of records, and their type. */
size_t jfr_open_array(struct jfr_chunk *chunk, const struct jfr_record *record, const char *name,
                      struct jfr_cursor *elements, const struct jfr_type **type);

static inline uint64_t jfr_number(const struct jfr_record *record, const char *name)
{
    return record->values[jfr_field_of(record->type, name)];
}

/* Reads the constant that a field refers to. */
void jfr_follow(struct jfr_chunk *chunk, const struct jfr_record *record, unsigned field,
                struct jfr_record *constant);
/* A field's text in UTF-8: a string, or a constant that wraps one, such as a symbol. It is in the
 * chunk, or else in `arena`. Empty if there is none, or on failure. */
struct text jfr_text(struct jfr_chunk *chunk, const struct jfr_record *record, unsigned field,
                     struct arena *arena);

int64_t jfr_nanoseconds(const struct jfr_chunk *chunk, uint64_t ticks);
/* The Unix time of a timestamp. */
int64_t jfr_time(const struct jfr_chunk *chunk, uint64_t ticks);

/* For metadata.c. */
uint64_t jfr_read_varint(struct jfr_cursor *cursor);
/* Of items that take a byte at least. */
size_t jfr_read_count(struct jfr_cursor *cursor);
struct text jfr_read_string(struct jfr_cursor *cursor, struct arena *arena);
uint64_t jfr_fail(struct jfr_cursor *cursor, const char *fault);
/* False if there was no memory. */
MUST_CHECK bool jfr_read_metadata(struct jfr_cursor *cursor);
