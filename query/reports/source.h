/* A function's source text, with what each line costs. */
#pragma once

#include "query/engine/results.h"

struct source_line {
    int64_t number;   /* 0 for the samples whose frames have no line */
    struct text text; /* its `data` is NULL where that is unknown */
    int64_t self, total;
    struct text url; /* of the line in its repository; may be empty */
};

struct source_listing {
    struct summary summary;
    struct text file;
    VECTOR(struct source_line) lines; /* in order */
};

/* Reads function and raw_names. It takes one file at one revision, and says so if there are more.
 */
MUST_CHECK struct error *query_source(const struct query *query,
                                      const struct query_options *options,
                                      struct source_listing *listing);
