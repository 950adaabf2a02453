/* URLs of http and https. */
#pragma once

#include "base/buffer.h"

/* All are terminated. */
struct url {
    const char *scheme;
    const char *credentials; /* USER:PASSWORD@ as typed, or empty */
    const char *host;        /* an IPv6 address has its brackets */
    const char *port;        /* the scheme's, if none was typed */
    const char *path;        /* at least a slash */
    const char *query;       /* without its question mark, or empty */
};

/* ERROR_USAGE unless it is a URL of http or https. The message does not repeat it, since it may
 * hold a password. */
MUST_CHECK struct error *url_parse(struct arena *arena, const char *text, struct url *url);
/* Whether its host can only ever mean this machine. */
bool url_is_loopback(const char *text);
/* Whether `reference`, which may be relative, has the scheme, host and port of `base`. */
bool url_keeps_origin(const char *base, const char *reference);
/* Adds to its query, and escapes the value. */
void url_append_parameter(struct buffer *url, const char *name, const char *value);
