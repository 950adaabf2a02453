#include "cli/client.h"

#include "cli/command.h"
#include "control/private_socket.h"
#include "control/status_codes.h"
#include "proto/otlp/otlp.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yajl/yajl_tree.h>

#define CONNECT_SECONDS 10L
#define RETRY_FOR (5 * MINUTE)
#define WAIT_FOR_LOCK (5 * SECOND)
#define LONGEST_REFUSAL (64 * KIB)

struct client {
    CURL *curl;
    struct arena arena;
    const char *url;  /* with no slash at its end */
    const char *name; /* for messages */
    const char *authorization;
    char failure[CURL_ERROR_SIZE];
};

/* One attempt at a call. */
struct transfer {
    const struct client_call *call;
    CURL *curl;
    struct buffer refusal;
};

void client_close(struct client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    arena_deinit(&client->arena);
    free(client);
}

static long status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    struct sink *reply = transfer->call->reply;
    if (status_of(transfer->curl) / 100 != 2) {
        buffer_append(&transfer->refusal, data, size);
        return transfer->refusal.size > LONGEST_REFUSAL ? 0 : size;
    }
    if (reply)
        sink_write(reply, data, size);
    return reply && reply->error ? 0 : size;
}

static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    const struct transfer *transfer = context;
    struct text value = {data, size}, name = text_cut(&value, ':');
    if (status_of(transfer->curl) / 100 != 2 || !value.data)
        return size;
    value = text_trim(value);
    if (text_is_caseless(name, "Profstore-Note"))
        note("%.*s", TEXT_ARGS(value));
    if (transfer->call->on_header)
        transfer->call->on_header(transfer->call->context, name, value);
    return size;
}

static int on_progress(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)expected, (void)received;
    const struct transfer *transfer = context;
    if (transfer->call->body_file && sent < to_send)
        progress("sending: %d%%", (int)(100 * sent / to_send));
    return interrupted;
}

/* NULL without memory. */
static struct client *create(const char *url, const char *token)
{
    struct client *client = calloc(1, sizeof(*client));
    if (!client)
        return NULL;
    struct text base = text_trim(text_of(url));
    while (text_ends_with(base, "/"))
        base.size--;
    client->url = client->name = text_copy(&client->arena, base).data;
    client->authorization =
        token ? arena_printf(&client->arena, "Authorization: Bearer %s", token) : NULL;
    CURL *curl = client->curl = curl_easy_init();
    if (!curl || client->arena.failure) {
        client_close(client);
        return NULL;
    }
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->failure);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "profstore/" PROFSTORE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    return client;
}

static bool url_is_loopback(const char *url)
{
    const char *after_scheme = strstr(url, "://");
    struct text rest = text_of(after_scheme ? after_scheme + 3 : url), port;
    return host_is_loopback(address_split(text_cut(&rest, '/'), &port));
}

struct error *client_open(const struct options *options, struct client **client)
{
    const char *url = options_text(options, OPTION_SERVER);
    const char *token = options_text(options, OPTION_TOKEN);
    *client = NULL;
    if (!url)
        return NULL;
    if (strpbrk(url, "?#@"))
        return error_new(ERROR_USAGE, "--server takes a plain URL, such as http://127.0.0.1:4318");
    if (token && strpbrk(token, "\r\n"))
        return error_new(ERROR_USAGE, "the token holds a line break");
    if (!(*client = create(url, token)))
        return error_no_memory();

    CURL *curl = (*client)->curl;
    if (url_is_loopback(url))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    else
        curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (options_given(options, OPTION_SERVER_CA)) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, options_text(options, OPTION_SERVER_CA));
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_SSLCERT, options_text(options, OPTION_CLIENT_CERT));
    curl_easy_setopt(curl, CURLOPT_SSLKEY, options_text(options, OPTION_CLIENT_KEY));
    return NULL;
}

struct error *client_open_running(const struct options *options, struct client **client)
{
    struct error *err;
    if ((err = client_open(options, client)) || *client)
        return err;
    /* Someone who may read the store but not its owner's file sees no server. */
    struct private_socket address;
    if ((err = private_socket_find(options_text(options, OPTION_DB), &address))) {
        error_destroy(err);
        return NULL;
    }
    if (!(*client = create("http://localhost", address.token)))
        return error_no_memory();
    (*client)->name = "the server that holds the store";
    curl_easy_setopt((*client)->curl, CURLOPT_ABSTRACT_UNIX_SOCKET, address.socket);
    curl_easy_setopt((*client)->curl, CURLOPT_NOPROXY, "*");

    if ((err = client_call(*client, &(struct client_call){.path = "/healthz"}))) {
        client_close(*client);
        *client = NULL;
    }
    error_destroy(err);
    return NULL;
}

struct error *client_open_writer(const struct options *options, bool create_file,
                                 struct client **client, struct store **store)
{
    struct error *err;
    struct store_options settings = {
        .path = options_text(options, OPTION_DB),
        .memory = (size_t)options_integer(options, OPTION_MEMORY) / 3,
    };
    *store = NULL;
    if ((err = client_open(options, client)) || *client)
        return err;
    if (!create_file && access(settings.path, F_OK))
        return error_from_errno("cannot open %s", settings.path);

    /* The lock may be held by another command, or a server that is starting or stopping. */
    for (int64_t deadline = clock_monotonic() + WAIT_FOR_LOCK;; usleep(50 * 1000)) {
        struct error *busy = store_open(&settings, store);
        if (!busy || busy->code != ERROR_BUSY || interrupted)
            return busy;
        if (clock_monotonic() > deadline)
            return error_wrap(busy, "found no server to go through; if one runs in a container, "
                                    "run this there, or use --server");
        error_destroy(busy);
        if ((err = client_open_running(options, client)) || *client)
            return err;
        progress("waiting for the process that holds %s", settings.path);
    }
}

