/* Builds whatever summaries are due, one piece of work at a time. It reads through a connection of
 * its own, and takes the writer's turn only to store a finished piece. One thread uses it. */
#pragma once

#include "query/source/query.h"
#include "storage/store.h"

typedef struct error *store_task_fn(struct store *store, void *context);

struct summarizer_options {
    const char *path;
    struct budget *budget; /* may be NULL */
    uint64_t max_size;     /* of the store, or 0 */
    bool expires;          /* retention or a size limit is set */
    /* Leaves the few samples that a query reads quickly anyway, even if their hour is over. */
    bool only_large_backlogs;

    /* Runs a task on the writer's turn, and waits for it. */
    struct error *(*run)(void *context, store_task_fn *task, void *task_context);
    /* As in struct query. */
    bool (*proceed)(void *context, const char *what, uint64_t count);
    void *context;
};

struct summarizer;

MUST_CHECK struct error *summarizer_create(const struct summarizer_options *options,
                                           struct summarizer **summarizer);
/* Accepts NULL. */
void summarizer_destroy(struct summarizer *summarizer);

/* Call it every second or so, and again at once if it sets `*worked`. `handover` is from
 * store_stats. */
MUST_CHECK struct error *summarizer_step(struct summarizer *summarizer,
                                         struct store_handover handover, bool *worked);
