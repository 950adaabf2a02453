#include "model/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

struct output {
    struct buffer *name;
    size_t limit;
    jmp_buf full; /* the only way to stop a demangler */
};

static void append(const char *data, size_t size, void *context)
{
    struct output *output = context;
    struct buffer *name = output->name;
    struct text fitting = text_truncate((struct text){data, size}, output->limit - name->size);
    buffer_append_text(name, fitting);
    if (fitting.size < size || name->failed)
        longjmp(output->full, 1);
}

static bool try_scheme(int (*demangle)(const char *, int, demangle_callbackref, void *),
                       int options, const char *symbol, struct buffer *name)
{
    size_t start = name->size;
    struct output output = {.name = name, .limit = start + DEMANGLE_LONGEST_NAME};
    if (setjmp(output.full))
        return true;
    if (demangle(symbol, options, append, &output))
        return true;
    name->size = start;
    return false;
}

bool demangle_append(struct buffer *name, const char *symbol)
{
    if (!strncmp(symbol, "__Z", 3) || !strncmp(symbol, "__R", 3))
        symbol++; /* Mach-O's */
    /* Rust first: its older scheme is also valid C++, with escapes and a hash left in. */
    return symbol[0] == '_' &&
           (try_scheme(rust_demangle_callback, 0, symbol, name) ||
            try_scheme(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                       symbol, name));
}
