/* Turns sums by stack into batches of samples, for merge.c. */
#pragma once

#include "query/stacks/frame_filter.h"
#include "query/stacks/stack_sums.h"

/* One sample type of the result. */
struct merged_column {
    int64_t divisor;
    struct rounding rounding;
};

struct merged_source {
    struct session *session;
    struct frame_filter *filter; /* for `hide` */
    /* Stack first. A sum's group is its attribute set's number times the count of columns, plus its
     * column. */
    struct stack_sums_reader *reader;
    const struct numbering *sets;
    VECTOR(struct merged_column) columns;
    sum_vector pending; /* read, but in no batch yet */
};

static inline bool merged_source_is_done(const struct merged_source *source)
{
    return source->reader->is_done && !source->pending.count;
}

/* Gives the next samples to a batch that has a profile for each column: about `room` bytes of them,
 * and all those of one stack together. */
MUST_CHECK struct error *merged_batch_fill(struct merged_source *source, size_t room,
                                           struct batch *batch);
