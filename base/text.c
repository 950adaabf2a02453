#include "base/text.h"

#include "base/buffer.h"

#include <ctype.h>
#include <unistr.h>

int text_compare(struct text a, struct text b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool text_equal_caseless(struct text a, struct text b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (tolower((unsigned char)a.data[i]) != tolower((unsigned char)b.data[i]))
            return false;
    return true;
}

bool text_starts_with(struct text text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text.size >= size && (!size || !memcmp(text.data, prefix, size));
}

bool text_ends_with(struct text text, const char *suffix)
{
    size_t size = strlen(suffix);
    return text.size >= size && (!size || !memcmp(text.data + text.size - size, suffix, size));
}

bool text_is_all_zero(struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i])
            return false;
    return true;
}

struct text text_trim(struct text text)
{
    while (text.size && isspace((unsigned char)text.data[0]))
        text.data++, text.size--;
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

struct text text_basename(struct text path)
{
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return slash ? (struct text){slash + 1, (size_t)(path.data + path.size - slash - 1)} : path;
}

struct text text_truncate(struct text text, size_t limit)
{
    if (text.size <= limit)
        return text;
    for (int backed = 0; limit && backed < 3 && (text.data[limit] & 0xc0) == 0x80; backed++)
        limit--;
    return (struct text){text.data, limit};
}

int text_compare_items(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

struct text text_cut(struct text *rest, char separator)
{
    struct text first = *rest;
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    if (found) {
        first.size = (size_t)(found - first.data);
        *rest = (struct text){found + 1, rest->size - first.size - 1};
    } else {
        *rest = (struct text){0};
    }
    return first;
}

bool text_is_clean(struct text text)
{
    return !text.size ||
           (!memchr(text.data, 0, text.size) && !u8_check((const uint8_t *)text.data, text.size));
}

struct text text_copy(struct arena *arena, struct text text)
{
    char *copy = arena_alloc(arena, text.size + 1);
    if (!copy)
        return (struct text){0};
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return (struct text){copy, text.size};
}

struct text text_mend(struct arena *arena, struct text text)
{
    if (text_is_clean(text))
        return text_copy(arena, text);
    struct buffer mended = {.arena = arena};
    buffer_append_mended(&mended, text);
    return buffer_text(&mended);
}

struct text text_to_hex(struct arena *arena, struct text bytes)
{
    struct buffer hex = {.arena = arena};
    buffer_append_hex(&hex, bytes);
    return buffer_text(&hex);
}

static int hex_digit(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

bool text_from_hex(struct text hex, void *bytes)
{
    if (hex.size % 2)
        return false;
    for (size_t i = 0; i < hex.size; i += 2) {
        if (!isxdigit((unsigned char)hex.data[i]) || !isxdigit((unsigned char)hex.data[i + 1]))
            return false;
        ((uint8_t *)bytes)[i / 2] = hex_digit(hex.data[i]) << 4 | hex_digit(hex.data[i + 1]);
    }
    return true;
}
