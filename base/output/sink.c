#include "base/output/sink.h"

#include <stdarg.h>
#include <stdlib.h>

static struct error *write_file(void *file, const void *data, size_t size)
{
    return fwrite(data, 1, size, file) == size ? NULL : error_from_errno("cannot write");
}

static struct error *write_buffer(void *buffer, const void *data, size_t size)
{
    buffer_append(buffer, data, size);
    return buffer_error(buffer);
}

struct sink sink_to_file(FILE *file)
{
    return (struct sink){.write = write_file, .target = file};
}

struct sink sink_to_buffer(struct buffer *buffer)
{
    return (struct sink){.write = write_buffer, .target = buffer};
}

void sink_write(struct sink *sink, const void *data, size_t size)
{
    if (!sink->error && size)
        sink->error = sink->write(sink->target, data, size);
}

void sink_text(struct sink *sink, struct text text)
{
    sink_write(sink, text.data, text.size);
}

void sink_string(struct sink *sink, const char *string)
{
    sink_write(sink, string, strlen(string));
}

void sink_printf(struct sink *sink, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        sink_fail(sink, error_no_memory());
        return;
    }
    sink_write(sink, text, (size_t)size);
    free(text);
}

void sink_fail(struct sink *sink, struct error *err)
{
    if (sink->error)
        error_destroy(err);
    else
        sink->error = err;
}

struct error *sink_finish(struct sink *sink)
{
    if (sink->write == write_file && fflush(sink->target))
        sink_fail(sink, error_from_errno("cannot write"));
    struct error *err = sink->error;
    sink->error = NULL;
    return err;
}
