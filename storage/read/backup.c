#include "storage/read/reader.h"

#include "storage/sqlite/database.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct error *sync_folder_of(char *path)
{
    SCOPED(close_descriptor) int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 || fsync(folder) ? error_from_errno("cannot sync its folder") : NULL;
}

/* The copy gets its name only when it is whole. */
static struct error *copy(struct reader *reader, const char *destination)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    char *partial =
        arena_printf(&arena, "%s%s.partial-XXXXXX", destination[0] == '/' ? "" : "./", destination);
    if (!partial)
        return error_no_memory();
    if (!access(destination, F_OK))
        return error_new(ERROR_INVALID, "it exists already; choose a new name");
    SCOPED(close_descriptor) int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return error_from_errno("cannot create it");

    reader_end(reader);
    struct error *err =
        database_run(reader_database(reader), "VACUUM INTO ?", "t", text_of(partial));
    if (!err && (fsync(file) || rename(partial, destination)))
        err = error_from_errno("cannot finish it");
    if (err)
        unlink(partial);
    return err ? err : sync_folder_of(partial);
}

struct error *reader_backup(struct reader *reader, const char *destination)
{
    return error_wrap(copy(reader, destination), "%s", destination);
}
