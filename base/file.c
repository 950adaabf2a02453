#include "base/file.h"

#include "base/buffer.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *store_path;

void file_reserve_store(const char *path)
{
    store_path = path;
}

bool file_is_of_store(const struct stat *file)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    char resolved[PATH_MAX], path[PATH_MAX + sizeof("-wal")];
    if (!store_path || !realpath(store_path, resolved))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        struct stat own;
        snprintf(path, sizeof(path), "%s%s", resolved, suffixes[i]);
        if (!stat(path, &own) && own.st_dev == file->st_dev && own.st_ino == file->st_ino)
            return true;
    }
    return false;
}

struct error *file_open(const char *path, int flags, int *descriptor)
{
    struct stat file;
    *descriptor = -1;
    if (stat(path, &file))
        return error_from_errno("cannot open %s", path);
    if (!file_is_of_store(&file)) {
        int opened = open(path, O_RDONLY | O_CLOEXEC | flags);
        if (opened < 0 || fstat(opened, &file))
            return error_from_errno("cannot open %s", path);
        /* If the name has just come to mean the store, its descriptor must stay open for good. */
        if (!file_is_of_store(&file)) {
            *descriptor = opened;
            return NULL;
        }
    }
    return error_new(ERROR_USAGE, "%s is a file of the store itself", path);
}

struct error *file_open_stream(const char *path, FILE **stream)
{
    int descriptor;
    struct error *err = file_open(path, 0, &descriptor);
    *stream = err ? NULL : fdopen(descriptor, "r");
    if (err || *stream)
        return err;
    close(descriptor);
    return error_no_memory();
}

struct error *file_read(struct arena *arena, const char *path, size_t limit, struct text *contents)
{
    SCOPED(close_descriptor) int file = -1;
    struct error *err = file_open(path, 0, &file);
    return err ? err : file_read_opened(arena, file, path, limit, contents);
}

struct error *file_read_opened(struct arena *arena, int file, const char *path, size_t limit,
                               struct text *contents)
{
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

static struct error *sync_folder_of(char *path)
{
    SCOPED(close_descriptor) int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 || fsync(folder) ? error_from_errno("cannot sync its folder") : NULL;
}

struct error *file_create_whole(const char *path,
                                struct error *(*fill)(void *context, const char *path),
                                void *context)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    char *partial = arena_printf(&arena, "%s%s.partial-XXXXXX", path[0] == '/' ? "" : "./", path);
    if (!partial)
        return error_no_memory();
    if (!access(path, F_OK))
        return error_new(ERROR_INVALID, "it exists already; choose a new name");
    SCOPED(close_descriptor) int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return error_from_errno("cannot create it");

    struct error *err = fill(context, partial);
    if (!err && (fsync(file) || rename(partial, path)))
        err = error_from_errno("cannot finish it");
    if (err)
        unlink(partial);
    return err ? err : sync_folder_of(partial);
}

static bool try_temporary(char *pattern, int *descriptor)
{
    if ((*descriptor = pattern ? mkostemp(pattern, O_CLOEXEC) : -1) >= 0)
        unlink(pattern);
    return *descriptor >= 0;
}

struct error *file_open_temporary(const char *beside, int *descriptor)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder) {
        if (beside && try_temporary(path_beside_file(&arena, beside, "-XXXXXX"), descriptor))
            return NULL;
        folder = "/var/tmp";
    }
    if (try_temporary(arena_printf(&arena, "%s/profstore-XXXXXX", folder), descriptor))
        return NULL;
    return arena.failure
               ? arena_error(&arena)
               : error_from_errno("cannot make a temporary file in %s (set TMPDIR)", folder);
}
