/* What the parts of the OTLP decoder share. Private to this folder.
 *
 * The dictionary, resources and scopes are the same in every revision, and are read once. Only the
 * profiles are read again when their wire types leave the revision open. */
#pragma once

#include "proto/otlp/any_value.h"
#include "proto/otlp/index_check.h"
#include "proto/protobuf/message.h"

/* The fields that are cut apart, rather than unpacked with their message. */
enum {
    FIELD_RESOURCE_PROFILES = 1,
    FIELD_DICTIONARY = 2,
    FIELD_SCOPE_PROFILES = 2,
    FIELD_PROFILES = 2,
    FIELD_SAMPLES = 2,
};

/* The revisions that a request's wire types allow, and what they hint at. */
struct survey {
    unsigned revisions; /* a bit for each enum revision */
    bool too_old;
    bool mixed_packing; /* as 1.10, a sample would pack its attributes but not its values */
    bool odd_id;        /* as 1.9, a profile would have an id of the wrong length */
    bool extra_field;   /* a profile has a field that only 1.8 knows */
};

struct sent_profile {
    uint32_t resource, scope;
    struct text data;
};

struct decoder {
    struct arena *arena;
    struct batch *batch;
    struct unpacker unpacker;
    struct value_reader values;
    struct checker checker;
    struct survey survey;
    VECTOR(struct sent_profile) sent;
};

/* Sizes the tables and reads the strings. */
MUST_CHECK struct error *decoder_start_dictionary(struct decoder *decoder, struct text request);
/* Reads and checks the other tables. */
MUST_CHECK struct error *decoder_finish_dictionary(struct decoder *decoder, struct text request);
/* Turns a bad string reference in the values just read into a fault of their entry. */
MUST_CHECK struct error *decoder_blame_references(struct decoder *decoder, enum table table,
                                                  uint32_t entry);

void survey_profile(struct survey *survey, struct text profile);
/* Reads the `sent` profiles in the revision that suits them best. */
MUST_CHECK struct error *decoder_read_profiles(struct decoder *decoder);

/* Decodes a protobuf request in one of `revisions`, a bit for each. */
MUST_CHECK struct error *otlp_decode_protobuf(struct arena *arena, struct text request,
                                              size_t limit, unsigned revisions,
                                              struct batch *batch);
MUST_CHECK struct error *otlp_decode_json(struct arena *arena, struct text request, size_t limit,
                                          struct batch *batch);
/* Turns an encoded OTLP message into JSON. */
MUST_CHECK struct error *otlp_to_json(struct arena *arena, const ProtobufCMessageDescriptor *type,
                                      struct text *message);
MUST_CHECK struct error *otlp_too_old(void);

/* Keeps a part of the unpacker's message. NULL if it is empty; a failure sets `*failed`. */
static inline const void *decoder_keep(struct decoder *decoder, const void *data, size_t size,
                                       bool *failed)
{
    void *copy = size ? arena_alloc(decoder->arena, size) : NULL;
    *failed |= size && !copy;
    return copy ? memcpy(copy, data, size) : NULL;
}

static inline struct text decoder_keep_bytes(struct decoder *decoder, ProtobufCBinaryData bytes,
                                             bool *failed)
{
    return (struct text){decoder_keep(decoder, bytes.data, bytes.len, failed), bytes.len};
}

/* A negative index becomes one that is out of range. */
static inline struct indices decoder_keep_indices(struct decoder *decoder, const int32_t *indices,
                                                  size_t count, bool *failed)
{
    return (struct indices){decoder_keep(decoder, indices, count * sizeof(*indices), failed),
                            count};
}
