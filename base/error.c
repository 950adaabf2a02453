#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct error no_memory = {ERROR_UNAVAILABLE, "out of memory"};

static struct error *compose(enum error_code code, const char *cause, const char *format,
                             va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);

    size_t size = (size_t)length + (cause ? strlen(cause) + 2 : 0) + 1;
    struct error *err = length < 0 ? NULL : malloc(sizeof(*err) + size);
    if (!err)
        return &no_memory;
    char *message = (char *)(err + 1);
    vsnprintf(message, size, format, arguments);
    if (cause)
        snprintf(message + length, size - (size_t)length, ": %s", cause);
    *err = (struct error){code, message};
    return err;
}

struct error *error_new(enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *err = compose(code, NULL, format, arguments);
    va_end(arguments);
    return err;
}

static enum error_code code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return ERROR_NOT_FOUND;
    case EDQUOT:
    case EIO:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOSPC:
        return ERROR_UNAVAILABLE;
    default:
        return ERROR_FAILED;
    }
}

struct error *error_from_errno(const char *format, ...)
{
    int number = errno;
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    struct error *err =
        compose(code_of_errno(number), strerror_r(number, cause, sizeof(cause)), format, arguments);
    va_end(arguments);
    return err;
}

struct error *error_no_memory(void)
{
    return &no_memory;
}

struct error *error_copy(const struct error *err)
{
    return error_new(err->code, "%s", err->message);
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
    if (!err)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    struct error *wrapped = compose(err->code, err->message, format, arguments);
    va_end(arguments);
    if (wrapped == &no_memory)
        return err;
    error_destroy(err);
    return wrapped;
}

void error_destroy(struct error *err)
{
    if (err != &no_memory)
        free(err);
}
