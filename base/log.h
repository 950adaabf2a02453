/* One line on standard error for each event, from any thread. Control characters and invalid UTF-8
 * in it are replaced, so that what a sender says can forge no line and move no cursor. */
#pragma once

#include "base/base.h"

#include <stdatomic.h>

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR
};

/* The state of one kind of message that could repeat without end. Zeroed is ready. */
struct log_limit {
    _Atomic int64_t since;
    atomic_uint count;
};

/* With a `limit`, writes a few lines a minute, and later says how many it left out. */
PRINTF_LIKE(3)
void log_limited(struct log_limit *limit, enum log_level level, const char *format, ...);

#define log_info(...) log_limited(NULL, LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_limited(NULL, LOG_LEVEL_WARNING, __VA_ARGS__)
