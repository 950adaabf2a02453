/* Where a binary's code lies, and so which of its own (ELF virtual) addresses a sender means. */
#pragma once

#include "base/base.h"

#define LAYOUT_MAX_SEGMENTS 8

enum offset_source {
    OFFSET_UNKNOWN,
    OFFSET_INFERRED, /* a separate debug file has lost it, but it follows from the addresses */
    OFFSET_EXACT,
};

/* An executable segment. */
struct segment {
    uint64_t address, size, offset;
    uint64_t offset_source;
};

/* Has no padding and no invalid values, since it is stored and passed between processes. */
struct code_layout {
    uint32_t fixed; /* not position-independent */
    uint32_t count;
    struct segment segments[LAYOUT_MAX_SEGMENTS];
};

/* A mapping, as a profile describes it. */
struct placement {
    uint64_t start, limit, offset;
    bool from_ebpf; /* it has an htlhash, as the eBPF profiler's do */
};

bool code_layout_is_exact(const struct code_layout *layout);

/* False if the address is not in the binary's code, or the layout leaves doubt where it is. */
MUST_CHECK bool code_layout_translate(const struct code_layout *layout,
                                      const struct placement *placement, uint64_t address,
                                      uint64_t *elf_address);
