/* The lines of a text format, and a tally of those that its decoder could not use. */
#pragma once

#include "model/batch.h"

struct lines {
    /* Gives further whole lines, or nothing at the end. NULL if `rest` is all there is. */
    struct error *(*next)(void *context, struct text *lines);
    void *context;

    struct text rest;
    char ending;   /* of the lines in `rest`; 0 until it is known */
    size_t number; /* of the last line that was taken */
    size_t skipped, first_skipped;
    char example[64]; /* how that one starts */
};

static inline struct lines lines_of_text(struct text text)
{
    return (struct lines){.rest = text};
}

/* Takes a line, which lasts until the next call and may end in CR. At the end, its `data` is NULL.
 */
MUST_CHECK struct error *lines_next(struct lines *lines, struct text *line);
/* Counts the last line as skipped. */
void lines_skip(struct lines *lines, struct text line);
/* Warns of the skipped lines, which are not `wanted`. If they outweigh those that were `used`, the
 * text is something else, and that is an error. */
MUST_CHECK struct error *lines_report(const struct lines *lines, struct batch *batch, size_t used,
                                      const char *wanted);
