#include "config/ini.h"

#include "base/file.h"

#include <ini.h>

#define LARGEST_FILE MIB
#define LONGEST_LINE (8 * KIB)

struct reading {
    struct text rest;
    int line;
    ini_visit_fn *visit;
    void *context;
    struct error *error;
};

/* Lines that were pasted from a web page or a chat often have no-break spaces. */
static struct text trim(struct text text)
{
    for (size_t before = SIZE_MAX; text.size != before;) {
        before = text.size;
        text = text_trim(text);
        if (text_starts_with(text, "\u00a0"))
            text = (struct text){text.data + 2, text.size - 2};
        if (text_ends_with(text, "\u00a0"))
            text.size -= 2;
    }
    return text;
}

/* Feeds inih, which does not tell its handler the line's number. */
static char *next_line(char *line, int room, void *argument)
{
    struct reading *reading = argument;
    if (!reading->rest.size || reading->error)
        return NULL;
    reading->line++;
    struct text text = trim(text_cut(&reading->rest, '\n'));
    if (text.size >= (size_t)room)
        reading->error = error_new(ERROR_USAGE, "the line is longer than %d bytes", room - 1);
    else if (memchr(text.data, '\r', text.size))
        reading->error = error_new(ERROR_USAGE, "lines must end in LF or CRLF, not in CR alone");
    snprintf(line, (size_t)room, "%.*s", TEXT_ARGS(text));
    return reading->error ? NULL : line;
}

static int on_pair(void *argument, const char *section, const char *name, const char *string)
{
    (void)section;
    struct reading *reading = argument;
    struct text value = trim(text_of(string));
    if (value.size >= 2 && strchr("\"'", value.data[0]) &&
        value.data[value.size - 1] == value.data[0])
        value = (struct text){value.data + 1, value.size - 2};
    reading->error = reading->visit(reading->context, trim(text_of(name)), value);
    return true;
}

struct error *ini_read(const char *path, ini_visit_fn *visit, void *context)
{
    struct error *err;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct reading reading = {.visit = visit, .context = context};
    if ((err = file_read(&arena, path, LARGEST_FILE, &reading.rest)))
        return err;
    if (memchr(reading.rest.data, 0, reading.rest.size))
        return error_new(ERROR_USAGE, "%s is UTF-16 or not text; save it as UTF-8", path);

    ini_max_line = LONGEST_LINE;
    ini_inline_comment_prefixes = ";#";
    int bad_line = ini_parse_stream(next_line, &reading, on_pair, &reading);
    if (!bad_line)
        return error_wrap(reading.error, "%s, line %d", path, reading.line);
    error_destroy(reading.error);
    return error_new(ERROR_USAGE, "%s, line %d: expected NAME = VALUE", path, bad_line);
}
