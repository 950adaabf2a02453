#include "symbols/source/folder.h"

#include "base/file.h"
#include "symbols/source/finder.h"

#include <fcntl.h>
#include <fts.h>
#include <unistd.h>

#define MAX_ENTRIES 1000000

static struct error *offer_files(const char *folder, struct path_match *match)
{
    FTS *walk = fts_open((char *[]){(char *)folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return error_from_errno("cannot read %s", folder);
    struct error *err = NULL;
    size_t count = 0, prefix = strlen(folder) + !text_ends_with(text_of(folder), "/");
    for (FTSENT *entry; !err && (entry = fts_read(walk));) {
        if (++count > MAX_ENTRIES)
            err = error_new(ERROR_TOO_LARGE, "%s holds over %d files; give --source a PREFIX",
                            folder, MAX_ENTRIES);
        else if (entry->fts_level && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_level && (entry->fts_info == FTS_NSOK || entry->fts_info == FTS_F) &&
                 !path_match_offer(match, text_of(entry->fts_path + prefix)))
            err = arena_error(match->arena);
    }
    fts_close(walk);
    return err;
}

/* A part at a time, so that no link is followed even if the folder changes meanwhile. -1 if there
 * is no such regular file. */
static int open_beneath(const char *folder, char *path)
{
    int at = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (char *part; at >= 0 && (part = strsep(&path, "/"));) {
        SCOPED(close_descriptor) int parent = at;
        struct stat file;
        if (part[0] == '.' || fstatat(parent, part, &file, AT_SYMLINK_NOFOLLOW) ||
            (!path && (!S_ISREG(file.st_mode) || file_is_of_store(&file))))
            return -1;
        at = openat(parent, part,
                    O_NOFOLLOW | O_CLOEXEC | (path ? O_PATH | O_DIRECTORY : O_RDONLY | O_NONBLOCK));
    }
    return at;
}

struct error *source_folder_read(const char *folder, struct path_match *match,
                                 struct text *contents)
{
    *contents = (struct text){0};
    struct error *err = NULL;
    if (match->is_exact)
        match->best = match->wanted;
    else
        err = offer_files(folder, match);
    if (err || !match->best.size || match->rival.size)
        return err;

    char *path = (char *)text_copy(match->arena, match->best).data;
    if (!path)
        return arena_error(match->arena);
    SCOPED(close_descriptor) int file = open_beneath(folder, path);
    return file < 0
               ? NULL
               : file_read_opened(match->arena, file, match->best.data, SOURCE_MAX_SIZE, contents);
}
