/* Attributes as matchers and groups see them: flat, as text, and with the derived names. */
#pragma once

#include "model/batch.h"
#include "query/selection/options.h"

/* The attributes of a resource, of a sample, or of a scope and a profile together. */
struct label_level {
    struct labels labels;
    struct text executable, thread;
    struct text service_name; /* only of a series */
};

/* Merges `count` lists, the outermost first, into mended copies. */
MUST_CHECK struct error *label_level_init(struct arena *arena, const struct batch *batch,
                                          const struct indices *lists, size_t count,
                                          struct label_level *level);

/* The value of exactly this key, or NULL. */
const struct text *labels_find(struct labels labels, struct text key);
/* The value of the first key that has this as its other spelling, or NULL. */
const struct text *labels_find_spelled(struct labels labels, struct text key);

/* The value of `key` for a sample, by the rules in matchers.h. `resource` and `sample` may be NULL.
 */
struct text label_value(const struct label_level *resource, const struct label_level *series,
                        const struct label_level *sample, struct text key);

/* Merges two sorted lists. Where both have a key, `inner` wins. */
MUST_CHECK struct error *labels_merge(struct arena *arena, struct labels outer, struct labels inner,
                                      struct labels *merged);
