/* A batch of profiles in memory: what every decoder makes, and every encoder and the store take.
 *
 * It has OTLP's shape. Entries refer to each other by index into the batch's tables, and every such
 * index is valid: decoders check them. No dictionary table is empty, but index 0 means nothing
 * special, since senders put real data there; an entry is absent when its content is empty. Tables
 * may hold duplicate and unused entries. All memory is the arena's, or outlives it. */
#pragma once

#include "base/containers/map.h"
#include "base/vector.h"
#include "model/value.h"

/* Decoders reject a profile that is past these, since the store's layout relies on them. */
#define BATCH_MAX_ID_SIZE 256         /* bytes of a profile, trace or span id */
#define BATCH_MAX_INLINED_LINES 65536 /* lines of one location */

/* The profile attribute that holds comments, as an array of strings. */
#define PPROF_COMMENT "pprof.profile.comment"
/* The scope attribute that lists a pprof's sample types, as an array of integers. */
#define PPROF_SAMPLE_TYPE_ORDER "pprof.scope.sample_type_order"

/* How the batch arrived. The store keeps these numbers. */
enum revision {
    REVISION_1_10 = 0, /* and later */
    REVISION_1_9 = 1,
    REVISION_1_8 = 2,
    REVISION_PPROF = 3,
    REVISION_FOLDED = 4,
    REVISION_JFR = 5,
    REVISION_PERF = 6,
    REVISION_V8 = 7,
    REVISION_SPEEDSCOPE = 8,
    REVISION_COUNT,
};

struct indices {
    const uint32_t *items;
    size_t count;
};

struct attribute {
    uint32_t key, unit; /* strings */
    struct value value;
};

struct mapping {
    uint64_t memory_start, memory_limit, file_offset;
    uint32_t filename; /* string */
    struct indices attributes;
};

struct function {
    uint32_t name, system_name, filename; /* strings */
    int64_t start_line;
};

struct line {
    uint32_t function;
    int64_t line, column;
};

struct location {
    uint32_t mapping;
    uint64_t address;
    struct {
        const struct line *items; /* the innermost first; all but the last were inlined */
        size_t count;
    } lines;
    struct indices attributes;
};

struct stack {
    struct indices locations; /* the leaf first */
};

/* Absent if both ids are empty or all zero. */
struct link {
    struct text trace_id, span_id;
};

struct resource {
    struct indices attributes;
    uint32_t dropped_attributes;
    struct text schema_url;
    struct text entity_refs; /* an encoded Resource message with that field alone */
};

struct scope {
    struct text name, version, schema_url;
    struct indices attributes;
    uint32_t dropped_attributes;
};

struct sample {
    uint32_t stack, link;
    struct indices attributes;
    size_t observations;        /* at least 1 */
    const int64_t *values;      /* one for each observation, or NULL: each counts 1 */
    const uint64_t *timestamps; /* one for each observation, or NULL; never both NULL */
};

struct value_kind {
    uint32_t type, unit; /* strings */
};

struct profile {
    uint32_t resource, scope;
    struct value_kind sample_type, period_type;
    int64_t period;
    uint64_t time, duration; /* a time of 0 was not sent */
    struct text id;          /* empty if absent or all zero */
    struct indices attributes;
    uint32_t dropped_attributes;
    unsigned variant; /* derived, not sent: enum variant, which digest_profiles sets */
    struct text payload_format, payload;
    struct {
        const struct sample *items;
        size_t count;
    } samples;
};

struct batch {
    struct arena *arena;
    enum revision revision;

    VECTOR(struct text) strings;
    VECTOR(struct attribute) attributes;
    VECTOR(struct mapping) mappings;
    VECTOR(struct function) functions;
    VECTOR(struct location) locations;
    VECTOR(struct stack) stacks;
    VECTOR(struct link) links;
    VECTOR(struct resource) resources;
    VECTOR(struct scope) scopes;
    VECTOR(struct profile) profiles;

    /* For the sender: how many profiles were left out and why the first was, and the first oddity
     * that was kept as sent. The texts are NULL if there is nothing to say. */
    size_t rejected;
    const char *rejection, *warning;

    struct map interned; /* for batch_intern */
};

/* Starts a batch for code to fill: each table but `profiles` has an empty entry at index 0. */
MUST_CHECK struct error *batch_init(struct batch *batch, struct arena *arena);

/* The index of a string that this function added before, or else of a new copy. The empty string is
 * 0, unless a sender put another there. False on failure. */
MUST_CHECK bool batch_intern(struct batch *batch, struct text text, uint32_t *index);
/* Appends an attribute with no unit. `value` is not copied. False on failure. */
MUST_CHECK bool batch_add_attribute(struct batch *batch, struct text key, struct value value,
                                    uint32_t *index);
/* The same, and replaces `*attributes` by a copy that ends with the new one. */
MUST_CHECK bool batch_append_attribute(struct batch *batch, struct indices *attributes,
                                       struct text key, struct value value);
/* Replaces `*attributes` by a copy without this key, if they have it. False on failure. */
MUST_CHECK bool batch_remove_attribute(struct batch *batch, struct indices *attributes,
                                       const char *key);

/* The value of the last of `attributes` with this key, or NULL. */
const struct value *batch_find(const struct batch *batch, struct indices attributes,
                               const char *key);
/* The same for a string; empty if there is none. */
struct text batch_find_string(const struct batch *batch, struct indices attributes,
                              const char *key);

/* Sets `warning`, unless there is one. */
PRINTF_LIKE(2) void batch_warn(struct batch *batch, const char *format, ...);

static inline struct text batch_string(const struct batch *batch, uint32_t index)
{
    return batch->strings.items[index];
}

bool link_is_absent(const struct link *link);
/* The bytes of the trace id (16) or span id (8) that a label with this key spells, or else 0. */
size_t link_id_size(struct text key);
/* Saturates. */
int64_t sample_sum(const struct sample *sample);
/* "1.10", "pprof" and so on. */
const char *revision_name(enum revision revision);
