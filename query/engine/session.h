/* One call of the engine: a connection and a cache that it has to itself, and its working
 * memory. Only results outlive it.
 *
 *     SCOPED(session_end) struct session session;
 *     if ((err = session_begin(&session, query)))
 *         return err;
 */
#pragma once

#include "query/engine/cache.h"
#include "query/engine/engine.h"

struct session {
    const struct query *query;
    struct arena arena;
    struct source_connection *source;
    struct source_state state;
    struct cache *cache;
    struct query_context *context;
};

/* session_end must follow, also on failure. */
MUST_CHECK struct error *session_begin(struct session *session, const struct query *query);
void session_end(struct session *session);

/* Lets go of the source's snapshot, once all is read or while a client is waited for. */
void session_pause(struct session *session);
/* Takes a new one. */
MUST_CHECK struct error *session_resume(struct session *session);

/* The memory to plan with: the query's share of the budget, or a fixed amount without one. */
size_t session_capacity(const struct session *session);
/* How many of `wanted` bytes can be counted on. If they are not free, gives up what is cached for
 * other queries. */
size_t session_room(struct session *session, size_t wanted);
/* For one of `count` spools that are filled together. */
struct spool_options session_spool_options(const struct session *session, size_t count);

/* A new arena like the session's, for memory that can go sooner. */
static inline struct arena session_arena(const struct session *session)
{
    return (struct arena){session->arena.budget, .huge_pages = true};
}

/* Copies into the results' arena. False on failure. */
MUST_CHECK static inline bool session_keep(struct session *session, struct text text,
                                           struct text *kept)
{
    return (*kept = text.size ? text_copy(session->query->arena, text) : TEXT("")).data;
}

/* Why an allocation in the working memory or the results' arena failed. */
MUST_CHECK struct error *session_error(const struct session *session);