static void append_parameter(struct buffer *url, const char *name, const char *value)
{
    char *escaped = curl_easy_escape(NULL, value, 0);
    bool is_first = url->failed || !memchr(url->data, '?', url->size);
    buffer_printf(url, "%c%s=%s", is_first ? '?' : '&', name, escaped ? escaped : "");
    url->failed |= !escaped;
    curl_free(escaped);
}

static const char *build_url(const struct client *client, const struct client_call *call,
                             struct arena *arena)
{
    struct buffer url = {.arena = arena};
    buffer_printf(&url, "%s%s", client->url, call->path);
    for (enum option_id id = 1; call->options && id < OPTION_COUNT; id++)
        if (id != OPTION_OUTPUT && !(option_table[id].groups & (GROUP_SETTING | GROUP_SERVE)))
            vector_each (value, options_all(call->options, id))
                append_parameter(&url, option_table[id].name, *value);
    for (const char *const *pair = call->parameters; pair && *pair; pair += 2)
        append_parameter(&url, pair[0], pair[1]);
    return buffer_text(&url).data;
}

/* The list is in the arena, so it is not for curl_slist_free_all. */
static void add_header(struct arena *arena, struct curl_slist **headers, const char *line)
{
    struct curl_slist *entry = line ? arena_alloc(arena, sizeof(*entry)) : NULL;
    if (entry) {
        *entry = (struct curl_slist){(char *)line, *headers};
        *headers = entry;
    }
}

static struct error *prepare(struct client *client, const struct client_call *call,
                             struct arena *arena)
{
    CURL *curl = client->curl;
    struct curl_slist *headers = NULL;
    add_header(arena, &headers, client->authorization);
    const char *type = call->content_type ? call->content_type : "application/octet-stream";
    if (call->post)
        add_header(arena, &headers, arena_printf(arena, "Content-Type: %s", type));
    for (const char *const *line = call->headers; line && *line; line++)
        add_header(arena, &headers, *line);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_URL, build_url(client, call, arena));

    struct stat file;
    curl_off_t size = (curl_off_t)call->body.size;
    if (call->body_file)
        size = !fstat(fileno(call->body_file), &file) && S_ISREG(file.st_mode)
                   ? file.st_size - ftello(call->body_file)
                   : -1;
    curl_easy_setopt(curl, CURLOPT_READDATA, call->body_file);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                     call->body_file ? NULL
                     : size          ? call->body.data
                                     : "");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, size);
    curl_easy_setopt(curl, call->post ? CURLOPT_POST : CURLOPT_HTTPGET, 1L);
    return arena->failure ? arena_error(arena) : NULL;
}

/* The server's own words: {"error": ...}, or a google.rpc.Status. NULL if it is neither. */
static const char *message_of(struct transfer *transfer)
{
    struct arena *arena = transfer->refusal.arena;
    struct text body = buffer_text(&transfer->refusal);
    const char *type = NULL, *message = NULL;
    curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_TYPE, &type);
    if (type && strstr(type, "protobuf")) {
        error_destroy(otlp_decode_status(arena, body, &message));
        return message;
    }
    yajl_val root = body.data ? yajl_tree_parse(body.data, NULL, 0) : NULL;
    yajl_val error = yajl_tree_get(root, (const char *[]){"error", NULL}, yajl_t_string);
    if (error)
        message = text_copy(arena, text_of(error->u.string)).data;
    yajl_tree_free(root);
    return message;
}

static struct error *attempt(struct client *client, const struct client_call *call, long *status)
{
    struct error *err;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct transfer transfer = {call, client->curl, {.arena = &arena}};
    if ((err = prepare(client, call, &arena)))
        return err;
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(client->curl, CURLOPT_HEADERDATA, &transfer);
    curl_easy_setopt(client->curl, CURLOPT_XFERINFODATA, &transfer);
    client->failure[0] = '\0';
    CURLcode code = curl_easy_perform(client->curl);

    *status = status_of(client->curl);
    if (interrupted)
        return error_new(ERROR_CANCELLED, "interrupted");
    if (call->reply && call->reply->error)
        return error_copy(call->reply->error);
    if (*status >= 300) {
        const char *message = message_of(&transfer);
        if (!message)
            return error_new(ERROR_FAILED, "%s answered with HTTP status %ld; is it profstore?",
                             client->name, *status);
        return error_new(error_code_of((int)*status), "%s%s", message,
                         *status == 401 ? "; give it here as --token or PROFSTORE_TOKEN" : "");
    }
    if (code == CURLE_OK)
        return NULL;
    return error_new(ERROR_FAILED,
                     *status / 100 == 2 ? "the reply of %s is incomplete (its log may say why): %s"
                                        : "cannot reach the HTTP port of %s: %s",
                     client->name, client->failure[0] ? client->failure : curl_easy_strerror(code));
}

struct error *client_call(struct client *client, const struct client_call *call)
{
    off_t start = call->body_file ? ftello(call->body_file) : 0;
    int64_t deadline = clock_monotonic() + RETRY_FOR;
    for (bool has_said = false;; has_said = true) {
        long status = 0;
        struct error *err = attempt(client, call, &status);
        if (!err || !call->retry || status != 503 || interrupted || clock_monotonic() > deadline ||
            (call->body_file && fseeko(call->body_file, start, SEEK_SET)))
            return err;
        if (!has_said)
            note("waiting for the server: %s", err->message);
        error_destroy(err);
        sleep(1);
    }
}
