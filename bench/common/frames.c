#include "bench/common/frames.h"

#include "bench/common/tool.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_REQUEST (256 * MIB)

static FILE *open_file(const char *path, const char *mode, FILE *standard)
{
    FILE *file = strcmp(path, "-") ? fopen(path, mode) : standard;
    if (!file)
        fail("cannot open %s: %m", path);
    if (isatty(fileno(file)))
        fail_usage("requests are binary: name a file, or use a pipe");
    fcntl(fileno(file), F_SETPIPE_SZ, MIB); /* so that a pipe holds whole requests */
    return file;
}

FILE *frames_open(const char *path)
{
    return open_file(path, "rb", stdin);
}

FILE *frames_create(const char *path)
{
    return open_file(path, "wb", stdout);
}

void frames_close(FILE *file)
{
    if (fclose(file))
        fail("cannot write: %m");
}

static void read_exactly(FILE *file, void *data, size_t size)
{
    if (fread(data, 1, size, file) == size)
        return;
    if (ferror(file))
        fail("cannot read: %m");
    fail("the file ends inside a request");
}

bool frames_read(FILE *file, struct buffer *request)
{
    if (ungetc(getc(file), file) == EOF && !ferror(file))
        return false;
    uint32_t length;
    read_exactly(file, &length, sizeof(length));
    length = ntohl(length);
    if (length > MAX_REQUEST)
        fail("a request claims %u bytes: is this a file of length-prefixed requests?", length);
    request->size = 0;
    char *data = buffer_extend(request, length);
    need_memory(!request->failed);
    read_exactly(file, data, length);
    return true;
}

void frames_write(FILE *file, struct text request)
{
    uint32_t length = htonl(request.size);
    if (fwrite(&length, sizeof(length), 1, file) != 1 ||
        fwrite(request.data, 1, request.size, file) != request.size || fflush(file))
        fail("cannot write: %m");
}
