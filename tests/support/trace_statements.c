// Preloaded, this appends a record to the file $TRACE_STATEMENTS for each statement that a writable
// SQLite connection has run: the steps that it took, a space, its text, and a NUL.
#include <dlfcn.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static int output = -1;

__attribute__((constructor)) static void open_output(void)
{
    const char *path = getenv("TRACE_STATEMENTS");
    if (!path || (output = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0)
        abort();
}

static int record(unsigned event, void *context, void *statement, void *time)
{
    (void)event, (void)context, (void)time;
    const char *sql = sqlite3_sql(statement);
    int steps = sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 1);
    if (sql)
        dprintf(output, "%d %s%c", steps, sql, 0);
    return 0;
}

int sqlite3_open_v2(const char *filename, sqlite3 **ppDb, int flags, const char *zVfs)
{
    __typeof__(sqlite3_open_v2) *real = dlsym(RTLD_NEXT, "sqlite3_open_v2");
    int status = real(filename, ppDb, flags, zVfs);
    if (status == SQLITE_OK && (flags & SQLITE_OPEN_READWRITE))
        sqlite3_trace_v2(*ppDb, SQLITE_TRACE_PROFILE, record, NULL);
    return status;
}
