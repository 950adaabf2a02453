/* Regular expressions (PCRE2) that live in an arena. Subjects must be valid UTF-8. */
#pragma once

#include "base/text.h"

struct regex;

enum regex_anchoring {
    REGEX_ANYWHERE,
    REGEX_WHOLE,
};

/* Is asked every few milliseconds of matching, on the matching thread, whether to go on. The two
 * are as in struct query. */
struct regex_watch {
    bool (*proceed)(void *context, const char *what, uint64_t count);
    void *context;
};

/* A bad pattern is ERROR_USAGE. The arena must stay in place. */
MUST_CHECK struct error *regex_compile(struct arena *arena, struct text pattern,
                                       enum regex_anchoring anchoring, struct regex **regex);
void regex_set_watch(struct regex *regex, struct regex_watch watch);
/* ERROR_USAGE past the limit on backtracking, and ERROR_CANCELLED if the watch says so. */
MUST_CHECK struct error *regex_match(struct regex *regex, struct text subject, bool *matched);
/* Writes `subject` without the matches to `out`, which has room for it and a terminator. */
MUST_CHECK struct error *regex_remove(struct regex *regex, struct text subject, char *out,
                                      size_t *size);
