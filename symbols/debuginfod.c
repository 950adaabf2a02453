#include "symbols/debuginfod.h"

#include <curl/curl.h>

#define CONNECT_SECONDS 10L
/* A server may have to unpack a large package before it sends the first byte. */
#define STALL_SECONDS 90L
#define STALL_BYTES_A_SECOND 1024L

struct error *debuginfod_parse_url(struct arena *arena, struct text typed, const char **server)
{
    while (text_ends_with(typed, "/"))
        typed.size--;
    if (!(*server = text_copy(arena, typed).data))
        return arena_error(arena);
    CURLU *url = curl_url();
    bool valid = (text_starts_with(typed, "http://") || text_starts_with(typed, "https://")) &&
                 !strpbrk(*server, "?#") && url && !curl_url_set(url, CURLUPART_URL, *server, 0);
    curl_url_cleanup(url);
    if (valid)
        return NULL;
    return error_new(ERROR_USAGE, "--debuginfod: '%.*s' is not a URL such as https://HOST",
                     TEXT_ARGS(debuginfod_name(*server)));
}

struct text debuginfod_name(const char *server)
{
    const char *user_end = strrchr(server, '@');
    return text_of(user_end ? user_end + 1 : server);
}

struct transfer {
    const struct download *download;
    uint64_t size;
    struct error *error;
};

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    if ((transfer->size += size) > transfer->download->limit)
        return 0;
    if (fwrite(data, one, size, transfer->download->file) == size)
        return size;
    transfer->error = error_from_errno("cannot write the file");
    return 0;
}

static int is_cancelled(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                        curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return *((struct transfer *)context)->download->cancelled;
}

struct error *debuginfod_download(const struct download *download)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *url = arena_printf(&arena, "%s/buildid/%s/%s", download->server, download->build_id,
                                   download->kind);
    CURL *curl = url ? curl_easy_init() : NULL;
    if (!curl)
        return error_no_memory();
    struct transfer transfer = {.download = download};
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "profstore");
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_A_SECOND);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)download->limit);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
    CURLcode result = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);

    if (transfer.error || (result == CURLE_OK && status == 200))
        return transfer.error;
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return error_new(ERROR_CANCELLED, "the server is stopping");
    if (result == CURLE_FILESIZE_EXCEEDED || transfer.size > download->limit)
        return error_new(ERROR_TOO_LARGE, "the file is larger than --symbol-max-size");
    if (status == 404)
        return error_new(ERROR_NOT_FOUND, "it has no such file");
    if (result == CURLE_OK || result == CURLE_HTTP_RETURNED_ERROR)
        return error_new(ERROR_FAILED, "it answered with HTTP status %ld", status);
    return error_new(ERROR_FAILED, "%s", curl_easy_strerror(result));
}
