/* Threads for jobs that may block. They start as they are needed, and end when they are not. */
#pragma once

#include "base/containers/list.h"
#include "base/error.h"

#include <uv.h>

struct job {
    struct list link;
    void (*run)(struct job *job);
};

struct pool {
    const char *name;
    size_t limit; /* of jobs that run at once; the others wait in turn */

    uv_mutex_t lock;
    uv_cond_t has_work, has_ended;
    struct list jobs;
    size_t queued, running, threads, idle;
    bool stopping;
};

void pool_init(struct pool *pool, const char *name, size_t limit);
/* Waits for every job, and for the threads. */
void pool_deinit(struct pool *pool);

/* ERROR_UNAVAILABLE if too many wait already. */
MUST_CHECK struct error *pool_add(struct pool *pool, struct job *job);
bool pool_has_backlog(struct pool *pool);
/* A job calls these around a wait for its client, during which it does not count as running. */
void pool_step_aside(struct pool *pool);
void pool_step_back(struct pool *pool);
