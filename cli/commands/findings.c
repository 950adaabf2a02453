#include "cli/selection.h"
#include "query/findings/finding_id.h"
#include "query/output/report.h"
#include "storage/dismissals.h"

static struct error *dismiss(const struct options *options, const char *id, bool undo)
{
    struct dismissal dismissal = {.time = undo ? 0 : clock_unix()};
    struct client *client = NULL;
    struct store *store = NULL;
    struct error *err;
    if ((err = finding_id_parse(text_of(id), &dismissal.id)) ||
        (err = client_open_writer(options, false, &client, &store)))
        return err;
    const char *const parameters[] = {"id", id, "undo", undo ? "true" : "false", NULL};
    if (client)
        err = client_call(client, &(struct client_call){.path = "/api/v1/findings/dismiss",
                                                        .parameters = parameters,
                                                        .post = true});
    else
        err = store_transact(store, dismissal_save, &dismissal);
    client_close(client);
    store_close(store);
    return err;
}

static struct error *run(const struct options *options, struct sink *out)
{
    const string_vector *operands = &options->operands;
    if (!operands->count)
        return run_report("findings", options, out);
    bool undo = !strcmp(operands->items[0], "restore");
    if ((!undo && strcmp(operands->items[0], "dismiss") != 0) || operands->count < 2)
        return error_new(ERROR_USAGE, "expected `dismiss ID` or `restore ID`, or nothing");
    struct error *err = NULL;
    for (size_t i = 1; !err && i < operands->count; i++)
        err = dismiss(options, operands->items[i], undo);
    return err;
}

const struct command findings_command = {
    .name = "findings",
    .summary = "list regressions, improvements and leaks",
    .operands = "[dismiss ID... | restore ID...]",
    .description =
        "Lists what changed in the last 7 days, or in the given range, the costliest first: "
        "functions\n"
        "that cost more or less after a deploy or a lasting step, and memory or goroutines that "
        "keep\n"
        "growing. CSV and JSON add each one's stack, and a link to it in the page. A dismissed "
        "finding\n"
        "is left out of the list and of the server's metrics; with --server, that needs the admin "
        "token.\n",
    .examples = "profstore findings\n"
                "profstore findings --select service_name=api --from -1d --format json\n",
    .most_operands = SIZE_MAX,
    .options = {GROUP_CLIENT | GROUP_FLEET, {FINDINGS_OPTIONS, OPTION_FORMAT, OPTION_OUTPUT}},
    .stops_itself = true,
    .run = run,
};
