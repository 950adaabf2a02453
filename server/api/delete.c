/* POST /api/v1/delete. Each step takes one turn of the writer, so that ingest goes on. */
#include "clickhouse/upkeep/deletion.h"
#include "server/api/api.h"
#include "server/ingest/pipeline.h"

static struct error *delete_from_file(struct server *server, struct removal *removal)
{
    struct error *err = removal_plan(removal);
    while (!err && removal_has_more(removal) &&
           !(err = query_progress(removal->query, "profiles deleted", removal->done)))
        err = pipeline_run(server->pipeline, removal_step, removal);
    return err;
}

static struct error *delete_profiles(struct request *request)
{
    static const struct option_set accepted = {0, {DELETION_OPTIONS, OPTION_FORMAT}};
    struct server *server = request->server;
    struct options given;
    struct query query = request_query(request);
    struct removal removal;
    removal_init(&removal, &query, &given);
    struct error *err;
    if ((err = request_options(request, &accepted, &given)) ||
        (err = engine_reads_file(query.engine) ? delete_from_file(server, &removal)
                                               : fleet_delete(server->options, &removal)))
        return err;

    enum table_format format = options_given(&given, OPTION_FORMAT)
                                   ? (enum table_format)options_integer(&given, OPTION_FORMAT)
                                   : TABLE_JSON;
    vector_each (note, &removal.summary.notes)
        api_note(request, *note);
    removal_write(&removal, format, api_reply(request, format));
    return NULL;
}

const struct route delete_routes[] = {
    {"POST", "/api/v1/delete", ACCESS_ADMIN, .handle = delete_profiles},
    {0},
};
