#include "base/file.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/selection.h"
#include "query/output/table_functions.h"
#include "storage/read/user_sql.h"

static void show_progress(void)
{
    progress_elapsed("running the query");
}

static struct error *run_on_file(const struct options *options, struct text statement,
                                 struct sink *out)
{
    struct error *err;
    SCOPED(engine_release) struct engine *engine = NULL;
    SCOPED(sql_close) struct sql sql;
    struct sql_limits limits = {.timeout = options_integer(options, OPTION_TIMEOUT),
                                .cancelled = &interrupted,
                                .on_progress = show_progress};
    SCOPED(table_deinit) struct table table;
    table_init(&table, out, options_integer(options, OPTION_FORMAT));
    struct query query;
    if ((err = sql_open(&sql, options_text(options, OPTION_DB), limits)) ||
        (err = command_query(options, &engine, &query)))
        return err;
    query.proceed = sql_proceed;
    query.context = &sql;
    if ((err = sql_add_functions(sql.connection, &query)) ||
        (err = sql_run(&sql, statement, &table)))
        return err;
    table_finish(&table);
    return NULL;
}

static struct error *run_on_server(struct client *client, const struct options *options,
                                   struct text statement, struct sink *out)
{
    const char *timeout = options_text(options, OPTION_TIMEOUT);
    const char *parameters[] = {"format", options_text(options, OPTION_FORMAT),
                                timeout ? "timeout" : NULL, timeout, NULL};
    return client_call(client, &(struct client_call){.path = "/api/v1/sql",
                                                     .parameters = parameters,
                                                     .post = true,
                                                     .content_type = "application/sql",
                                                     .body = statement,
                                                     .reply = out});
}

static struct error *sql(const struct options *options, struct sink *out)
{
    struct error *err;
    struct client *client;
    struct text statement = text_of(options->operands.items[0]);
    if ((text_is(statement, "-") &&
         (err = file_read(options->arena, "/dev/stdin", MIB, &statement))) ||
        (err = client_open(options, &client)))
        return err;
    err = client ? run_on_server(client, options, statement, out)
                 : run_on_file(options, statement, out);
    client_close(client);
    return err;
}

const struct command sql_command = {
    .name = "sql",
    .summary = "run an SQL query on the store",
    .operands = "QUERY",
    .least_operands = 1,
    .most_operands = 1,
    .description =
        "Runs one read-only SQLite statement, also while the server runs. A QUERY of - is read "
        "from\n"
        "standard input.\n\n"
        "Views: resources, profiles, samples, events, stacks, frames, functions, locations, "
        "mappings\n"
        "and attributes. Table-valued functions: top, call_tree, timeline, diff and folded.\n",
    .examples =
        "profstore sql 'SELECT service_name, sum(total_ns) / 1e9 AS seconds FROM profiles GROUP BY "
        "1'\n"
        "profstore sql --format csv \"SELECT * FROM top('{service.name=\\\"api\\\"}') LIMIT 10\"\n"
        "profstore sql 'PRAGMA table_info(samples)'\n"
        "profstore sql --format json - < query.sql\n",
    .options = {GROUP_CLIENT, {OPTION_FORMAT, OPTION_OUTPUT, OPTION_TIMEOUT, OPTION_MEMORY}},
    .stops_itself = true,
    .run = sql,
};
