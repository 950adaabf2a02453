/* POST /api/v1/findings/dismiss. */
#include "query/findings/finding_id.h"
#include "server/api/api.h"
#include "server/ingest/pipeline.h"
#include "server/services/findings.h"
#include "storage/dismissals.h"

static struct error *save(struct store *store, void *dismissal)
{
    return store_transact(store, dismissal_save, dismissal);
}

static struct error *dismiss(struct request *request)
{
    static const struct option_set accepted = {.ids = {OPTION_FINDING, OPTION_UNDO}};
    struct options given;
    struct dismissal dismissal;
    struct error *err;
    if ((err = request_options(request, &accepted, &given)) ||
        (err = finding_id_parse(text_of(options_text(&given, OPTION_FINDING)), &dismissal.id)))
        return err;
    dismissal.time = options_flag(&given, OPTION_UNDO) ? 0 : clock_unix();
    if ((err = pipeline_run(request->server->pipeline, save, &dismissal)))
        return err;
    findings_note_dismissal(request->server, dismissal.id, dismissal.time);

    SCOPED(json_deinit) struct json json;
    json_init(&json, api_reply(request, TABLE_JSON));
    json_begin_object(&json);
    json_key(&json, "id"), json_string(&json, finding_id_format(dismissal.id).text);
    json_key(&json, "dismissed"), json_bool(&json, dismissal.time);
    json_end_object(&json);
    return NULL;
}

const struct route dismiss_routes[] = {
    {"POST", "/api/v1/findings/dismiss", ACCESS_ADMIN, .handle = dismiss},
    {0},
};
