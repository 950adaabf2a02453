/* Reads the values of one stored dump, and replaces them by its increases. */
#pragma once

#include "model/time/increase.h"
#include "storage/format/part.h"
#include "storage/write/amend.h"

struct dump_values {
    VECTOR(struct part) parts;
    /* For each observation, in the order of the parts: as sent, and as it now reads. */
    counter_vector sent;
    VECTOR(int64_t) current;
};

enum counter_keys {
    KEYS_WITH_TIMESTAMPS = 1,
    KEYS_BY_CONTENT = 2, /* rather than by id, which is much faster */
};

MUST_CHECK struct error *dump_values_read(struct amender *amender, struct arena *arena,
                                          uint64_t profile, unsigned keys,
                                          struct dump_values *dump);
/* `increases` has one for each observation. Afterwards, only `dump->sent` still holds. */
MUST_CHECK struct error *dump_values_write(struct amender *amender, struct arena *arena,
                                           const struct dump_values *dump,
                                           const int64_t *increases);
