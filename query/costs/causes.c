/* A change shows in a function's callers, and if the function is called more, in its callees too.
 * Each change that counts is followed down the calls to the deepest function that explains it.
 * Those are then taken in order of size, unless the ones already taken explain them. */
#include "query/costs/causes.h"

#include "query/engine/names.h"

#include <math.h>

/* The part of a change that one call must carry to explain it. */
#define EXPLAINS 0.7
/* A callee's change need only be this certain, once its caller's counts. */
#define LIKELY_SCORE 3
/* What has less than this part of its cost on one side exists only on the other. */
#define TRACE 0.05
#define MAX_DEPTH 200

enum direction {
    TO_CALLERS,
    TO_CALLEES,
};

struct node {
    uint32_t first[2]; /* its first call in each direction, plus 1 */
    uint32_t stamp;    /* of the last search that met it */
    double found;      /* by that search */
    double taken;      /* the part of its total's change that is a known cause */
    bool covers;       /* that includes what it calls */
    bool is_suspect;
};

struct graph {
    struct costs *costs;
    const struct changes *changes;
    double sign; /* changes are multiplied by it, so that improvements too are growth */
    struct node *nodes;
    uint32_t (*next)[2]; /* of each call, as in `first` */
    uint32_t stamp;
};

#define each_call(call, graph, function, direction)                                                \
    for (uint32_t call = (graph)->nodes[function].first[direction]; call--;                        \
         call = (graph)->next[call][direction])

static uint32_t end_of(const struct graph *graph, uint32_t call, enum direction direction)
{
    const struct call *own = &graph->costs->calls.items[call];
    return direction == TO_CALLERS ? own->caller : own->callee;
}

static const struct change *change_of(const struct graph *graph, uint32_t function,
                                      enum cost_column column)
{
    return &graph->changes->of_function[function][column];
}

static struct change change_of_call(const struct graph *graph, uint32_t call)
{
    const double *values = graph->costs->calls.items[call].values, *scales = graph->changes->scales;
    return (struct change){.before = values[SIDE_BASE] * scales[SIDE_BASE],
                           .after = values[SIDE_MAIN] * scales[SIDE_MAIN]};
}

static double growth_of(const struct graph *graph, uint32_t function, enum cost_column column)
{
    return graph->sign * change_amount(change_of(graph, function, column));
}

static double growth_of_call(const struct graph *graph, uint32_t call)
{
    struct change change = change_of_call(graph, call);
    return graph->sign * change_amount(&change);
}

static double size_of(struct change change)
{
    return fmax(change.before, change.after);
}

static bool is_one_sided(struct change change)
{
    return fmin(change.before, change.after) < TRACE * size_of(change);
}

static bool is_new(const struct graph *graph, uint32_t function)
{
    return is_one_sided(*change_of(graph, function, COST_TOTAL)) &&
           growth_of(graph, function, COST_TOTAL) > 0;
}

/* The function at the end of the call that explains `growth`, or COSTS_ROOT. */
static uint32_t follow(const struct graph *graph, uint32_t function, enum direction direction,
                       double growth)
{
    uint32_t best = COSTS_ROOT;
    double most = EXPLAINS * growth;
    each_call (call, graph, function, direction) {
        if (growth_of_call(graph, call) >= most)
            best = end_of(graph, call, direction), most = growth_of_call(graph, call);
    }
    return best;
}

static bool grew_by_itself(const struct graph *graph, uint32_t function)
{
    double self = growth_of(graph, function, COST_SELF);
    return self > 0 && self >= EXPLAINS * growth_of(graph, function, COST_TOTAL);
}

static uint32_t descend(const struct graph *graph, uint32_t function)
{
    for (int depth = 0; depth < MAX_DEPTH && !grew_by_itself(graph, function); depth++) {
        uint32_t callee =
            follow(graph, function, TO_CALLEES, growth_of(graph, function, COST_TOTAL));
        if (graph->sign * change_of(graph, callee, COST_TOTAL)->score < LIKELY_SCORE &&
            graph->sign * change_of(graph, callee, COST_SELF)->score < LIKELY_SCORE)
            break;
        function = callee;
    }
    return function;
}

