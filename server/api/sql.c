/* /api/v1/sql: one read-only statement, within the server's limits. */
#include "base/units.h"
#include "query/output/table_functions.h"
#include "server/api/api.h"
#include "storage/read/user_sql.h"

#define ONE_NODE_NOTE "SQL reads this node's own file, not the fleet; ClickHouse has the same views"

/* A caller may ask for less than the server's limit. Zero is none, for either. */
static int64_t lower_limit(int64_t ours, int64_t theirs)
{
    return ours && theirs ? MIN(ours, theirs) : MAX(ours, theirs);
}

static struct error *write_object(struct request *request, struct sql *sql, struct text statement)
{
    struct error *err;
    SCOPED(json_deinit) struct json json;
    SCOPED(table_deinit) struct table table;
    json_init(&json, api_reply(request, TABLE_JSON));
    table_init_nested(&table, &json);

    json_begin_object(&json);
    json_key(&json, "rows");
    if ((err = sql_run(sql, statement, &table)))
        return err;
    table_finish(&table);
    json_key(&json, "columns"), json_begin_array(&json);
    for (size_t i = 0; i < table.columns.count; i++)
        json_text(&json, table_column_name(&table, i));
    json_end_array(&json);
    json_key(&json, "truncated"), json_bool(&json, sql->truncated);
    json_end_object(&json);
    return NULL;
}

/* These formats have no place to say that rows are missing, so only the caller may cut them. */
static struct error *write_table(struct request *request, struct sql *sql, struct text statement,
                                 const struct options *options)
{
    struct error *err;
    enum table_format format = (enum table_format)options_integer(options, OPTION_FORMAT);
    SCOPED(table_deinit) struct table table;
    table_init(&table, api_reply(request, format), format);

    if ((err = sql_run(sql, statement, &table)))
        return err;
    if (sql->truncated && (int64_t)sql->limits.max_rows != options_integer(options, OPTION_LIMIT))
        return error_new(ERROR_TOO_LARGE, "the result has more than %s rows (--sql-max-rows)",
                         format_integer((int64_t)sql->limits.max_rows).text);
    table_finish(&table);
    return NULL;
}

static struct error *run_sql(struct request *request)
{
    static const struct option_set accepted = {
        .ids = {OPTION_SQL_QUERY, OPTION_LIMIT, OPTION_FORMAT, OPTION_TIMEOUT}};
    struct error *err;
    struct options options;
    if ((err = request_options(request, &accepted, &options)))
        return err;
    struct text statement = text_of(options_text(&options, OPTION_SQL_QUERY));
    if (statement.size && request->body.size)
        return error_new(ERROR_USAGE, "give the statement as the body or as query, not both");
    if (!statement.size)
        statement = request->body;

    SCOPED(sql_close) struct sql sql;
    struct sql_limits limits = request_sql_limits(request);
    limits.timeout = lower_limit(limits.timeout, options_integer(&options, OPTION_TIMEOUT));
    limits.max_rows =
        (size_t)lower_limit((int64_t)limits.max_rows, options_integer(&options, OPTION_LIMIT));
    struct query query = request_query(request);
    query.proceed = sql_proceed;
    query.context = &sql;
    if ((err = sql_open(&sql, request->server->path, limits)) ||
        (err = sql_add_functions(sql.connection, &query)))
        return err;
    if (!engine_reads_file(query.engine))
        api_note(request, ONE_NODE_NOTE);
    return options_given(&options, OPTION_FORMAT) ? write_table(request, &sql, statement, &options)
                                                  : write_object(request, &sql, statement);
}

const struct route sql_routes[] = {
    {"GET", "/api/v1/sql", ACCESS_READ, .handle = run_sql},
    {"POST", "/api/v1/sql", ACCESS_READ, .handle = run_sql},
    {0},
};
