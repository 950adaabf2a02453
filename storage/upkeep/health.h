/* What an operator must hear about the writer's work in the background. */
#pragma once

#include "base/text.h"

#include <stdio.h>

#define HEALTH_MAX_DUTIES 16
/* The duty that fails, for good, if the store's file is removed or replaced. */
#define HEALTH_OF_FILE 0

/* A duty, such as "retention" or "scrub", stays failing until it next succeeds. */
struct duty_health {
    const char *name;  /* a literal; NULL after the last duty */
    char failure[240]; /* empty if there is none */
};

/* `err` is NULL for a success. */
static inline void duty_health_set(struct duty_health *duty, const struct error *err)
{
    struct text message =
        text_truncate(text_of(err ? err->message : NULL), sizeof(duty->failure) - 1);
    snprintf(duty->failure, sizeof(duty->failure), "%.*s", TEXT_ARGS(message));
}

struct health {
    struct duty_health duties[HEALTH_MAX_DUTIES];
    bool is_upgrading;
    double upgraded; /* from 0 to 1 */
    uint64_t scrub_passes;
};
