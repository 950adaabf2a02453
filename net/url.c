#include "net/url.h"

#include "net/address.h"

#include <curl/curl.h>

/* A part that is absent is empty. NULL without memory. */
static const char *copy_part(struct arena *arena, CURLU *url, CURLUPart which)
{
    char *part = NULL;
    CURLUcode code = curl_url_get(url, which, &part, CURLU_DEFAULT_PORT);
    const char *copy = code == CURLUE_OUT_OF_MEMORY ? NULL : text_copy(arena, text_of(part)).data;
    curl_free(part);
    return copy;
}

static struct error *copy_parts(struct arena *arena, CURLU *parsed, struct url *url)
{
    const char *user = copy_part(arena, parsed, CURLUPART_USER);
    const char *password = copy_part(arena, parsed, CURLUPART_PASSWORD);
    bool has_credentials = user && password && (*user || *password);
    *url = (struct url){
        .scheme = copy_part(arena, parsed, CURLUPART_SCHEME),
        .credentials = has_credentials ? arena_printf(arena, "%s:%s@", user, password) : "",
        .host = copy_part(arena, parsed, CURLUPART_HOST),
        .port = copy_part(arena, parsed, CURLUPART_PORT),
        .path = copy_part(arena, parsed, CURLUPART_PATH),
        .query = copy_part(arena, parsed, CURLUPART_QUERY),
    };
    return user && password && url->scheme && url->credentials && url->host && url->port &&
                   url->path && url->query
               ? NULL
               : error_no_memory();
}

struct error *url_parse(struct arena *arena, const char *text, struct url *url)
{
    struct text rest = text_of(text), scheme = text_cut(&rest, ':');
    if (!(text_is_caseless(scheme, "http") || text_is_caseless(scheme, "https")) ||
        !text_starts_with(rest, "//"))
        return error_new(ERROR_USAGE, "a URL must begin with http:// or https://");
    CURLU *parsed = curl_url();
    CURLUcode code = parsed ? curl_url_set(parsed, CURLUPART_URL, text, 0) : CURLUE_OUT_OF_MEMORY;
    struct error *err =
        code == CURLUE_OUT_OF_MEMORY ? error_no_memory()
        : code ? error_new(ERROR_USAGE, "the URL is not valid: %s", curl_url_strerror(code))
               : copy_parts(arena, parsed, url);
    curl_url_cleanup(parsed);
    return err;
}

bool url_is_loopback(const char *text)
{
    CURLU *parsed = curl_url();
    char *host = NULL;
    struct text port;
    bool is_loopback = parsed && !curl_url_set(parsed, CURLUPART_URL, text, CURLU_GUESS_SCHEME) &&
                       !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
                       host_is_loopback(address_split(text_of(host), &port));
    curl_free(host);
    curl_url_cleanup(parsed);
    return is_loopback;
}

bool url_keeps_origin(const char *base, const char *reference)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    CURLU *parsed = curl_url();
    struct url from = {0}, to = {0};
    struct error *err = NULL;
    bool is_valid = parsed && !curl_url_set(parsed, CURLUPART_URL, base, 0) &&
                    !(err = copy_parts(&arena, parsed, &from)) &&
                    !curl_url_set(parsed, CURLUPART_URL, reference, 0) &&
                    !(err = copy_parts(&arena, parsed, &to));
    error_destroy(err);
    curl_url_cleanup(parsed);
    return is_valid && text_is(text_of(from.scheme), to.scheme) &&
           text_is(text_of(from.port), to.port) && text_is_caseless(text_of(from.host), to.host);
}

void url_append_parameter(struct buffer *url, const char *name, const char *value)
{
    char *escaped = curl_easy_escape(NULL, value, 0);
    bool is_first = url->failed || !memchr(url->data, '?', url->size);
    buffer_printf(url, "%c%s=%s", is_first ? '?' : '&', name, escaped ? escaped : "");
    url->failed |= !escaped;
    curl_free(escaped);
}
