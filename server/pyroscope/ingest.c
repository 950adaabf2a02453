#include "server/pyroscope/ingest.h"

#include "base/units.h"
#include "proto/compression/compression.h"
#include "proto/protobuf/message.h"
#include "proto/schema/pyroscope.pb-c.h"
#include "server/pyroscope/multipart.h"
#include "server/pyroscope/spelling.h"
#include "server/pyroscope/upload.h"

/* Folded stacks say what they count by the end of the application's name. The first is the default.
 * Those with a `clock` are sampled at a rate. */
static const struct folded_type {
    const char *suffix, *sample_type, *sample_unit, *name, *clock;
} folded_types[] = {
    {".cpu", "samples", "count", .clock = "cpu"},
    {".itimer", "samples", "count", .clock = "cpu"},
    {".wall", "samples", "count", .clock = "wall"},
    {".alloc_objects", "alloc_objects", "count", .name = "memory"},
    {".alloc_space", "alloc_space", "bytes", .name = "memory"},
    {".alloc_in_new_tlab_objects", "alloc_in_new_tlab_objects", "count", .name = "memory"},
    {".alloc_in_new_tlab_bytes", "alloc_in_new_tlab_bytes", "bytes", .name = "memory"},
    {".alloc_outside_tlab_objects", "alloc_outside_tlab_objects", "count", .name = "memory"},
    {".alloc_outside_tlab_bytes", "alloc_outside_tlab_bytes", "bytes", .name = "memory"},
    {".inuse_objects", "inuse_objects", "count", .name = "memory"},
    {".inuse_space", "inuse_space", "bytes", .name = "memory"},
    {".live", "live", "count", .name = "memory"},
    {".goroutines", "goroutines", "count", .name = "goroutine"},
    {".mutex_count", "contentions", "count", .name = "mutex"},
    {".mutex_duration", "delay", "nanoseconds", .name = "mutex"},
    {".block_count", "contentions", "count", .name = "block"},
    {".block_duration", "delay", "nanoseconds", .name = "block"},
    {".lock_count", "contentions", "count", .name = "block"},
    {".lock_duration", "delay", "nanoseconds", .name = "block"},
    {".exceptions", "exceptions", "count", .name = "exceptions"},
};

static struct error *read_times(const struct ingest_call *call, struct upload *upload)
{
    struct error *err;
    struct text from = call->from, until = call->until;
    int64_t now = clock_unix(), start = 0, end = 0;
    if ((from.size && (err = error_wrap(spelled_time(from, now, &start), "from"))) ||
        (until.size && (err = error_wrap(spelled_time(until, now, &end), "until"))))
        return err;
    if (start < 0 || end < 0 || (end && start > end))
        return error_new(ERROR_INVALID, "from must be after 1970, and not after until");
    upload->time = start ? start : end;
    upload->duration = start && end ? end - start : 0;
    return NULL;
}

/* `labels` is what follows the brace in the name. */
static struct error *read_labels(const struct ingest_call *call, struct text application,
                                 struct text labels, struct upload *upload)
{
    struct error *err;
    if (labels.size ? !text_ends_with(labels, "}") : text_ends_with(call->name, "{"))
        return error_new(ERROR_INVALID, "name lacks its closing brace: write app{key=value,...}");
    if ((err = upload_add_label(upload, TEXT("pyroscope_spy"), call->spy_name)))
        return err;

    struct text service = {0};
    for (labels.size -= labels.size > 0; text_trim(labels).size;) {
        struct text value = text_cut(&labels, ',');
        bool is_pair = value.size && memchr(value.data, '=', value.size);
        struct text key = text_trim(text_cut(&value, '='));
        if (!is_pair)
            return error_new(ERROR_INVALID, "the label '%.*s' in name is not key=value",
                             TEXT_ARGS(text_truncate(key, 64)));
        if (text_is(key, "service_name") || text_is(key, "service.name"))
            service = text_trim(value);
        if ((err = upload_add_label(upload, key, text_trim(value))))
            return err;
    }
    if (!application.size && !service.size)
        return error_new(ERROR_INVALID, "the parameter name is needed, as in name=app{key=value}");
    if (text_equal(service, application))
        return NULL;
    return upload_add_label(upload, service.size ? TEXT("app_name") : TEXT("service_name"),
                            application);
}

/* Go's mutex and block profiles have the same types: only these display names tell them apart. */
static struct error *read_type_config(struct text json, struct upload *upload)
{
    static const struct field_rule rules[] = {
        {.name = "display_name", .form = BYTES_TEXT, .old_name = "display-name"},
        {0},
    };
    static const char *const names[] = {"mutex", "block", "goroutines"};
    Pyroscope__SampleTypeConfig *config;
    struct error *err = message_read_json(
        upload->batch->arena, &pyroscope__sample_type_config__descriptor, rules, json, &config);
    if (err)
        return error_wrap(err, "sample_type_config");

