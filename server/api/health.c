/* For load balancers and orchestrators. A server that is short of disk stays ready, since it still
 * answers queries, and has to be reachable for `delete`. */
#include "server/http/route.h"
#include "server/ingest/pipeline.h"
#include "server/services/context.h"

static struct error *get_health(struct request *request)
{
    sink_string(reply_begin(request, 200, "text/plain; charset=utf-8"), "ok\n");
    return NULL;
}

static struct error *get_readiness(struct request *request)
{
    if (request->server->stopping)
        return server_is_stopping();
    struct error *err = pipeline_check_file(request->server->pipeline);
    return err ? err : get_health(request);
}

const struct route health_routes[] = {
    {"GET", "/healthz", ACCESS_OPEN, .handle = get_health},
    {"GET", "/readyz", ACCESS_OPEN, .handle = get_readiness},
    {0},
};