/* The part of what a function does that grew by at least `least` of its size. A callee that others
 * call too is judged by this call alone. */
static double grown_part(struct graph *graph, uint32_t function, double least, int depth)
{
    struct node *node = &graph->nodes[function];
    if (node->stamp == graph->stamp || depth == MAX_DEPTH)
        return node->stamp == graph->stamp ? node->found : 1;
    node->stamp = graph->stamp;
    node->found = 1;
    double self = size_of(*change_of(graph, function, COST_SELF)), all = self;
    double grown = growth_of(graph, function, COST_SELF) >= least * self ? self : 0;
    each_call (call, graph, function, TO_CALLEES) {
        uint32_t callee = end_of(graph, call, TO_CALLEES);
        double size = size_of(change_of_call(graph, call));
        bool is_shared = size < EXPLAINS * size_of(*change_of(graph, callee, COST_TOTAL));
        all += size;
        if (growth_of_call(graph, call) >= least * size)
            grown += size * (is_shared ? 1 : grown_part(graph, callee, least, depth + 1));
    }
    return node->found = all ? grown / all : 1;
}

/* Whether nearly all that it does grew, and by about as much. */
static bool grew_as_a_whole(struct graph *graph, uint32_t function)
{
    double part =
        growth_of(graph, function, COST_TOTAL) / size_of(*change_of(graph, function, COST_TOTAL));
    graph->stamp++;
    return grown_part(graph, function, part / 2, 0) >= EXPLAINS;
}

/* The part of a function's growth that comes from causes taken so far, above or below it. */
static double explained_part(struct graph *graph, uint32_t function, enum direction direction,
                             int depth)
{
    struct node *node = &graph->nodes[function];
    double growth = growth_of(graph, function, COST_TOTAL);
    if (node->stamp == graph->stamp)
        return node->found;
    node->stamp = graph->stamp;
    node->found = direction == TO_CALLEES ? node->taken : node->covers;
    if (node->found >= 1 || growth <= 0 || depth == MAX_DEPTH)
        return node->found;
    double sum = 0;
    each_call (call, graph, function, direction) {
        sum += growth_of_call(graph, call) *
               explained_part(graph, end_of(graph, call, direction), direction, depth + 1);
    }
    return node->found = fmin(node->found + fmax(sum / growth, 0), 1);
}

static double unexplained_part(struct graph *graph, uint32_t function, enum cost_column column)
{
    graph->stamp++;
    double above = explained_part(graph, function, TO_CALLERS, 0);
    graph->stamp++;
    double below = column == COST_TOTAL ? explained_part(graph, function, TO_CALLEES, 0) : 0;
    return 1 - fmax(above, below);
}

/* What moved within some functions that both sides have: between their selfs, and the calls that
 * only one side has. A rename or a change of inlining moves cost there, and adds none. */
struct balance {
    double net, variance;
    double lost_selfs, lost_calls;
    uint32_t entry; /* the callee of the largest new call */
    double entered;
};

/* Whether a function that only one side has calls it. Once that is inlined, its caller does. */
static bool has_one_sided_caller(const struct graph *graph, uint32_t function)
{
    each_call (call, graph, function, TO_CALLERS) {
        if (size_of(change_of_call(graph, call)) >= SMALLEST_CHANGE / 10 &&
            is_one_sided(*change_of(graph, end_of(graph, call, TO_CALLERS), COST_TOTAL)))
            return true;
    }
    return false;
}

static void add_balance(struct graph *graph, uint32_t function, struct balance *balance)
{
    double self = growth_of(graph, function, COST_SELF);
    double error = change_of(graph, function, COST_SELF)->error;
    balance->net += self;
    balance->lost_selfs += fmax(-self, 0);
    balance->variance += error * error;
    each_call (call, graph, function, TO_CALLEES) {
        struct change own = change_of_call(graph, call);
        uint32_t end = end_of(graph, call, TO_CALLEES);
        if (!is_one_sided(own) && !has_one_sided_caller(graph, end))
            continue;
        const struct change *callee = change_of(graph, end, COST_TOTAL);
        double growth = growth_of_call(graph, call);
        balance->net += growth;
        balance->lost_calls += fmax(-growth, 0);
        balance->variance +=
            callee->error * callee->error * size_of(own) / fmax(size_of(*callee), size_of(own));
    }
}

