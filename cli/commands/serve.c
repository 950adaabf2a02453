#include "cli/command.h"
#include "server/server.h"
#include "symbols/source/finder.h"

static struct error *serve(const struct options *options, struct sink *out)
{
    (void)out;
    options_warn_of_unknown_variables();
    struct error *err = source_finder_check(options);
    return err ? err : server_run(options);
}

const struct command serve_command = {
    .name = "serve",
    .summary = "receive profiles, store them, and serve the API and the web page",
    .description =
        "Receives OTLP profiles over gRPC and HTTP, and acknowledges each once it is on disk.\n"
        "SIGTERM or Ctrl-C stops it after the requests under way.\n\n"
        "Each option is also a variable (--max-size is PROFSTORE_MAX_SIZE) and a key of the "
        "config\n"
        "file (max-size = 20GB). A flag wins over a variable, and that over the file.\n"
        "Sending and reading need tokens beyond loopback, or once you set them: see profstore "
        "token --help.\n",
    .examples =
        "profstore serve\n"
        "profstore serve --db /var/lib/profstore/profstore.db --retention 14d --max-size 20GB\n"
        "profstore serve --grpc 0.0.0.0:4317 --http 0.0.0.0:4318 --tls-cert cert.pem "
        "--tls-key key.pem\n",
    .options = {.groups = GROUP_SERVE},
    .run = serve,
};
