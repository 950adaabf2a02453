#include "server/services/fleet_deletions.h"

#include "clickhouse/upkeep/deletion.h"
#include "server/ingest/pipeline.h"
#include "server/services/engine.h"
#include "storage/shipping.h"

static bool proceed(void *server, const char *what, uint64_t count)
{
    (void)what, (void)count;
    return !((const struct server *)server)->stopping;
}

static struct error *plan(struct query *query, const struct fleet_deletion *deletion,
                          struct removal *removal)
{
    removal_init(removal, query, &deletion->options);
    removal->arrived_by = deletion->time;
    struct error *err = removal_plan(removal);
    if (!err || err->code != ERROR_USAGE)
        return err;
    /* The options were good for the fleet, so here they select nothing that can be deleted. */
    error_destroy(err);
    removal_init(removal, query, &deletion->options);
    removal->history.done = true;
    return NULL;
}

static struct error *carry_out(struct server *server, struct clickhouse *client,
                               const struct fleet_deletion *deletion)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = server->query_budget};
    SCOPED(engine_release) struct engine *own = NULL;
    struct query query = {.arena = &arena, .proceed = proceed, .context = server};
    struct removal removal;
    struct error *err = engine_open(server->path, server->query_budget, &own);
    query.engine = own;
    if (!err)
        err = plan(&query, deletion, &removal);
    while (!err && removal_has_more(&removal) &&
           !(err = query_progress(&query, "profiles deleted", removal.done)))
        err = pipeline_run(server->pipeline, removal_step, &removal);
    query.engine = server_engine(server);
    return err || (err = plan(&query, deletion, &removal)) ? err : fleet_erase(client, &removal);
}

static struct error *add_deletion(struct database *db, void *id)
{
    return shipping_add_deletion(db, *(const uint64_t *)id);
}

static struct error *note_as_done(struct store *store, void *id)
{
    return store_transact(store, add_deletion, id);
}

struct error *follow_fleet_deletions(struct server *server, struct clickhouse *client,
                                     struct reader *reader, bool only_note)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = server->query_budget};
    fleet_deletion_vector deletions = {0};
    struct error *err = fleet_list_deletions(client, &arena, &deletions);
    for (size_t i = 0; i < deletions.count && !err; i++) {
        struct fleet_deletion *deletion = &deletions.items[i];
        bool is_done;
        if ((err = shipping_has_deletion(reader_database(reader), deletion->id, &is_done)) ||
            is_done)
            continue;
        if (only_note || !(err = carry_out(server, client, deletion)))
            err = pipeline_run(server->pipeline, note_as_done, &deletion->id);
    }
    return error_wrap(err, "deleting for the fleet");
}
