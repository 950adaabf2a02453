#include "control/pprof_program.h"

#include "net/address.h"

struct error *pprof_program_parse(struct arena *arena, const char *text,
                                  struct pprof_program *program)
{
    *program = (struct pprof_program){0};
    const char *whole = strstr(text, "://") ? text : arena_printf(arena, "http://%s", text);
    struct error *err = whole ? url_parse(arena, whole, &program->url) : arena_error(arena);
    if (err)
        return err;
    struct text path = text_of(program->url.path);
    const char *own = strstr(path.data, PPROF_PATH);
    path.size = own ? (size_t)(own - path.data) : path.size;
    while (text_ends_with(path, "/"))
        path.size--;
    return (program->url.path = text_copy(arena, path).data) ? NULL : arena_error(arena);
}

const char *pprof_program_instance(struct arena *arena, const struct pprof_program *program)
{
    const struct url *url = &program->url;
    const char *address = program->address;
    return arena_printf(arena, address && strchr(address, ':') ? "[%s]:%s%s" : "%s:%s%s",
                        address ? address : url->host, url->port, url->path);
}

const char *pprof_program_url(struct arena *arena, const struct pprof_program *program,
                              const char *name)
{
    const struct url *url = &program->url;
    const char *separator = !*url->query ? "" : strchr(name, '?') ? "&" : "?";
    return arena_printf(arena, "%s://%s%s:%s%s" PPROF_PATH "/%s%s%s", url->scheme, url->credentials,
                        url->host, url->port, url->path, name, separator, url->query);
}

struct error *pprof_program_labels(struct arena *arena, const struct pprof_program *program,
                                   struct labels more, struct labels *labels)
{
    const struct url *url = &program->url;
    struct text port, host = address_split(text_of(url->host), &port);
    const char *service =
        program->service ? program->service : arena_printf(arena, "%s:%s", url->host, url->port);
    const char *instance = pprof_program_instance(arena, program);
    const struct label own[] = {{TEXT("service.name"), text_of(service)},
                                {TEXT("service.instance.id"), text_of(instance)},
                                {TEXT("host.name"), host}};
    struct label *items = arena_array(arena, ARRAY_SIZE(own) + more.count, sizeof(*items));
    if (!service || !instance || !items)
        return arena_error(arena);
    *labels = (struct labels){memcpy(items, own, sizeof(own)), ARRAY_SIZE(own)};
    vector_each (label, &more)
        items[labels->count++] = *label;
    return NULL;
}

struct http_settings pprof_http_settings(const struct options *options)
{
    return (struct http_settings){
        .ca = options_text(options, OPTION_SCRAPE_CA),
        .certificate = options_text(options, OPTION_SCRAPE_CERT),
        .key = options_text(options, OPTION_SCRAPE_KEY),
        .redirects = REDIRECTS_SAME_ORIGIN,
    };
}

struct error *pprof_refusal(const struct http_reply *reply)
{
    if (reply->redirect)
        return error_new(ERROR_FAILED,
                         "it redirects to another host or port, which is not followed");
    /* Go says why in one line, such as that CPU profiling is already in use. */
    struct text body = reply->refusal, reason = {0};
    if (text_starts_with(text_of(reply->content_type), "text/plain"))
        reason = text_truncate(text_trim(text_cut(&body, '\n')), 120);
    reason.size = text_is_clean(reason) ? reason.size : 0;
    return error_new(reply->status == 404 ? ERROR_NOT_FOUND : ERROR_FAILED, "HTTP status %d%s%.*s",
                     reply->status, reason.size ? ": " : "", TEXT_ARGS(reason));
}
