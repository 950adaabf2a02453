/* How one query sees the frames in the cache: which of them are the same symbol, that is, the same
 * function, file or line. Each frame is looked at once, when it is first met. */
#pragma once

#include "query/engine/results.h"
#include "query/engine/session.h"

/* For finding binaries without symbols: a named frame is symbol 0, and any other is its binary. */
#define GRANULARITY_BINARY (GRANULARITY_LINE + 1)

struct naming {
    struct session *session;
    int granularity;
    bool raw_names;
    struct text lines_of; /* as in the options */
    /* An estimate mostly spans many builds, each with lines of its own. Telling those apart would
     * take most of its time, so a walk sets `detail` without them if it may. */
    bool may_omit_lines;
    enum frame_detail detail;
    u32_vector of_frame;  /* a symbol plus 1, or 0 if the frame was not met */
    u32_vector of_string; /* the same, where a string is all that tells symbols apart */
    struct map of_parts;  /* where it is not */
    text_vector names;    /* of each symbol */
};

static inline struct naming naming_for(struct session *session, const struct query_options *options)
{
    return (struct naming){session,
                           options->granularity,
                           .raw_names = options->raw_names,
                           .lines_of = options->lines_of,
                           .may_omit_lines = options->granularity != GRANULARITY_LINE,
                           .detail =
                               options->with_build_ids ? FRAMES_WITH_BUILD_IDS : FRAMES_WITH_LINES};
}

/* Makes room for the frames that the cache has by now. */
MUST_CHECK struct error *naming_extend(struct naming *naming);
/* Gives a frame its symbol, unless it has one. */
MUST_CHECK struct error *naming_meet(struct naming *naming, uint32_t frame);

/* Of a frame that was met. */
static inline uint32_t symbol_of(const struct naming *naming, uint32_t frame)
{
    return naming->of_frame.items[frame] - 1;
}

/* The symbol with this name, or ID_ABSENT. It looks at each. */
uint32_t naming_find(const struct naming *naming, struct text name);

/* For finding a name again and again while the naming grows. Zeroed but for the name at first. */
struct symbol_search {
    struct text name;
    uint32_t next; /* no symbol below this has it */
};

/* Its symbol, or ID_ABSENT. */
uint32_t naming_search(const struct naming *naming, struct symbol_search *search);

/* An order of frames that does not depend on their numbers, to settle ties the same everywhere. */
int naming_compare_frames(const struct naming *naming, uint32_t a, uint32_t b);

/* Describes a frame under its symbol's name, in the results' arena. */
MUST_CHECK struct error *naming_describe(const struct naming *naming, uint32_t frame,
                                         struct frame *description);
/* A frame that is only a name, which must last. */
struct frame frame_named(struct text name);
