/* What a profile's values mean. One table of sample types decides it for ingest, the views, the
 * query engine, ClickHouse and the Pyroscope API. docs/queries.md has the rules in words. */
#pragma once

#include "model/batch.h"

/* Profile attributes by which a sender or a decoder states what the table cannot know. */
#define ATTRIBUTE_PREFIX "profstore."
#define ATTRIBUTE_TEMPORALITY ATTRIBUTE_PREFIX "temporality" /* a temporality_name */
#define ATTRIBUTE_LOCK ATTRIBUTE_PREFIX "lock"               /* a lock_side_name */
/* If "true", a cumulative dump counts nothing unless its process has an earlier one. */
#define ATTRIBUTE_BASELINE ATTRIBUTE_PREFIX "baseline"
/* If "true", it gives way to any sibling: it is the lesser of two samplers of one recording. */
#define ATTRIBUTE_SECONDARY ATTRIBUTE_PREFIX "secondary"
/* The name that a profile was given in Pyroscope's API, where nothing is cumulative. */
#define ATTRIBUTE_PYROSCOPE_NAME "__name__"

enum kind {
    KIND_OTHER,
    KIND_CPU,
    KIND_WALL,
    KIND_OFF_CPU,
    KIND_LOCK,
    KIND_ALLOC,
    KIND_INUSE,
    KIND_COUNT,
};

enum temporality {
    TEMPORALITY_DELTA,      /* what happened during the profile */
    TEMPORALITY_SNAPSHOT,   /* a state at its time */
    TEMPORALITY_CUMULATIVE, /* sent as all that has happened so far, and read as its increase */
    TEMPORALITY_COUNT,
};

/* Go times one wait twice: the mutex profile blames the unlocker, and the block one the waiter. */
enum lock_side {
    LOCK_SIDE_NONE,
    LOCK_SIDE_MUTEX,
    LOCK_SIDE_BLOCK,
    LOCK_SIDE_COUNT,
};

/* Of siblings, those of the highest rank count. The store keeps these numbers. */
enum rank {
    RANK_SECONDARY_COUNT = 1,
    RANK_SECONDARY_AMOUNT = 2,
    RANK_COUNT = 3,
    RANK_AMOUNT = 4, /* time or bytes */
};

/* What a profile's duration and samples add to its meaning. Profiles that differ in these bits
 * belong to different series, so that a series has one meaning. The store keeps these numbers. */
enum variant {
    VARIANT_DUMP = 1,       /* cumulative */
    VARIANT_DIFFERENCE = 2, /* of two snapshots */
    VARIANT_MUTEX = 4,
    VARIANT_BLOCK = 8,
};

/* "cpu", "snapshot", "mutex" and so on. */
const char *kind_name(enum kind kind);
const char *temporality_name(enum temporality temporality);
const char *lock_side_name(enum lock_side side);
/* The reverse. For another name: KIND_OTHER, TEMPORALITY_COUNT and LOCK_SIDE_NONE. */
enum kind kind_named(struct text name);
enum temporality temporality_named(struct text name);
enum lock_side lock_side_named(struct text name);

/* What one of a unit is. Both are 0 unless it is a unit of time or of memory. */
struct unit {
    int64_t nanoseconds, bytes;
};

struct unit unit_named(struct text name);

/* The meaning of a series. */
struct measure {
    int64_t nanoseconds; /* the time that a value of 1 stands for, or 0 if that is unknown */
    int64_t bytes;       /* likewise */
    enum kind kind : 8;
    enum temporality temporality : 8;
    enum lock_side lock_side : 8;
    enum rank rank : 8;
    /* It is Go's block profile, which is not added to the mutex profile of its process. */
    bool yields_to_mutex;
    bool first_is_baseline; /* ATTRIBUTE_BASELINE */
    /* Nothing says that it is a delta, so profiles that share a start and grow are cumulative. */
    bool may_accumulate;
};

/* Reads nothing of the profile but what its series has, which includes `variant`. */
struct measure measure_of(const struct batch *batch, const struct profile *profile);

/* What a count has in common with its time or bytes: "alloc" for `alloc_objects` and `alloc_space`.
 * Empty for a type of no kind. */
struct text measurement_of(const struct batch *batch, const struct profile *profile);

/* The bits of enum variant for a whole profile. Of its samples, it reads only the first. */
unsigned variant_of(const struct batch *batch, const struct profile *profile);
/* False if variant_of is 0 for every profile of this one's series. */
bool has_variants(const struct batch *batch, const struct profile *profile);

/* What the table says of a sample type by its name alone. */
enum kind type_kind(struct text name);
bool type_is_snapshot(struct text name);
bool type_is_go_lock(struct text name);
