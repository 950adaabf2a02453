/* The way into the store. Requests are inflated, decoded and prepared on workers, in parallel. One
 * writer then commits all that are waiting, and does upkeep and other tasks between commits.
 * The loop only hands out the work. */
#pragma once

#include "base/containers/list.h"
#include "proto/compression/compression.h"
#include "storage/store.h"

struct activity;
struct limits;
struct options;
struct pipeline;
struct uv_loop_s;

/* What a sender delivered, and how to read it. */
struct delivery {
    struct text bytes; /* must last until it is done */
    enum compression compression;
    /* On a worker, and perhaps twice if memory was short: makes `batch` in `arena`, from the
     * inflated bytes. `limit` is --max-request-size. The batch may point into `bytes`. */
    struct error *(*decode)(void *context, struct arena *arena, struct text bytes, size_t limit,
                            struct batch *batch);
    void *context;
    const char *transport; /* a literal, for the status and the metrics: "grpc", "pyroscope" */
    const char *peer;
    const atomic_bool *cancelled; /* may be NULL; if set before its turn, it is dropped */
    bool releases_bytes;          /* the batch does not point into them, so a copy can go early */
};

/* One request on its way in. */
struct submission {
    struct delivery delivery;

    /* The outcome, until submission_deinit. If there is no error, the profiles are on disk. */
    struct store_write write; /* `error`, `stored` and `duplicates` */
    struct batch batch;       /* `rejected`, `rejection` and `warning` */
    struct arena arena;

    /* The pipeline's own. */
    void (*done)(struct submission *submission);
    struct list link;
    struct budget share;
    void *waiter;
    int64_t arrived;
    bool alone;
};

static inline struct submission submission_of(struct delivery delivery)
{
    return (struct submission){.delivery = delivery};
}

/* Frees the outcome, with its error. */
void submission_deinit(struct submission *submission);

/* Stores a request, and waits for the outcome; returns a copy of its error. Not on the loop.
 * It counts in the metrics, among the senders and, if refused, among the recent rejections. */
MUST_CHECK struct error *pipeline_ingest(struct pipeline *pipeline, struct submission *submission);
/* How often this thread has called that, which tells whether a handler's error has been counted. */
uint64_t pipeline_calls_of_thread(void);
/* As pipeline_ingest, but without waiting, from any thread. `done` runs once, on the loop. */
void pipeline_submit(struct pipeline *pipeline, struct submission *submission,
                     void (*done)(struct submission *submission));

/* Runs `task` on the writer's turn, between commits, and waits for it. Not on the loop.
 * Acknowledgements wait for it too: keep it to some tens of milliseconds, and call again for more.
 */
MUST_CHECK struct error *pipeline_run(struct pipeline *pipeline,
                                      struct error *(*task)(struct store *store, void *context),
                                      void *context);

/* ERROR_UNAVAILABLE while requests wait too long: a port then need not read another. */
MUST_CHECK struct error *pipeline_check_room(struct pipeline *pipeline);

/* ERROR_UNAVAILABLE, with the reason, if the store's file was removed or replaced. */
MUST_CHECK struct error *pipeline_check_file(struct pipeline *pipeline);

/* Shows the outcome of summarizing among the writer's duties, since with history retention waits
 * for it. `err` is NULL for a success. */
void pipeline_note_summarizing(struct pipeline *pipeline, const struct error *err);

/* A reader that holds the WAL back for this long is reported. */
#define STUCK_READER_AFTER (10 * SECOND)

struct pipeline_stats {
    struct store_stats store;
    size_t waiting;     /* requests that no worker has begun */
    size_t in_progress; /* from then until their commit */
    int64_t writer_cpu;
    bool failing; /* the last commit failed */
};

struct pipeline_stats pipeline_stats(struct pipeline *pipeline);

/* The rest is for the server's lifecycle, on the loop. */

struct pipeline_setup {
    const struct options *options;
    struct limits *limits;
    struct activity *activity;
    size_t workers; /* threads of libuv's pool that it uses, besides one for the writer */
};

/* Opens the store. */
MUST_CHECK struct error *pipeline_create(struct pipeline_setup setup, struct uv_loop_s *loop,
                                         struct pipeline **pipeline);
/* Asks for the store's upkeep. There is none before the first call. */
void pipeline_tick(struct pipeline *pipeline);
/* Once nothing can submit any more. The loop then ends when the writer has. */
void pipeline_close(struct pipeline *pipeline);
/* After the loop has ended. Closes the store. Accepts NULL. */
void pipeline_destroy(struct pipeline *pipeline);
