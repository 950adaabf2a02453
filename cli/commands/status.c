#include "cli/client.h"
#include "cli/command.h"
#include "control/store_status.h"

static struct error *ask_server(struct client *client, const struct options *options,
                                struct sink *out)
{
    if (options_flag(options, OPTION_READY))
        return client_call(client, &(struct client_call){.path = "/readyz"});
    const char *parameters[] = {"format", options_text(options, OPTION_STATUS_FORMAT), NULL};
    return client_call(
        client, &(struct client_call){.path = STATUS_PATH, .parameters = parameters, .reply = out});
}

static struct error *status(const struct options *options, struct sink *out)
{
    struct error *err;
    struct client *client;
    const char *path = options_text(options, OPTION_DB);
    if ((err = client_open_running(options, &client)))
        return err;
    if (client)
        err = ask_server(client, options, out);
    else if (options_flag(options, OPTION_READY))
        err = error_new(ERROR_FAILED, "no server is running on %s", path);
    else
        err = status_of_file(path, options_integer(options, OPTION_STATUS_FORMAT), out);
    client_close(client);
    return err;
}

const struct command status_command = {
    .name = "status",
    .summary = "show sizes, room left, senders and recent rejections",
    .description =
        "Shows the store's size, its time range, and how many days the disk will last. If a "
        "server\n"
        "holds the store, it also shows who has sent profiles, and what was refused and why.\n",
    .examples = "profstore status\n"
                "profstore status --server https://profiles.example.com:4318 --format json\n"
                "profstore status --ready    # as a health check\n",
    .options = {GROUP_CLIENT, {OPTION_STATUS_FORMAT, OPTION_READY}},
    .run = status,
};
