#include "server/pyroscope/spelling.h"

#include "base/units.h"

#include <stdio.h>

bool spelled_id(struct text text, size_t size, char *bytes)
{
    while (text.size) {
        struct text digits = text_cut(&text, '-');
        if (digits.size / 2 > size || !text_from_hex(digits, bytes))
            return false;
        bytes += digits.size / 2;
        size -= digits.size / 2;
    }
    return !size;
}

static struct error *relative_time(struct text offset, int64_t now, int64_t *time)
{
    int64_t duration = 0;
    bool is_past = text_starts_with(offset, "-");
    bool has_sign = is_past || text_starts_with(offset, "+");
    struct error *err = NULL;
    if (offset.size)
        err = parse_duration((struct text){offset.data + has_sign, offset.size - has_sign},
                             &duration);
    *time = saturating_add(now, is_past ? -duration : duration);
    return err;
}

struct error *spelled_time(struct text text, int64_t now, int64_t *time)
{
    text = text_trim(text);
    if (text_starts_with(text, "now"))
        return relative_time((struct text){text.data + 3, text.size - 3}, now, time);
    if (text.size && memchr(text.data, '-', text.size))
        return parse_time(text, time);

    struct error *err = parse_integer(text, time);
    if (err)
        return err;
    if (text.size == strlen("YYYYMMDD")) {
        char date[32];
        snprintf(date, sizeof(date), "%.4s-%.2s-%.2sT00:00:00Z", text.data, text.data + 4,
                 text.data + 6);
        return parse_time(text_of(date), time);
    }
    int64_t unit = text.size >= 19   ? 1
                   : text.size >= 16 ? MICROSECOND
                   : text.size >= 13 ? MILLISECOND
                                     : SECOND;
    if (__builtin_mul_overflow(*time, unit, time))
        return error_new(ERROR_USAGE, "%.*s is too far in the future", TEXT_ARGS(text));
    return NULL;
}
