/* Queries share nothing while they run. Each takes a query context, the one with the fullest cache
 * first, and puts it back for the next. */
#include "query/engine/session.h"
#include "query/estimate/file_source.h"
#include "storage/read/reader.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_IDLE_CONTEXTS 4
#define CAPACITY_WITHOUT_BUDGET GIB

struct query_context {
    struct budget budget; /* for its cache, and for the query that it serves */
    struct source_connection *source;
    struct cache cache;
    struct source_state state; /* what the cache reflects */
    bool reading;
    int64_t idle_since;
    struct query_context *next;
};

struct engine {
    struct source *source;
    struct budget *budget;
    pthread_mutex_t lock;
    struct query_context *idle; /* the largest cache first */
    /* Where dismissals are: in a file, or behind a connection. Both may be NULL. */
    const char *store;
    struct sqlite3 *borrowed;
};

struct error *engine_create(struct source *source, struct budget *budget, struct engine **engine)
{
    if (!(*engine = malloc(sizeof(**engine)))) {
        source->destroy(source);
        return error_no_memory();
    }
    **engine = (struct engine){source, budget, PTHREAD_MUTEX_INITIALIZER, .store = source->file};
    return NULL;
}

struct error *engine_open(const char *path, struct budget *budget, struct engine **engine)
{
    struct source *source;
    struct error *err = estimating_source_create(path, NULL, &source);
    return err ? err : engine_create(source, budget, engine);
}

struct error *engine_borrow(struct sqlite3 *connection, struct budget *budget,
                            struct engine **engine)
{
    struct source *source;
    struct error *err = estimating_source_create(NULL, connection, &source);
    if (!err && !(err = engine_create(source, budget, engine)) && *engine)
        (*engine)->borrowed = connection;
    return err;
}

void engine_set_store(struct engine *engine, const char *path)
{
    engine->store = path;
}

struct error *engine_read_dismissals(const struct query *query, dismissal_vector *dismissals)
{
    const struct engine *engine = query->engine;
    if (!engine->borrowed && (!engine->store || access(engine->store, F_OK)))
        return NULL;
    struct reader *reader;
    struct error *err = engine->borrowed ? reader_borrow(engine->borrowed, &reader)
                                         : reader_open(engine->store, &reader);
    if (err)
        return err;
    if (!(err = reader_begin(reader)))
        err = dismissals_load(reader_database(reader), query->arena, dismissals);
    reader_end(reader);
    reader_close(reader);
    return err;
}

static struct query_context *create_context(const struct engine *engine)
{
    struct query_context *context = calloc(1, sizeof(*context));
    /* The rest is for results, so that a query that is alone meets this limit first. */
    if (context)
        context->budget = (struct budget){budget_capacity(engine->budget) / 32 * 31, engine->budget,
                                          .is_one_job = true};
    return context;
}

static void destroy_contexts(struct query_context *first)
{
    for (struct query_context *next; first; first = next) {
        next = first->next;
        if (first->source)
            first->source->methods->close(first->source);
        cache_deinit(&first->cache);
        free(first);
    }
}

