/* What an inspector and its child send each other. Both are the same program. */
#pragma once

#include "symbols/inspector.h"

#include <limits.h>

enum inspection {
    INSPECT_SUMMARY,
    INSPECT_THOROUGHLY,
    INSPECT_NAMES
};

/* The addresses follow. */
struct inspector_request {
    struct inspector_limits limits;
    enum inspection inspection;
    size_t addresses;
    char path[PATH_MAX], supplement[PATH_MAX];
    struct build_ids expected;
};

/* For names, a frame_run for each address follows, then the frames, then the strings. */
struct inspector_reply {
    char failure[256]; /* empty on success */
    uint32_t code;
    uint32_t frames, string_bytes;
    struct elf_summary summary;
};
