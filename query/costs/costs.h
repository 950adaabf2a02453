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
    double profiles;
    double quantum; /* what a sample is worth, or 0 if that is unknown */
    double pick;    /* and a pick, where summaries stand for samples */
    size_t blocks;  /* of those summaries */
    size_t count;   /* of the functions that were known when it was read */
    float (*values)[COST_COLUMNS];
};

typedef VECTOR(struct cost_cell) cost_cell_vector;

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
    cost_cell_vector cells[SIDE_COUNT];
    VECTOR(struct call) calls;
    struct map function_numbers, call_numbers;
};

void costs_init(struct costs *costs, const struct session *session, unsigned flags);
void costs_deinit(struct costs *costs);

/* Finishes a slice's plan, whose values add up to `total`, and describes it. It has no values yet.
 */
MUST_CHECK struct error *cost_cell_init(struct cost_cell *cell, struct plan *plan, int64_t total);
/* Gives a cell values for all the functions that are known. False on failure. */
MUST_CHECK bool costs_widen(struct costs *costs, struct cost_cell *cell);
/* The number of the function with this name, which is added if it is new. 0 on failure. */
MUST_CHECK uint32_t costs_number(struct costs *costs, struct text name);

/* Reads a slice's plan as a further cell, unless it is empty. */
MUST_CHECK struct error *costs_add_cell(struct costs *costs, struct plan *plan, enum side side);

/* A part of a plan, to be read as cells in order of time. */
struct cell_request {
    struct interval time;
    const bool *takes; /* as for a slice */
    enum side side;
    size_t cells;   /* at most */
    double samples; /* about the most that they have together */
};

/* Visits the slices that are those cells. `*is_whole` says whether they are all of that part. */
MUST_CHECK struct error *cells_visit(struct plan *plan, struct cell_request request,
                                     struct error *(*visit)(void *, struct plan *), void *context,
                                     bool *is_whole);
/* Adds them to the request's side. */
MUST_CHECK struct error *costs_add_samples(struct costs *costs, struct plan *plan,
                                           struct cell_request request, bool *is_whole);

static inline double cell_value(const struct cost_cell *cell, uint32_t function,
                                enum cost_column column)
{
    return function < cell->count ? cell->values[function][column] : 0;
}

static inline double share_in_cell(const struct cost_cell *cell, uint32_t function,
                                   enum cost_column column)
{
    return cell_value(cell, function, column) / cell->total;
}

/* The number of the function with this name, or MAP_ABSENT. */
uint32_t costs_find(const struct costs *costs, struct text name);

/* Follows the calls that grew the most from a function up to the root, with each side's values
 * times its scale, and gives them as "root;...;function". No data on failure. */
MUST_CHECK struct text costs_stack_of(const struct costs *costs, struct arena *arena,
                                      uint32_t function, const double scales[SIDE_COUNT]);
