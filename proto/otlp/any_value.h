/* Values to and from OTLP's AnyValue message. Private to this folder. */
#pragma once

#include "model/value.h"
#include "proto/schema/otlp.pb-c.h"

struct value_reader {
    struct arena *arena;
    /* What references may point to. */
    const struct text *strings;
    size_t string_count;
    size_t size, limit; /* of the request, with the strings that were referred to so far */
    /* Set by a reference that is out of range, which reads as empty. */
    const char *bad_field;
    int32_t bad_index;
};

/* NULL is EMPTY. The value does not point into `message`. */
MUST_CHECK struct error *value_from_message(struct value_reader *reader,
                                            const Otlp__AnyValue *message, struct value *value);
MUST_CHECK struct error *value_member_from_message(struct value_reader *reader,
                                                   const Otlp__KeyValue *message,
                                                   struct value_member *member);
/* Follows a reference, which `field` holds. */
MUST_CHECK struct error *value_resolve(struct value_reader *reader, const char *field,
                                       int32_t index, struct text *string);

/* The message points into `value`. */
MUST_CHECK struct error *value_to_message(struct arena *arena, const struct value *value,
                                          Otlp__AnyValue *message);
/* Appends a KeyValue as the field `number`. */
MUST_CHECK struct error *value_append_member(struct buffer *out, uint32_t number, struct text key,
                                             const struct value *value);
