#include "clickhouse/client.h"

#include "proto/compression/compression.h"

#include <curl/curl.h>

#define CONNECT_SECONDS 5L
/* A reply is sent only when it is whole, so this is also how long a query may take. */
#define SILENCE_SECONDS 300L
#define INSERT_SECONDS 60L

static void release_url(CURLU **url)
{
    curl_url_cleanup(*url);
}

static void release_string(char **string)
{
    curl_free(*string);
}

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

    SCOPED(release_url) CURLU *url = curl_url();
    SCOPED(release_string) char *scheme = NULL;
    if (curl_url_set(url, CURLUPART_URL, settings->url, 0) ||
        curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) ||
        (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
        return error_new(ERROR_USAGE,
                         "--clickhouse must be the URL of ClickHouse's HTTP port, such as "
                         "http://USER:PASSWORD@HOST:8123, with any @, : or / in the "
                         "password percent-encoded");
    return NULL;
}

void clickhouse_close(struct clickhouse *client)
{
    curl_easy_cleanup(client->curl);
    client->curl = NULL;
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

struct call {
    struct clickhouse *client;
    CURLU *url;
    curl_mime *form;
    struct curl_slist *headers;
    bool no_memory;
    struct buffer reply;
    struct error *stopped;
};

static void call_deinit(struct call *call)
{
    curl_easy_reset(call->client->curl); /* it keeps its connection */
    curl_url_cleanup(call->url);
    curl_mime_free(call->form);
    curl_slist_free_all(call->headers);
}

static size_t on_reply(char *data, size_t one, size_t size, void *context)
{
    struct call *call = context;
    buffer_append(&call->reply, data, one * size);
    return call->reply.failed ? 0 : size;
}

static int on_progress(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)expected, (void)received, (void)to_send, (void)sent;
    struct call *call = context;
    if (call->client->proceed && !call->stopped)
        call->stopped = call->client->proceed(call->client->context);
    return call->stopped != NULL;
}

static void add_parameter(struct call *call, const char *name, const char *suffix,
                          const char *value)
{
    char *pair = arena_printf(call->reply.arena, "%s%s=%s", name, suffix, value);
    call->no_memory |= !pair || curl_url_set(call->url, CURLUPART_QUERY, pair,
                                             CURLU_APPENDQUERY | CURLU_URLENCODE);
}

static void add_header(struct call *call, const char *header)
{
    struct curl_slist *headers = curl_slist_append(call->headers, header);
    call->no_memory |= !headers;
    if (headers)
        call->headers = headers;
}

static void call_init(struct call *call, struct clickhouse *client, struct arena *arena)
{
    if (!client->curl)
        client->curl = curl_easy_init();
    *call = (struct call){client, curl_url(), .reply.arena = arena};
    call->no_memory =
        !client->curl || curl_url_set(call->url, CURLUPART_URL, client->settings.url, 0);
    add_header(call, "Expect:");
    /* Otherwise a failure could follow a status of 200. */
    add_parameter(call, "wait_end_of_query", "", "1");
}

static struct error *refusal(long status, struct text reply)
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
                     "ClickHouse answered %ld: %.*s", status, TEXT_ARGS(message));
}

static struct error *perform(struct call *call)
{
    if (call->no_memory)
        return call->reply.arena->failure ? arena_error(call->reply.arena) : error_no_memory();
    CURL *curl = call->client->curl;
    curl_easy_setopt(curl, CURLOPT_CURLU, call->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENCE_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (call->client->settings.ca) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, call->client->settings.ca);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }

    CURLcode code = curl_easy_perform(curl);
    if (call->stopped)
        return call->stopped;
    if (call->reply.failed)
        return buffer_error(&call->reply);
    if (code)
        return error_new(ERROR_UNAVAILABLE, "cannot reach ClickHouse: %s",
                         curl_easy_strerror(code));
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status == 200 ? NULL
                         : refusal(status, (struct text){call->reply.data, call->reply.size});
}

static void set_body(struct call *call, struct text body)
{
    curl_easy_setopt(call->client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl_easy_setopt(call->client->curl, CURLOPT_POSTFIELDS, body.data);
    call->no_memory |= !body.data;
}

/* The statement then goes in the URL, since the body is the form. */
static void attach_tables(struct call *call, struct statement *statement, const char *sql)
{
    add_parameter(call, "query", "", sql);
    call->form = curl_mime_init(call->client->curl);
    for (size_t i = 0; i < statement->table_count && !call->no_memory; i++) {
        struct external_table *table = &statement->tables[i];
        struct text rows = buffer_text(&table->rows);
        curl_mimepart *part = curl_mime_addpart(call->form);
        call->no_memory = !rows.data || curl_mime_name(part, table->name) ||
                          curl_mime_filename(part, table->name) ||
                          curl_mime_data(part, rows.data, rows.size);
        add_parameter(call, table->name, "_structure", table->structure);
        add_parameter(call, table->name, "_format", "RowBinary");
    }
    curl_easy_setopt(call->client->curl, CURLOPT_MIMEPOST, call->form);
}

struct error *clickhouse_select(struct clickhouse *client, struct statement *statement,
                                struct row_reader *rows)
{
    *rows = (struct row_reader){0};
    SCOPED(call_deinit) struct call call;
    call_init(&call, client, statement->sql.arena);
    add_parameter(&call, "database", "", client->settings.database);
    buffer_append_string(&statement->sql, " FORMAT RowBinary");
    struct text sql = buffer_text(&statement->sql);
    if (sql.data && statement->table_count)
        attach_tables(&call, statement, sql.data);
    else
        set_body(&call, sql);
    struct error *err = perform(&call);
    if (!err)
        rows->rest = (struct text){call.reply.data, call.reply.size};
    return err;
}

struct error *clickhouse_execute(struct clickhouse *client, struct statement *statement)
{
    SCOPED(call_deinit) struct call call;
    call_init(&call, client, statement->sql.arena);
    set_body(&call, buffer_text(&statement->sql));
    return perform(&call);
}

struct error *clickhouse_insert(struct clickhouse *client, const char *table, struct buffer *rows)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = rows->arena->budget};
    struct text body;
    struct error *err;
    if ((err = buffer_error(rows)) || !rows->size ||
        (err = compression_gzip(&arena, buffer_text(rows), &body)))
        return err;

    SCOPED(call_deinit) struct call call;
    call_init(&call, client, &arena);
    char sql[128];
    snprintf(sql, sizeof(sql), "INSERT INTO %s FORMAT RowBinary", table);
    add_parameter(&call, "query", "", sql);
    add_parameter(&call, "database", "", client->settings.database);
    add_parameter(&call, "insert_distributed_sync", "", "1");
    add_header(&call, "Content-Encoding: gzip");
    set_body(&call, body);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT, INSERT_SECONDS);
    return perform(&call);
}
