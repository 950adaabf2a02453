/* Collects the frames of a list of addresses. After a failed allocation the calls do nothing;
 * check the arena once, at the end. */
#pragma once

#include "base/buffer.h"
#include "symbols/inspector.h"

struct findings {
    struct arena *arena;
    const uint64_t *addresses; /* ascending */
    size_t count;
    struct frame_run *runs; /* one for each address */
    VECTOR(struct named_frame) frames;
    struct buffer strings;
    struct map offsets;   /* of strings, by content */
    struct map demangled; /* from one offset to another */
};

/* False on failure. */
MUST_CHECK bool findings_init(struct findings *findings, struct arena *arena,
                              const uint64_t *addresses, size_t count);

/* The index of the first address that is at least this one. */
size_t findings_first_at(const struct findings *findings, uint64_t address);

/* The offset of a copy in `strings`. */
uint32_t findings_string(struct findings *findings, struct text text);
/* A frame with this system name, and its demangled form. */
struct named_frame findings_function(struct findings *findings, const char *system_name);
/* An address's frames are added one after the other, the innermost first. */
void findings_add_frame(struct findings *findings, size_t address, struct named_frame frame);
