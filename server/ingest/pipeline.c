/* A submission moves through these lists: inbox, waiting, (a worker), prepared, the writer's turn,
 * finished. Only the first and the last are shared between threads. */
#include "server/ingest/pipeline.h"

#include "base/log.h"
#include "base/units.h"
#include "server/ingest/activity.h"
#include "server/runtime/limits.h"

#include <pthread.h>
#include <stdlib.h>
#include <uv.h>

/* Senders give up after 5 s, so a request that would wait longer than this is refused. */
#define LONGEST_WAIT (2 * SECOND)
#define MOST_WAITING 1024
#define MOST_IN_A_COMMIT 256

struct task {
    struct list link;
    struct error *(*run)(struct store *store, void *context);
    void *context;
    struct error *error;
    uv_sem_t done;
};

struct worker {
    uv_work_t work;
    struct pipeline *pipeline;
    struct submission *submission; /* NULL while it is idle */
};

/* What the writer does in one go, in this order. */
struct turn {
    uv_work_t work;
    struct list submissions;
    struct task *task;
    bool upkeep, more_upkeep;
};

struct pipeline {
    const char *path;
    struct limits *limits;
    struct activity *activity;
    uv_loop_t *loop;
    uv_async_t wake;
    struct store *store;

    pthread_mutex_t lock; /* guards this block */
    struct list inbox, tasks, finished;
    struct pipeline_stats stats;
    struct duty_health summarizing;

    _Atomic int64_t waiting_since; /* the arrival of the first in `waiting`, or 0 */
    atomic_size_t waiting_count, in_progress;

    /* The loop's. */
    struct list waiting, prepared;
    size_t prepared_count, prepared_size, prepared_limit;
    bool running_alone, writing, upkeep_begun, upkeep_due, closed;

    /* The writer's during a turn, and the loop's between turns. */
    struct turn turn;
    struct log_limit upkeep_log, reader_log;

    size_t worker_count;
    struct worker workers[];
};

void submission_deinit(struct submission *submission)
{
    error_destroy(submission->write.error);
    submission->write.error = NULL;
    arena_deinit(&submission->arena);
}

static void finish(struct pipeline *pipeline, struct submission *submission)
{
    activity_record(pipeline->activity, submission);
    submission->done(submission);
}

static struct error *prepare(struct submission *submission, size_t limit)
{
    struct error *err;
    struct arena *arena = &submission->arena;
    struct text plain;
    if ((err = compression_inflate(arena, submission->delivery.compression,
                                   submission->delivery.bytes, limit, &plain)) ||
        (err = submission->delivery.decode(submission->delivery.context, arena, plain, limit,
                                           &submission->batch)))
        return err;
    if (submission->delivery.releases_bytes && submission->delivery.compression != COMPRESSION_NONE)
        arena_release(arena, (void *)plain.data, plain.size);
    return store_prepare(&submission->batch, &submission->write);
}

static void work_on_submission(uv_work_t *work)
{
    struct worker *worker = CONTAINER_OF(work, struct worker, work);
    struct submission *submission = worker->submission;
    submission->write.error = prepare(submission, worker->pipeline->limits->max_request_size);
    if (submission->write.error)
        submission->batch = (struct batch){0};
}

static void dispatch(struct pipeline *pipeline);

static void after_submission(uv_work_t *work, int status)
{
    (void)status;
    struct worker *worker = CONTAINER_OF(work, struct worker, work);
    struct pipeline *pipeline = worker->pipeline;
    struct submission *submission = worker->submission;
    worker->submission = NULL;
    pipeline->running_alone = false;

    if (!submission->write.error && submission->batch.profiles.count) {
        list_append(&pipeline->prepared, &submission->link);
        pipeline->prepared_count++;
        pipeline->prepared_size += submission->arena.size;
    } else if (submission->write.error && submission->arena.failure == ARENA_BUDGET_IN_USE &&
               !submission->alone) {
        /* Two large requests could otherwise keep failing each other, however often retried. */
        submission_deinit(submission);
        submission->alone = true;
        list_prepend(&pipeline->waiting, &submission->link);
        pipeline->waiting_count++;
        pipeline->in_progress--;
    } else {
        pipeline->in_progress--;
        finish(pipeline, submission);
    }
    dispatch(pipeline);
}

