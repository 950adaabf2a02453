/* The one error type. A function that can fail returns NULL, or an error that the caller owns.
 * Errors gain context on the way up, and become a gRPC, HTTP or exit status at the edge. */
#pragma once

#include "base/base.h"

enum error_code {
    ERROR_INVALID,         /* bad data; sending it again will not help */
    ERROR_USAGE,           /* a wrong option, parameter or query */
    ERROR_TOO_LARGE,       /* past a stated limit */
    ERROR_UNSUPPORTED,     /* an encoding or a feature that is not offered */
    ERROR_NOT_FOUND,       /* no such file, route or entry */
    ERROR_UNAUTHENTICATED, /* no token, or an unknown one */
    ERROR_FORBIDDEN,       /* a known caller that may not do this */
    ERROR_UNAVAILABLE,     /* a retry may cure it: overload, no memory, a full or failing disk */
    ERROR_BUSY,            /* another process holds the store */
    ERROR_CANCELLED,       /* the caller left, or its time ran out */
    ERROR_FAILED,          /* anything else */
};

struct error {
    enum error_code code;
    const char *message; /* lower case, no full stop; says what happened, and what to do */
};

/* These never return NULL: without memory, they return error_no_memory(). */
MUST_CHECK PRINTF_LIKE(2) struct error *error_new(enum error_code code, const char *format, ...);
/* Appends ": " and the text of errno, which also decides the code. */
MUST_CHECK PRINTF_LIKE(1) struct error *error_from_errno(const char *format, ...);
MUST_CHECK struct error *error_no_memory(void);
MUST_CHECK struct error *error_copy(const struct error *err);

/* Consumes `err`, and returns it with "context: " in front. NULL stays NULL. */
MUST_CHECK PRINTF_LIKE(2) struct error *error_wrap(struct error *err, const char *format, ...);

/* Accepts NULL. */
void error_destroy(struct error *err);
