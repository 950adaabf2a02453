#include "mcp/mcp.h"

#include "cli/client.h"
#include "cli/command.h"
#include "clickhouse/source/source.h"

static struct error *relay(void *client, struct text message, struct sink *answer)
{
    return client_call(client, &(struct client_call){
                                   .path = MCP_PATH,
                                   .parameters = (const char *[]){MCP_RELAYED, "true", NULL},
                                   .post = true,
                                   .content_type = "application/json",
                                   .body = message,
                                   .reply = answer,
                               });
}

/* Of a line that is too long, it keeps enough to show that. False at the end of the input. */
static bool read_line(struct buffer *line)
{
    int byte;
    while ((byte = getchar_unlocked()) != EOF && byte != '\n')
        if (line->size <= MCP_MAX_MESSAGE)
            buffer_append(line, &(char){(char)byte}, 1);
    return byte != EOF || line->size;
}

static struct error *serve(struct mcp_host host, struct budget *budget, struct sink *out)
{
    for (;;) {
        SCOPED(arena_deinit) struct arena arena = {.budget = budget};
        struct buffer line = {.arena = &arena};
        if (!read_line(&line) || line.failed)
            return buffer_error(&line);
        struct text message = buffer_text(&line);
        if (!text_trim(message).size)
            continue;
        struct mcp_answer answer;
        host.query.arena = &arena;
        struct error *err = mcp_handle(&host, message, NULL, &answer);
        if (err)
            return err;
        if (answer.json.size)
            sink_printf(out, "%.*s\n", TEXT_ARGS(answer.json));
        if (fflush(stdout))
            return error_from_errno("cannot write the answer");
    }
}

static struct error *run(const struct options *options, struct sink *out)
{
    struct budget budget = {.limit = (size_t)options_integer(options, OPTION_MEMORY)};
    struct mcp_host host = {
        .query.source_finder = source_finder_for(options, &interrupted),
        .path = options_text(options, OPTION_DB),
        .sql_limits = {.timeout = options_integer(options, OPTION_SQL_TIMEOUT), .budget = &budget},
    };
    SCOPED(engine_release) struct engine *engine = NULL;
    struct client *client;
    sql_meter_memory();
    struct error *err = source_finder_check(options);
    if (err || (err = client_open(options, &client)) ||
        (!client && (err = engine_open_as_set(options, host.path, &budget, &engine))))
        return err;
    host.query.engine = engine;
    host.relay = client ? relay : NULL;
    host.context = client;
    err = serve(host, &budget, out);
    client_close(client);
    return err;
}

const struct command mcp_command = {
    .name = "mcp",
    .summary = "answer a coding assistant, in the Model Context Protocol",
    .description =
        "Gives an assistant read-only tools, named like the reports: top, diff, findings, source,\n"
        "sql and others. The assistant starts this command, and talks to it on standard input and\n"
        "output. It reads --db, or asks --server, which also has the same tools at /mcp.\n",
    .examples = "profstore mcp --db /var/lib/profstore/profstore.db --source ~/src/api\n"
                "profstore mcp --server https://profiles.example.com:4318\n",
    .options = {GROUP_CLIENT | GROUP_FLEET,
                {OPTION_SOURCE, OPTION_DEBUGINFOD, OPTION_MEMORY, OPTION_SQL_TIMEOUT}},
    .run = run,
};
