#include "cli/client.h"

#include "cli/command.h"
#include "control/private_socket.h"
#include "control/status_codes.h"
#include "net/http_client.h"
#include "net/url.h"
#include "proto/otlp/otlp.h"

#include <stdlib.h>
#include <unistd.h>
#include <yajl/yajl_tree.h>

#define RETRY_FOR (5 * MINUTE)
#define WAIT_FOR_LOCK (5 * SECOND)

struct client {
    struct http_client *http;
    struct arena arena;
    const char *url;  /* with no slash at its end */
    const char *name; /* for messages */
    const char *authorization;
};

void client_close(struct client *client)
{
    if (!client)
        return;
    http_client_destroy(client->http);
    arena_deinit(&client->arena);
    free(client);
}

static void on_header(void *context, struct text name, struct text value)
{
    const struct client_call *call = context;
    if (text_is_caseless(name, "Profstore-Note"))
        note("%.*s", TEXT_ARGS(value));
    if (call->on_header)
        call->on_header(call->context, name, value);
}

static struct error *proceed(void *context, uint64_t sent, uint64_t to_send)
{
    const struct client_call *call = context;
    if (call->body_file && sent < to_send)
        progress("sending: %d%%", (int)(100 * sent / to_send));
    return interrupted ? error_new(ERROR_CANCELLED, "interrupted") : NULL;
}

static struct error *create(const char *url, const char *token, struct http_settings settings,
                            struct client **result)
{
    struct client *client = calloc(1, sizeof(*client));
    if (!client)
        return error_no_memory();
    struct arena *arena = &client->arena;
    struct text base = text_trim(text_of(url));
    while (text_ends_with(base, "/"))
        base.size--;
    client->url = client->name = text_copy(arena, base).data;
    client->authorization = token ? arena_printf(arena, "Authorization: Bearer %s", token) : NULL;
    if (settings.abstract_socket)
        settings.abstract_socket = text_copy(arena, text_of(settings.abstract_socket)).data;
    if (arena->failure || !(client->http = http_client_create(settings))) {
        client_close(client);
        return error_no_memory();
    }
    *result = client;
    return NULL;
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
    struct http_settings settings = {
        .ca = options_text(options, OPTION_SERVER_CA),
        .certificate = options_text(options, OPTION_CLIENT_CERT),
        .key = options_text(options, OPTION_CLIENT_KEY),
        .accepts_compression = true,
    };
    return create(url, token, settings, client);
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
    struct http_settings settings = {.abstract_socket = address.socket};
    if ((err = create("http://localhost", address.token, settings, client)))
        return err;
    assert(*client);
    (*client)->name = "the server that holds the store";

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

static const char *build_url(const struct client *client, const struct client_call *call,
                             struct arena *arena)
{
    struct buffer url = {.arena = arena};
    buffer_printf(&url, "%s%s", client->url, call->path);
    for (enum option_id id = 1; call->options && id < OPTION_COUNT; id++)
        if (id != OPTION_OUTPUT && !(option_table[id].groups & (GROUP_SETTING | GROUP_SERVE)))
            vector_each (value, options_all(call->options, id))
                url_append_parameter(&url, option_table[id].name, *value);
    for (const char *const *pair = call->parameters; pair && *pair; pair += 2)
        url_append_parameter(&url, pair[0], pair[1]);
    return buffer_text(&url).data;
}

/* NULL on failure. */
static const char *const *build_headers(const struct client *client, const struct client_call *call,
                                        struct arena *arena)
{
    string_vector headers = {0};
    const char *type = call->content_type ? call->content_type : "application/octet-stream";
    bool ok = (!client->authorization || vector_push(arena, &headers, client->authorization)) &&
              (!call->post ||
               vector_push(arena, &headers, arena_printf(arena, "Content-Type: %s", type)));
    for (const char *const *line = call->headers; ok && line && *line; line++)
        ok = vector_push(arena, &headers, *line);
    return ok && vector_push(arena, &headers, NULL) ? headers.items : NULL;
}

/* The server's own words: {"error": ...}, or a google.rpc.Status. NULL if it is neither. */
static const char *message_of(struct arena *arena, const struct http_reply *reply)
{
    struct text body = reply->refusal;
    const char *message = NULL;
    if (strstr(reply->content_type, "protobuf")) {
        error_destroy(otlp_decode_status(arena, body, &message));
        return message;
    }
    yajl_val root = yajl_tree_parse(body.data, NULL, 0);
    yajl_val error = yajl_tree_get(root, (const char *[]){"error", NULL}, yajl_t_string);
    if (error)
        message = text_copy(arena, text_of(error->u.string)).data;
    yajl_tree_free(root);
    return message;
}

static struct error *attempt(struct client *client, const struct client_call *call,
                             struct http_reply *reply)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct http_call http = {
        .url = build_url(client, call, &arena),
        .headers = build_headers(client, call, &arena),
        .body = call->post && !call->body.data ? TEXT("") : call->body,
        .body_file = call->body_file,
        .reply = call->reply,
        .on_header = on_header,
        .proceed = proceed,
        .context = (void *)call,
    };
    if (arena.failure || !http.url)
        return error_no_memory();
    struct error *err = http_client_call(client->http, &http, reply);
    if (err && reply->network_failure) {
        err->code = ERROR_FAILED;
        return error_wrap(err,
                          reply->status / 100 == 2
                              ? "the reply of %s is incomplete (its log may say why)"
                              : "cannot reach the HTTP port of %s",
                          client->name);
    }
    if (err || reply->status < 300)
        return err;
    const char *message = message_of(&arena, reply);
    if (!message)
        return error_new(ERROR_FAILED, "%s answered with HTTP status %d; is it profstore?",
                         client->name, reply->status);
    return error_new(error_code_of(reply->status), "%s%s", message,
                     reply->status == 401 ? "; give it here as --token or PROFSTORE_TOKEN" : "");
}

struct error *client_call(struct client *client, const struct client_call *call)
{
    off_t start = call->body_file ? ftello(call->body_file) : 0;
    int64_t deadline = clock_monotonic() + RETRY_FOR;
    for (bool has_said = false;; has_said = true) {
        struct http_reply reply = {0};
        struct error *err = attempt(client, call, &reply);
        if (!err || !call->retry || reply.status != 503 || interrupted ||
            clock_monotonic() > deadline ||
            (call->body_file && fseeko(call->body_file, start, SEEK_SET)))
            return err;
        if (!has_said)
            note("waiting for the server: %s", err->message);
        error_destroy(err);
        sleep(1);
    }
}