static struct worker *worker_for(struct pipeline *pipeline, const struct submission *submission)
{
    if (pipeline->running_alone || (submission->alone && pipeline->in_progress) ||
        pipeline->prepared_size > pipeline->prepared_limit ||
        pipeline->prepared_count >= MOST_IN_A_COMMIT)
        return NULL;
    for (size_t i = 0; i < pipeline->worker_count; i++)
        if (!pipeline->workers[i].submission)
            return &pipeline->workers[i];
    return NULL;
}

static void start_workers(struct pipeline *pipeline)
{
    for (struct list *first; (first = list_first(&pipeline->waiting));) {
        struct submission *submission = CONTAINER_OF(first, struct submission, link);
        bool abandoned = submission->delivery.cancelled && *submission->delivery.cancelled;
        struct worker *worker = abandoned ? NULL : worker_for(pipeline, submission);
        if (!abandoned && !worker) {
            pipeline->waiting_since = submission->arrived;
            return;
        }
        list_remove(first);
        pipeline->waiting_count--;
        if (abandoned) {
            submission->write.error =
                error_new(ERROR_CANCELLED, "the sender stopped waiting before its turn came");
            finish(pipeline, submission);
            continue;
        }
        pipeline->in_progress++;
        pipeline->running_alone = submission->alone;
        worker->submission = submission;
        uv_queue_work(pipeline->loop, &worker->work, work_on_submission, after_submission);
    }
    pipeline->waiting_since = 0;
}

static void commit(struct pipeline *pipeline, struct list *submissions)
{
    struct store_write *writes[MOST_IN_A_COMMIT] = {0};
    size_t count = 0, failed = 0;
    for (struct list *at = list_first(submissions); at; at = list_next(submissions, at))
        writes[count++] = &CONTAINER_OF(at, struct submission, link)->write;
    store_write(pipeline->store, writes, count);
    for (size_t i = 0; i < count; i++)
        failed += writes[i]->error && writes[i]->error->code == ERROR_UNAVAILABLE;
    struct store_stats stats = store_stats(pipeline->store);

    /* The replies go out while the rest of the turn runs. */
    pthread_mutex_lock(&pipeline->lock);
    list_splice(&pipeline->finished, submissions);
    pipeline->stats.failing = failed == count;
    pipeline->stats.store.commits = stats.commits;
    pipeline->stats.store.paused = stats.paused;
    pthread_mutex_unlock(&pipeline->lock);
    uv_async_send(&pipeline->wake);
}

static void keep_up(struct pipeline *pipeline)
{
    struct error *err = store_maintain(pipeline->store, &pipeline->turn.more_upkeep);
    if (err)
        log_limited(&pipeline->upkeep_log, LOG_LEVEL_ERROR,
                    "upkeep failed, and will be retried: %s", err->message);
    error_destroy(err);
}

static void publish_stats(struct pipeline *pipeline, int64_t cpu)
{
    struct store_stats stats = store_stats(pipeline->store);
    pthread_mutex_lock(&pipeline->lock);
    struct store_stats before = pipeline->stats.store;
    pipeline->stats.store = stats;
    pipeline->stats.writer_cpu += cpu;
    pthread_mutex_unlock(&pipeline->lock);

    /* The store keeps to its own share. What it has not used yet is free for the others. */
    pipeline->limits->memory.used += stats.memory - before.memory;

    /* Once when it begins, and then every ten minutes. */
    int64_t period = 10 * MINUTE, lead = period - STUCK_READER_AFTER;
    if ((stats.wal_stuck_for + lead) / period > (before.wal_stuck_for + lead) / period)
        log_limited(&pipeline->reader_log, LOG_LEVEL_WARNING,
                    "a reader has kept one transaction open for %s, so the WAL cannot be emptied "
                    "and grows; close the program that is reading %s",
                    format_duration(stats.wal_stuck_for).text, pipeline->path);
}

