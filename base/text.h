/* A run of bytes that something else owns. It may hold NULs and invalid UTF-8, as senders' strings
 * do, and has no terminator. Zeroed is empty. */
#pragma once

#include "base/arena.h"

#include <string.h>

struct text {
    const char *data;
    size_t size;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})
/* The arguments of "%.*s". */
#define TEXT_ARGS(text) (int)(text).size, (text).size ? (text).data : ""

/* NULL is empty. */
static inline struct text text_of(const char *string)
{
    return (struct text){string, string ? strlen(string) : 0};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

static inline bool text_is(struct text text, const char *string)
{
    return text_equal(text, text_of(string));
}

/* Of ASCII letters. */
bool text_equal_caseless(struct text a, struct text b);

static inline bool text_is_caseless(struct text text, const char *string)
{
    return text_equal_caseless(text, text_of(string));
}

int text_compare(struct text a, struct text b);
/* The same for qsort. */
int text_compare_items(const void *a, const void *b);

/* How many bytes they begin with alike. */
static inline size_t text_shared_size(struct text a, struct text b)
{
    size_t most = MIN(a.size, b.size), size = 0;
    while (size + 8 <= most && !memcmp(a.data + size, b.data + size, 8))
        size += 8;
    while (size < most && a.data[size] == b.data[size])
        size++;
    return size;
}

bool text_starts_with(struct text text, const char *prefix);
bool text_ends_with(struct text text, const char *suffix);
bool text_is_all_zero(struct text text);
/* Without the ASCII white space at both ends. */
struct text text_trim(struct text text);
/* What follows the last slash. */
struct text text_basename(struct text path);
/* At most `limit` bytes, cut between UTF-8 characters. */
struct text text_truncate(struct text text, size_t limit);
/* Returns what precedes the first `separator` in `*rest`, and leaves there what follows it. */
struct text text_cut(struct text *rest, char separator);

/* Valid UTF-8 with no NUL: fit for SQL, JSON and C strings. */
bool text_is_clean(struct text text);

/* These return a terminated copy, whose `data` is NULL on failure. */
MUST_CHECK struct text text_copy(struct arena *arena, struct text text);
/* With U+FFFD for each NUL and each invalid sequence. */
MUST_CHECK struct text text_mend(struct arena *arena, struct text text);
/* In lower case. */
MUST_CHECK struct text text_to_hex(struct arena *arena, struct text bytes);

/* Writes hex.size / 2 bytes. False unless `hex` is pairs of hexadecimal digits. */
MUST_CHECK bool text_from_hex(struct text hex, void *bytes);
