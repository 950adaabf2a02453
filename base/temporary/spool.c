#include "base/temporary/spool.h"

#include "base/file.h"

#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define WRITE_SIZE (256 * KIB)
/* A store on the same disk refuses writes below 128 MiB. */
#define DISK_RESERVE (256 * MIB)
#define BYTES_BETWEEN_DISK_CHECKS (16 * MIB)

void spool_init(struct spool *spool, struct spool_options options)
{
    *spool = (struct spool){options, .arena.budget = options.budget, .file = -1};
    spool->tail.arena = &spool->arena;
}

void spool_deinit(struct spool *spool)
{
    if (spool->tail.arena)
        close_descriptor(&spool->file);
    arena_deinit(&spool->arena);
    *spool = (struct spool){0};
}

static struct error *check_disk(struct spool *spool)
{
    struct statvfs disk;
    if (spool->written - spool->checked < BYTES_BETWEEN_DISK_CHECKS)
        return NULL;
    spool->checked = spool->written;
    if (fstatvfs(spool->file, &disk) || disk.f_bavail * disk.f_frsize >= DISK_RESERVE)
        return NULL;
    return error_new(ERROR_UNAVAILABLE, "the disk is too full for this query's temporary file; "
                                        "free some space, set TMPDIR or select less");
}

static struct error *write_tail(struct spool *spool)
{
    struct buffer *tail = &spool->tail;
    struct error *err = spool->file < 0 ? file_open_temporary(spool->options.beside, &spool->file)
                                        : check_disk(spool);
    for (size_t done = 0; !err && done < tail->size;) {
        ssize_t size = write(spool->file, tail->data + done, tail->size - done);
        if (size < 0)
            return error_from_errno("cannot write a temporary file");
        done += (size_t)size;
    }
    spool->written += tail->size;
    tail->size = 0;
    if (tail->capacity > 4 * WRITE_SIZE) {
        arena_release(&spool->arena, tail->data, tail->capacity);
        *tail = (struct buffer){.arena = &spool->arena};
    }
    return err;
}

struct error *spool_settle(struct spool *spool)
{
    if (spool->tail.failed)
        return buffer_error(&spool->tail);
    bool is_full = spool->tail.size > (spool->file < 0 ? spool->options.memory : WRITE_SIZE);
    return is_full ? write_tail(spool) : NULL;
}

struct error *spool_read(const struct spool *spool, uint64_t offset, char *bytes, size_t size)
{
    while (size && offset < spool->written) {
        ssize_t got = pread(spool->file, bytes, size, (off_t)offset);
        if (got <= 0)
            return error_from_errno("cannot read a temporary file");
        offset += (size_t)got;
        bytes += got;
        size -= (size_t)got;
    }
    if (size)
        memcpy(bytes, spool->tail.data + (offset - spool->written), size);
    return NULL;
}