/* Goes up the new calls to a function, and adds the balance of the first old ones. */
static void add_balances_above(struct graph *graph, uint32_t function, struct balance *balance,
                               int depth)
{
    each_call (call, graph, function, TO_CALLERS) {
        uint32_t caller = end_of(graph, call, TO_CALLERS);
        double growth = growth_of_call(graph, call);
        if (growth <= 0 || !is_one_sided(change_of_call(graph, call)) ||
            graph->nodes[caller].stamp == graph->stamp || depth == MAX_DEPTH)
            continue;
        graph->nodes[caller].stamp = graph->stamp;
        if (is_new(graph, caller)) {
            add_balances_above(graph, caller, balance, depth + 1);
            continue;
        }
        add_balance(graph, caller, balance);
        if (growth > balance->entered)
            balance->entry = function, balance->entered = growth;
    }
}

static bool comes_by_new_calls(const struct graph *graph, uint32_t function, double growth)
{
    double carried = 0;
    each_call (call, graph, function, TO_CALLERS) {
        carried += is_one_sided(change_of_call(graph, call)) ? growth_of_call(graph, call) : 0;
    }
    return carried >= EXPLAINS * growth;
}

/* Where the growth only replaces something, makes the cause what is left. False if nothing is. */
static bool subtract_moves(struct graph *graph, struct cause *cause)
{
    double growth = growth_of(graph, cause->function, cause->column);
    struct balance balance = {.entry = cause->function};
    graph->stamp++;
    bool is_reached_anew = comes_by_new_calls(graph, cause->function, growth);
    if (is_reached_anew)
        add_balances_above(graph, cause->function, &balance, 0);
    else if (cause->column == COST_SELF)
        add_balance(graph, cause->function, &balance);
    /* A self is noisy, and a call that is gone is not. */
    bool has_moved =
        balance.lost_selfs + balance.lost_calls >= growth / 2 || balance.lost_calls >= growth / 5;
    if (!has_moved || (!is_reached_anew && balance.net >= EXPLAINS * growth))
        return true;
    if (balance.net < fmax(SMALLEST_CHANGE, graph->changes->bound * sqrt(balance.variance)))
        return false;

    cause->function = balance.entry;
    cause->column = is_reached_anew ? COST_TOTAL : COST_SELF;
    const struct change *change = change_of(graph, cause->function, cause->column);
    double larger = fmax(size_of(*change), balance.net);
    cause->before = graph->sign > 0 ? larger - balance.net : larger;
    cause->after = graph->sign > 0 ? larger : larger - balance.net;
    return true;
}

static struct cause cause_at(const struct graph *graph, uint32_t function, enum cost_column column)
{
    const struct change *change = change_of(graph, function, column);
    return (struct cause){
        .function = function, .column = column, .before = change->before, .after = change->after};
}

/* A library, or what was there before, is not to blame for the new code that calls it. */
static void prefer_new_caller(const struct graph *graph, struct cause *cause)
{
    const struct frame *functions = graph->costs->functions.items;
    uint32_t function = cause->function;
    double growth = growth_of(graph, function, cause->column);
    if (is_new(graph, function) && !name_is_library(functions[function].name))
        return;
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        if ((function = follow(graph, function, TO_CALLERS, growth)) == COSTS_ROOT)
            return;
        if (is_new(graph, function) && !name_is_library(functions[function].name)) {
            *cause = cause_at(graph, function, COST_TOTAL);
            return;
        }
    }
}

struct suspect {
    struct cause cause;
    bool is_clear; /* it grew by itself or as a whole, and not just in some of its callees */
    double rank;
};

typedef VECTOR(struct suspect) suspect_vector;

/* The clear ones by their growth, and then the others from the innermost. */
static int compare_suspects(const void *a, const void *b)
{
    const struct suspect *x = a, *y = b;
    if (x->is_clear != y->is_clear)
        return y->is_clear - x->is_clear;
    return (x->rank < y->rank) - (x->rank > y->rank);
}

