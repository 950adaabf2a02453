/* The costs of a service's functions in each of some slices, which are its cells, and the calls
 * between those functions on two sides. */
#pragma once

#include "query/plan/slice.h"

/* Function 0 stands for the root, which calls the outermost frames. */
#define COSTS_ROOT 0

enum cost_column {
    COST_SELF,
    COST_TOTAL,
    COST_COLUMNS,
};

struct cost_cell {
    struct interval time;
    double total;
    double exposure; /* seconds of process time, or else profiles */
    size_t count;    /* of the functions that were known when it was read */
    float (*values)[COST_COLUMNS];
};

typedef VECTOR(struct cost_cell) cell_vector;

/* A recursive function counts once in a stack, in the call to its outermost frame. */
struct call {
    uint32_t caller, callee;
    double values[SIDE_COUNT];
};

enum costs_flags {
    COSTS_WITHOUT_CALLS = 1 << 0,
    /* What a library's functions cost counts as the self of the nearest caller that is none. */
    COSTS_BLAME_CALLERS = 1 << 1,
};

struct costs {
    struct arena arena;
    unsigned flags;
    VECTOR(struct frame) functions;
    cell_vector cells[SIDE_COUNT];
    VECTOR(struct call) calls;
    struct map function_numbers, call_numbers;
};

void costs_init(struct costs *costs, const struct session *session, unsigned flags);
void costs_deinit(struct costs *costs);

/* Reads a slice's plan as a further cell, unless it is empty. */
MUST_CHECK struct error *costs_add_cell(struct costs *costs, struct plan *plan, enum side side);
/* Reads a part of a plan as at most `most_cells` cells in order of time, which together have about
 * `samples` at most. `*is_whole` says whether that was all of it. */
MUST_CHECK struct error *costs_add_side(struct costs *costs, struct plan *plan,
                                        struct interval time, const bool *takes, enum side side,
                                        size_t most_cells, double samples, bool *is_whole);

static inline double cell_value(const struct cost_cell *cell, uint32_t function,
                                enum cost_column column)
{
    return function < cell->count ? cell->values[function][column] : 0;
}

/* The number of the function with this name, or MAP_ABSENT. */
uint32_t costs_find(const struct costs *costs, struct text name);

/* Follows the calls that grew the most from a function up to the root, with each side's values
 * times its scale, and gives them as "root;...;function". No data on failure. */
MUST_CHECK struct text costs_stack_of(const struct costs *costs, struct arena *arena,
                                      uint32_t function, const double scales[SIDE_COUNT]);
