/* protobuf-c messages in an arena, to and from the binary and the JSON encoding.
 * Nothing here is given to protobuf-c's free_unpacked. */
#pragma once

#include "base/output/json.h"

#include <protobuf-c/protobuf-c.h>

static inline struct text text_of_bytes(ProtobufCBinaryData bytes)
{
    return (struct text){(const char *)bytes.data, bytes.len};
}

static inline ProtobufCBinaryData bytes_of_text(struct text text)
{
    return (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
}

/* `message` is the address of a pointer to the generated struct, which does not point into `data`.
 * The type must not be recursive, since protobuf-c has no limit on depth. */
MUST_CHECK struct error *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                                        struct text data, void *message);
MUST_CHECK struct error *message_pack(struct arena *arena, const ProtobufCMessage *message,
                                      struct text *data);

/* Appends `message` as the field `number` of the message in `out`; with 0, as fields of its own. */
void message_append(struct buffer *out, uint32_t number, const ProtobufCMessage *message);
/* The ERROR_INVALID for bytes that are not a `type`. */
MUST_CHECK struct error *message_malformed(const ProtobufCMessageDescriptor *type);

/* Unpacks one message after another into the same memory: `struct unpacker u = {.arena = arena}`.
 */
struct unpacker {
    struct arena *arena;
    char *room;
    size_t used, capacity;
    struct buffer head;
};

void unpacker_deinit(struct unpacker *unpacker);
/* Like message_unpack, but the message lasts only until the unpacker's next use. */
MUST_CHECK struct error *unpacker_read(struct unpacker *unpacker,
                                       const ProtobufCMessageDescriptor *type, struct text data,
                                       void *message);
/* The same, without the repeated fields whose numbers are bits of `left_out`. Those are checked to
 * be WIRE_BYTES, for the caller to walk (wire.h), and added to `counts[number]` if that is given.
 */
MUST_CHECK struct error *unpacker_read_head(struct unpacker *unpacker,
                                            const ProtobufCMessageDescriptor *type,
                                            struct text data, uint32_t left_out, size_t *counts,
                                            void *message);

/* How JSON shows a field that the schema declares as `bytes`. */
enum bytes_form {
    BYTES_BASE64,
    BYTES_TEXT,
    BYTES_HEX, /* base64 is read too */
    BYTES_MESSAGE,
};

/* Departs from the standard JSON mapping for the fields of one name, in whatever message. */
struct field_rule {
    const char *name; /* as in the schema; NULL ends a list of rules */
    enum bytes_form form;
    const ProtobufCMessageDescriptor *type; /* what a BYTES_MESSAGE encodes */
    const char *old_name;                   /* is read too, unless NULL */
    /* For an enum or a message: a name that is not known, at any depth, is ERROR_UNSUPPORTED. */
    bool is_strict;
};

/* These follow the proto3 JSON mapping, without its well-known types, and with `rules` (or NULL).
 * Reading takes lowerCamelCase and the schema's names, and skips unknown ones. */
MUST_CHECK struct error *message_read_json(struct arena *arena,
                                           const ProtobufCMessageDescriptor *type,
                                           const struct field_rule *rules, struct text json,
                                           void *message);
/* Turns JSON into the binary encoding, without unpacking it. Unless it is NULL, `other_name` hears
 * of each old or unknown name, even after a value that does not suit its field. */
MUST_CHECK struct error *message_transcode_json(struct arena *arena,
                                                const ProtobufCMessageDescriptor *type,
                                                const struct field_rule *rules, struct text json,
                                                void (*other_name)(void *context, struct text name),
                                                void *context, struct text *binary);
/* Leaves out fields that have their default value. `data` is a message as this folder encodes it:
 * the entries of a repeated field are adjacent. */
void message_write_encoded_json(const ProtobufCMessageDescriptor *type,
                                const struct field_rule *rules, struct text data,
                                struct json *json);
