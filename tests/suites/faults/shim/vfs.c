// A default SQLite VFS over the real one. It fails operations on demand, and appends each change
// and sync to the file $FAULTS_TRACE, from which ../disk.py rebuilds what a power cut would leave.
#include "control.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

// Lies behind the real VFS's own file structure.
struct tail {
    const sqlite3_io_methods *real;
    sqlite3_io_methods patched;
    const char *path; // NULL for temporary files
};

static sqlite3_vfs *real_vfs;
static int trace_file = -1;

static struct tail *tail_of(sqlite3_file *file)
{
    return (struct tail *)((char *)file + real_vfs->szOsFile);
}

static void trace(char event, const char *path, int64_t offset, const void *data, int size)
{
    if (trace_file < 0 || !path)
        return;
    int64_t header[] = {event, offset, (int64_t)strlen(path), size};
    struct iovec parts[] = {
        {header, sizeof header},
        {(void *)path, strlen(path)},
        {(void *)data, (size_t)size},
    };
    if (writev(trace_file, parts, 3) != (ssize_t)(sizeof header + strlen(path) + (size_t)size))
        abort();
}

static int faulty_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    if (should_fail(OPERATION_READ))
        return SQLITE_IOERR_READ;
    return tail_of(file)->real->xRead(file, data, size, offset);
}

static int faulty_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    struct tail *tail = tail_of(file);
    if (should_fail(OPERATION_WRITE)) {
        tail->real->xWrite(file, data, size / 2, offset); // as a disk that fills up does
        return control->disk_full ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    }
    trace('w', tail->path, offset, data, size);
    return tail->real->xWrite(file, data, size, offset);
}

static int faulty_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    if (should_fail(OPERATION_WRITE))
        return SQLITE_IOERR_TRUNCATE;
    trace('t', tail_of(file)->path, size, NULL, 0);
    return tail_of(file)->real->xTruncate(file, size);
}

// No test outlives the kernel, so the real sync would only cost time.
static int faulty_sync(sqlite3_file *file, int flags)
{
    (void)flags;
    control->syncs_held++;
    while (control->hold_syncs)
        usleep(1000);
    control->syncs_held--;
    if (should_fail(OPERATION_SYNC))
        return SQLITE_IOERR_FSYNC;
    if (control->sync_delay)
        usleep((useconds_t)control->sync_delay);
    trace('s', tail_of(file)->path, 0, NULL, 0);
    return SQLITE_OK;
}

static int faulty_open(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *out)
{
    (void)vfs;
    int status = real_vfs->xOpen(real_vfs, path, file, flags, out);
    if (status != SQLITE_OK)
        return status;
    struct tail *tail = tail_of(file);
    *tail = (struct tail){.real = file->pMethods, .patched = *file->pMethods, .path = path};
    tail->patched.xRead = faulty_read;
    tail->patched.xWrite = faulty_write;
    tail->patched.xTruncate = faulty_truncate;
    tail->patched.xSync = faulty_sync;
    file->pMethods = &tail->patched;
    return SQLITE_OK;
}

static int faulty_delete(sqlite3_vfs *vfs, const char *path, int sync_folder)
{
    (void)vfs;
    trace('d', path, 0, NULL, 0);
    return real_vfs->xDelete(real_vfs, path, sync_folder);
}

static void register_vfs(void)
{
    const char *trace_path = getenv("FAULTS_TRACE");
    if (trace_path && (trace_file = open(trace_path, O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        abort();

    static sqlite3_vfs faulty;
    real_vfs = sqlite3_vfs_find(NULL);
    faulty = *real_vfs;
    faulty.zName = "faulty";
    faulty.szOsFile += (int)sizeof(struct tail);
    faulty.xOpen = faulty_open;
    faulty.xDelete = faulty_delete;
    sqlite3_vfs_register(&faulty, 1);
}

// Registering any earlier would initialise SQLite before the program has configured it.
int sqlite3_open_v2(const char *path, sqlite3 **db, int flags, const char *vfs)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int status = sqlite3_initialize();
    if (status != SQLITE_OK) {
        *db = NULL;
        return status;
    }
    pthread_once(&once, register_vfs);
    __typeof__(sqlite3_open_v2) *real = dlsym(RTLD_NEXT, "sqlite3_open_v2");
    return real(path, db, flags, vfs);
}
