/* Where a command's results go: standard output, or a file that appears only once it is whole. */
#pragma once

#include "config/options.h"

struct output {
    struct sink sink;
    FILE *file;
    const char *name;
    bool is_terminal;
    char *path, *draft; /* NULL unless a regular file is being replaced */
};

MUST_CHECK struct error *output_open(struct output *output, const struct options *options);
/* Takes the command's outcome, and returns it or else a failure to write. */
MUST_CHECK struct error *output_close(struct output *output, struct error *outcome);
