#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unictype.h>
#include <unistr.h>

#define LINES_A_MINUTE 5

static void replace_unprintable(char *message)
{
    for (size_t left = strlen(message), size; left; message += size, left -= size) {
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, (const uint8_t *)message, left);
        if (character == 0xfffd || uc_is_cntrl(character))
            memset(message, '?', size);
    }
}

/* Whether to write this line. `*skipped` is how many went unwritten in the minute before it. */
static bool admit(struct log_limit *limit, unsigned *skipped)
{
    int64_t now = clock_monotonic(), since = atomic_load(&limit->since);
    if (now - since >= MINUTE && atomic_compare_exchange_strong(&limit->since, &since, now)) {
        unsigned count = atomic_exchange(&limit->count, 0);
        *skipped = count - MIN(count, LINES_A_MINUTE);
    }
    return atomic_fetch_add(&limit->count, 1) < LINES_A_MINUTE;
}

void log_limited(struct log_limit *limit, enum log_level level, const char *format, ...)
{
    static const char *const levels[] = {"info", "warning", "error"};
    unsigned skipped = 0;
    if (limit && !admit(limit, &skipped))
        return;

    char message[1024], stamp[32], note[64] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    replace_unprintable(message);

    struct tm now;
    strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &now));
    if (skipped)
        snprintf(note, sizeof(note), " (and %u more like it)", skipped);
    fprintf(stderr, "%s %s: %s%s\n", stamp, levels[level], message, note);
}
