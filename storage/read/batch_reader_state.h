/* What the batch reader's files share. */
#pragma once

#include "storage/read/batch_reader.h"

struct loaded_stack {
    uint32_t base; /* an index among the loaded stacks, if `kept` is not 0 */
    uint32_t kept, own_count;
    uint32_t listed;        /* how many of its own batch_reader_expect_stacks has seen to */
    uint64_t unlinked_base; /* the base's id, until `base` is set */
    uint64_t *own; /* location ids; each becomes RESOLVED plus an index when it is first needed */
};

struct batch_reader {
    struct reader *reader;
    struct batch *batch;
    struct arena *arena;
    bool symbolized, omits_resources;
    u64_vector *omitted_functions; /* may be NULL */

    /* From ids to indices: in the batch, or else in the vectors below. */
    struct map indices[ENTRY_KINDS], stack_rows;
    VECTOR(struct indices) sets;
    VECTOR(struct series) series;
    VECTOR(struct loaded_stack) stacks;
    VECTOR(bool) is_symbolized;
    u32_vector frames;
    struct map links;

    /* Of the batch's last profile, and of its last sample if that began in an earlier part. */
    VECTOR(struct sample) samples;
    u64_vector long_values, long_times;
};
