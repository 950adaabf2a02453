/* Files that the build puts into the program: see profstore_embed in cmake/Profstore.cmake. */
#pragma once

#include <stddef.h>

/* A list of these ends with a NULL name. */
struct embedded_file {
    const char *name; /* its path from the top of the source or the build tree */
    const char *data; /* terminated */
    size_t size;
};
