/* Finds the ELF files in a folder and below it. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

struct folder_visitor {
    /* Gets each regular file, in order of name. Links are followed. An error ends the walk. */
    struct error *(*visit)(void *context, const char *path, const struct stat *status);
    /* Gets what could not be looked at, and owns the error. */
    void (*skip)(void *context, struct error *err);
    void *context;
};

MUST_CHECK struct error *folder_walk(const char *folder, const struct folder_visitor *visitor);

/* False only if the file can be read, and does not begin as ELF does, or is the store's. */
bool may_be_elf(const char *path);
