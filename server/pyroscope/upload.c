#include "server/pyroscope/upload.h"

#include "proto/compression/compression.h"
#include "proto/folded/folded.h"
#include "proto/jfr/jfr.h"
#include "proto/pprof/pprof.h"
#include "proto/speedscope/speedscope.h"
#include "server/pyroscope/spelling.h"
#include "server/pyroscope/type_id.h"

struct error *upload_add_label(struct upload *upload, struct text key, struct text value)
{
    struct arena *arena = upload->batch->arena;
    if (upload->resource.count == UPLOAD_MAX_LABELS)
        return error_new(ERROR_INVALID, "it has more than %d labels", UPLOAD_MAX_LABELS);
    if (!key.size || MAX(key.size, value.size) > UPLOAD_MAX_LABEL_SIZE)
        return error_new(ERROR_INVALID, "the label '%.*s' has no name, or is longer than %d bytes",
                         TEXT_ARGS(text_truncate(key, 64)), UPLOAD_MAX_LABEL_SIZE);
    /* An empty label counts as missing. Pyroscope itself no longer acts on __delta__. */
    if (!value.size || text_is(key, "__delta__"))
        return NULL;

    if (text_is(key, ATTRIBUTE_PYROSCOPE_NAME)) {
        size_t prefix = text_starts_with(value, "godeltaprof_") ? strlen("godeltaprof_") : 0;
        upload->name = (struct text){value.data + prefix, value.size - prefix};
        return NULL;
    }
    size_t size = link_id_size(key);
    char id[TRACE_ID_SIZE];
    struct text *field = size == TRACE_ID_SIZE ? &upload->link.trace_id : &upload->link.span_id;
    if (size && value.size == 2 * size && text_from_hex(value, id)) {
        *field = text_copy(arena, (struct text){id, size});
        return field->data ? NULL : arena_error(arena);
    }
    struct label label = {text_is(key, "service_name") ? TEXT("service.name") : key, value};
    return vector_push(arena, &upload->resource, label) ? NULL : arena_error(arena);
}

/* False on failure. */
static bool link_samples(const struct upload *upload, struct profile *profile)
{
    struct batch *batch = upload->batch;
    if (link_is_absent(&upload->link) || !profile->samples.count)
        return true;
    size_t size = profile->samples.count * sizeof(struct sample);
    struct sample *samples = arena_copy(batch->arena, profile->samples.items, size);
    if (!samples || !vector_push(batch->arena, &batch->links, upload->link))
        return false;
    profile->samples.items = samples;
    for (size_t i = 0; i < profile->samples.count; i++)
        if (link_is_absent(&batch->links.items[samples[i].link]))
            samples[i].link = (uint32_t)batch->links.count - 1;
    return true;
}

/* False on failure. */
static bool complete(const struct upload *upload, struct profile *profile, struct text name)
{
    struct batch *batch = upload->batch;
    profile->id = upload->id;
    /* Old senders give microseconds, which read as a day in 1970. */
    if (profile->time < 365 * DAY) {
        profile->time = upload->time;
        profile->duration = profile->duration ? profile->duration : (uint64_t)upload->duration;
    }
    if (name.size) {
        struct value value = value_of_string(text_copy(batch->arena, name));
        if (!value.text.data || !batch_append_attribute(batch, &profile->attributes,
                                                        TEXT(ATTRIBUTE_PYROSCOPE_NAME), value))
            return false;
    }
    return link_samples(upload, profile);
}

static struct text name_of(const struct upload *upload, const struct profile *profile)
{
    const struct batch *batch = upload->batch;
    struct profile_type type = {
        .sample_type = batch_string(batch, profile->sample_type.type),
        .period_type = batch_string(batch, profile->period_type.type),
    };
    /* A wall profile may carry CPU time too. */
    bool is_misnamed = text_is(upload->name, "wall") && text_is(type.sample_type, "cpu");
    return upload->name.size && !is_misnamed ? upload->name : type_default_name(&type);
}

