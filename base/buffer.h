/* Bytes being collected in an arena: `struct buffer out = {.arena = arena}`.
 * After a failed allocation, appending does nothing; check once, at the end. */
#pragma once

#include "base/text.h"

struct buffer {
    struct arena *arena;
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Adds `size` bytes for the caller to fill. NULL on failure. */
MUST_CHECK char *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, struct text text);
void buffer_append_string(struct buffer *buffer, const char *string);
/* With U+FFFD for each NUL and each invalid sequence. */
void buffer_append_mended(struct buffer *buffer, struct text text);
void buffer_append_hex(struct buffer *buffer, struct text bytes);
/* With percent escapes for all but slashes and what needs none in a URL. */
void buffer_append_url_path(struct buffer *buffer, struct text path);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents, terminated, until the next change. Its `data` is NULL if anything failed. */
struct text buffer_text(struct buffer *buffer);
/* NULL unless something failed. */
MUST_CHECK struct error *buffer_error(const struct buffer *buffer);
