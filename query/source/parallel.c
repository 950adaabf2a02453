#include "query/source/parallel.h"

#include <pthread.h>
#include <sched.h>

#define BUDGET_PER_THREAD (48 * MIB)

struct job {
    struct source_connection *connection;
    const struct query *query; /* the caller's */
    struct budget *budget;
    struct error *(*work)(void *, size_t, struct source_connection *);
    void *context;
    _Atomic(struct error *) failure;
};

struct share {
    struct job *job;
    size_t index;
    pthread_t thread;
    bool has_thread, has_run;
};

size_t parallel_threads(const struct source_connection *connection)
{
    cpu_set_t cores;
    if (!connection->methods->fork || connection->query->is_serial ||
        sched_getaffinity(0, sizeof(cores), &cores))
        return 1;
    size_t affordable = MAX(budget_capacity(connection->arena->budget) / BUDGET_PER_THREAD, 2);
    return MIN(MIN((size_t)CPU_COUNT(&cores), affordable), SOURCE_MAX_THREADS);
}

static void report(struct job *job, struct error *err)
{
    struct error *none = NULL;
    if (err && !atomic_compare_exchange_strong(&job->failure, &none, err))
        error_destroy(err);
}

static bool none_failed(void *context, const char *what, uint64_t count)
{
    (void)what, (void)count;
    return !((struct job *)context)->failure;
}

static bool none_failed_and_is_wanted(void *context, const char *what, uint64_t count)
{
    const struct query *query = ((struct job *)context)->query;
    return none_failed(context, what, count) &&
           (!query->proceed || query->proceed(query->context, what, count));
}

static void *run_forked(void *context)
{
    struct share *share = context;
    struct job *job = share->job;
    struct source_connection *fork = job->connection->methods->fork(job->connection, share->index);
    if (!fork)
        return NULL;
    SCOPED(arena_deinit) struct arena arena = {.budget = job->budget};
    struct query query = {.arena = &arena, .proceed = none_failed, .context = job};
    fork->query = &query;
    fork->arena = &arena;
    report(job, job->work(job->context, share->index, fork));
    share->has_run = true;
    return NULL;
}

struct error *parallel_run(struct source_connection *connection, size_t shares,
                           struct error *(*work)(void *, size_t, struct source_connection *),
                           void *context)
{
    assert(shares && shares <= SOURCE_MAX_THREADS);
    struct job job = {connection, connection->query, connection->arena->budget,
                      work,       context,           NULL};
    struct query query = *job.query;
    query.proceed = none_failed_and_is_wanted;
    query.context = &job;
    connection->query = &query;

    struct share all[SOURCE_MAX_THREADS];
    for (size_t i = 1; i < shares; i++) {
        all[i] = (struct share){&job, .index = i};
        all[i].has_thread = !pthread_create(&all[i].thread, NULL, run_forked, &all[i]);
    }
    report(&job, work(context, 0, connection));
    for (size_t i = 1; i < shares; i++) {
        if (all[i].has_thread)
            pthread_join(all[i].thread, NULL);
        if (!all[i].has_run && !job.failure)
            report(&job, work(context, i, connection));
    }
    connection->query = job.query;
    return job.failure;
}
