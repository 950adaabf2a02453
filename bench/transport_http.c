/* OTLP/HTTP, with one connection for each call under way. */
#include "bench/transport.h"

#include "bench/common/tool.h"

#include <curl/curl.h>

struct client {
    const struct endpoint *endpoint;
    const char *url;
    CURLM *transfers;
    struct curl_slist *headers;
};

static void add_header(struct client *client, const char *header)
{
    need_memory(header && (client->headers = curl_slist_append(client->headers, header)));
}

static void *open_client(const struct endpoint *endpoint, struct arena *arena)
{
    struct client *client = arena_array(arena, 1, sizeof(*client));
    need_memory(client && !curl_global_init(CURL_GLOBAL_DEFAULT));
    client->endpoint = endpoint;
    client->url = arena_printf(arena, "%s://%s/v1development/profiles",
                               endpoint->ca ? "https" : "http", endpoint->address);
    need_memory(client->url && (client->transfers = curl_multi_init()));
    curl_multi_setopt(client->transfers, CURLMOPT_MAXCONNECTS, (long)endpoint->connections);

    add_header(client, endpoint->json ? "Content-Type: application/json"
                                      : "Content-Type: application/x-protobuf");
    /* curl leaves out a header that has no value. */
    add_header(client, "Expect:");
    add_header(client, arena_printf(arena, "Content-Encoding:%s", endpoint->encoding->http_name));
    if (endpoint->token)
        add_header(client, arena_printf(arena, "Authorization: Bearer %s", endpoint->token));
    return client;
}

static size_t collect(char *data, size_t size, size_t count, void *reply)
{
    buffer_append(reply, data, size * count);
    return size * count;
}

static void start_call(void *self, struct call *call)
{
    struct client *client = self;
    const struct endpoint *endpoint = client->endpoint;
    CURL *transfer = curl_easy_init();
    need_memory(transfer);
    curl_easy_setopt(transfer, CURLOPT_URL, client->url);
    curl_easy_setopt(transfer, CURLOPT_PROXY, "");
    curl_easy_setopt(transfer, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, buffer_text(&call->body).data);
    curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.size);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, (long)(endpoint->timeout / MILLISECOND));
    curl_easy_setopt(transfer, CURLOPT_CAINFO, endpoint->ca);
    curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(transfer, CURLOPT_SSLCERT, endpoint->certificate);
    curl_easy_setopt(transfer, CURLOPT_SSLKEY, endpoint->key);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, &call->reply);
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, call);
    need_memory(!curl_multi_add_handle(client->transfers, transfer));
}

static struct call *finish_call(struct client *client, CURL *transfer, CURLcode result)
{
    char *private;
    long status;
    curl_easy_getinfo(transfer, CURLINFO_PRIVATE, &private);
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(client->transfers, transfer);
    curl_easy_cleanup(transfer);

    struct call *call = (struct call *)private;
    if (result != CURLE_OK) {
        buffer_append_string(&call->status, curl_easy_strerror(result));
    } else if (status != 200) {
        buffer_printf(&call->status, "HTTP status %ld: ", status);
        buffer_append_text(&call->status, buffer_text(&call->reply));
    }
    call->retryable = result != CURLE_OK || status == 429 || (status >= 502 && status <= 504);
    return call;
}

static struct call *wait_for_call(void *self, int64_t deadline)
{
    struct client *client = self;
    for (;;) {
        int count;
        curl_multi_perform(client->transfers, &count);
        const CURLMsg *done = curl_multi_info_read(client->transfers, &count);
        if (done)
            return finish_call(client, done->easy_handle, done->data.result);
        int64_t left = deadline - clock_monotonic();
        if (left <= 0)
            return NULL;
        curl_multi_poll(client->transfers, NULL, 0, (int)(left / MILLISECOND + 1), NULL);
    }
}

static void close_client(void *self)
{
    struct client *client = self;
    curl_multi_cleanup(client->transfers);
    curl_slist_free_all(client->headers);
    curl_global_cleanup();
}

const struct transport transport_http = {open_client, start_call, wait_for_call, close_client};
