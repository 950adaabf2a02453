/* /api/v1/import: a file in any format that `profstore import` reads. */
#include "base/output/json.h"
#include "config/moment.h"
#include "model/digest.h"
#include "model/meaning.h"
#include "model/time/clock.h"
#include "proto/import/importer.h"
#include "proto/import/options.h"
#include "query/output/result_table.h"
#include "server/api/import_undo.h"
#include "server/http/route.h"
#include "server/ingest/pipeline.h"
#include "server/services/context.h"

#include <sys/stat.h>

#define LARGEST_FILE (4 * GIB)
#define MOST_LISTED 20

/* What came of a file, and where its profiles can be found. */
struct outcome {
    struct arena *arena;
    size_t stored, duplicates, rejected;
    int64_t from, to;
    text_vector services, notes;
    bool has_doubted; /* a time */
    bool is_tracked;  /* else the next two stay empty */
    text_vector ids;  /* of its profiles, in hex; one more than a selection takes is too many */
    u64_vector keys;  /* of those that were new */
};

/* Adds a copy, unless the list has it or is full. False on failure. */
static bool list_once(struct arena *arena, text_vector *list, struct text text)
{
    vector_each (listed, list)
        if (text_equal(*listed, text))
            return true;
    if (!text.size || list->count == MOST_LISTED)
        return true;
    text = text_copy(arena, text);
    return text.data && vector_push(arena, list, text);
}

static void cover(struct outcome *outcome, uint64_t from, uint64_t duration)
{
    outcome->from = MIN(outcome->from, saturate(from));
    outcome->to = MAX(outcome->to, saturate((__int128)from + MAX(duration, 1)));
}

/* A profile with no time gets that of its arrival, which was at `began` or since. */
static struct error *note_batch(struct outcome *outcome, const struct batch *batch, int64_t began)
{
    vector_each (profile, &batch->profiles) {
        char room[32];
        struct indices resource = batch->resources.items[profile->resource].attributes;
        if (!list_once(outcome->arena, &outcome->services, service_name_of(batch, resource, room)))
            return arena_error(outcome->arena);
        if (profile->time)
            cover(outcome, profile->time, profile->duration);
        else
            cover(outcome, began, saturate((__int128)profile->duration + clock_unix() - began));
        vector_each (sample, &profile->samples)
            for (size_t i = 0; sample->timestamps && i < sample->observations; i++)
                cover(outcome, sample->timestamps[i], 1);
    }
    outcome->rejected += batch->rejected;
    const char *doubt = NULL;
    struct error *err = outcome->has_doubted ? NULL : clock_doubt_batch(batch, began, &doubt);
    if (err)
        return err;
    outcome->has_doubted |= doubt != NULL;
    if (!list_once(outcome->arena, &outcome->notes, text_of(batch->rejection)) ||
        !list_once(outcome->arena, &outcome->notes, text_of(doubt)) ||
        !list_once(outcome->arena, &outcome->notes, text_of(batch->warning)))
        return arena_error(outcome->arena);
    return NULL;
}

static struct error *note_profiles(struct outcome *outcome, const struct digest *digest)
{
    for (size_t i = 0; i < digest->profiles.count; i++) {
        const struct profile_digest *profile = &digest->profiles.items[i];
        if (profile->stored_key &&
            !vector_push(outcome->arena, &outcome->keys, profile->stored_key))
            return arena_error(outcome->arena);
        if (outcome->ids.count > SELECTION_MAX_IDS)
            continue;
        const struct hash *assigned =
            profile->stored_key ? &profile->stored_fingerprint : &profile->fingerprint;
        struct text sent = digest->batch->profiles.items[i].id;
        struct text id =
            text_to_hex(outcome->arena,
                        sent.size ? sent : (struct text){(const char *)assigned, PROFILE_ID_SIZE});
        if (!id.data || !vector_push(outcome->arena, &outcome->ids, id))
            return arena_error(outcome->arena);
    }
    return NULL;
}

/* A file cannot be read twice, as the pipeline may ask, so its batch is made beforehand. */
static struct error *hand_over(void *context, struct arena *arena, struct text bytes, size_t limit,
                               struct batch *batch)
{
    (void)arena, (void)bytes, (void)limit;
    *batch = *(const struct batch *)context;
    return NULL;
}

static struct error *store_batch(struct request *request, struct batch *batch,
                                 struct outcome *outcome)
{
    struct error *err;
    int64_t began = clock_unix();
    SCOPED(submission_deinit)
    struct submission submission = submission_of((struct delivery){
        .decode = hand_over,
        .context = batch,
        .transport = "import",
        .peer = request->peer,
        .cancelled = &request->cancelled,
    });
    if ((err = pipeline_ingest(request->server->pipeline, &submission)))
        return err;
    outcome->stored += submission.write.stored;
    outcome->duplicates += submission.write.duplicates;
    if (outcome->is_tracked && submission.write.digest &&
        (err = note_profiles(outcome, submission.write.digest)))
        return err;
    return note_batch(outcome, &submission.batch, began);
}

