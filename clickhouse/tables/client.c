#include "clickhouse/tables/client.h"

#include "net/http_client.h"
#include "net/url.h"
#include "proto/compression/compression.h"

#include <inttypes.h>

#define CONNECT_TIMEOUT (5 * SECOND)
/* A reply is sent only when it is whole, so this is also how long a query may take. */
#define LONGEST_SILENCE (5 * MINUTE)
#define INSERT_TIMEOUT MINUTE

/* Names go into SQL, so they are held to what needs no escaping there. */
static struct error *check_name(const struct options *options, enum option_id id, const char **name)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    *name = options_text(options, id);
    if (!*name || !(*name)[strspn(*name, allowed)])
        return NULL;
    return error_new(ERROR_USAGE, "--%s may have only letters, digits, _ and -",
                     option_table[id].name);
}

struct error *clickhouse_read_settings(const struct options *options,
                                       struct clickhouse_settings *settings)
{
    *settings = (struct clickhouse_settings){.url = options_text(options, OPTION_CLICKHOUSE),
                                             .ca = options_text(options, OPTION_CLICKHOUSE_CA)};
    struct error *err;
    if ((err = check_name(options, OPTION_CLICKHOUSE_DATABASE, &settings->database)) ||
        (err = check_name(options, OPTION_CLICKHOUSE_CLUSTER, &settings->cluster)) ||
        !settings->url)
        return err;

    SCOPED(arena_deinit) struct arena arena = {0};
    struct url url;
    if (!(err = url_parse(&arena, settings->url, &url)) || err->code != ERROR_USAGE)
        return err;
    error_destroy(err);
    return error_new(ERROR_USAGE, "--clickhouse must be the URL of ClickHouse's HTTP port, such as "
                                  "http://USER:PASSWORD@HOST:8123, with any @, : or / in the "
                                  "password percent-encoded");
}

struct clickhouse clickhouse_client(struct clickhouse_settings settings,
                                    struct error *(*proceed)(const void *context),
                                    const void *context)
{
    return (struct clickhouse){.settings = settings, .proceed = proceed, .context = context};
}

void clickhouse_close(struct clickhouse *client)
{
    http_client_destroy(client->http);
    client->http = NULL;
}

struct buffer *statement_table(struct statement *statement, const char *name, const char *structure)
{
    assert(statement->table_count < MAX_EXTERNAL_TABLES);
    struct external_table *table = &statement->tables[statement->table_count++];
    *table = (struct external_table){name, structure, {.arena = statement->sql.arena}};
    return &table->rows;
}

void statement_ids(struct statement *statement, const char *name, const uint64_t *ids, size_t count)
{
    buffer_append(statement_table(statement, name, "id UInt64"), ids, count * sizeof(*ids));
}

void statement_append_ids(struct statement *statement, const char *name, const uint64_t *ids,
                          size_t count)
{
    if (!count || count > MAX_INLINE_IDS) {
        statement_ids(statement, name, ids, count);
        buffer_append_string(&statement->sql, name);
        return;
    }
    for (size_t i = 0; i < count; i++)
        buffer_printf(&statement->sql, "%c%" PRIu64, i ? ',' : '(', ids[i]);
    buffer_append_string(&statement->sql, ")");
}

void sql_append_bytes(struct buffer *sql, struct text bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        buffer_printf(sql, "\\x%02x", (unsigned char)bytes.data[i]);
}

struct call {
    struct clickhouse *client;
    struct buffer url, reply;
    struct http_call http;
    bool is_repeat;
};

static struct error *proceed_with_call(void *context, uint64_t sent, uint64_t to_send)
{
    (void)sent, (void)to_send;
    const struct clickhouse *client = context;
    return client->proceed ? client->proceed(client->context) : NULL;
}

static struct call call_in(struct clickhouse *client, struct arena *arena)
{
    static const char *const headers[] = {"Expect:", NULL};
    struct call call = {
        .client = client,
        .url.arena = arena,
        .reply.arena = arena,
        .http = {.headers = headers,
                 .stall_timeout = LONGEST_SILENCE,
                 .stall_rate = 1,
                 .proceed = proceed_with_call,
                 .context = client},
    };
    struct text url = text_of(client->settings.url);
    buffer_append_text(&call.url, text_cut(&url, '#'));
    /* Otherwise a failure could follow a status of 200. */
    url_append_parameter(&call.url, "wait_end_of_query", "1");
    return call;
}

