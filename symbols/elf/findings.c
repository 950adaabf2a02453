#include "symbols/elf/findings.h"

#include "base/vector.h"
#include "model/demangle.h"

#include <stdlib.h>

/* The demangler's stack grows with its input. */
#define LONGEST_STRING (16 * KIB)

bool findings_init(struct findings *findings, struct arena *arena, const uint64_t *addresses,
                   size_t count)
{
    *findings = (struct findings){
        .arena = arena,
        .addresses = addresses,
        .count = count,
        .runs = arena_array(arena, count, sizeof(*findings->runs)),
        .strings = {.arena = arena},
    };
    buffer_append(&findings->strings, "", 1);
    return findings->runs && !findings->strings.failed;
}

size_t findings_first_at(const struct findings *findings, uint64_t address)
{
    return lower_bound_u64(findings->addresses, findings->count, address);
}

uint32_t findings_string(struct findings *findings, struct text text)
{
    text = text_truncate(text, LONGEST_STRING);
    uint32_t *offset =
        text.size ? map_slot(findings->arena, &findings->offsets, hash_text(text)) : NULL;
    if (!offset)
        return 0;
    if (*offset == MAP_ABSENT) {
        *offset = findings->strings.size;
        buffer_append_text(&findings->strings, text);
        buffer_append(&findings->strings, "", 1);
    }
    return *offset;
}

static uint32_t demangle(struct findings *findings, const char *system_name)
{
    /* A symbol's version, as in memcpy@@GLIBC_2.14, is no part of its name. */
    const char *version = strchr(system_name, '@');
    size_t size = version && !strchr(system_name, '/') ? (size_t)(version - system_name)
                                                       : strlen(system_name);
    SCOPED(free_pointer) char *symbol = strndup(system_name, size);
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer name = {.arena = &arena};
    bool is_mangled = symbol && size < LONGEST_STRING && demangle_append(&name, symbol);
    return findings_string(findings, is_mangled && !name.failed ? buffer_text(&name)
                                                                : (struct text){system_name, size});
}

struct named_frame findings_function(struct findings *findings, const char *system_name)
{
    struct named_frame frame = {.system_name = findings_string(findings, text_of(system_name))};
    uint32_t *name = map_slot(findings->arena, &findings->demangled, map_key(frame.system_name, 0));
    if (name && *name == MAP_ABSENT)
        *name = demangle(findings, system_name);
    frame.name = name ? *name : 0;
    return frame;
}

void findings_add_frame(struct findings *findings, size_t address, struct named_frame frame)
{
    struct frame_run *run = &findings->runs[address];
    if (vector_push(findings->arena, &findings->frames, frame) && !run->count++)
        run->first = findings->frames.count - 1;
}