    const Pyroscope__SampleTypeSettings *types[] = {config->contentions, config->delay,
                                                    config->goroutine};
    for (size_t type = 0; type < ARRAY_SIZE(types); type++)
        for (size_t i = 0; types[type] && i < ARRAY_SIZE(names); i++)
            if (text_starts_with(text_of_bytes(types[type]->display_name), names[i]))
                upload->name = text_of(names[i]);
    return NULL;
}

/* Replaces the body with its part `profile`. */
static struct error *read_form(const struct ingest_call *call, struct text *body,
                               struct upload *upload)
{
    struct error *err;
    struct text type = call->form_type;
    struct text jfr, previous, config;
    if ((err = multipart_find(type, *body, "jfr", &jfr)) ||
        (err = multipart_find(type, *body, "prev_profile", &previous)) ||
        (err = multipart_find(type, *body, "sample_type_config", &config)) ||
        (err = multipart_find(type, *body, "profile", body)))
        return err;
    if (jfr.data)
        return upload_refuse_jfr();
    if (previous.size)
        return error_new(ERROR_INVALID, "this SDK sends cumulative profiles (prev_profile), which "
                                        "would be counted many times; upgrade it");
    if (!body->data)
        return error_new(ERROR_INVALID, "the form has no part named profile");
    return config.size ? read_type_config(config, upload) : NULL;
}

/* Takes the type's suffix off `application`. */
static struct error *read_folded_type(const struct ingest_call *call, struct text *application,
                                      struct upload *upload, struct origin *origin)
{
    const struct folded_type *type = folded_types;
    for (size_t i = 0; i < ARRAY_SIZE(folded_types); i++) {
        if (text_ends_with(*application, folded_types[i].suffix)) {
            type = &folded_types[i];
            application->size -= strlen(type->suffix);
            break;
        }
    }
    upload->name = text_of(type->name);
    origin->sample_type = text_of(type->sample_type);
    origin->sample_unit = text_of(type->sample_unit);
    if (!type->clock)
        return NULL;

    struct text units = call->units, spelled = call->sample_rate;
    if (units.size && !text_is(units, "samples"))
        return error_new(ERROR_INVALID,
                         "%.*s are no samples of time; end the name with a type, as in "
                         "app.alloc_space or app.inuse_objects",
                         TEXT_ARGS(text_truncate(units, 64)));
    int64_t rate = 100;
    struct error *err = spelled.size ? parse_integer(spelled, &rate) : NULL;
    if (!err && (rate < 1 || rate > SECOND))
        err = error_new(ERROR_INVALID, "it must be from 1 to 1000000000 a second");
    if (err)
        return error_wrap(err, "sampleRate");
    origin->period = SECOND / rate;
    origin->period_type = text_of(type->clock);
    return NULL;
}

struct error *ingest_decode(const struct ingest_call *call, struct text body, size_t limit,
                            struct batch *batch)
{
    struct error *err;
    struct text format = call->format;
    bool is_form = call->form_type.size;
    bool is_pprof = text_is(format, "pprof") ||
                    (!format.size && (is_form || compression_by_magic(body) == COMPRESSION_GZIP));
    bool is_lines = text_is(format, "lines");
    batch->revision = is_pprof ? REVISION_PPROF : REVISION_FOLDED;
    if (text_is(format, "jfr"))
        return upload_refuse_jfr();
    if (format.size && !is_pprof && !is_lines && !text_is(format, "folded") &&
        !text_is(format, "collapsed") && !text_is(format, "groups"))
        return error_new(ERROR_INVALID, "the format %.*s is not read; send pprof, folded or lines",
                         TEXT_ARGS(text_truncate(format, 64)));

    struct upload upload = {.batch = batch};
    struct origin type = {0};
    struct text labels = call->name;
    struct text application = text_trim(text_cut(&labels, '{'));
    size_t inflated = 0;
    if ((!is_pprof && (err = read_folded_type(call, &application, &upload, &type))) ||
        (err = read_labels(call, application, labels, &upload)) ||
        (err = read_times(call, &upload)) || (is_form && (err = read_form(call, &body, &upload))))
        return err;
    if (is_pprof)
        return upload_pprof(&upload, body, limit, &inflated);
    return text_trim(body).size ? upload_folded(&upload, body, !is_lines, &type) : NULL;
}
