/* What an operator must hear about the writer's work in the background. */
#pragma once

#include "base/base.h"

#define HEALTH_MAX_DUTIES 16
/* The duty that fails, for good, if the store's file is removed or replaced. */
#define HEALTH_OF_FILE 0

/* A duty, such as "retention" or "scrub", stays failing until it next succeeds. */
struct duty_health {
    const char *name;  /* a literal; NULL after the last duty */
    char failure[240]; /* empty if there is none */
};

struct health {
    struct duty_health duties[HEALTH_MAX_DUTIES];
    bool is_upgrading;
    double upgraded; /* from 0 to 1 */
    uint64_t scrub_passes;
};