static void take_turn(uv_work_t *work)
{
    struct pipeline *pipeline = CONTAINER_OF(work, struct pipeline, turn.work);
    struct turn *turn = &pipeline->turn;
    int64_t cpu = clock_thread();
    if (!list_is_empty(&turn->submissions))
        commit(pipeline, &turn->submissions);
    if (turn->task) {
        turn->task->error = turn->task->run(pipeline->store, turn->task->context);
        uv_sem_post(&turn->task->done);
    }
    if (turn->upkeep)
        keep_up(pipeline);
    publish_stats(pipeline, clock_thread() - cpu);
}

static void after_turn(uv_work_t *work, int status)
{
    (void)status;
    struct pipeline *pipeline = CONTAINER_OF(work, struct pipeline, turn.work);
    pipeline->writing = false;
    pipeline->upkeep_due |= pipeline->turn.more_upkeep;
    dispatch(pipeline);
}

static void start_writer(struct pipeline *pipeline)
{
    if (pipeline->writing || pipeline->closed)
        return;
    pthread_mutex_lock(&pipeline->lock);
    struct list *task = list_pop(&pipeline->tasks);
    pthread_mutex_unlock(&pipeline->lock);
    if (!task && !pipeline->prepared_count && !pipeline->upkeep_due)
        return;

    struct turn *turn = &pipeline->turn;
    *turn = (struct turn){.task = task ? CONTAINER_OF(task, struct task, link) : NULL,
                          .upkeep = pipeline->upkeep_begun};
    for (size_t i = 0; i < MOST_IN_A_COMMIT && pipeline->prepared_count; i++) {
        struct list *link = list_pop(&pipeline->prepared);
        pipeline->prepared_count--;
        pipeline->prepared_size -= CONTAINER_OF(link, struct submission, link)->arena.size;
        list_append(&turn->submissions, link);
    }
    pipeline->upkeep_due = false;
    pipeline->writing = true;
    uv_queue_work(pipeline->loop, &turn->work, take_turn, after_turn);
}

static void dispatch(struct pipeline *pipeline)
{
    start_writer(pipeline);
    start_workers(pipeline);
}

struct error *pipeline_check_room(struct pipeline *pipeline)
{
    int64_t since = pipeline->waiting_since;
    if (pipeline->waiting_count < MOST_WAITING &&
        !(since && clock_monotonic() - since > LONGEST_WAIT))
        return NULL;
    return server_is_overloaded();
}

static void on_wake(uv_async_t *wake)
{
    struct pipeline *pipeline = CONTAINER_OF(wake, struct pipeline, wake);
    struct list arrived = {0}, finished = {0};
    pthread_mutex_lock(&pipeline->lock);
    list_splice(&arrived, &pipeline->inbox);
    list_splice(&finished, &pipeline->finished);
    pthread_mutex_unlock(&pipeline->lock);

    for (struct list *link; (link = list_pop(&finished));) {
        pipeline->in_progress--;
        finish(pipeline, CONTAINER_OF(link, struct submission, link));
    }
    list_splice(&pipeline->waiting, &arrived);
    dispatch(pipeline);
}

void pipeline_submit(struct pipeline *pipeline, struct submission *submission,
                     void (*done)(struct submission *submission))
{
    submission->done = done;
    submission->arrived = clock_monotonic();
    /* Its own bytes are charged to the same budget, and will not go away if it waits. Past this
     * share, it is too large, and no retry will help. */
    struct budget *ingest = &pipeline->limits->ingest;
    size_t held = MIN(submission->delivery.bytes.size + ingest->limit / 32, ingest->limit);
    submission->share = (struct budget){.limit = ingest->limit - held, .parent = ingest};
    submission->arena.budget = &submission->share;
    pipeline->waiting_count++;
    pthread_mutex_lock(&pipeline->lock);
    list_append(&pipeline->inbox, &submission->link);
    pthread_mutex_unlock(&pipeline->lock);
    uv_async_send(&pipeline->wake);
}

static _Thread_local uint64_t calls_of_thread;

uint64_t pipeline_calls_of_thread(void)
{
    return calls_of_thread;
}

static void wake_waiter(struct submission *submission)
{
    uv_sem_post(submission->waiter);
}

