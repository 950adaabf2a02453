/* Finds the text of the source file that a frame names: in the operator's folders, in their git
 * repositories, or at a debuginfod server. Whatever a frame says, only a source file within one of
 * those is ever read. */
#pragma once

#include "config/options.h"

#include <stdatomic.h>

#define SOURCE_MAX_SIZE (8 * MIB)

/* All of it comes from a profile, and so is untrusted. */
struct source_request {
    struct text function, file;
    int64_t first_line, last_line;  /* of those that have samples */
    struct text revision, build_id; /* may be empty */
};

struct source_text {
    struct text contents; /* its `data` is NULL if none was found */
    struct text path;     /* within its folder; empty if it came from elsewhere */
    int64_t definition;   /* the line on which the function seems to begin, or 0 */
    const char *note;     /* why there is none, or why it may be the wrong version; or NULL */
};

/* By value, so that the engine can ask without being linked with this folder. Zeroed has none. */
struct source_finder {
    struct error *(*find)(const struct source_finder *finder, struct arena *arena,
                          const struct source_request *request, struct source_text *result);
    const struct options *options; /* --source and --debuginfod */
    const atomic_bool *cancelled;
    bool uses_build_id;
};

struct source_finder source_finder_for(const struct options *options, const atomic_bool *cancelled);
/* Fails if a --source is no folder. */
MUST_CHECK struct error *source_finder_check(const struct options *options);
