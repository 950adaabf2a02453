/* What a selection's filters say about each frame, by pprof's rules. */
#pragma once

#include "query/selection/regex.h"
#include "query/stacks/naming.h"

enum frame_flag {
    FRAME_KNOWN = 1 << 0,    /* the others were worked out */
    FRAME_REQUIRED = 1 << 1, /* it matches a focus or a search: `met` says which */
    FRAME_IGNORED = 1 << 2,
    FRAME_HIDDEN = 1 << 3,
    FRAME_DROPPED = 1 << 4, /* by the profile's drop_frames: it goes, with all that it calls */
    FRAME_SCHEDULER = 1 << 5,
    FRAME_WANTED = 1 << 6, /* it is the function asked for */
};

/* pprof.profile.drop_frames and keep_frames. Zeroed drops nothing. */
struct drop_rule {
    struct text drop, keep;
};

#define MAX_REQUIREMENTS 32

typedef VECTOR(struct regex *) regex_vector;

struct frame_filter {
    struct naming *naming;
    const struct query *query; /* of the thread that is meeting frames; it may stop a regex */
    struct regex *ignore, *hide, *drop, *keep;
    regex_vector focus, search, exclude;
    /* A bit for each focus, and then for each search. A stack's frames must meet them all. */
    uint32_t requirements;
    u32_vector met, met_by_string; /* by frame and by string; empty without requirements */
    struct text function;
    bool off_cpu;
    VECTOR(uint8_t) of_frame, of_string; /* flags */
};

/* `function` may be empty. The filter must stay in place. */
MUST_CHECK struct error *frame_filter_init(struct frame_filter *filter, struct naming *naming,
                                           const struct selection *selection, struct text function,
                                           bool off_cpu);
/* Starts over with this rule. ERROR_USAGE if it is no regular expression; then nothing is dropped.
 */
MUST_CHECK struct error *frame_filter_set_rule(struct frame_filter *filter, struct drop_rule rule);
/* Makes room for the frames that the cache has by now. */
MUST_CHECK struct error *frame_filter_extend(struct frame_filter *filter);
/* The same as frame_filter_meet for every frame, unless that would take regular expressions. For
 * a large selection, that is faster than meeting them in no order. */
MUST_CHECK struct error *frame_filter_meet_all(struct frame_filter *filter);
/* Works out a frame's flags in `of_frame`, and gives it its symbol. */
MUST_CHECK struct error *frame_filter_meet(struct frame_filter *filter, uint32_t frame);
