/* What the stacks of each runtime look like: its well-known frames, and the size of a program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A chain of calls, `caller;callee;...`, and its weight against the callers' other calls. A frame
 * is `function` or `function@file`. `kernel:` or `native:` in front says that it is not of the
 * language. The frame `*` stands for each of the service's handlers. */
struct call_path {
    double weight;
    const char *frames;
};

enum naming {
    NAMING_GO,
    NAMING_JAVA,
    NAMING_JAVASCRIPT,
    NAMING_PYTHON,
    NAMING_NONE, /* addresses alone */
};

struct language {
    const char *name;
    const char *frame_type;
    const char *executable; /* NULL: the service has its own */
    enum naming naming;
    bool compiled;  /* frames have a mapping and an address */
    bool has_lines; /* else each function is one location */

    /* These lists end with an entry of weight 0. */
    const struct call_path *threads;   /* from the root of a thread */
    const struct call_path *libraries; /* what the service's own functions call */

    /* The service's own functions. Tuned so that depth, locations and the share of new stacks are
     * near those of recordings of real programs. */
    uint32_t function_count;
    uint32_t levels;        /* of calls below a handler */
    double branching;       /* the share of functions that call more than one other */
    double stripped_levels; /* the share of levels, from the leaves, that are bare addresses */
    uint32_t hot_spots;     /* the most locations of self time in a function */
};

extern const struct language language_go, language_java, language_node, language_python,
    language_native;

/* Where a thread is while it waits. */
extern const struct call_path blocked_paths[];

/* Words for the names of made-up functions. */
const char *language_noun(uint64_t choice);
const char *language_verb(uint64_t choice);
