/* POST /api/v1/delete. Each step takes one turn of the writer, so that ingest goes on. */
#include "query/reports/deletion.h"
#include "server/api/api.h"
#include "server/ingest/pipeline.h"

static struct error *delete_profiles(struct request *request)
{
    static const struct option_set accepted = {0, {DELETION_OPTIONS, OPTION_FORMAT}};
    struct server *server = request->server;
    struct options given;
    struct query query = request_query(request);
    struct removal removal;
    removal_init(&removal, &query, &given);
    struct error *err;
    /* The server's engine may answer for a whole fleet, and this is about its own file. */
    if ((err = request_options(request, &accepted, &given)) ||
        (err = engine_open(server->path, server->query_budget, &query.engine)))
        return err;
    err = removal_plan(&removal);
    engine_destroy(query.engine);
    while (!err && removal_has_more(&removal) &&
           !(err = query_progress(&query, "profiles deleted", removal.done)))
        err = pipeline_run(server->pipeline, removal_step, &removal);
    if (err)
        return err;

    enum table_format format = options_given(&given, OPTION_FORMAT)
                                   ? (enum table_format)options_integer(&given, OPTION_FORMAT)
                                   : TABLE_JSON;
    vector_each (note, &removal.summary.notes)
        api_note(request, *note);
    if (options_given(server->options, OPTION_CLICKHOUSE))
        api_note(request,
                 "this is about the node's own file: what it has shipped stays in ClickHouse");
    removal_write(&removal, format, api_reply(request, format));
    return NULL;
}

const struct route delete_routes[] = {
    {"POST", "/api/v1/delete", ACCESS_ADMIN, .handle = delete_profiles},
    {0},
};
