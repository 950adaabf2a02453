#include "base/file.h"

#include "base/buffer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct error *file_read(struct arena *arena, const char *path, size_t limit, struct text *contents)
{
    SCOPED(close_descriptor) int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_from_errno("cannot open %s", path);

    struct buffer buffer = {.arena = arena};
    char chunk[16 * KIB];
    for (ssize_t size; (size = read(file, chunk, sizeof(chunk)));) {
        if (size < 0)
            return error_from_errno("cannot read %s", path);
        if ((size_t)size > limit - buffer.size)
            return error_new(ERROR_TOO_LARGE, "%s is larger than %zu bytes", path, limit);
        buffer_append(&buffer, chunk, (size_t)size);
        if (buffer.failed)
            break;
    }
    *contents = buffer_text(&buffer);
    return buffer_error(&buffer);
}

struct error *file_replace(const char *path, struct text contents)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    char *draft = arena_printf(&arena, "%s.XXXXXX", path);
    if (!draft)
        return arena_error(&arena);
    SCOPED(close_descriptor) int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return error_from_errno("cannot write %s", path);
    if (dprintf(file, "%.*s", TEXT_ARGS(contents)) >= 0 && !fsync(file) && !rename(draft, path))
        return NULL;
    struct error *err = error_from_errno("cannot write %s", path);
    unlink(draft);
    return err;
}

char *path_beside_file(struct arena *arena, const char *file, const char *suffix)
{
    char resolved[PATH_MAX];
    return arena_printf(arena, "%s%s", realpath(file, resolved) ? resolved : file, suffix);
}
