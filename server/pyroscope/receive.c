/* Push and /ingest. Their replies cannot refuse a part, so they store all or nothing. */
#include "server/ingest/pipeline.h"
#include "server/pyroscope/connect.h"
#include "server/pyroscope/handlers.h"
#include "server/pyroscope/ingest.h"
#include "server/pyroscope/spelling.h"
#include "server/pyroscope/upload.h"
#include "server/services/context.h"

static struct error *add_series(struct batch *batch, const Pyroscope__PushSeries *series,
                                size_t limit, size_t *inflated)
{
    struct error *err;
    struct upload upload = upload_into(batch);
    for (size_t i = 0; i < series->n_labels; i++)
        if ((err = upload_add_label(&upload, text_of_bytes(series->labels[i]->name),
                                    text_of_bytes(series->labels[i]->value))))
            return err;

    for (size_t i = 0; i < series->n_samples; i++) {
        const Pyroscope__PushSample *sample = series->samples[i];
        char *id = arena_alloc(batch->arena, PROFILE_ID_SIZE);
        if (!id)
            return arena_error(batch->arena);
        upload.id = (struct text){id, PROFILE_ID_SIZE};
        if (!spelled_id(text_of_bytes(sample->id), PROFILE_ID_SIZE, id) ||
            text_is_all_zero(upload.id))
            upload.id.size = 0;
        if ((err = upload_pprof(&upload, text_of_bytes(sample->raw_profile), limit, inflated)))
            return error_wrap(err, "samples[%zu]", i);
    }
    return NULL;
}

static struct error *decode_push(void *request, struct arena *arena, struct text body, size_t limit,
                                 struct batch *batch)
{
    struct error *err;
    Pyroscope__PushRequest *push;
    if ((err = batch_init(batch, arena)))
        return err;
    batch->revision = REVISION_PPROF;
    if ((err = connect_decode(request, arena, body, &pyroscope__push_request__descriptor, &push)))
        return err;
    size_t inflated = 0;
    for (size_t i = 0; i < push->n_series; i++)
        if ((err = add_series(batch, push->series[i], limit, &inflated)))
            return error_wrap(err, "series[%zu]", i);
    return NULL;
}

static struct error *decode_ingest(void *context, struct arena *arena, struct text body,
                                   size_t limit, struct batch *batch)
{
    const struct request *request = context;
    struct ingest_call call = {
        .name = text_trim(text_of(request_parameter(request, "name"))),
        .format = text_of(request_parameter(request, "format")),
        .from = text_of(request_parameter(request, "from")),
        .until = text_of(request_parameter(request, "until")),
        .sample_rate = text_of(request_parameter(request, "sampleRate")),
        .units = text_of(request_parameter(request, "units")),
        .aggregation = text_of(request_parameter(request, "aggregationType")),
        .spy_name = text_of(request_parameter(request, "spyName")),
    };
    if (request_has_type(request, "binary/octet-stream+trie"))
        call.format = TEXT("trie");
    if (request_has_type(request, "binary/octet-stream+tree"))
        call.format = TEXT("tree");
    if (request_has_type(request, "multipart/form-data"))
        call.form_type = text_of(request_header(request, "Content-Type"));
    struct error *err = batch_init(batch, arena);
    return err ? err : ingest_decode(&call, body, limit, batch);
}

/* Returns once the profiles are on disk. `delivery` has only its `decode` set. */
static struct error *store(struct request *request, struct delivery delivery)
{
    struct text encoding = text_of(request_header(request, "Content-Encoding"));
    struct error *err = compression_by_name(encoding, &delivery.compression);
    if (err)
        return err;
    delivery.bytes = request->body;
    delivery.context = request;
    delivery.transport = "pyroscope";
    delivery.peer = request->peer;
    delivery.cancelled = &request->cancelled;
    struct submission submission = submission_of(delivery);
    err = pipeline_ingest(request->server->pipeline, &submission);
    submission_deinit(&submission);
    return err;
}

struct error *pyroscope_push(struct request *request)
{
    struct error *err = store(request, (struct delivery){.decode = decode_push});
    return err ? err : connect_reply_empty(request);
}

struct error *pyroscope_ingest(struct request *request)
{
    struct error *err = store(request, (struct delivery){.decode = decode_ingest});
    if (!err)
        reply_begin(request, 200, NULL); /* the SDKs take no other status for success */
    return err;
}
