/* The keys of attributes, as matchers and groups name them. A key has a second spelling, with an
 * underscore for each character that is no ASCII letter or digit. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

/* Keys that are worked out, rather than sent. The SQL views have the same columns. */
#define KEY_SERVICE_NAME "service_name"
#define KEY_PROCESS_NAME "process_name"

/* Its `data` is NULL on failure. */
MUST_CHECK struct text key_with_underscores(struct arena *arena, struct text key);
/* Whether `spelling` is that form of `key`. */
bool key_has_spelling(struct text key, struct text spelling);

#define KEY_SPELLING_BITS 48

/* A hash of that form of a mended key, so the same for both spellings. Never 0. The store keeps
 * these. */
int64_t key_spelling_hash(struct text key);

/* The keys of the attributes that can give a key its value, in either spelling. */
struct key_sources {
    struct text items[4];
    size_t count;
    size_t overriding; /* the first so many; the rest count only where no executable is named */
};

struct key_sources key_sources_of(struct text key);

/* A matcher, as an index sees it. */
struct key_condition {
    struct text key;
    bool holds_if_absent;
    /* If it is not empty, all other values fare as a missing one does. */
    struct text only_value;
    struct error *(*test)(const struct key_condition *, struct text value, bool *holds);
};

struct key_conditions {
    const struct key_condition *const *items; /* all must hold */
    size_t count;
};

#define VALUE_HASH_BITS 14

/* Of a value as text. The store keeps these. */
unsigned value_hash(struct text value);

/* The values whose hashes have `index` as their low `bits` bits. Zeroed is all. */
struct value_partition {
    unsigned bits, index;
};

static inline bool partition_has(struct value_partition partition, unsigned hash)
{
    return (hash & ((1U << partition.bits) - 1)) == partition.index;
}

/* A key whose attributes are wanted. */
struct wanted_key {
    struct text key;
    struct value_partition values; /* all others are alike to whoever asks */
};

typedef VECTOR(struct wanted_key) wanted_key_vector;

enum projection_kind {
    PROJECT_VALUES, /* those whose keys are in the list, in either spelling */
    PROJECT_KEYS,   /* those, and the keys of the others */
    PROJECT_ALL,
};

/* Which attributes of a set matter. */
struct projection {
    enum projection_kind kind;
    wanted_key_vector keys;
};