/* OTLP stays as it was sent. The other formats have no place for a service. */
static struct error *name_after_file(struct batch *batch, const char *file_name)
{
    if (!file_name || batch->revision < REVISION_PPROF)
        return NULL;
    struct label service = {TEXT("service.name"), text_of(file_name)};
    return origin_apply(&(struct origin){.resource = {&service, 1}}, batch, 0);
}

/* The importer dates some formats by their file, which here is only a copy. */
static struct error *date_file(FILE *file, const char *file_time)
{
    int64_t time;
    if (!file_time)
        return NULL;
    struct error *err = parse_moment(text_of(file_time), clock_unix(), &time);
    if (err)
        return error_wrap(err, "file-time");
    struct timespec written = {MAX(time, 0) / SECOND, MAX(time, 0) % SECOND};
    return futimens(fileno(file), (struct timespec[]){written, written})
               ? error_from_errno("cannot date the uploaded file")
               : NULL;
}

static void release_importer(struct importer **importer)
{
    importer_destroy(*importer);
}

static struct error *store_file(struct request *request, const struct options *options,
                                struct outcome *outcome)
{
    struct error *err;
    struct origin origin;
    struct budget *budget = request->arena->budget;
    size_t limit = (size_t)options_integer(request->server->options, OPTION_MAX_REQUEST_SIZE);
    SCOPED(release_importer) struct importer *importer = NULL;
    if ((err = origin_from_options(options, &origin)) ||
        (err = date_file(request->body_file, options_text(options, OPTION_FILE_TIME))) ||
        (err = importer_create(request->body_file, &origin, limit, budget, &importer)))
        return err;

    for (;;) {
        SCOPED(arena_deinit) struct arena arena = {.budget = budget};
        struct batch batch;
        bool found;
        if ((err = importer_next(importer, &arena, &batch, &found)) || !found ||
            (err = name_after_file(&batch, options_text(options, OPTION_FILE_NAME))) ||
            (err = store_batch(request, &batch, outcome)))
            return err;
    }
}

static void write_list(struct json *json, const char *key, const text_vector *list)
{
    json_key(json, key), json_begin_array(json);
    vector_each (text, list)
        json_text(json, *text);
    json_end_array(json);
}

static struct error *import_file(struct request *request)
{
    static const struct option_set accepted = {GROUP_ORIGIN,
                                               {OPTION_FILE_NAME, OPTION_FILE_TIME, OPTION_TRACK}};
    struct error *err;
    struct options options;
    struct outcome outcome = {.arena = request->arena, .from = INT64_MAX};
    if ((err = request_options(request, &accepted, &options)))
        return err;
    outcome.is_tracked = options_flag(&options, OPTION_TRACK);
    if (request_has_type(request, "multipart/form-data"))
        return error_new(ERROR_UNSUPPORTED, "send the file itself as the body, not a form: with "
                                            "curl, use --data-binary @FILE");
    if ((err = store_file(request, &options, &outcome)))
        return !outcome.stored ? err
                               : error_wrap(err, "after storing %zu profile%s", outcome.stored,
                                            outcome.stored == 1 ? "" : "s");
    if (!outcome.stored && !outcome.duplicates && !outcome.rejected &&
        !list_once(request->arena, &outcome.notes, TEXT("there are no profiles in it")))
        return arena_error(request->arena);
    struct text receipt;
    if ((err = import_remember(request, &outcome.keys, &receipt)))
        return err;
    if (outcome.ids.count > SELECTION_MAX_IDS)
        outcome.ids.count = 0;

    SCOPED(json_deinit) struct json json;
    json_init(&json, reply_begin(request, 200, "application/json"));
    json_begin_object(&json);
    json_key(&json, "stored"), json_integer(&json, (int64_t)outcome.stored);
    json_key(&json, "duplicates"), json_integer(&json, (int64_t)outcome.duplicates);
    json_key(&json, "rejected"), json_integer(&json, (int64_t)outcome.rejected);
    json_key(&json, "from"), json_time(&json, MIN(outcome.from, outcome.to));
    json_key(&json, "to"), json_time(&json, outcome.to);
    write_list(&json, "services", &outcome.services);
    if (outcome.is_tracked) {
        write_list(&json, "profile_ids", &outcome.ids);
        json_key(&json, "receipt"), json_text(&json, receipt);
    }
    write_list(&json, "notes", &outcome.notes);
    json_end_object(&json);
    return NULL;
}

const struct route import_routes[] = {
    {"POST", "/api/v1/import", ACCESS_SEND, import_file, .max_body = LARGEST_FILE,
     .body_to_file = true},
    {0},
};
