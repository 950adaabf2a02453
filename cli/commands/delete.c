#include "cli/selection.h"
#include "clickhouse/upkeep/deletion.h"

/* `store` is NULL in a dry run, and for the fleet. */
static struct error *delete_here(const struct options *options, struct store *store,
                                 struct sink *out)
{
    struct engine *engine = NULL;
    struct query query = {0};
    struct removal removal;
    removal_init(&removal, &query, options);
    struct error *err = command_query(options, &engine, &query);
    if (!err)
        err = engine_reads_file(engine) ? removal_plan(&removal) : fleet_delete(options, &removal);
    engine_destroy(engine);

    while (!err && store && removal_has_more(&removal) &&
           !(err = query_progress(&query, "profiles deleted", removal.done)))
        err = removal_step(store, &removal);
    for (bool more = store; !err && more && !interrupted;) {
        progress("giving the space back");
        err = store_maintain(store, &more);
    }
    if (err)
        return err;
    note_all(&removal.summary);
    removal_write(&removal, (enum table_format)options_integer(options, OPTION_FORMAT), out);
    return NULL;
}

static struct error *delete_there(const struct options *options, struct client *client,
                                  struct sink *out)
{
    const char *const parameters[] = {"format", options_text(options, OPTION_FORMAT), NULL};
    return forward_selection(client, (struct client_call){"/api/v1/delete", options, parameters,
                                                          .post = true, .reply = out});
}

static struct error *run(const struct options *options, struct sink *out)
{
    struct client *client = NULL;
    struct store *store = NULL;
    struct error *err = removal_check(options);
    if (!err &&
        (options_flag(options, OPTION_DRY_RUN) || options_given(options, OPTION_CLICKHOUSE)))
        err = client_open_running(options, &client);
    else if (!err)
        err = client_open_writer(options, false, &client, &store);
    if (!err)
        err = client ? delete_there(options, client, out) : delete_here(options, store, out);
    client_close(client);
    store_close(store);
    return err;
}

const struct command delete_command = {
    .name = "delete",
    .summary = "delete whole profiles",
    .description = "Deletes the profiles whose resource, scope and own attributes pass --select, "
                   "and whose own\n"
                   "time is in the range. It keeps any that list would not show, or that has a "
                   "sample which fails\n"
                   "--select. It covers every type unless --type names one. It goes through the "
                   "server that holds\n"
                   "the store, if one runs. With ClickHouse, it deletes from the whole fleet.\n",
    .examples = "profstore delete --select '{service.name=\"old\"}' --dry-run\n"
                "profstore delete --to -30d\n",
    .options = {GROUP_CLIENT | GROUP_FLEET, {DELETION_OPTIONS, OPTION_FORMAT, OPTION_MEMORY}},
    .stops_itself = true,
    .run = run,
};
