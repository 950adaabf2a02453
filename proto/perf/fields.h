/* Takes the lines of `perf script` apart. Private to this folder.
 *
 *     COMMAND PID/TID [CPU] MODE TIME: PERIOD EVENT: ADDRESS SYMBOL+OFFSET (BINARY)
 *             ADDRESS SYMBOL+OFFSET (BINARY)
 *       FILE:LINE
 *
 * Any field may be left out, and commands, symbols and binaries may hold spaces. A sample has its
 * one frame at the end of its header, or a call graph on the lines below it, the leaf first. */
#pragma once

#include "base/text.h"

/* A number is -1 if the line lacks it. */
struct perf_header {
    struct text command, event, rest;
    int64_t pid, tid, cpu, time, period;
};

struct perf_frame {
    uint64_t address;
    struct text symbol, binary;
};

/* `line` has no space at its end. Any line gives a header; true if it has a time, or an event after
 * a number, which other text rarely has. */
bool perf_parse_header(struct text line, struct perf_header *header);
bool perf_parse_frame(struct text line, struct perf_frame *frame);
/* What -F +srcline prints below a frame. Both results are empty if perf did not know. */
bool perf_parse_source(struct text line, struct text *file, int64_t *number);
/* Without the modifiers of `cycles:ppp`. */
struct text perf_event_name(struct text event);
