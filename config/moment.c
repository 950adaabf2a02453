#include "config/moment.h"

#include "base/units.h"

#include <ctype.h>
#include <strings.h>

static bool is_digits(struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isdigit((unsigned char)text.data[i]))
            return false;
    return true;
}

/* Seconds. But 13, 16 or 19 digits cannot be seconds, and are what other tools print. */
static struct error *parse_unix_time(struct text whole, struct text fraction, int64_t *time)
{
    int64_t unit = whole.size == 13   ? MILLISECOND
                   : whole.size == 16 ? MICROSECOND
                   : whole.size == 19 ? 1
                                      : SECOND;
    struct error *err = parse_integer(whole, time);
    if (err)
        return err;
    *time = saturating_multiply(*time, unit);
    for (size_t i = 0; i < fraction.size; i++)
        *time = saturating_add(*time, (fraction.data[i] - '0') * (unit /= 10));
    return NULL;
}

struct error *parse_moment(struct text text, int64_t now, int64_t *time)
{
    text = text_trim(text);
    struct text fraction = text, whole = text_cut(&fraction, '.'), offset = text;
    if (whole.size && is_digits(whole) && is_digits(fraction))
        return parse_unix_time(whole, fraction, time);

    bool from_now = text.size >= 3 && !strncasecmp(text.data, "now", 3), back = true;
    if (from_now)
        offset = text_trim((struct text){text.data + 3, text.size - 3});
    if (text_starts_with(offset, "-") || text_starts_with(offset, "+")) {
        back = offset.data[0] == '-';
        offset.data++, offset.size--;
    } else if (from_now && !offset.size) {
        offset = TEXT("0");
    } else if (!from_now && text_ends_with(offset, "ago")) {
        offset.size -= 3;
    } else {
        struct error *err = parse_time(text, time);
        if (err && !memchr(text.data, ':', text.size) && !memchr(text.data, '-', text.size)) {
            error_destroy(err);
            return error_new(
                ERROR_USAGE,
                "'%.*s' is not a time such as -15m, now, 2026-03-01 14:30 or Unix seconds",
                TEXT_ARGS(text_truncate(text, 80)));
        }
        return err;
    }
    int64_t duration;
    struct error *err = parse_duration(offset, &duration);
    if (!err)
        *time = saturating_add(now, back ? -duration : duration);
    return err;
}
