/* Where output goes: a file, a buffer or a connection. After the first failure, writing does
 * nothing; a long producer looks at `error` to stop early, and the sink's owner at the end. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

struct sink {
    struct error *(*write)(void *target, const void *data, size_t size);
    void *target;
    struct error *error;
};

struct sink sink_to_file(FILE *file);
struct sink sink_to_buffer(struct buffer *buffer);

void sink_write(struct sink *sink, const void *data, size_t size);
void sink_text(struct sink *sink, struct text text);
void sink_string(struct sink *sink, const char *string);
PRINTF_LIKE(2) void sink_printf(struct sink *sink, const char *format, ...);

/* Records a failure of the producer, unless there is one already. Consumes `err`. */
void sink_fail(struct sink *sink, struct error *err);
/* Hands over the first failure, or NULL. Flushes a file. */
MUST_CHECK struct error *sink_finish(struct sink *sink);
