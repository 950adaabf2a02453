#include "query/costs/costs.h"

#include "query/comparison/exposure.h"
#include "query/comparison/replicates.h"
#include "query/engine/names.h"
#include "query/stacks/stack_walk.h"

#include <math.h>
#include <pthread.h>

#define LONGEST_STACK 128
/* For the work of reading a profile whose samples cannot be counted, or are merged by stack. */
#define USUAL_SAMPLES_PER_PROFILE 300
#define MOST_SAMPLES_PER_PROFILE 2000

void costs_init(struct costs *costs, const struct session *session, unsigned flags)
{
    *costs = (struct costs){.arena = {.budget = session->arena.budget}, .flags = flags};
}

void costs_deinit(struct costs *costs)
{
    arena_deinit(&costs->arena);
}

uint32_t costs_find(const struct costs *costs, struct text name)
{
    return map_get(&costs->function_numbers, hash_text(name));
}

/* False on failure. */
static bool add_root(struct costs *costs)
{
    return costs->functions.count ||
           vector_push(&costs->arena, &costs->functions, frame_named(TEXT("")));
}

uint32_t costs_number(struct costs *costs, struct text name)
{
    uint32_t *slot = map_slot(&costs->arena, &costs->function_numbers, hash_text(name));
    if (!slot || *slot != MAP_ABSENT)
        return slot ? *slot : 0;
    struct text kept = text_copy(&costs->arena, name);
    bool ok = kept.data && add_root(costs) &&
              vector_push(&costs->arena, &costs->functions, frame_named(kept));
    return ok ? *slot = (uint32_t)costs->functions.count - 1 : 0;
}

struct error *cost_cell_init(struct cost_cell *cell, struct plan *plan, int64_t total)
{
    const struct estimation *estimation = plan->filter.estimation;
    struct error *err = plan_finish(plan, total);
    *cell = (struct cost_cell){.time = {plan->summary->from, plan->summary->to},
                               .total = (double)total,
                               .profiles = (double)plan->summary->profiles,
                               .quantum = plan_quantum(plan),
                               .pick = estimation->last_error.noise,
                               .blocks = MAX(estimation->block_count, 1)};
    if (err || (err = plan_exposure(plan, PER_SECOND, &cell->exposure)) || cell->exposure)
        return err;
    return plan_exposure(plan, PER_PROFILE, &cell->exposure);
}

bool costs_widen(struct costs *costs, struct cost_cell *cell)
{
    if (!add_root(costs))
        return false;
    size_t count = costs->functions.count;
    float(*values)[COST_COLUMNS] = arena_array(&costs->arena, count, sizeof(*values));
    if (!values)
        return false;
    if (cell->count)
        memcpy(values, cell->values, cell->count * sizeof(*values));
    cell->values = values;
    cell->count = count;
    return true;
}

/* What one cell's walk knows of a symbol. */
struct symbol {
    uint32_t function; /* 0 until it is met */
    uint32_t covered;  /* the end of the last node that counted in its total */
    uint32_t frame;    /* with the largest self so far */
    uint32_t call;     /* the last call to it, plus 1: most have the same caller again */
    bool is_library;
    int64_t heaviest, values[COST_COLUMNS];
};

struct reading {
    struct costs *costs;
    enum side side;
    pthread_mutex_t lock; /* for all else, since pieces come on several threads */
    struct arena arena;
    VECTOR(struct symbol) symbols;
    u32_vector met, owners; /* the symbols of the cell, and the node that gets each node's self */
    int64_t total;
};

static void reading_deinit(struct reading *reading)
{
    pthread_mutex_destroy(&reading->lock);
    arena_deinit(&reading->arena);
}

/* False on failure. */
static bool meet(struct reading *reading, const struct naming *naming, uint32_t frame)
{
    struct costs *costs = reading->costs;
    uint32_t number = symbol_of(naming, frame);
    struct text name = naming->names.items[number];
    uint32_t function = costs_number(costs, name);
    if (!function || !vector_push(&reading->arena, &reading->met, number))
        return false;
    reading->symbols.items[number] = (struct symbol){
        .function = function,
        .frame = frame,
        .is_library = costs->flags & COSTS_BLAME_CALLERS && name_is_library(name),
    };
    return true;
}

