#include "server/pyroscope/multipart.h"

#include <stdio.h>

#define MAX_BOUNDARY 70
#define MAX_PARTS 16
#define MAX_HEADERS_SIZE (8 * KIB)

/* Of a header's value, such as `form-data; name="profile"`. Empty if there is none. */
static struct text parameter_of(struct text header, const char *name)
{
    while (header.size) {
        struct text value = text_cut(&header, ';');
        if (!text_is_caseless(text_trim(text_cut(&value, '=')), name))
            continue;
        value = text_trim(value);
        bool is_quoted = value.size >= 2 && value.data[0] == '"' && text_ends_with(value, "\"");
        return is_quoted ? (struct text){value.data + 1, value.size - 2} : value;
    }
    return TEXT("");
}

/* Returns what precedes `marker`, and moves `*rest` past it. Its `data` is NULL if there is none.
 */
static struct text cut_at(struct text *rest, const char *marker)
{
    const char *at = rest->size ? memmem(rest->data, rest->size, marker, strlen(marker)) : NULL;
    if (!at)
        return (struct text){0};
    struct text before = {rest->data, at - rest->data};
    *rest = (struct text){at + strlen(marker), rest->size - before.size - strlen(marker)};
    return before;
}

static bool is_named(struct text headers, const char *name)
{
    while (headers.size) {
        struct text line = text_cut(&headers, '\n');
        if (text_is_caseless(text_cut(&line, ':'), "Content-Disposition"))
            return text_is(parameter_of(line, "name"), name);
    }
    return false;
}

struct error *multipart_find(struct text content_type, struct text body, const char *name,
                             struct text *part)
{
    *part = (struct text){0};
    struct text boundary = parameter_of(content_type, "boundary");
    if (!boundary.size || boundary.size > MAX_BOUNDARY)
        return error_new(ERROR_INVALID, "the multipart Content-Type names no valid boundary");
    char delimiter[MAX_BOUNDARY + sizeof("\r\n--")];
    snprintf(delimiter, sizeof(delimiter), "\r\n--%.*s", TEXT_ARGS(boundary));

    /* The first delimiter may open the body, with no line break before it. */
    struct text content = cut_at(&body, delimiter + strlen("\r\n"));
    for (int parts = 1; content.data && !text_starts_with(body, "--"); parts++) {
        content = cut_at(&body, delimiter);
        struct text headers = cut_at(&content, "\r\n\r\n");
        if (parts > MAX_PARTS || headers.size > MAX_HEADERS_SIZE)
            return error_new(ERROR_INVALID,
                             "a form may have %d parts, with %zu bytes of headers each", MAX_PARTS,
                             MAX_HEADERS_SIZE);
        if (!part->data && is_named(headers, name))
            *part = content;
    }
    return content.data ? NULL
                        : error_new(ERROR_INVALID, "the multipart body lacks its closing boundary");
}