static struct error *refusal(int status, struct text reply)
{
    /* The next lines are a stack trace. */
    struct text message = text_truncate(text_trim(text_cut(&reply, '\n')), 400);
    if (status == 401 || status == 403 || text_starts_with(message, "Code: 516") ||
        text_starts_with(message, "Code: 192") || text_starts_with(message, "Code: 193"))
        return error_new(ERROR_UNAVAILABLE,
                         "ClickHouse refused the user or password in --clickhouse");
    bool is_missing =
        text_starts_with(message, "Code: 60,") || text_starts_with(message, "Code: 60.") ||
        text_starts_with(message, "Code: 81,") || text_starts_with(message, "Code: 81.");
    return error_new(is_missing ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE,
                     "ClickHouse answered %d: %.*s", status, TEXT_ARGS(message));
}

static struct error *perform(struct call *call)
{
    struct clickhouse *client = call->client;
    struct http_settings settings = {.ca = client->settings.ca, .connect_timeout = CONNECT_TIMEOUT};
    if (!(call->http.url = buffer_text(&call->url).data))
        return buffer_error(&call->url);
    if (!client->http && !(client->http = http_client_create(settings)))
        return error_no_memory();

    struct sink sink = sink_to_buffer(&call->reply);
    struct http_call sent = call->http;
    struct http_reply reply;
    sent.reply = &sink;
    struct error *err = http_client_call(client->http, &sent, &reply);
    error_destroy(sink_finish(&sink));
    if (reply.network_failure) {
        error_destroy(err);
        return error_new(ERROR_UNAVAILABLE, "cannot reach ClickHouse: %s", reply.network_failure);
    }
    /* A bare 400 is from its HTTP layer, so nothing ran. Version 18.16 now and then gives one on a
     * connection that was used before. */
    if (!err && reply.status == 400 && !reply.refusal.size && !call->is_repeat) {
        call->is_repeat = true;
        clickhouse_close(client);
        return perform(call);
    }
    return err || reply.status == 200 ? err : refusal(reply.status, reply.refusal);
}

/* The statement then goes in the URL, since the body is the form. */
static struct error *attach_tables(struct call *call, struct statement *statement, const char *sql)
{
    struct arena *arena = statement->sql.arena;
    struct http_part *parts = arena_array(arena, statement->table_count, sizeof(*parts));
    if (!parts)
        return arena_error(arena);
    url_append_parameter(&call->url, "query", sql);
    for (size_t i = 0; i < statement->table_count; i++) {
        struct external_table *table = &statement->tables[i];
        const char *structure = arena_printf(arena, "%s_structure", table->name);
        const char *format = arena_printf(arena, "%s_format", table->name);
        parts[i] = (struct http_part){table->name, buffer_text(&table->rows)};
        if (!structure || !format || !parts[i].contents.data)
            return arena_error(arena);
        url_append_parameter(&call->url, structure, table->structure);
        url_append_parameter(&call->url, format, "RowBinary");
    }
    call->http.parts = parts;
    call->http.part_count = statement->table_count;
    return NULL;
}

struct error *clickhouse_select(struct clickhouse *client, struct statement *statement,
                                struct row_reader *rows)
{
    struct error *err = NULL;
    *rows = (struct row_reader){0};
    struct call call = call_in(client, statement->sql.arena);
    url_append_parameter(&call.url, "database", client->settings.database);
    buffer_append_string(&statement->sql, " FORMAT RowBinary");
    struct text sql = buffer_text(&statement->sql);
    if (!sql.data)
        return buffer_error(&statement->sql);
    if (statement->table_count)
        err = attach_tables(&call, statement, sql.data);
    else
        call.http.body = sql;
    if (!err && !(err = perform(&call)))
        rows->rest = (struct text){call.reply.data, call.reply.size};
    return err;
}

struct error *clickhouse_execute(struct clickhouse *client, struct statement *statement)
{
    struct call call = call_in(client, statement->sql.arena);
    call.http.body = buffer_text(&statement->sql);
    return call.http.body.data ? perform(&call) : buffer_error(&statement->sql);
}

struct error *clickhouse_insert(struct clickhouse *client, const char *table, struct buffer *rows)
{
    static const char *const headers[] = {"Expect:", "Content-Encoding: gzip", NULL};
    SCOPED(arena_deinit) struct arena arena = {.budget = rows->arena->budget};
    struct text body;
    struct error *err;
    if ((err = buffer_error(rows)) || !rows->size ||
        (err = compression_gzip(&arena, buffer_text(rows), &body)))
        return err;

    struct call call = call_in(client, &arena);
    char sql[128];
    snprintf(sql, sizeof(sql), "INSERT INTO %s FORMAT RowBinary", table);
    url_append_parameter(&call.url, "query", sql);
    url_append_parameter(&call.url, "database", client->settings.database);
    url_append_parameter(&call.url, "insert_distributed_sync", "1");
    /* ZooKeeper remembers a block even if every replica has lost it, and would skip it. */
    url_append_parameter(&call.url, "insert_deduplicate", "0");
    call.http.headers = headers;
    call.http.body = body;
    call.http.timeout = INSERT_TIMEOUT;
    return perform(&call);
}
