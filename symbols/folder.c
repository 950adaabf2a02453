#include "symbols/folder.h"

#include "base/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

struct error *folder_walk(const char *folder, const struct folder_visitor *visitor)
{
    FTS *walk =
        fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    if (!walk)
        return error_from_errno("cannot read %s", folder);
    struct error *err = NULL;
    for (FTSENT *entry; !err && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F) {
            err = visitor->visit(visitor->context, entry->fts_path, entry->fts_statp);
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
                   entry->fts_info == FTS_ERR) {
            errno = entry->fts_errno;
            visitor->skip(visitor->context, error_from_errno("cannot read %s", entry->fts_path));
        }
    }
    fts_close(walk);
    return err;
}

bool may_be_elf(const char *path)
{
    SCOPED(close_descriptor) int descriptor = -1;
    struct error *err = file_open(path, O_NONBLOCK, &descriptor);
    if (err) {
        bool is_of_store = err->code == ERROR_USAGE;
        error_destroy(err);
        return !is_of_store;
    }
    char magic[SELFMAG] = {0};
    return read(descriptor, magic, SELFMAG) < 0 || !memcmp(magic, ELFMAG, SELFMAG);
}
