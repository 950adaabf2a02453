/* The way into the store. Requests are inflated, decoded and prepared on workers, in parallel. One
 * writer then commits all that are waiting, and does upkeep and other tasks between commits.
 * The loop only hands out the work. */
#pragma once

#include "base/list.h"
#include "proto/compression.h"
#include "storage/store.h"

struct pipeline;

/* One request on its way in. Set the first block, and zero the rest. */
struct submission {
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
    bool releases_bytes;          /* the batch does not point into them, so they can go early */

    /* The outcome, until submission_deinit. If there is no error, the profiles are on disk. */
    struct store_write write; /* `error`, `stored` and `duplicates` */
    struct batch batch;       /* `rejected`, `rejection` and `warning` */
    struct arena arena;

    /* The pipeline's own. */
    void (*done)(struct submission *submission);
    struct list link;
    int64_t arrived;
    bool alone;
};

/* Frees the outcome, with its error. */
void submission_deinit(struct submission *submission);

/* Stores a request, and waits for the outcome; returns a copy of its error. Not on the loop.
 * It counts in the metrics, among the senders and, if refused, among the recent rejections. */
MUST_CHECK struct error *pipeline_ingest(struct pipeline *pipeline, struct submission *submission);
/* The same without waiting, from any thread. `done` runs once, on the loop. */
void pipeline_submit(struct pipeline *pipeline, struct submission *submission,
                     void (*done)(struct submission *submission));

/* Runs `task` on the writer's turn, between commits, and waits for it. Not on the loop.
 * Acknowledgements wait for it too: keep it to some tens of milliseconds, and call again for more.
 */
MUST_CHECK struct error *pipeline_run(struct pipeline *pipeline,
                                      struct error *(*task)(struct store *store, void *context),
                                      void *context);
