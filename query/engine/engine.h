/* The query engine: a selection (options.h) in, a result (results.h, export.h) out. Every interface
 * asks it, and it reads through a source (source.h). docs/queries.md says what the results mean.
 *
 *     SCOPED(arena_deinit) struct arena arena = {.budget = budget};
 *     struct query query = {.engine = engine, .arena = &arena};
 *     struct query_options options = query_options_default();
 *     struct top top;
 *     if ((err = query_options_set(&arena, &options, "select", text)) ||
 *         (err = query_top(&query, &options, &top)))
 *         return err;
 */
#pragma once

#include "base/temporary/spool.h"
#include "query/source/query.h"
#include "storage/dismissals.h"

struct source;
struct sqlite3;

/* Reads the store at `path`, which is opened at the first query. Between queries the engine keeps
 * stacks and names, in at most a third of `budget`: give it the one that the queries' arenas use.
 * Any number of threads may query it at once. */
MUST_CHECK struct error *engine_open(const char *path, struct budget *budget,
                                     struct engine **engine);
/* The same through a connection that the caller owns, for one thread at a time. */
MUST_CHECK struct error *engine_borrow(struct sqlite3 *connection, struct budget *budget,
                                       struct engine **engine);
/* The same for any source. The engine owns it, also on failure. */
MUST_CHECK struct error *engine_create(struct source *source, struct budget *budget,
                                       struct engine **engine);
/* For a source that is no file: the store whose dismissals count, if it exists. `path` must last.
 */
void engine_set_store(struct engine *engine, const char *path);
/* Into the query's arena. No session may be open. */
MUST_CHECK struct error *engine_read_dismissals(const struct query *query,
                                                dismissal_vector *dismissals);
/* False for the engine of a fleet. */
bool engine_reads_file(const struct engine *engine);
/* No query may be running. Accepts NULL. */
void engine_destroy(struct engine *engine);
/* For `SCOPED(engine_release) struct engine *engine = NULL`. */
void engine_release(struct engine **engine);

/* For what a query has no memory for. */
struct spool_options engine_spool_options(const struct engine *engine);

/* Frees the caches and connections that no query has used for `idle` nanoseconds. */
void engine_trim(struct engine *engine, int64_t idle);

/* Closes the idle connections, and keeps the caches. */
void engine_disconnect(struct engine *engine);
