/* What a Pyroscope request selects, in the engine's terms. Start with selector_init. */
#pragma once

#include "server/pyroscope/connect.h"
#include "server/pyroscope/type_id.h"

struct selector {
    struct arena *arena;
    struct query_options options;
    struct matchers of_type; /* on the labels of a type, which the engine does not know */
    struct type_id type;     /* after selector_set_type */
};

/* `start` and `end` are Unix milliseconds, and both are included. 0 is no bound. */
MUST_CHECK struct error *selector_init(struct selector *selector, struct arena *arena,
                                       int64_t start, int64_t end);
MUST_CHECK struct error *selector_add_matchers(struct selector *selector, struct text matchers);
/* Comes after the matchers. */
MUST_CHECK struct error *selector_set_type(struct selector *selector, struct text id);
/* Those three in turn. */
MUST_CHECK struct error *selector_init_typed(struct selector *selector, struct arena *arena,
                                             struct text id, struct text matchers, int64_t start,
                                             int64_t end);

/* Accepts NULL. */
MUST_CHECK struct error *selector_set_stacks(struct selector *selector,
                                             const Pyroscope__StackSelector *stacks);
/* Adds to `options.by` the keys of those labels that are not a type's. */
MUST_CHECK struct error *selector_group_by(struct selector *selector,
                                           const ProtobufCBinaryData *labels, size_t count);
/* The labels with these names of a group, which has `values` for `options.by`. NULL on failure. */
MUST_CHECK Pyroscope__LabelPair **selector_group_labels(const struct selector *selector,
                                                        const ProtobufCBinaryData *names,
                                                        size_t count, const struct text *values,
                                                        size_t *found);
/* A point lies at `start` plus a multiple of the step, and stands for the step that ends with its
 * own millisecond. This sets the step, the origin and the range to match. */
MUST_CHECK struct error *selector_set_step(struct selector *selector, int64_t start, int64_t end,
                                           double seconds);

/* Whether the two can be compared. */
MUST_CHECK struct error *selector_check_sides(const struct selector *left,
                                              const struct selector *right);
MUST_CHECK struct error *selector_accepts(const struct selector *selector, const struct type_id *id,
                                          bool *accepted);

/* Tells the groups of different queries apart, by their values. */
struct hash hash_texts(const struct text *texts, size_t count);

/* The key that the engine knows a label by. */
struct text label_key(struct text label);
