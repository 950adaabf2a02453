#include "net/http_client.h"

#include "base/units.h"
#include "net/url.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define CONNECT_TIMEOUT (10 * SECOND)
#define MOST_REDIRECTS 5L
#define LONGEST_REFUSAL (64 * KIB)

/* The state of a client's current or last call. */
struct transfer {
    struct http_call call;
    struct arena arena;
    struct buffer refusal;
    curl_mime *form;
    uint64_t received;
    struct error *stopped;
    char failure[CURL_ERROR_SIZE];
};

struct http_client {
    struct http_settings settings;
    CURL *curl;
    struct transfer transfer;
};

struct http_client *http_client_create(struct http_settings settings)
{
    struct http_client *client = calloc(1, sizeof(*client));
    if (!client || !(client->curl = curl_easy_init())) {
        free(client);
        return NULL;
    }
    client->settings = settings;
    return client;
}

static void forget_transfer(struct http_client *client)
{
    curl_easy_reset(client->curl); /* it keeps its connection */
    curl_mime_free(client->transfer.form);
    arena_deinit(&client->transfer.arena);
    error_destroy(client->transfer.stopped);
    client->transfer = (struct transfer){0};
}

void http_client_destroy(struct http_client *client)
{
    if (!client)
        return;
    forget_transfer(client);
    curl_easy_cleanup(client->curl);
    free(client);
}

static int status_of(const struct http_client *client)
{
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static struct error *reply_too_large(uint64_t limit)
{
    return error_new(ERROR_TOO_LARGE, "the reply is larger than %s",
                     format_size((int64_t)limit).text);
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct http_client *client = context;
    struct transfer *transfer = &client->transfer;
    const struct http_call *call = &transfer->call;
    if (status_of(client) / 100 != 2) {
        buffer_append(&transfer->refusal, data, size);
        return transfer->refusal.size > LONGEST_REFUSAL ? 0 : size;
    }
    transfer->received += size;
    if (call->reply_limit && transfer->received > call->reply_limit)
        transfer->stopped = reply_too_large(call->reply_limit);
    else if (call->reply && (sink_write(call->reply, data, size), call->reply->error))
        transfer->stopped = error_copy(call->reply->error);
    return transfer->stopped ? 0 : size;
}

static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    const struct http_client *client = context;
    const struct http_call *call = &client->transfer.call;
    struct text value = {data, size}, name = text_cut(&value, ':');
    if (call->on_header && status_of(client) / 100 == 2 && name.size < size)
        call->on_header(call->context, name, text_trim(value));
    return size;
}

static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received;
    struct transfer *transfer = context;
    if (!transfer->stopped)
        transfer->stopped =
            transfer->call.proceed(transfer->call.context, (uint64_t)sent, (uint64_t)to_send);
    return transfer->stopped != NULL;
}

static void set_connection(CURL *curl, const struct http_settings *settings, const char *url)
{
    int64_t timeout = settings->connect_timeout ? settings->connect_timeout : CONNECT_TIMEOUT;
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "profstore/" PROFSTORE_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(timeout / MILLISECOND));
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, (long)settings->follows_redirects);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MOST_REDIRECTS);
    if (url_is_loopback(url))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    else if (settings->accepts_compression)
        curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
}

/* Going on without one of these would reach or trust the wrong server. False without memory. */
static bool set_identities(CURL *curl, const struct http_settings *settings, const char *url)
{
    return !curl_easy_setopt(curl, CURLOPT_URL, url) &&
           !curl_easy_setopt(curl, CURLOPT_ABSTRACT_UNIX_SOCKET, settings->abstract_socket) &&
           !curl_easy_setopt(curl, CURLOPT_SSLCERT, settings->certificate) &&
           !curl_easy_setopt(curl, CURLOPT_SSLKEY, settings->key) &&
           (!settings->ca || (!curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca) &&
                              !curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)));
}

/* The list is in the arena, so it is not for curl_slist_free_all. False without memory. */
static bool set_headers(CURL *curl, struct transfer *transfer)
{
    struct curl_slist *headers = NULL;
    for (const char *const *line = transfer->call.headers; line && *line; line++) {
        struct curl_slist entry = {(char *)*line, headers};
        if (!(headers = arena_copy(&transfer->arena, &entry, sizeof(entry))))
            return false;
    }
    return !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
}

/* False without memory. */
static bool set_form(CURL *curl, struct transfer *transfer)
{
    transfer->form = curl_mime_init(curl);
    for (size_t i = 0; i < transfer->call.part_count; i++) {
        const struct http_part *given = &transfer->call.parts[i];
        curl_mimepart *part = curl_mime_addpart(transfer->form);
        if (curl_mime_name(part, given->name) || curl_mime_filename(part, given->name) ||
            curl_mime_data(part, given->contents.data, given->contents.size))
            return false;
    }
    return !curl_easy_setopt(curl, CURLOPT_MIMEPOST, transfer->form);
}

static void set_body(CURL *curl, const struct http_call *call)
{
    struct stat file;
    curl_off_t size = (curl_off_t)call->body.size;
    if (call->body_file) {
        bool has_size = !fstat(fileno(call->body_file), &file) && S_ISREG(file.st_mode);
        size = has_size ? file.st_size - ftello(call->body_file) : -1;
        curl_easy_setopt(curl, CURLOPT_POST, 1L);
        curl_easy_setopt(curl, CURLOPT_READDATA, call->body_file);
    } else if (call->body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body.data);
    }
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, size);
}

static struct error *begin(struct http_client *client, const struct http_call *call)
{
    CURL *curl = client->curl;
    struct transfer *transfer = &client->transfer;
    forget_transfer(client);
    transfer->call = *call;
    transfer->refusal.arena = &transfer->arena;

    set_connection(curl, &client->settings, call->url);
    set_body(curl, call);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(call->timeout / MILLISECOND));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)(call->stall_timeout / SECOND));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, call->stall_rate);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)call->reply_limit);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->failure);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!call->proceed);
    return set_identities(curl, &client->settings, call->url) && set_headers(curl, transfer) &&
                   (!call->part_count || set_form(curl, transfer))
               ? NULL
               : error_no_memory();
}

static struct error *finish(struct http_client *client, CURLcode code, struct http_reply *reply)
{
    struct transfer *transfer = &client->transfer;
    const char *type = NULL;
    curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type);
    struct text refusal = buffer_text(&transfer->refusal);
    *reply = (struct http_reply){.status = status_of(client),
                                 .content_type = type ? type : "",
                                 .refusal = refusal.data ? refusal : TEXT("")};
    if (transfer->stopped)
        return error_copy(transfer->stopped);
    if (code == CURLE_OK || (reply->status >= 300 && code != CURLE_TOO_MANY_REDIRECTS))
        return NULL;
    if (code == CURLE_FILESIZE_EXCEEDED)
        return reply_too_large(transfer->call.reply_limit);
    reply->network_failure = curl_easy_strerror(code);
    return error_new(ERROR_UNAVAILABLE, "%s",
                     transfer->failure[0] ? transfer->failure : reply->network_failure);
}

struct error *http_client_call(struct http_client *client, const struct http_call *call,
                               struct http_reply *reply)
{
    *reply = (struct http_reply){0};
    struct error *err = begin(client, call);
    return err ? err : finish(client, curl_easy_perform(client->curl), reply);
}
