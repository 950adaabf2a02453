/* A program to scrape, as the operator's settings describe it. */
#pragma once

#include "base/containers/hash.h"
#include "control/pprof_program.h"

#define MOST_TARGETS 10000

struct target {
    struct pprof_program program;
    struct labels labels; /* further attributes of its resource */
};

/* The targets point into the arena, or into something that outlasts it. Zeroed is empty. */
struct target_list {
    struct arena arena;
    VECTOR(struct target) targets;
};

void target_list_deinit(struct target_list *list);
/* ERROR_TOO_LARGE past MOST_TARGETS. */
MUST_CHECK struct error *target_list_add(struct target_list *list, struct target target);

/* Reads [SERVICE=]URL. */
MUST_CHECK struct error *target_parse(struct arena *arena, const char *text, struct target *target);
/* Points `copy` into `arena` alone. False on failure. */
MUST_CHECK bool target_copy(struct arena *arena, const struct target *target, struct target *copy);
/* Of all that it holds. */
struct hash target_hash(const struct target *target);