static struct origin origin_of(const struct upload *upload, const struct origin *type)
{
    struct origin origin = *type;
    origin.resource = (struct labels){upload->resource.items, upload->resource.count};
    return origin;
}

/* Completes the profiles from index `first` on. Unless they have their names, each gets one. */
static struct error *complete_all(const struct upload *upload, size_t first, bool are_named)
{
    struct batch *batch = upload->batch;
    for (size_t i = first; i < batch->profiles.count; i++) {
        struct profile *profile = &batch->profiles.items[i];
        if (!complete(upload, profile, are_named ? TEXT("") : name_of(upload, profile)))
            return arena_error(batch->arena);
    }
    return NULL;
}

static struct error *inflate_any(struct arena *arena, struct text *data, size_t limit)
{
    return compression_inflate(arena, compression_by_magic(*data), *data, limit, data);
}

struct error *upload_pprof(const struct upload *upload, struct text data, size_t limit,
                           size_t *inflated)
{
    struct batch *batch = upload->batch;
    struct text plain;
    struct error *err =
        compression_inflate(batch->arena, compression_by_magic(data), data, limit, &plain);
    if (err || !plain.size)
        return err;
    if ((*inflated += plain.size) > limit)
        return request_too_large(limit, " once inflated");
    if (jfr_has_magic(plain))
        return error_new(ERROR_INVALID, "it is JFR, not pprof; send it to /ingest?format=jfr");
    if (compression_by_magic(plain) != COMPRESSION_NONE)
        return error_new(ERROR_INVALID, "the pprof is compressed twice");

    size_t first = batch->profiles.count;
    struct origin origin = {.resource = {upload->resource.items, upload->resource.count},
                            .ids_are_only_links = true};
    if ((err = pprof_decode(batch, plain, limit, &origin)))
        return err;
    if (plain.data != data.data)
        arena_release(batch->arena, (void *)plain.data, plain.size);
    return complete_all(upload, first, false);
}

struct error *upload_folded(const struct upload *upload, struct text text, bool counted,
                            const struct origin *type)
{
    struct batch *batch = upload->batch;
    struct origin origin = origin_of(upload, type);
    struct error *err = folded_decode(batch, text, counted, &origin);
    if (err)
        return error_wrap(err, "invalid folded stacks");
    return complete(upload, vector_last(&batch->profiles), upload->name)
               ? NULL
               : arena_error(batch->arena);
}

struct error *upload_jfr(const struct upload *upload, struct text data, struct text labels,
                         size_t limit, int64_t period)
{
    struct batch *batch = upload->batch;
    SCOPED(arena_deinit) struct arena scratch = {.budget = batch->arena->budget};
    struct error *err;
    if ((err = inflate_any(&scratch, &data, limit)) ||
        (err = inflate_any(&scratch, &labels, limit)))
        return err;
    size_t first = batch->profiles.count;
    struct origin origin = origin_of(upload, &(struct origin){0});
    struct builder builder;
    builder_init(&builder, batch, &origin, limit);
    err = jfr_read_upload(&builder, data, labels, period);
    return err ? err : complete_all(upload, first, true);
}

struct error *upload_speedscope(const struct upload *upload, struct text json, size_t limit,
                                const struct origin *type)
{
    struct batch *batch = upload->batch;
    SCOPED(arena_deinit) struct arena scratch = {.budget = batch->arena->budget};
    const struct json_node *root;
    struct error *err;
    if ((err = inflate_any(&scratch, &json, limit)) ||
        (err = json_read_document(&scratch, json, &root)))
        return err;
    if (!speedscope_is_file(root))
        return error_new(ERROR_INVALID, "a speedscope file has shared.frames and profiles");
    size_t first = batch->profiles.count;
    struct origin origin = origin_of(upload, type);
    origin.time = (uint64_t)upload->time;
    origin.duration = (uint64_t)upload->duration;
    struct builder builder;
    builder_init(&builder, batch, &origin, limit);
    err = speedscope_decode(&builder, root, "profile_name");
    return err ? err : complete_all(upload, first, false);
}
