/* Small files, read and written whole. */
#pragma once

#include "base/text.h"

/* The contents are terminated. ERROR_NOT_FOUND if there is no such file. */
MUST_CHECK struct error *file_read(struct arena *arena, const char *path, size_t limit,
                                   struct text *contents);
/* Makes or replaces a text file that only its owner may read. A crash leaves either one. */
MUST_CHECK struct error *file_replace(const char *path, struct text contents);
/* `file` with a suffix; beside the file itself, if that is a symbolic link. NULL on failure. */
MUST_CHECK char *path_beside_file(struct arena *arena, const char *file, const char *suffix);