struct error *pipeline_ingest(struct pipeline *pipeline, struct submission *submission)
{
    uv_sem_t done;
    uv_sem_init(submission->waiter = &done, 0);
    pipeline_submit(pipeline, submission, wake_waiter);
    uv_sem_wait(&done);
    uv_sem_destroy(&done);
    submission->waiter = NULL;
    calls_of_thread++;
    return submission->write.error ? error_copy(submission->write.error) : NULL;
}

struct error *pipeline_run(struct pipeline *pipeline,
                           struct error *(*task)(struct store *store, void *context), void *context)
{
    struct task queued = {.run = task, .context = context};
    uv_sem_init(&queued.done, 0);
    pthread_mutex_lock(&pipeline->lock);
    list_append(&pipeline->tasks, &queued.link);
    pthread_mutex_unlock(&pipeline->lock);
    uv_async_send(&pipeline->wake);
    uv_sem_wait(&queued.done);
    uv_sem_destroy(&queued.done);
    return queued.error;
}

struct error *pipeline_check_file(struct pipeline *pipeline)
{
    struct health health = pipeline_stats(pipeline).store.health;
    const char *loss = health.duties[HEALTH_OF_FILE].failure;
    return loss[0] ? error_new(ERROR_UNAVAILABLE, "%s", loss) : NULL;
}

void pipeline_note_summarizing(struct pipeline *pipeline, const struct error *err)
{
    pthread_mutex_lock(&pipeline->lock);
    pipeline->summarizing.name = "summaries";
    duty_health_set(&pipeline->summarizing, err);
    pthread_mutex_unlock(&pipeline->lock);
}

struct pipeline_stats pipeline_stats(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    struct pipeline_stats stats = pipeline->stats;
    struct duty_health *last = stats.store.health.duties;
    while (last->name)
        last++;
    *last = pipeline->summarizing;
    pthread_mutex_unlock(&pipeline->lock);
    stats.waiting = pipeline->waiting_count;
    stats.in_progress = pipeline->in_progress;
    return stats;
}

struct error *pipeline_create(struct pipeline_setup setup, uv_loop_t *loop,
                              struct pipeline **result)
{
    struct error *err;
    size_t memory = setup.limits->memory.limit, workers = setup.workers;
    int64_t history = options_integer(setup.options, OPTION_HISTORY);
    struct store_options options = {
        .path = options_text(setup.options, OPTION_DB),
        .memory = memory / 3,
        .retention = options_integer(setup.options, OPTION_RETENTION),
        .max_size = (uint64_t)options_integer(setup.options, OPTION_MAX_SIZE),
        .history = options_given(setup.options, OPTION_HISTORY) ? &history : NULL,
        .works_in_background = true,
    };
    struct pipeline *pipeline = calloc(1, sizeof(*pipeline) + workers * sizeof(struct worker));
    if (!pipeline)
        return error_no_memory();
    if ((err = store_open(&options, &pipeline->store))) {
        free(pipeline);
        return err;
    }
    pipeline->path = options.path;
    pipeline->limits = setup.limits;
    pipeline->activity = setup.activity;
    pipeline->loop = loop;
    pipeline->prepared_limit = memory / 16;
    pipeline->worker_count = workers;
    for (size_t i = 0; i < workers; i++)
        pipeline->workers[i].pipeline = pipeline;
    pipeline->stats.store = store_stats(pipeline->store);
    pipeline->stats.store.memory = 0; /* not charged to the budget yet */
    pthread_mutex_init(&pipeline->lock, NULL);
    uv_async_init(loop, &pipeline->wake, on_wake);
    *result = pipeline;
    return NULL;
}

void pipeline_tick(struct pipeline *pipeline)
{
    pipeline->upkeep_begun = pipeline->upkeep_due = true;
    dispatch(pipeline);
}

void pipeline_close(struct pipeline *pipeline)
{
    assert(!pipeline->waiting_count && !pipeline->in_progress);
    pipeline->closed = true;
    uv_close((uv_handle_t *)&pipeline->wake, NULL);
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    store_close(pipeline->store);
    pthread_mutex_destroy(&pipeline->lock);
    free(pipeline);
}
