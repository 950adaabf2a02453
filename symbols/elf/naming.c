#include "symbols/elf/naming.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

/* Templates can expand to megabytes. The demangler's stack also grows with its input. */
#define LONGEST_STRING (16 * KIB)

bool naming_init(struct naming *naming, struct arena *arena, const uint64_t *addresses,
                 size_t count)
{
    *naming = (struct naming){
        .arena = arena,
        .addresses = addresses,
        .count = count,
        .runs = arena_array(arena, count, sizeof(*naming->runs)),
        .strings = {.arena = arena},
    };
    buffer_append(&naming->strings, "", 1);
    return naming->runs && !naming->strings.failed;
}

struct error *naming_error(const struct naming *naming)
{
    if (naming->arena->failure || naming->strings.size > UINT32_MAX)
        return error_new(ERROR_TOO_LARGE, "the file needs more memory than --symbol-memory allows");
    return NULL;
}

size_t naming_find(const struct naming *naming, uint64_t address)
{
    size_t low = 0, high = naming->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (naming->addresses[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t naming_string(struct naming *naming, struct text text)
{
    text = text_truncate(text, LONGEST_STRING);
    uint32_t *offset =
        text.size ? map_slot(naming->arena, &naming->offsets, hash_text(text)) : NULL;
    if (!offset)
        return 0;
    if (*offset == MAP_ABSENT) {
        *offset = naming->strings.size;
        buffer_append_text(&naming->strings, text);
        buffer_append(&naming->strings, "", 1);
    }
    return *offset;
}

static uint32_t demangle(struct naming *naming, const char *system_name)
{
    /* A symbol's version, as in memcpy@@GLIBC_2.14, is no part of its name. */
    const char *version = strchr(system_name, '@');
    size_t size = version && !strchr(system_name, '/') ? (size_t)(version - system_name)
                                                       : strlen(system_name);
    SCOPED(free_pointer) char *symbol = strndup(system_name, size);
    SCOPED(free_pointer) char *name = NULL;
    /* Rust first: its older scheme is also valid C++, with escapes and a hash left in. */
    if (symbol && size < LONGEST_STRING && !(name = rust_demangle(symbol, 0)))
        name = cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    return naming_string(naming, name ? text_of(name) : (struct text){system_name, size});
}

struct named_frame naming_function(struct naming *naming, const char *system_name)
{
    struct named_frame frame = {.system_name = naming_string(naming, text_of(system_name))};
    uint32_t *name = map_slot(naming->arena, &naming->demangled, map_key(frame.system_name, 0));
    if (name && *name == MAP_ABSENT)
        *name = demangle(naming, system_name);
    frame.name = name ? *name : 0;
    return frame;
}

void naming_add_frame(struct naming *naming, size_t address, struct named_frame frame)
{
    struct frame_run *run = &naming->runs[address];
    if (vector_push(naming->arena, &naming->frames, frame) && !run->count++)
        run->first = naming->frames.count - 1;
}
