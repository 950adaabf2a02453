#include "proto/builder/lines.h"

#include "base/unicode.h"

#include <stdio.h>

/* So many may stand above even a single line of data. */
#define LONGEST_BANNER 20

struct error *lines_next(struct lines *lines, struct text *line)
{
    *line = (struct text){0};
    if (!lines->rest.size && lines->next) {
        struct error *err = lines->next(lines->context, &lines->rest);
        if (err)
            return err;
        lines->ending = 0;
    }
    if (!lines->rest.size)
        return NULL;
    if (!lines->ending)
        lines->ending = memchr(lines->rest.data, '\n', lines->rest.size) ? '\n' : '\r';
    /* Files that were joined have a mark in the middle too. */
    *line = without_byte_order_mark(text_cut(&lines->rest, lines->ending));
    lines->number++;
    return NULL;
}

void lines_skip(struct lines *lines, struct text line)
{
    if (lines->skipped++)
        return;
    lines->first_skipped = lines->number;
    snprintf(lines->example, sizeof(lines->example), "%.*s",
             TEXT_ARGS(text_truncate(text_trim(line), sizeof(lines->example) - 1)));
}

struct error *lines_report(const struct lines *lines, struct batch *batch, size_t used,
                           const char *wanted)
{
    if (!lines->skipped)
        return NULL;
    if (!used || lines->skipped > MAX(used, LONGEST_BANNER))
        return error_new(ERROR_INVALID, "line %zu, \"%s\", is not %s", lines->first_skipped,
                         lines->example, wanted);
    if (lines->skipped == 1)
        batch_warn(batch, "skipped line %zu, \"%s\", which is not %s", lines->first_skipped,
                   lines->example, wanted);
    else
        batch_warn(batch, "skipped %zu lines; the first is line %zu, \"%s\", which is not %s",
                   lines->skipped, lines->first_skipped, lines->example, wanted);
    return NULL;
}
