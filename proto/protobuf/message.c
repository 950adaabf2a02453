#include "proto/protobuf/message.h"

#include "proto/protobuf/wire.h"

/* The arena frees everything at once. That also makes its budget a bound on protobuf-c's time,
 * which is quadratic for a singular field that is sent over and over. */
static void keep(void *context, void *memory)
{
    (void)context, (void)memory;
}

static void *take_from_arena(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void *take_from_room(void *context, size_t size)
{
    struct unpacker *unpacker = context;
    size = (size + 7) & ~(size_t)7;
    if (size >= unpacker->capacity - unpacker->used) {
        /* The current message still points into the old buffer, so that is not freed. */
        size_t capacity = size + MAX(2 * unpacker->capacity, 4 * KIB);
        char *room = arena_alloc(unpacker->arena, capacity);
        if (!room)
            return NULL;
        unpacker->room = room;
        unpacker->capacity = capacity;
        unpacker->used = 0;
    }
    unpacker->used += size;
    return unpacker->room + unpacker->used - size;
}

struct error *message_malformed(const ProtobufCMessageDescriptor *type)
{
    return error_new(ERROR_INVALID, "cannot decode a protobuf %s: it is corrupt or cut short",
                     type->short_name);
}

static struct error *unpack(struct arena *arena, ProtobufCAllocator *allocator,
                            const ProtobufCMessageDescriptor *type, struct text data, void *message)
{
    enum arena_failure earlier = arena->failure;
    arena->failure = ARENA_OK;
    void *result =
        protobuf_c_message_unpack(type, allocator, data.size, (const uint8_t *)data.data);
    memcpy(message, &result, sizeof(result));
    if (arena->failure)
        return arena_error(arena);
    arena->failure = earlier;
    return result ? NULL : message_malformed(type);
}

struct error *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                             struct text data, void *message)
{
    return unpack(arena, &(ProtobufCAllocator){take_from_arena, keep, arena}, type, data, message);
}

struct error *message_pack(struct arena *arena, const ProtobufCMessage *message, struct text *data)
{
    uint8_t *bytes = arena_alloc(arena, protobuf_c_message_get_packed_size(message));
    if (!bytes)
        return arena_error(arena);
    *data = (struct text){(char *)bytes, protobuf_c_message_pack(message, bytes)};
    return NULL;
}

void message_append(struct buffer *out, uint32_t number, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    if (number) {
        wire_append_tag(out, number, WIRE_BYTES);
        wire_append_varint(out, size);
    }
    char *room = buffer_extend(out, size);
    if (room)
        protobuf_c_message_pack(message, (uint8_t *)room);
}

void unpacker_deinit(struct unpacker *unpacker)
{
    arena_release(unpacker->arena, unpacker->room, unpacker->capacity);
    arena_release(unpacker->arena, unpacker->head.data, unpacker->head.capacity);
    *unpacker = (struct unpacker){.arena = unpacker->arena};
}

struct error *unpacker_read(struct unpacker *unpacker, const ProtobufCMessageDescriptor *type,
                            struct text data, void *message)
{
    unpacker->used = 0;
    ProtobufCAllocator allocator = {take_from_room, keep, unpacker};
    return unpack(unpacker->arena, &allocator, type, data, message);
}

struct error *unpacker_read_head(struct unpacker *unpacker, const ProtobufCMessageDescriptor *type,
                                 struct text data, uint32_t left_out, size_t *counts, void *message)
{
    struct buffer *head = &unpacker->head;
    head->arena = unpacker->arena;
    head->size = 0;

    struct wire wire = {.rest = data};
    const char *start = data.data;
    for (struct wire_field field; wire_next(&wire, &field); start = wire.rest.data) {
        if (field.number >= 32 || !(left_out >> field.number & 1))
            buffer_append(head, start, (size_t)(wire.rest.data - start));
        else if (field.type != WIRE_BYTES)
            return message_malformed(type);
        else if (counts)
            counts[field.number]++;
    }
    if (wire.broken)
        return message_malformed(type);
    if (head->failed)
        return buffer_error(head);
    return unpacker_read(unpacker, type, (struct text){head->data, head->size}, message);
}
