/* The typed value of an attribute: OTLP's AnyValue, with string references resolved. */
#pragma once

#include "base/output/json.h"

/* How deep arrays and maps may nest. */
#define VALUE_MAX_DEPTH 32

/* The store keeps these numbers. */
enum value_type {
    VALUE_EMPTY = 0,
    VALUE_STRING = 1,
    VALUE_BOOL = 2,
    VALUE_INT = 3,
    VALUE_DOUBLE = 4,
    VALUE_ARRAY = 5,
    VALUE_MAP = 6,
    VALUE_BYTES = 7,
};

struct value {
    enum value_type type;
    union {
        struct text text; /* STRING and BYTES */
        bool boolean;
        int64_t integer;
        double real;
        struct {
            const struct value_member *items;
            size_t count;
        } members; /* ARRAY and MAP */
    };
};

struct value_member {
    struct text key; /* empty in an array */
    struct value value;
};

static inline struct value value_of_string(struct text text)
{
    return (struct value){.type = VALUE_STRING, .text = text};
}

static inline struct value value_of_integer(int64_t integer)
{
    return (struct value){.type = VALUE_INT, .integer = integer};
}

/* As an AnyValue message that refers to no string table. Equal values give equal bytes. */
MUST_CHECK struct error *value_encode(struct arena *arena, const struct value *value,
                                      struct text *encoded);
/* The reverse. The value does not point into `encoded`. */
MUST_CHECK struct error *value_decode(struct arena *arena, struct text encoded,
                                      struct value *value);

/* As a plain JSON value: bytes as hex, EMPTY as null. */
void value_write_json(const struct value *value, struct json *json);
/* As people and matchers see it, in valid UTF-8: a string as it is, bytes as hex, EMPTY as nothing,
 * and the others as JSON. Terminated; `data` is NULL on failure. */
MUST_CHECK struct text value_to_text(struct arena *arena, const struct value *value);

/* The ERROR_INVALID for nesting past VALUE_MAX_DEPTH. */
MUST_CHECK struct error *value_too_deep(void);
