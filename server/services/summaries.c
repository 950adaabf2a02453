/* Builds summaries in the background. */
#include "query/summarize/summarizer.h"
#include "server/ingest/pipeline.h"
#include "server/services/service.h"

#include <stdlib.h>

#define USUAL_DELAY (500 * MILLISECOND)
/* Near the size limit, senders wait until the oldest samples are in history. */
#define DELAY_AT_SIZE_LIMIT (50 * MILLISECOND)
#define DELAY_AFTER_FAILURE (5 * SECOND)
/* The summarizer passes over what has failed for a minute, and so seems to succeed meanwhile. */
#define FAILURE_SHOWN_FOR (2 * MINUTE)

struct summaries {
    struct summarizer *summarizer; /* made once the store's upgrade is over */
    int64_t failing_until;
};

static struct error *start(struct server *server, void **state)
{
    (void)server;
    return (*state = calloc(1, sizeof(struct summaries))) ? NULL : error_no_memory();
}

static struct error *run_on_writer(void *server, store_task_fn *task, void *context)
{
    return pipeline_run(((struct server *)server)->pipeline, task, context);
}

static bool proceed(void *server, const char *what, uint64_t count)
{
    (void)what, (void)count;
    return !((struct server *)server)->stopping;
}

static struct error *create(struct server *server, struct summarizer **summarizer)
{
    uint64_t max_size = (uint64_t)options_integer(server->options, OPTION_MAX_SIZE);
    struct summarizer_options options = {
        .path = server->path,
        .budget = server->background_budget,
        .max_size = max_size,
        .expires = max_size || options_integer(server->options, OPTION_RETENTION),
        .run = run_on_writer,
        .proceed = proceed,
        .context = server,
    };
    return summarizer_create(&options, summarizer);
}

static struct error *run(struct server *server, void *state, int64_t *delay)
{
    struct summaries *summaries = state;
    struct store_stats stats = pipeline_stats(server->pipeline).store;
    if (stats.health.is_upgrading)
        return NULL;
    bool worked = false;
    struct error *err = summaries->summarizer ? NULL : create(server, &summaries->summarizer);
    if (!err)
        err = summarizer_step(summaries->summarizer, stats.handover, &worked);
    bool is_lasting = err && err->code != ERROR_UNAVAILABLE && err->code != ERROR_CANCELLED;
    if (is_lasting)
        summaries->failing_until = clock_monotonic() + FAILURE_SHOWN_FOR;
    if (is_lasting || clock_monotonic() > summaries->failing_until)
        pipeline_note_summarizing(server->pipeline, is_lasting ? err : NULL);
    if (err)
        *delay = err->code == ERROR_UNAVAILABLE ? SECOND : DELAY_AFTER_FAILURE;
    else if (worked)
        *delay = 0;
    else if (stats.handover.is_near)
        *delay = DELAY_AT_SIZE_LIMIT;
    return err;
}

static void stop(void *state)
{
    summarizer_destroy(((struct summaries *)state)->summarizer);
    free(state);
}

const struct service summaries_service = {
    .name = "summaries", .start = start, .run = run, .interval = USUAL_DELAY, .stop = stop};