/* False on failure. */
static bool find_call(struct costs *costs, uint32_t caller, struct symbol *symbol)
{
    uint32_t callee = symbol->function;
    if (symbol->call && costs->calls.items[symbol->call - 1].caller == caller)
        return true;
    uint32_t *slot = map_slot(&costs->arena, &costs->call_numbers, map_key(caller, callee));
    if (!slot)
        return false;
    if (*slot == MAP_ABSENT) {
        if (!vector_push(&costs->arena, &costs->calls,
                         (struct call){.caller = caller, .callee = callee}))
            return false;
        *slot = (uint32_t)costs->calls.count - 1;
    }
    symbol->call = *slot + 1;
    return true;
}

/* False on failure. */
static bool read_piece(struct reading *reading, const struct stack_piece *piece)
{
    const struct stack_tree *tree = piece->tree;
    const struct stack_tree_node *nodes = tree->nodes.items;
    const struct naming *naming = piece->naming;
    if (!vector_extend(&reading->arena, &reading->symbols, naming->names.count) ||
        !vector_extend(&reading->arena, &reading->owners, tree->nodes.count))
        return false;
    struct symbol *symbols = reading->symbols.items;
    uint32_t *owners = reading->owners.items;
    vector_each (number, &reading->met)
        symbols[*number].covered = 0;
    reading->total += stack_tree_total(tree, 0);

    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        uint32_t parent = nodes[node].parent;
        struct symbol *symbol = &symbols[symbol_of(naming, nodes[node].frame)];
        if (!symbol->function && !meet(reading, naming, nodes[node].frame))
            return false;
        owners[node] = symbol->is_library ? owners[parent] : node;
        int64_t self = stack_tree_self(tree, node), total = stack_tree_total(tree, node);
        if (self) {
            uint32_t frame = nodes[owners[node] ? owners[node] : node].frame;
            struct symbol *owner = &symbols[symbol_of(naming, frame)];
            owner->values[COST_SELF] += self;
            if (self > owner->heaviest)
                owner->heaviest = self, owner->frame = frame;
        }
        if (node < symbol->covered)
            continue;
        symbol->covered = nodes[node].end;
        symbol->values[COST_TOTAL] += total;
        if (reading->costs->flags & COSTS_WITHOUT_CALLS)
            continue;
        uint32_t caller =
            parent ? symbols[symbol_of(naming, nodes[parent].frame)].function : COSTS_ROOT;
        if (!find_call(reading->costs, caller, symbol))
            return false;
        reading->costs->calls.items[symbol->call - 1].values[reading->side] += (double)total;
    }
    return true;
}

static struct error *visit_piece(void *context, const struct stack_piece *piece)
{
    struct reading *reading = context;
    pthread_mutex_lock(&reading->lock);
    struct error *err =
        read_piece(reading, piece)
            ? NULL
            : arena_error(reading->arena.failure ? &reading->arena : &reading->costs->arena);
    pthread_mutex_unlock(&reading->lock);
    return err;
}

/* Gives a function the file and line of its heaviest frame in the latest cell. False on failure. */
static bool locate(struct costs *costs, const struct cache *cache, const struct symbol *symbol)
{
    struct frame *function = &costs->functions.items[symbol->function];
    const struct frame_entry *entry = &cache->frames.items[symbol->frame];
    struct text file = cache_string(cache, entry->file);
    function->line = entry->line;
    return text_equal(file, function->file) ||
           (function->file = text_copy(&costs->arena, file)).data;
}

