#include "server/runtime/thread_pool.h"

#include <pthread.h>

#define MOST_QUEUED 1024
#define MOST_THREADS 256
#define KEEP_IDLE_FOR (30 * SECOND)

void pool_init(struct pool *pool, const char *name, size_t limit)
{
    *pool = (struct pool){.name = name, .limit = limit};
    uv_mutex_init(&pool->lock);
    uv_cond_init(&pool->has_work);
    uv_cond_init(&pool->has_ended);
}

void pool_deinit(struct pool *pool)
{
    uv_mutex_lock(&pool->lock);
    pool->stopping = true;
    uv_cond_broadcast(&pool->has_work);
    while (pool->threads)
        uv_cond_wait(&pool->has_ended, &pool->lock);
    uv_mutex_unlock(&pool->lock);
    uv_cond_destroy(&pool->has_ended);
    uv_cond_destroy(&pool->has_work);
    uv_mutex_destroy(&pool->lock);
}

static size_t startable(const struct pool *pool)
{
    return pool->running < pool->limit ? MIN(pool->queued, pool->limit - pool->running) : 0;
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    pthread_setname_np(pthread_self(), pool->name);
    uv_mutex_lock(&pool->lock);
    for (bool timed_out = false; startable(pool) || !(pool->stopping || timed_out);) {
        if (!startable(pool)) {
            timed_out = uv_cond_timedwait(&pool->has_work, &pool->lock, KEEP_IDLE_FOR);
            continue;
        }
        struct job *job = CONTAINER_OF(list_pop(&pool->jobs), struct job, link);
        pool->queued--, pool->idle--, pool->running++;
        uv_mutex_unlock(&pool->lock);
        job->run(job);
        uv_mutex_lock(&pool->lock);
        pool->idle++, pool->running--;
        timed_out = false;
    }
    pool->idle--, pool->threads--;
    uv_cond_signal(&pool->has_ended);
    uv_mutex_unlock(&pool->lock);
    return NULL;
}

static void find_thread(struct pool *pool)
{
    pthread_t thread;
    if (startable(pool) > pool->idle && pool->threads < MOST_THREADS &&
        !pthread_create(&thread, NULL, work, pool)) {
        pthread_detach(thread);
        pool->idle++, pool->threads++;
    } else if (startable(pool)) {
        uv_cond_signal(&pool->has_work);
    }
}

struct error *pool_add(struct pool *pool, struct job *job)
{
    uv_mutex_lock(&pool->lock);
    list_append(&pool->jobs, &job->link);
    pool->queued++;
    find_thread(pool);
    bool refused = pool->queued > MOST_QUEUED || !pool->threads;
    if (refused) {
        list_remove(&job->link);
        pool->queued--;
    }
    uv_mutex_unlock(&pool->lock);
    return refused ? error_new(ERROR_UNAVAILABLE, "too many requests are waiting; try again")
                   : NULL;
}

bool pool_has_backlog(struct pool *pool)
{
    uv_mutex_lock(&pool->lock);
    bool has_backlog = pool->queued > startable(pool);
    uv_mutex_unlock(&pool->lock);
    return has_backlog;
}

void pool_step_aside(struct pool *pool)
{
    uv_mutex_lock(&pool->lock);
    pool->running--;
    find_thread(pool);
    uv_mutex_unlock(&pool->lock);
}

void pool_step_back(struct pool *pool)
{
    uv_mutex_lock(&pool->lock);
    pool->running++;
    uv_mutex_unlock(&pool->lock);
}
