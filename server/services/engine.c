#include "server/services/engine.h"

#include "clickhouse/source.h"
#include "server/services/service.h"

#define KEEP_CACHES_FOR (2 * MINUTE)

static struct error *start(struct server *server, void **state)
{
    struct engine *engine = NULL;
    struct error *err =
        engine_open_as_set(server->options, server->path, server->query_budget, &engine);
    *state = engine;
    return err;
}

static struct error *trim(struct server *server, void *engine, int64_t *delay)
{
    (void)delay;
    engine_trim(engine, KEEP_CACHES_FOR);
    readers_trim(server->readers, KEEP_CACHES_FOR);
    return NULL;
}

static void stop(void *engine)
{
    engine_destroy(engine);
}

const struct service engine_service = {
    .name = "engine", .start = start, .run = trim, .interval = 30 * SECOND, .stop = stop};

struct engine *server_engine(const struct server *server)
{
    return service_state(server, &engine_service);
}