/* False on failure. */
static bool add_suspect(struct graph *graph, uint32_t function, enum cost_column column,
                        suspect_vector *suspects)
{
    struct suspect suspect = {.cause = cause_at(graph, function, column)};
    suspect.is_clear = column == COST_SELF || grew_as_a_whole(graph, function);
    suspect.cause.is_called_more =
        column == COST_TOTAL && suspect.is_clear && !is_new(graph, function);
    suspect.rank = suspect.is_clear ? growth_of(graph, function, column) : -suspect.cause.after;
    return vector_push(&graph->costs->arena, suspects, suspect);
}

static bool counts(const struct graph *graph, uint32_t function, enum cost_column column)
{
    return growth_of(graph, function, column) > 0 &&
           change_counts(graph->changes, change_of(graph, function, column));
}

/* False on failure. */
static bool list_suspects(struct graph *graph, suspect_vector *suspects)
{
    size_t count = graph->costs->functions.count;
    for (uint32_t function = 1; function < count; function++)
        if (counts(graph, function, COST_TOTAL))
            graph->nodes[descend(graph, function)].is_suspect = true;
    for (uint32_t function = 1; function < count; function++) {
        bool is_suspect = graph->nodes[function].is_suspect,
             by_itself = grew_by_itself(graph, function);
        if ((is_suspect && !by_itself && !add_suspect(graph, function, COST_TOTAL, suspects)) ||
            (((is_suspect && by_itself) || counts(graph, function, COST_SELF)) &&
             !add_suspect(graph, function, COST_SELF, suspects)))
            return false;
    }
    vector_sort(suspects, compare_suspects);
    return true;
}

static void take(struct graph *graph, const struct cause *cause)
{
    struct node *node = &graph->nodes[cause->function];
    double own = growth_of(graph, cause->function, cause->column);
    node->taken = own / fmax(own, growth_of(graph, cause->function, COST_TOTAL));
    node->covers |= cause->column == COST_TOTAL;
}

static bool is_listed(const cause_vector *causes, uint32_t function)
{
    vector_each (cause, causes)
        if (cause->function == function)
            return true;
    return false;
}

/* False on failure. */
static bool find_in_direction(struct graph *graph, cause_vector *causes)
{
    suspect_vector suspects = {0};
    if (!list_suspects(graph, &suspects))
        return false;
    size_t most = causes->count + MOST_CAUSES;
    for (size_t i = 0; i < suspects.count && causes->count < most; i++) {
        struct cause cause = suspects.items[i].cause;
        const struct change *change = change_of(graph, cause.function, cause.column);
        double part = unexplained_part(graph, cause.function, cause.column);
        double rest = part * fabs(change_amount(change));
        if (part < 0.5 || rest < EXPLAINS * SMALLEST_CHANGE ||
            (!suspects.items[i].is_clear && rest < graph->changes->bound * change->error))
            continue;
        take(graph, &cause);
        if (!subtract_moves(graph, &cause))
            continue;
        if (cause.before == change->before && cause.after == change->after)
            prefer_new_caller(graph, &cause);
        take(graph, &cause);
        if (!is_listed(causes, cause.function) && !vector_push(&graph->costs->arena, causes, cause))
            return false;
    }
    return true;
}

struct error *causes_find(struct costs *costs, const struct changes *changes, cause_vector *causes)
{
    struct arena *arena = &costs->arena;
    *causes = (cause_vector){0};
    for (int sign = 1; sign >= -1; sign -= 2) {
        struct graph graph = {.costs = costs,
                              .changes = changes,
                              .sign = sign,
                              .nodes =
                                  arena_array(arena, costs->functions.count, sizeof(*graph.nodes)),
                              .next = arena_array(arena, costs->calls.count, sizeof(*graph.next))};
        if (!graph.nodes || !graph.next)
            return arena_error(arena);
        for (uint32_t call = 0; call < costs->calls.count; call++) {
            for (enum direction direction = TO_CALLERS; direction <= TO_CALLEES; direction++) {
                uint32_t *first = &graph.nodes[end_of(&graph, call, !direction)].first[direction];
                graph.next[call][direction] = *first;
                *first = call + 1;
            }
        }
        if (!find_in_direction(&graph, causes))
            return arena_error(arena);
    }
    return NULL;
}
