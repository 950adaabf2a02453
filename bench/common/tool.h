/* The frame of profstore-bench: its commands, their flags, and how they fail. */
#pragma once

#include "base/base.h"

/* Each takes its own name as argv[0], and returns the exit status. */
int generate_main(int argc, char **argv);
int compress_main(int argc, char **argv);
int send_main(int argc, char **argv);

/* Exactly one of the pointers is set. What it points to holds the default. */
struct flag {
    const char *name;
    const char *help;
    const char **text;
    uint64_t *whole;
    double *number;
    bool *on;
};

/* `flags` ends with a NULL name. Returns the argument that is no flag: there must be one if
 * `takes_file`, and otherwise none. Exits after --help or wrong usage. */
const char *flags_parse(int argc, char **argv, const char *usage, const struct flag *flags,
                        bool takes_file);

/* The tool holds nothing that a failure could damage, so a failure ends it on the spot. */
_Noreturn PRINTF_LIKE(1) void fail(const char *format, ...);
_Noreturn PRINTF_LIKE(1) void fail_usage(const char *format, ...);

static inline void need_memory(bool obtained)
{
    if (!obtained)
        fail("out of memory");
}

static inline void *allocated(void *memory)
{
    need_memory(memory);
    return memory;
}
