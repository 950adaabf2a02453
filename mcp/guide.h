/* What an assistant is told about each tool. Private to this folder. */
#pragma once

#include "config/options.h"

struct guide {
    const char *name;
    const char *description; /* NULL if the report is no tool */
    const char *next;        /* what to ask after it */
    const char *size;        /* its rows or nodes by default, if fewer than the report's */
    enum option_id required;
};

/* Never NULL: a report that has no guide of its own gets a general one. */
const struct guide *guide_of(const char *name);
