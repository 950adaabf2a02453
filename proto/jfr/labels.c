/* A LabelsSnapshot has two protobuf maps: field 1 from an id to a context, and field 2 from an id
 * to a string. A context's field 1 is a map from a key's string id to a value's. */
#include "proto/jfr/reader.h"
#include "proto/protobuf/wire.h"

enum {
    SNAPSHOT_CONTEXTS = 1,
    SNAPSHOT_STRINGS,
    CONTEXT_LABELS = 1,
    ENTRY_KEY = 1,
    ENTRY_VALUE,
};

static uint64_t number_of(struct text varint)
{
    uint64_t number = 0;
    return varint.size && wire_varint(varint.data, varint.data + varint.size, &number) ? number : 0;
}

/* Of a map. */
static struct text read_entry(struct text entry, uint64_t *key)
{
    struct text value = {0};
    struct wire wire = {.rest = entry};
    *key = 0;
    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number == ENTRY_KEY)
            *key = number_of(field.value);
        else if (field.number == ENTRY_VALUE)
            value = field.value;
    }
    return value;
}

struct error *jfr_labels_read(struct arena *arena, struct text message, struct jfr_labels *labels)
{
    *labels = (struct jfr_labels){0};
    struct wire wire = {.rest = message};
    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number > SNAPSHOT_STRINGS || field.type != WIRE_BYTES)
            continue;
        uint64_t id;
        struct text value = read_entry(field.value, &id);
        struct map *map = field.number == SNAPSHOT_CONTEXTS ? &labels->contexts : &labels->strings;
        if (!map_put(arena, map, map_key(id, 0), (uint32_t)labels->values.count) ||
            !vector_push(arena, &labels->values, value))
            return arena_error(arena);
    }
    return wire.broken ? error_new(ERROR_INVALID, "the labels are no LabelsSnapshot") : NULL;
}

static struct text find(const struct jfr_labels *labels, const struct map *map, uint64_t id)
{
    uint32_t index = map_get(map, map_key(id, 0));
    return index == MAP_ABSENT ? (struct text){0} : labels->values.items[index];
}

struct text jfr_labels_string(const struct jfr_labels *labels, uint64_t id)
{
    return find(labels, &labels->strings, id);
}

struct text jfr_labels_of(const struct jfr_labels *labels, uint64_t context)
{
    return find(labels, &labels->contexts, context);
}

bool jfr_labels_next(const struct jfr_labels *labels, struct text *rest, struct label *label)
{
    struct wire wire = {.rest = *rest};
    struct text entry;
    if (!wire_next_of(&wire, CONTEXT_LABELS, &entry))
        return false;
    *rest = wire.rest;
    uint64_t key, value = number_of(read_entry(entry, &key));
    *label = (struct label){jfr_labels_string(labels, key), jfr_labels_string(labels, value)};
    return true;
}
