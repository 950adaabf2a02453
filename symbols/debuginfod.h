/* Downloads from debuginfod servers. libdebuginfod is not used: it takes its servers from the
 * environment, and keeps a second cache of files and of failures, on a schedule of its own. */
#pragma once

#include "base/text.h"

#include <stdio.h>

struct download {
    const char *server;
    const char *build_id; /* hex */
    const char *kind;     /* "debuginfo" or "executable" */
    FILE *file;
    uint64_t limit; /* of bytes */
    const atomic_bool *cancelled;
};

/* Checks an operator's URL, and gives it without a last slash. */
MUST_CHECK struct error *debuginfod_parse_url(struct arena *arena, struct text typed,
                                              const char **server);
/* For messages: its host, port and path, without any password. */
struct text debuginfod_name(const char *server);

/* ERROR_NOT_FOUND if the server has no such file, and ERROR_TOO_LARGE past the limit. */
MUST_CHECK struct error *debuginfod_download(const struct download *download);
