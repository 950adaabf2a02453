#include "symbols/debuginfod.h"

#include "net/http_client.h"
#include "net/url.h"

/* A server may have to unpack a large package before it sends the first byte. */
#define STALL_TIME (90 * SECOND)
#define STALL_BYTES_A_SECOND 1024L

struct error *debuginfod_parse_url(struct arena *arena, struct text typed, const char **server)
{
    while (text_ends_with(typed, "/"))
        typed.size--;
    if (!(*server = text_copy(arena, typed).data))
        return arena_error(arena);
    struct url url;
    struct error *err = url_parse(arena, *server, &url);
    if (err ? err->code != ERROR_USAGE : !strpbrk(*server, "?#"))
        return err;
    error_destroy(err);
    return error_new(ERROR_USAGE, "--debuginfod: '%.*s' is not a URL such as https://HOST",
                     TEXT_ARGS(debuginfod_name(*server)));
}

struct text debuginfod_name(const char *server)
{
    const char *user_end = strrchr(server, '@');
    return text_of(user_end ? user_end + 1 : server);
}

static struct error *proceed(void *context, uint64_t sent, uint64_t to_send)
{
    (void)sent, (void)to_send;
    const struct download *download = context;
    return *download->cancelled ? error_new(ERROR_CANCELLED, "the server is stopping") : NULL;
}

static struct error *explain(struct error *err, const struct http_reply *reply)
{
    if (!err && reply->status == 404)
        return error_new(ERROR_NOT_FOUND, "it has no such file");
    if (!err && reply->status != 200)
        return error_new(ERROR_FAILED, "it answered with HTTP status %d", reply->status);
    if (!err || (err->code != ERROR_TOO_LARGE && !reply->network_failure))
        return err;
    error_destroy(err);
    return reply->network_failure
               ? error_new(ERROR_FAILED, "%s", reply->network_failure)
               : error_new(ERROR_TOO_LARGE, "the file is larger than --symbol-max-size");
}

struct error *debuginfod_download(const struct download *download)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct sink file = sink_to_file(download->file);
    struct http_call call = {
        .url = arena_printf(&arena, "%s/buildid/%s/%s", download->server, download->build_id,
                            download->kind),
        .stall_timeout = STALL_TIME,
        .stall_rate = STALL_BYTES_A_SECOND,
        .reply_limit = download->limit,
        .reply = &file,
        .proceed = proceed,
        .context = (void *)download,
    };
    struct http_settings settings = {.redirects = REDIRECTS_ANY, .accepts_compression = true};
    struct http_client *client = call.url ? http_client_create(settings) : NULL;
    if (!client)
        return error_no_memory();
    struct http_reply reply;
    struct error *err = http_client_call(client, &call, &reply);
    sink_fail(&file, explain(err, &reply));
    http_client_destroy(client);
    return sink_finish(&file);
}
