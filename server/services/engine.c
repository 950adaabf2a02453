#include "server/services/engine.h"

#include "clickhouse/source/source.h"
#include "query/findings/verdicts.h"
#include "server/services/service.h"

#include <stdlib.h>

#define KEEP_CACHES_FOR (2 * MINUTE)

struct shared {
    struct engine *engine;
    struct verdicts verdicts;
};

static void stop(void *state)
{
    struct shared *shared = state;
    engine_destroy(shared->engine);
    verdicts_deinit(&shared->verdicts);
    free(shared);
}

static struct error *start(struct server *server, void **state)
{
    struct shared *shared = calloc(1, sizeof(*shared));
    if (!shared)
        return error_no_memory();
    verdicts_init(&shared->verdicts);
    struct error *err =
        engine_open_as_set(server->options, server->path, server->query_budget, &shared->engine);
    if (err)
        stop(shared);
    else
        *state = shared;
    return err;
}

static struct error *trim(struct server *server, void *state, int64_t *delay)
{
    (void)delay;
    engine_trim(((struct shared *)state)->engine, KEEP_CACHES_FOR);
    readers_trim(server->readers, KEEP_CACHES_FOR);
    return NULL;
}

const struct service engine_service = {
    .name = "engine", .start = start, .run = trim, .interval = 30 * SECOND, .stop = stop};

struct engine *server_engine(const struct server *server)
{
    return ((struct shared *)service_state(server, &engine_service))->engine;
}

struct verdicts *server_verdicts(const struct server *server)
{
    return &((struct shared *)service_state(server, &engine_service))->verdicts;
}
