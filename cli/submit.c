#include "cli/submit.h"

#include "base/units.h"
#include "cli/command.h"
#include "control/otlp_http.h"
#include "proto/otlp/otlp.h"
#include "query/summarize/summarizer.h"
#include "storage/summary/backlog.h"
#include "symbols/symbolizer.h"

struct error *submitter_open(struct submitter *submitter, const struct options *options)
{
    struct error *err = client_open_writer(options, true, &submitter->client, &submitter->store);
    if (err || submitter->client)
        return err;
    submitter->path = options_text(options, OPTION_DB);
    struct symbolizer_host host = {.options = options,
                                   .path = submitter->path,
                                   .stopping = &interrupted,
                                   .writer = submitter->store};
    return symbolizer_create(&host, &submitter->symbolizer);
}

/* What is stored is safe whether or not upkeep succeeds, and the next writer carries on with it. */
static bool keep_up(struct store *store)
{
    bool more = false;
    struct error *err = store_maintain(store, &more);
    more = more && !err;
    error_destroy(err);
    return more;
}

static struct error *run_here(void *store, store_task_fn *task, void *context)
{
    return task(store, context);
}

static bool proceed(void *context, const char *what, uint64_t count)
{
    (void)context, (void)what, (void)count;
    progress("building summaries");
    return !interrupted;
}

/* After a large import, so that --estimate needs no server. One would do the same. */
static struct error *summarize(const struct submitter *submitter)
{
    struct summarizer_options options = {.path = submitter->path,
                                         .only_large_backlogs = true,
                                         .run = run_here,
                                         .proceed = proceed,
                                         .context = submitter->store};
    struct summarizer *summarizer;
    struct error *err = summarizer_create(&options, &summarizer);
    for (bool worked = true; !err && worked && !interrupted;)
        err = summarizer_step(summarizer, (struct store_handover){0}, &worked);
    summarizer_destroy(summarizer);
    return err;
}

void submitter_close(struct submitter *submitter)
{
    struct error *err = submitter->symbolizer ? symbolizer_catch_up(submitter->symbolizer) : NULL;
    if (err && !interrupted)
        note("some native frames are not named yet: %s", err->message);
    error_destroy(err);
    symbolizer_destroy(submitter->symbolizer);
    if (submitter->samples >= CHUNK_SAMPLES && (err = summarize(submitter))) {
        if (!interrupted)
            note("some summaries are not built yet: %s", err->message);
        error_destroy(err);
    }
    while (submitter->store && !interrupted && keep_up(submitter->store))
        continue;
    client_close(submitter->client);
    store_close(submitter->store);
    *submitter = (struct submitter){0};
}

static struct error *write_to_store(struct store *store, struct batch *batch,
                                    struct submit_outcome *outcome)
{
    struct error *err;
    struct store_write write = {0};
    if ((err = store_prepare(batch, &write)))
        return err;
    store_write(store, (struct store_write *[]){&write}, 1);
    keep_up(store);
    outcome->stored = write.stored;
    outcome->duplicates = write.duplicates;
    outcome->message = batch->warning;
    return write.error;
}

static void read_count(void *context, struct text name, struct text value)
{
    struct submit_outcome *outcome = context;
    size_t *count = text_is_caseless(name, STORED_HEADER)       ? &outcome->stored
                    : text_is_caseless(name, DUPLICATES_HEADER) ? &outcome->duplicates
                                                                : NULL;
    int64_t number = 0;
    if (count) {
        error_destroy(parse_integer(value, &number));
        *count = (size_t)number;
    }
}

static struct error *send_to_server(struct client *client, struct batch *batch,
                                    struct submit_outcome *outcome)
{
    struct error *err;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer response = {.arena = &arena};
    struct sink sink = sink_to_buffer(&response);
    char revision[64];
    snprintf(revision, sizeof(revision), REVISION_HEADER ": %s", revision_name(batch->revision));
    struct client_call call = {
        .path = OTLP_HTTP_PATH,
        .headers = (const char *[]){revision, NULL},
        .post = true,
        .content_type = "application/x-protobuf",
        .retry = true,
        .reply = &sink,
        .on_header = read_count,
        .context = outcome,
    };
    if (!(err = otlp_encode(&arena, OTLP_PROTOBUF, batch, &call.body)))
        err = client_call(client, &call);
    error_destroy(sink_finish(&sink)); /* the call has reported it */
    return err ? err
               : otlp_decode_response(batch->arena, (struct text){response.data, response.size},
                                      &outcome->rejected, &outcome->message);
}

struct error *submitter_send(struct submitter *submitter, struct batch *batch,
                             struct submit_outcome *outcome)
{
    struct error *err = NULL;
    *outcome = (struct submit_outcome){0};
    if (batch->profiles.count)
        err = submitter->client ? send_to_server(submitter->client, batch, outcome)
                                : write_to_store(submitter->store, batch, outcome);
    for (size_t i = 0; submitter->store && i < batch->profiles.count; i++)
        submitter->samples += batch->profiles.items[i].samples.count;
    if (batch->rejected)
        outcome->message = batch->rejection;
    else if (!outcome->message)
        outcome->message = batch->warning;
    outcome->rejected += batch->rejected;
    return err;
}
