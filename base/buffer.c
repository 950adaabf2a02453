#include "base/buffer.h"

#include "base/vector.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistr.h>

char *buffer_extend(struct buffer *buffer, size_t size)
{
    /* One byte stays spare for the terminator. */
    if (!buffer->failed && size >= buffer->capacity - buffer->size)
        buffer->failed =
            !vector_grow(buffer->arena, &buffer->data, &buffer->capacity,
                         size < SIZE_MAX / 2 ? buffer->size + size + 1 : SIZE_MAX / 2, 1);
    if (buffer->failed)
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *room = buffer_extend(buffer, size);
    if (room && size)
        memcpy(room, data, size);
}

void buffer_append_text(struct buffer *buffer, struct text text)
{
    buffer_append(buffer, text.data, text.size);
}

void buffer_append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

void buffer_append_mended(struct buffer *buffer, struct text text)
{
    if (text_is_clean(text)) {
        buffer_append_text(buffer, text);
        return;
    }
    for (size_t at = 0, size; at < text.size; at += size) {
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, (const uint8_t *)text.data + at, text.size - at);
        if (character == 0 || character == 0xfffd)
            buffer_append_string(buffer, "\xef\xbf\xbd");
        else
            buffer_append(buffer, text.data + at, size);
    }
}

void buffer_append_hex(struct buffer *buffer, struct text bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *hex = buffer_extend(buffer, 2 * bytes.size);
    for (size_t i = 0; hex && i < bytes.size; i++) {
        hex[2 * i] = digits[(uint8_t)bytes.data[i] >> 4];
        hex[2 * i + 1] = digits[bytes.data[i] & 15];
    }
}

void buffer_append_url_path(struct buffer *buffer, struct text path)
{
    for (size_t i = 0; i < path.size; i++) {
        unsigned char byte = (unsigned char)path.data[i];
        buffer_printf(buffer, isalnum(byte) || (byte && strchr("/-._~", byte)) ? "%c" : "%%%02X",
                      byte);
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char usual[256];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(usual, sizeof(usual), format, arguments);
    va_end(arguments);

    char *room = buffer_extend(buffer, size);
    if (room && size < sizeof(usual)) {
        memcpy(room, usual, size);
    } else if (room) {
        va_start(arguments, format);
        vsnprintf(room, size + 1, format, arguments);
        va_end(arguments);
    }
}

struct text buffer_text(struct buffer *buffer)
{
    char *end = buffer_extend(buffer, 0);
    if (!end)
        return (struct text){0};
    *end = '\0';
    return (struct text){buffer->data, buffer->size};
}

struct error *buffer_error(const struct buffer *buffer)
{
    return buffer->failed ? arena_error(buffer->arena) : NULL;
}
