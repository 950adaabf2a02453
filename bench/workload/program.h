/* A made-up program: a weighted call graph, in which a random walk is a stack.
 *
 * Known frames of its language lead to its handlers. Below those lie levels of generated functions,
 * which call deeper levels, libraries and at times themselves. A few calls of each function take
 * most of its time, so some stacks are hot while new ones never stop coming, as in real profiles.
 * Walks change nothing, so any moment of a fleet's history can be generated alone. */
#pragma once

#include "base/vector.h"
#include "bench/workload/language.h"

#define MAX_DEPTH 127
#define NO_CALLEE UINT32_MAX

enum origin {
    ORIGIN_SERVICE,
    ORIGIN_LIBRARY,
    ORIGIN_NATIVE,
    ORIGIN_KERNEL,
    ORIGIN_COUNT,
};

struct function {
    const char *name; /* NULL where only addresses are known */
    const char *file;
    enum origin origin;
    bool is_handler;
    uint32_t line;
    uint32_t first_site, site_count;
};

/* A place in a function, where it either calls another or spends time itself. */
struct site {
    uint32_t function;
    uint32_t callee; /* a function; once built, its first site */
    float weight;    /* once built, cumulative among the function's sites, up to 1 */
};

struct program_plan {
    const char *name;
    const struct language *language;
    const struct call_path *handlers; /* from a handler down; ends with weight 0 */
    const struct call_path *patch;    /* more of the same that this version adds, or NULL */
    uint64_t seed;
    bool tidy; /* a smaller program with fewer hot paths, whose flame graph is easy to read */
};

struct program {
    struct program_plan plan;
    VECTOR(struct function) functions;
    VECTOR(struct site) sites;
    uint32_t running, blocked; /* nameless functions that walks start from */
};

/* Sites of a program, from the root. In a language without lines, each function's first. */
struct stack {
    uint32_t depth;
    uint32_t sites[MAX_DEPTH];
};

void program_init(struct program *program, struct arena *arena, struct program_plan plan);

/* Adds to `stack` a walk from `start`, which is `running` or `blocked`. */
void program_walk(const struct program *program, uint32_t start, uint64_t *random,
                  struct stack *stack);

static inline const struct function *program_function_at(const struct program *program,
                                                         uint32_t site)
{
    return &program->functions.items[program->sites.items[site].function];
}
