#include "cli/command.h"

#include "cli/client.h"
#include "cli/selection.h"
#include "query/export/formats.h"

static struct error *ask_server(struct client *client, const struct options *options,
                                struct sink *out)
{
    struct options forwarded = *options;
    struct client_call call = {
        .path = "/api/v1/export", .options = &forwarded, .retry = true, .reply = out};
    struct error *err = pin_times(&forwarded);
    if (!err)
        err = client_call(client, &call);
    client_close(client);
    return err;
}

static struct error *run(const struct options *options, struct sink *out)
{
    const struct export_format *format;
    struct query_options selection = query_options_default();
    struct client *client;
    struct error *err;
    if ((err = export_format_find(options, &format)) ||
        (err = query_options_read(options, &selection)))
        return err;
    if (format->is_binary && output_is_terminal(options))
        return error_new(ERROR_USAGE, "%s is binary; write it to a file with -o, or to a pipe",
                         format->name);
    if ((err = client_open(options, &client)) || client)
        return err ? err : ask_server(client, options, out);

    SCOPED(engine_release) struct engine *engine = NULL;
    struct query query;
    struct summary summary;
    if ((err = command_query(options, &engine, &query)) ||
        (err = export_write(&query, &selection, format, options_flag(options, OPTION_SYMBOLIZED),
                            out, &summary)))
        return err;
    note_all(&summary);
    return NULL;
}

const struct command export_command = {
    .name = "export",
    .summary = "write profiles as OTLP, pprof or folded stacks",
    .description =
        "otlp and otlp-json are the selected profiles as they were sent, framed as the "
        "Collector's\n"
        "file exporter does. pprof is their sum, gzipped, with a column for each sample type.\n"
        "folded is their sum by stack, for one type.\n",
    .examples = "profstore export --select '{service.name=\"api\"}' --type cpu --format pprof -o "
                "cpu.pprof\n"
                "profstore export --from -15m --format folded | flamegraph.pl > flame.svg\n"
                "profstore export --from -1h --format otlp | profstore import --db copy.db -\n",
    .options = {GROUP_CLIENT | GROUP_FLEET | GROUP_SELECTION,
                {OPTION_EXPORT_FORMAT, OPTION_OUTPUT, OPTION_SYMBOLIZED, OPTION_MEMORY}},
    .stops_itself = true,
    .run = run,
};
