/* The repository and revision that profiles say their code was built from. */
#pragma once

#include "query/engine/results.h"

/* Either text may be empty. */
struct repository {
    struct text url, revision;
    bool has_others; /* the function was also seen in another revision */
};

/* Finds the revision in which the function costs most. If there are several, it narrows the
 * selection of `options` to that one. */
MUST_CHECK struct error *repository_choose(const struct query *query, struct text function,
                                           struct query_options *options,
                                           struct repository *repository);

/* An https link to a line of a frame's `file`, or empty if that cannot be told. `path` is where the
 * file lies in a checkout, if that is known. False on failure. */
MUST_CHECK bool repository_link(struct arena *arena, const struct repository *repository,
                                struct text file, struct text path, int64_t line, struct text *url);
