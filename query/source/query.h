/* Who asks, where the results go, and how long work learns that it is no longer wanted. */
#pragma once

#include "query/selection/regex.h"
#include "symbols/source/finder.h"

struct engine;
struct verdicts;

/* It may serve several calls in turn. */
struct query {
    struct engine *engine;
    struct arena *arena; /* holds the results; working memory is charged to the engine's budget */

    /* May be NULL. Called often, on the caller's thread, with what is being read ("samples",
     * "stacks") and how many so far. Returning false ends the query with ERROR_CANCELLED. */
    bool (*proceed)(void *context, const char *what, uint64_t count);
    void *context;

    struct source_finder source_finder; /* of source text */
    struct verdicts *verdicts;          /* may be NULL: what earlier searches for findings found */
    bool is_serial;                     /* it starts no further threads */
};

/* Calls `proceed`. */
MUST_CHECK struct error *query_progress(const struct query *query, const char *what,
                                        uint64_t count);

/* Lets `proceed` stop a regular expression. */
static inline struct regex_watch query_watch(const struct query *query)
{
    return (struct regex_watch){query->proceed, query->context};
}
