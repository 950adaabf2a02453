#include "cli/download.h"

#include "cli/command.h"
#include "control/pprof_program.h"

#include <strings.h>

bool is_url(const char *operand)
{
    return !strncasecmp(operand, "http://", 7) || !strncasecmp(operand, "https://", 8);
}

static struct error *proceed(void *context, uint64_t sent, uint64_t to_send)
{
    (void)context, (void)sent, (void)to_send;
    progress_elapsed("waiting for the profile");
    return interrupted ? error_new(ERROR_CANCELLED, "interrupted") : NULL;
}

/* There is no time limit, since a program says nothing for as long as ?seconds= asks. */
static struct error *fetch(const struct options *options, const char *url, struct arena *arena,
                           struct text *bytes)
{
    struct http_client *client = http_client_create(pprof_http_settings(options));
    if (!client)
        return error_no_memory();
    struct buffer body = {.arena = arena};
    struct sink sink = sink_to_buffer(&body);
    struct http_call call = {
        .url = url,
        .reply_limit = (uint64_t)options_integer(options, OPTION_MAX_REQUEST_SIZE),
        .reply = &sink,
        .proceed = proceed,
    };
    struct http_reply reply;
    struct error *err = http_client_call(client, &call, &reply);
    if (!err && reply.status != 200)
        err = pprof_refusal(&reply);
    else if (!err && text_starts_with(text_of(reply.content_type), "text/html"))
        err = error_new(ERROR_INVALID, "it is a web page, and no profile");
    else if (err && err->code == ERROR_TOO_LARGE)
        err = error_wrap(err, "see --max-request-size");
    http_client_destroy(client);
    sink_fail(&sink, err);
    *bytes = buffer_text(&body);
    sink_fail(&sink, buffer_error(&body));
    return sink_finish(&sink);
}

struct error *download_profile(const struct options *options, const char *url, struct labels given,
                               struct arena *arena, struct download *download)
{
    struct error *err;
    struct url typed;
    struct pprof_program program;
    if ((err = url_parse(arena, url, &typed)) || (err = pprof_program_parse(arena, url, &program)))
        return err;
    struct text path = text_of(typed.path);
    bool is_root = text_is(path, "/") || text_ends_with(path, PPROF_PATH) ||
                   text_ends_with(path, PPROF_PATH "/");
    *download = (struct download){
        .name =
            arena_printf(arena, "%s://%s:%s%s", typed.scheme, typed.host, typed.port, typed.path),
        .resource = given,
    };
    if (!download->name || (is_root && !(url = pprof_program_url(arena, &program, "profile"))))
        return arena_error(arena);
    if ((is_root || strstr(typed.path, PPROF_PATH "/")) &&
        (err = pprof_program_labels(arena, &program, given, &download->resource)))
        return err;
    return error_wrap(fetch(options, url, arena, &download->bytes), "%s", download->name);
}
