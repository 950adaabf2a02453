/* Stores the names that were found for locations. */
#pragma once

#include "symbols/state.h"

struct target {
    uint64_t address; /* in the ELF file */
    uint64_t location;
};

typedef VECTOR(struct target) target_vector;

/* `targets` ascend by address, and `names` has a run for each distinct one. Adds to `*named`. */
MUST_CHECK struct error *record_names(struct symbolizer *symbolizer, const target_vector *targets,
                                      const struct address_names *names,
                                      enum symbol_quality quality, size_t *named);
