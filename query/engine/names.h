/* What the engine knows about the names of functions. */
#pragma once

#include "query/selection/regex.h"

/* Matches the parts of generated names that differ from one run to the next. */
MUST_CHECK struct error *names_compile_generated(struct arena *arena, struct regex **regex);
/* A quick test: false if that expression cannot match. */
bool name_may_be_generated(struct text name);

/* Whether it is one of the kernel's frames that every stack of a sleeping thread ends in. */
bool name_is_scheduler(struct text name);

/* What pprof matches drop_frames and keep_frames against: the name without its arguments. */
struct text name_without_arguments(struct text name);
