/* PROFILE_FORMAT_FUNCTIONS: each function's self and total, whatever a flame graph would prune. */
#pragma once

#include "server/pyroscope/read/selector.h"

/* Profiles Drilldown has two drafts of a diff's table. */
enum diff_table {
    DIFF_TABLE_JOINED, /* each row has both sides */
    DIFF_TABLE_PAIRED, /* a table for each side, with the same rows */
};

/* A `limit` below 1 is none. */
MUST_CHECK struct error *functions_reply(struct request *request, const struct selector *selector,
                                         int64_t limit);
MUST_CHECK struct error *functions_reply_diff(struct request *request, const struct selector *left,
                                              const struct selector *right, int64_t limit,
                                              enum diff_table shape);
