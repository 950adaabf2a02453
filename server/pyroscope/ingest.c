#include "server/pyroscope/ingest.h"

#include "base/units.h"
#include "proto/compression/compression.h"
#include "proto/folded/folded.h"
#include "proto/jfr/jfr.h"
#include "proto/protobuf/message.h"
#include "proto/schema/pyroscope.pb-c.h"
#include "server/pyroscope/multipart.h"
#include "server/pyroscope/spelling.h"
#include "server/pyroscope/upload.h"

#define DEFAULT_SAMPLE_RATE 100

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

/* Replaces the body with its part `profile`, or `jfr`, which decides the format. */
static struct error *read_form(const struct ingest_call *call, struct text *body,
                               struct text *jfr_labels, struct upload *upload)
{
    struct error *err;
    struct text type = call->form_type;
    struct text jfr, previous, config;
    if ((err = multipart_find(type, *body, "jfr", &jfr)) ||
        (err = multipart_find(type, *body, "labels", jfr_labels)) ||
        (err = multipart_find(type, *body, "prev_profile", &previous)) ||
        (err = multipart_find(type, *body, "sample_type_config", &config)) ||
        (err = multipart_find(type, *body, "profile", body)))
        return err;
    if (jfr.data) {
        *body = jfr;
        upload->batch->revision = REVISION_JFR;
        return NULL;
    }
    if (previous.size)
        return error_new(ERROR_INVALID, "this SDK sends cumulative profiles (prev_profile), which "
                                        "would be counted many times; upgrade it");
    if (!body->data)
        return error_new(ERROR_INVALID, "the form has no part named profile or jfr");
    return config.size ? read_type_config(config, upload) : NULL;
}

/* Takes the type's suffix off `name`. NULL if it has none. */
static const struct folded_type *cut_suffix(struct text *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(folded_types); i++) {
        if (text_ends_with(*name, folded_types[i].suffix)) {
            name->size -= strlen(folded_types[i].suffix);
            return &folded_types[i];
        }
    }
    return NULL;
}

/* For a name with no suffix. Memory in use is averaged, and allocations are summed. */
static const struct folded_type *type_by_units(const struct ingest_call *call)
{
    static const char *const suffixes[][3] = {
        {"bytes", "sum", ".alloc_space"},
        {"bytes", "average", ".inuse_space"},
        {"objects", "sum", ".alloc_objects"},
        {"objects", "average", ".inuse_objects"},
        {"goroutines", NULL, ".goroutines"},
        {"lock_samples", NULL, ".lock_count"},
        {"lock_nanoseconds", NULL, ".lock_duration"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        struct text suffix = text_of(suffixes[i][2]);
        if (text_is(call->units, suffixes[i][0]) &&
            (!suffixes[i][1] || text_is(call->aggregation, suffixes[i][1])))
            return cut_suffix(&suffix);
    }
    return folded_types;
}

/* As in Pyroscope, a rate that is no rate is the default one. */
static int64_t period_of(const struct ingest_call *call)
{
    double rate;
    struct error *err = parse_number(call->sample_rate, &rate);
    rate = err || rate < 1e-3 ? DEFAULT_SAMPLE_RATE : MIN(rate, SECOND);
    error_destroy(err);
    return (int64_t)(SECOND / rate);
}

static struct error *read_type(const struct ingest_call *call, const struct folded_type *type,
                               struct upload *upload, struct origin *origin)
{
    upload->name = text_of(type->name);
    origin->sample_type = text_of(type->sample_type);
    origin->sample_unit = text_of(type->sample_unit);
    if (!type->clock)
        return NULL;
    origin->period = period_of(call);
    origin->period_type = text_of(type->clock);
    if (upload->batch->revision != REVISION_FOLDED || !call->units.size ||
        text_is(call->units, "samples"))
        return NULL;
    return error_new(ERROR_INVALID,
                     "%.*s are no samples of time; end the name with a type, as in "
                     "app.alloc_space or app.inuse_objects",
                     TEXT_ARGS(text_truncate(call->units, 64)));
}

static struct error *choose_format(const struct ingest_call *call, struct text body,
                                   enum revision *revision)
{
    static const struct {
        const char *name;
        enum revision revision;
    } formats[] = {{"pprof", REVISION_PPROF},
                   {"jfr", REVISION_JFR},
                   {"speedscope", REVISION_SPEEDSCOPE},
                   {"folded", REVISION_FOLDED},
                   {"collapsed", REVISION_FOLDED},
                   {"groups", REVISION_FOLDED},
                   {"lines", REVISION_FOLDED},
                   {"tree", REVISION_FOLDED},
                   {"trie", REVISION_FOLDED}};
    *revision = REVISION_FOLDED;
    if (call->form_type.size || compression_by_magic(body) == COMPRESSION_GZIP)
        *revision = REVISION_PPROF;
    else if (jfr_has_magic(body))
        *revision = REVISION_JFR;
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (text_is(call->format, formats[i].name)) {
            *revision = formats[i].revision;
            return NULL;
        }
    }
    if (!call->format.size)
        return NULL;
    return error_new(ERROR_INVALID,
                     "the format %.*s is not read; send pprof, jfr, speedscope, folded or lines",
                     TEXT_ARGS(text_truncate(call->format, 64)));
}

static struct error *add_folded(const struct ingest_call *call, const struct upload *upload,
                                struct text body, size_t limit, const struct origin *type)
{
    struct arena *arena = upload->batch->arena;
    bool is_tree = text_is(call->format, "tree");
    struct error *err = compression_inflate(arena, compression_by_magic(body), body, limit, &body);
    if (!err && body.size && (is_tree || text_is(call->format, "trie")))
        err = folded_from_tree(arena, body, is_tree ? ";" : "", limit, &body);
    if (err || !text_trim(body).size)
        return err;
    return upload_folded(upload, body, !text_is(call->format, "lines"), type);
}

struct error *ingest_decode(const struct ingest_call *call, struct text body, size_t limit,
                            struct batch *batch)
{
    struct error *err;
    struct upload upload = upload_into(batch);
    struct text jfr_labels = {0};
    if ((err = choose_format(call, body, &batch->revision)) ||
        (call->form_type.size && (err = read_form(call, &body, &jfr_labels, &upload))))
        return err;

    /* Old agents put the suffix after the labels. */
    struct text labels = call->name, suffixed = labels;
    const struct folded_type *type = cut_suffix(&suffixed);
    if (type && text_ends_with(suffixed, "}"))
        labels = suffixed;
    else
        type = NULL;
    struct text application = text_trim(text_cut(&labels, '{'));
    struct origin origin = {0};
    if (batch->revision == REVISION_FOLDED || batch->revision == REVISION_SPEEDSCOPE) {
        type = type ? type : cut_suffix(&application);
        err = read_type(call, type ? type : type_by_units(call), &upload, &origin);
    }
    if (err || (err = read_labels(call, application, labels, &upload)) ||
        (err = read_times(call, &upload)))
        return err;

    size_t inflated = 0;
    if (batch->revision == REVISION_PPROF)
        return upload_pprof(&upload, body, limit, &inflated);
    if (batch->revision == REVISION_JFR)
        return upload_jfr(&upload, body, jfr_labels, limit, period_of(call));
    if (batch->revision == REVISION_SPEEDSCOPE)
        return upload_speedscope(&upload, body, limit, &origin);
    return add_folded(call, &upload, body, limit, &origin);
}
