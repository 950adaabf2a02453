/* Serves the files that are built into the program: the page, two docs and the API's spec. */
#include "base/containers/hash.h"
#include "base/embedded.h"
#include "server/http/route.h"

#include <inttypes.h>

#define ASSETS "/assets/"

/* Nothing is loaded from elsewhere, nothing inline runs, and no string can become markup. */
#define CONTENT_POLICY                                                                             \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

extern const struct embedded_file web_files[];

static const char *content_type_of(const char *name)
{
    static const struct {
        const char *suffix, *type;
    } types[] = {
        {".css", "text/css; charset=utf-8"},       {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"}, {".svg", "image/svg+xml"},
        {".yaml", "text/yaml; charset=utf-8"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (text_ends_with(text_of(name), types[i].suffix))
            return types[i].type;
    return "text/plain; charset=utf-8";
}

/* Its name is NULL if there is none. */
static const struct embedded_file *find_file(const char *name)
{
    const struct embedded_file *file = web_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    return file;
}

static void send_content(struct request *request, const char *name, struct text content)
{
    /* Weak, since the bytes on the wire depend on the compression. */
    char tag[32];
    snprintf(tag, sizeof(tag), "W/\"%016" PRIx64 "\"", hash_text(content).low);
    reply_header(request, "ETag", tag);
    reply_header(request, "Cache-Control", "no-cache");
    reply_header(request, "Content-Security-Policy", CONTENT_POLICY);
    reply_header(request, "Referrer-Policy", "no-referrer");

    const char *cached = request_header(request, "If-None-Match");
    if (cached && strstr(cached, tag))
        reply_begin(request, 304, NULL);
    else
        sink_text(reply_begin(request, 200, content_type_of(name)), content);
}

static struct error *send_file(struct request *request, const char *name)
{
    const struct embedded_file *file = find_file(name);
    if (!file->name)
        return error_new(ERROR_NOT_FOUND, "there is nothing at %s", request->path);
    send_content(request, name, (struct text){(const char *)file->data, file->size});
    return NULL;
}

static struct error *get_named_file(struct request *request)
{
    return send_file(request, request->route->data);
}

static struct error *get_asset(struct request *request)
{
    const char *name = arena_printf(request->arena, "web/%s", request->path + strlen(ASSETS));
    return name ? send_file(request, name) : arena_error(request->arena);
}

/* They hold no data, and the page must load before it can ask for a token. */
const struct route page_routes[] = {
    {"GET", "/", ACCESS_OPEN, get_named_file, .data = "web/index.html", .quick = true},
    {"GET", ASSETS "*", ACCESS_OPEN, .handle = get_asset, .quick = true},
    {"GET", ASSETS "cookbook.md", ACCESS_OPEN, get_named_file, .data = "docs/cookbook.md",
     .quick = true},
    {"GET", ASSETS "get-profiles-in.md", ACCESS_OPEN, get_named_file,
     .data = "docs/get-profiles-in.md", .quick = true},
    {"GET", "/api/v1/openapi.yaml", ACCESS_OPEN, get_named_file, .data = "docs/openapi.yaml",
     .quick = true},
    {0},
};