bool engine_reads_file(const struct engine *engine)
{
    return engine->source->file;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    destroy_contexts(engine->idle);
    engine->source->destroy(engine->source);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

void engine_release(struct engine **engine)
{
    engine_destroy(*engine);
}

/* With what its connection remembers, where there is a budget to tell. */
static size_t size_of(const struct query_context *context)
{
    return MAX(cache_size(&context->cache), context->budget.used);
}

/* Adds `returned`, which may be NULL, to the idle query contexts. Then destroys those that are past
 * the limits, or have been idle since before `oldest`. */
static void tidy(struct engine *engine, struct query_context *returned, int64_t oldest)
{
    struct query_context *unwanted = NULL, **link;
    size_t room = budget_capacity(engine->budget) / 3, kept = 0;
    /* Names are worth more than stacks, and take less. */
    for (size_t i = SOURCE_MAX_THREADS; returned && i-- && size_of(returned) > room;)
        stack_cache_deinit(&returned->cache.stacks[i]);
    pthread_mutex_lock(&engine->lock);
    if (returned) {
        size_t size = cache_size(&returned->cache);
        for (link = &engine->idle; *link && cache_size(&(*link)->cache) > size;)
            link = &(*link)->next;
        returned->next = *link;
        *link = returned;
    }
    for (link = &engine->idle; *link;) {
        struct query_context *context = *link;
        size_t size = size_of(context);
        if (size <= room && kept < MAX_IDLE_CONTEXTS && context->idle_since >= oldest) {
            room -= size;
            kept++;
            link = &context->next;
        } else {
            *link = context->next;
            context->next = unwanted;
            unwanted = context;
        }
    }
    pthread_mutex_unlock(&engine->lock);
    destroy_contexts(unwanted);
}

void engine_trim(struct engine *engine, int64_t idle)
{
    tidy(engine, NULL, clock_monotonic() - idle);
}

void engine_disconnect(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    for (struct query_context *context = engine->idle; context; context = context->next) {
        if (context->source)
            context->source->methods->close(context->source);
        context->source = NULL;
    }
    pthread_mutex_unlock(&engine->lock);
}

struct error *session_begin(struct session *session, const struct query *query)
{
    struct engine *engine = query->engine;
    *session = (struct session){.query = query, .arena = {.huge_pages = true}};

    pthread_mutex_lock(&engine->lock);
    struct query_context *context = engine->idle;
    if (context)
        engine->idle = context->next;
    pthread_mutex_unlock(&engine->lock);
    if (!context && !(context = create_context(engine)))
        return error_no_memory();
    session->arena.budget = engine->budget ? &context->budget : NULL;
    context->next = NULL;
    session->context = context;

    struct error *err;
    if (!context->source && (err = engine->source->connect(engine->source, &context->source)))
        return err;
    session->source = context->source;
    session->source->query = query;
    session->source->arena = &session->arena;
    if ((err = session_resume(session)))
        return err;

    struct cache *cache = &context->cache;
    if (!cache->arena.size || context->state.identity != session->state.identity ||
        context->state.symbols != session->state.symbols) {
        cache_deinit(cache);
        context->state = session->state;
        if ((err = cache_init(cache, session->arena.budget)))
            return err;
    }
    session->cache = cache;
    return NULL;
}

struct error *session_resume(struct session *session)
{
    session->state = (struct source_state){0};
    session->context->reading = true;
    return session->source->methods->begin(session->source, &session->state);
}

void session_pause(struct session *session)
{
    if (session->context->reading)
        session->source->methods->end(session->source);
    session->context->reading = false;
}

/* An id without an entry may be deleted from the store before the next query comes to load it. */
static bool is_reusable(const struct cache *cache)
{
    return cache && !cache->incomplete && !cache->arena.failure &&
           cache->series.count == cache->series_ids.ids.count &&
           cache->sets.count == cache->set_ids.ids.count;
}

void session_end(struct session *session)
{
    struct query_context *context = session->context;
    if (!context)
        return;
    session_pause(session);
    arena_deinit(&session->arena);
    context->idle_since = clock_monotonic();
    if (is_reusable(session->cache))
        tidy(session->query->engine, context, INT64_MIN);
    else
        destroy_contexts(context);
    session->context = NULL;
}

size_t session_capacity(const struct session *session)
{
    return session->arena.budget ? budget_capacity(session->arena.budget) : CAPACITY_WITHOUT_BUDGET;
}

size_t session_room(struct session *session, size_t wanted)
{
    if (budget_available(session->arena.budget) / 4 * 3 < wanted)
        tidy(session->query->engine, NULL, INT64_MAX);
    return MIN(wanted, budget_available(session->arena.budget) / 4 * 3);
}

struct spool_options engine_spool_options(const struct engine *engine)
{
    size_t capacity = engine->budget ? budget_capacity(engine->budget) : CAPACITY_WITHOUT_BUDGET;
    return (struct spool_options){engine->budget, capacity / 32, engine->source->file};
}

struct spool_options session_spool_options(const struct session *session, size_t count)
{
    struct spool_options options = engine_spool_options(session->query->engine);
    options.budget = session->arena.budget;
    options.memory /= count;
    return options;
}

struct error *session_error(const struct session *session)
{
    return arena_error(session->arena.failure ? &session->arena : session->query->arena);
}
