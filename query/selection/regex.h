/* Regular expressions (PCRE2) that live in an arena. Subjects must be valid UTF-8. */
#pragma once

#include "base/text.h"

struct regex;

enum regex_anchoring {
    REGEX_ANYWHERE,
    REGEX_WHOLE,
};

/* A bad pattern is ERROR_USAGE. The arena must stay in place. */
MUST_CHECK struct error *regex_compile(struct arena *arena, struct text pattern,
                                       enum regex_anchoring anchoring, struct regex **regex);
/* ERROR_USAGE if the pattern backtracks past all reason. */
MUST_CHECK struct error *regex_match(struct regex *regex, struct text subject, bool *matched);
/* Writes `subject` without the matches to `out`, which has room for it and a terminator. */
MUST_CHECK struct error *regex_remove(struct regex *regex, struct text subject, char *out,
                                      size_t *size);
