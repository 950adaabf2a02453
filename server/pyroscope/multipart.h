/* multipart/form-data (RFC 7578), in a body that is already in memory. libmicrohttpd's reader
 * needs the connection, which the workers that decode bodies do not have. */
#pragma once

#include "base/text.h"

/* Finds the first part called `name`. `part` points into the body; its `data` is NULL if there is
 * none. The whole body is checked, so that one that was cut short is refused. */
MUST_CHECK struct error *multipart_find(struct text content_type, struct text body,
                                        const char *name, struct text *part);
