/* Pyroscope's profile types: `name:sample_type:sample_unit:period_type:period_unit`.
 *
 * Most stand for one stored type under the name that it was pushed with, or else its default name.
 * Those of CPU, wall and off-CPU time stand for a whole kind, however each profiler counts it. */
#pragma once

#include "model/measure.h"
#include "query/engine/results.h"

/* The labels that a profile has by its type. */
enum type_label {
    TYPE_WHOLE_ID,
    TYPE_NAME,
    TYPE_SAMPLE_TYPE,
    TYPE_SAMPLE_UNIT,
    TYPE_PERIOD_TYPE,
    TYPE_PERIOD_UNIT,
    TYPE_LABEL_COUNT,
};

extern const char *const type_label_names[TYPE_LABEL_COUNT];

/* TYPE_LABEL_COUNT if `name` is another label's. */
enum type_label type_label_find(struct text name);

struct type_id {
    struct text labels[TYPE_LABEL_COUNT];
    const char *kind; /* if it stands for a whole kind */
};

typedef VECTOR(struct type_id) type_id_vector;

/* The name of a type that came with none: "process_cpu", "memory" and so on. */
struct text type_default_name(const struct profile_type *type);

MUST_CHECK struct error *type_id_parse(struct arena *arena, struct text text, struct type_id *id);
/* Appends the one or two types that these profiles are listed under. */
MUST_CHECK struct error *type_id_list(struct arena *arena, const struct label_set *set,
                                      type_id_vector *ids);
/* Narrows a selection to the type. */
MUST_CHECK struct error *type_id_select(struct arena *arena, const struct type_id *id,
                                        struct selection *selection);
