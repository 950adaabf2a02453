/* Attributes as matchers and groups see them: flat, as text, and with the derived names. */
#pragma once

#include "model/batch.h"
#include "query/selection/options.h"

/* The attributes of a sample, or those of a resource, a scope and a profile together. */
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

/* The value of `key` for a sample, by the rules in matchers.h. `sample` may be NULL. */
struct text label_value(const struct label_level *series, const struct label_level *sample,
                        struct text key);

/* Whether an attribute of a sample, under `sample_key`, could change the value of `key`. */
bool label_depends_on(struct text key, struct text sample_key);

/* Merges two sorted lists. Where both have a key, `inner` wins. */
MUST_CHECK struct error *labels_merge(struct arena *arena, struct labels outer, struct labels inner,
                                      struct labels *merged);