struct error *costs_add_cell(struct costs *costs, struct plan *plan, enum side side)
{
    SCOPED(reading_deinit)
    struct reading reading = {.costs = costs,
                              .side = side,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .arena = {.budget = costs->arena.budget}};
    struct naming naming = {.session = plan->session, .granularity = GRANULARITY_FUNCTION};
    struct cost_cell cell;
    struct error *err;
    if ((err = plan_walk_stacks(plan, &naming, (struct piece_visitor){visit_piece, &reading})) ||
        reading.total <= 0 || (err = cost_cell_init(&cell, plan, reading.total)))
        return err;
    if (!costs_widen(costs, &cell) || !vector_push(&costs->arena, &costs->cells[side], cell))
        return arena_error(&costs->arena);
    vector_each (number, &reading.met) {
        const struct symbol *symbol = &reading.symbols.items[*number];
        for (enum cost_column column = 0; column < COST_COLUMNS; column++)
            cell.values[symbol->function][column] = (float)symbol->values[column];
        if (!locate(costs, plan->session->cache, symbol))
            return arena_error(&costs->arena);
    }
    return NULL;
}

struct cell_visitor {
    struct error *(*visit)(void *, struct plan *);
    void *context;
    size_t picks; /* of history, where it stands for the samples */
};

static struct error *visit_replicate(void *context, struct plan *plan)
{
    const struct cell_visitor *visitor = context;
    plan->filter.estimation->picks = visitor->picks;
    return visitor->visit(visitor->context, plan);
}

struct error *cells_visit(struct plan *plan, struct cell_request request,
                          struct error *(*visit)(void *, struct plan *), void *context,
                          bool *is_whole)
{
    SCOPED(slice_deinit) struct slice slice;
    int64_t total;
    struct error *err;
    if ((err = slice_init(&slice, plan, request.time, request.takes)) ||
        (err = plan_total(&slice.plan, &total)) || (err = plan_finish(&slice.plan, total)))
        return err;
    double quantum = plan_quantum(&slice.plan), profiles = (double)slice.summary.profiles;
    double all = quantum ? fmin((double)total / quantum, profiles * MOST_SAMPLES_PER_PROFILE)
                         : profiles * USUAL_SAMPLES_PER_PROFILE;
    struct replicate_limits limits = {request.cells, fmin(request.samples / fmax(all, 1), 1)};
    *is_whole = limits.fraction == 1;
    struct cell_visitor visitor = {visit, context, (size_t)request.samples / request.cells};
    return plan_visit_replicates(&slice.plan, limits, visit_replicate, &visitor);
}

struct side_reading {
    struct costs *costs;
    enum side side;
};

static struct error *add_to_side(void *context, struct plan *plan)
{
    const struct side_reading *reading = context;
    return costs_add_cell(reading->costs, plan, reading->side);
}

static int compare_cells(const void *a, const void *b)
{
    const struct cost_cell *x = a, *y = b;
    return (x->time.from > y->time.from) - (x->time.from < y->time.from);
}

struct error *costs_add_samples(struct costs *costs, struct plan *plan, struct cell_request request,
                                bool *is_whole)
{
    struct side_reading reading = {costs, request.side};
    struct error *err = cells_visit(plan, request, add_to_side, &reading, is_whole);
    vector_sort(&costs->cells[request.side], compare_cells);
    return err;
}

struct text costs_stack_of(const struct costs *costs, struct arena *arena, uint32_t function,
                           const double scales[SIDE_COUNT])
{
    uint32_t path[LONGEST_STACK];
    size_t depth = 0;
    while (function != COSTS_ROOT && depth < LONGEST_STACK) {
        uint32_t callee = path[depth++] = function;
        double most = -INFINITY;
        function = COSTS_ROOT;
        vector_each (call, &costs->calls) {
            double growth = call->values[SIDE_MAIN] * scales[SIDE_MAIN] -
                            call->values[SIDE_BASE] * scales[SIDE_BASE];
            if (call->callee != callee || growth <= most)
                continue;
            size_t at = 0;
            while (at < depth && path[at] != call->caller)
                at++;
            if (at == depth)
                function = call->caller, most = growth;
        }
    }
    struct buffer stack = {.arena = arena};
    while (depth--)
        buffer_printf(&stack, "%s%s", costs->functions.items[path[depth]].name.data,
                      depth ? ";" : "");
    return buffer_text(&stack);
}
