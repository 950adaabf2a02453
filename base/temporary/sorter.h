/* Sorts keys that need not fit in memory. A key is put together from fields, which sort in the
 * order that they were put, and is taken apart again in that order:
 *
 *     sorter_put_number(&sorter, ~total);
 *     sorter_put_text(&sorter, name);
 *     if ((err = sorter_add(&sorter)))
 */
#pragma once

#include "base/temporary/spill.h"

struct sorter {
    struct spill spill;
    struct arena arena; /* of the keys that wait */
    VECTOR(struct text) waiting;
    struct buffer key;
    struct buffer bar; /* unless it is empty, `limit` keys are known that do not follow it */
    size_t limit;
    uint64_t count; /* of all that were added */
};

/* Only the first `limit` keys are wanted, or all if that is 0. It must stay in place. */
void sorter_init(struct sorter *sorter, struct spool_options options, size_t limit);
/* Also accepts a zeroed one. */
void sorter_deinit(struct sorter *sorter);

void sorter_put_number(struct sorter *sorter, uint64_t number);
/* It must have no NUL. An empty one sorts last. */
void sorter_put_text(struct sorter *sorter, struct text text);
void sorter_put_texts(struct sorter *sorter, const struct text *texts, size_t count);
/* For what only travels with the key. */
void sorter_put_bytes(struct sorter *sorter, const void *bytes, size_t size);
/* Ends the key. */
MUST_CHECK struct error *sorter_add(struct sorter *sorter);

/* Visits the keys in order, each of which lasts until its visit returns. They may be visited again,
 * but no more may be added. */
MUST_CHECK struct error *sorter_visit(struct sorter *sorter,
                                      struct error *(*visit)(void *context, struct text key),
                                      void *context);

/* Each takes a field from the front of a key. A text is terminated, and points into the key. */
uint64_t sorter_take_number(struct text *key);
struct text sorter_take_text(struct text *key);
void sorter_take_texts(struct text *key, struct text *texts, size_t count);
void sorter_take_bytes(struct text *key, void *bytes, size_t size);
