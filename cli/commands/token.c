#include "cli/client.h"
#include "cli/command.h"
#include "control/tokens.h"

#include <unistd.h>

static struct error *write_without_server(const struct options *options, const char *only,
                                          struct sink *out)
{
    struct error *err;
    /* The settings that a server would start with. */
    static const struct option_set of_server = {.groups = GROUP_SERVE | GROUP_EVERY_COMMAND};
    struct options settings = *options;
    settings.accepted = &of_server;
    struct tokens tokens;
    struct endpoints endpoints;
    if ((err = options_load_settings(&settings)) || (err = endpoints_init(&endpoints, &settings)) ||
        (err = tokens_load(&tokens, &settings)))
        return err;
    const char *path = options_text(options, OPTION_DB);
    if (access(path, F_OK))
        note("there is no store at %s yet: these are for a server that is started on it", path);
    return tokens_write(&tokens, &endpoints, only, options_integer(options, OPTION_FORMAT), out);
}

static struct error *token(const struct options *options, struct sink *out)
{
    struct error *err;
    struct client *client;
    const char *only = options->operands.count ? options->operands.items[0] : NULL;
    if ((err = client_open_running(options, &client)))
        return err;
    if (!client)
        return write_without_server(options, only, out);

    const char *parameters[] = {"format", options_text(options, OPTION_FORMAT),
                                only ? "only" : NULL, only, NULL};
    err = client_call(
        client, &(struct client_call){.path = TOKENS_PATH, .parameters = parameters, .reply = out});
    client_close(client);
    return err;
}

const struct command token_command = {
    .name = "token",
    .summary = "print the access tokens, and the Collector settings that use them",
    .operands = "[send|read|admin]",
    .most_operands = 1,
    .description =
        "Prints the tokens to send, to read and to administer, or the one that you name.\n"
        "Run it where the store is, as the user that owns it.\n\n"
        "A token comes from PROFSTORE_SEND_TOKEN, PROFSTORE_READ_TOKEN or PROFSTORE_ADMIN_TOKEN, "
        "the\n"
        "config file or --token-file. Any other is generated once, and kept beside the store.\n",
    .examples =
        "profstore token\n"
        "curl -H \"Authorization: Bearer $(profstore token read)\" http://HOST:4318/metrics\n",
    .options = {.ids = {OPTION_FORMAT, OPTION_TOKEN_FILE}},
    .run = token,
};
