/* What the engine knows about the names of functions. */
#pragma once

#include "base/buffer.h"
#include "query/selection/regex.h"

/* What a frame's name says. The parts that it lacks are empty. */
struct name_parts {
    struct text function, file;
    int64_t line;
    struct text frame_type;
    bool inlined;
};

/* Takes apart `function (file:line)` and suffixes such as `_[j]`. Other names stay whole. */
struct name_parts name_take_apart(struct text name);
/* If the function is a mangled symbol, puts its name in `room` and gives that. */
struct text name_demangle(struct text function, struct buffer *room);

/* Matches the parts of generated names that differ from one run to the next. */
MUST_CHECK struct error *names_compile_generated(struct arena *arena, struct regex **regex);
/* A quick test: false if that expression cannot match. */
bool name_may_be_generated(struct text name);

/* Whether it is one of the kernel's frames that every stack of a sleeping thread ends in. */
bool name_is_scheduler(struct text name);

/* What pprof matches drop_frames and keep_frames against: the name without its arguments. */
struct text name_without_arguments(struct text name);

/* Whether it is of the standard library of Go, Java, C++ or Rust. */
bool name_is_library(struct text name);
