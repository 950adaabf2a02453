/* The names of source files, as frames give them and as folders have them. */
#pragma once

#include "base/text.h"

/* With slashes alone, and with no `.`, `..` or empty part. It starts with a slash if `path` is
 * absolute. Its `data` is NULL on failure. */
MUST_CHECK struct text source_path_clean(struct arena *arena, struct text path);
/* Whether it ends as the files of a programming language do, and is not hidden. */
bool source_path_is_source(struct text path);

/* Picks, from the files of a folder, the one whose path ends most like a frame's. */
struct path_match {
    struct arena *arena;
    struct text wanted;
    bool is_exact;           /* only this very path will do */
    size_t fit;              /* of the best; 0 if there is none */
    struct text best, rival; /* the second is set if it fits just as well */
};

/* `path` is relative to the folder. False on failure. */
MUST_CHECK bool path_match_offer(struct path_match *match, struct text path);
