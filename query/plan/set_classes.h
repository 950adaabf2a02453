/* Sorts attribute sets into classes that fare alike under a plan's matchers, and agree on its keys.
 * Only the first set of a class is kept, so memory follows the values that matter. */
#pragma once

#include "query/plan/plan.h"

struct set_classes_options {
    uint64_t matchers;       /* a bit for each that counts */
    const text_vector *keys; /* may be NULL */
    enum projection_kind kind;
    /* Of this one of the keys, only the values in the partition need be told apart. */
    struct text partitioned_key;
    struct value_partition partition;
};

struct set_classes {
    struct plan *plan;
    struct set_classes_options options;
    struct projection projection;
    struct arena scratch;
    struct map by_signature;

    /* These two are in the session's arena, and outlast the rest. */
    struct set_aliases *aliases;
    VECTOR(const struct label_level *) levels; /* of each class */
};

/* set_classes_deinit must follow, also on failure. */
MUST_CHECK struct error *set_classes_init(struct set_classes *classes, struct plan *plan,
                                          struct set_classes_options options);
/* May be called again. */
void set_classes_deinit(struct set_classes *classes);

/* Gives a class to each of these sets that has none. It leaves `ids` in no useful state. */
MUST_CHECK struct error *set_classes_add(struct set_classes *classes, u64_vector *ids);

/* Of a set that was added. */
static inline const struct label_level *set_classes_level(const struct set_classes *classes,
                                                          uint64_t set)
{
    return classes->levels.items[set_aliases_class(classes->aliases, set)];
}
