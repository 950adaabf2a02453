/* The stacks of all the cells are loaded and named together, since they have nearly the same
 * locations, and only their functions' sums are taken. That is four times as fast as a walk for
 * each cell. */
#include "query/costs/summary_cells.h"

#include "storage/summary/summarized_source.h"

#include <math.h>

/* Of the profiles in the time that is asked for. */
#define LEAST_COVERED 0.6
/* Of those that are asked for. */
#define LEAST_PICKS 0.25
/* Of a block's even share. Its own differs with its size. */
#define PICKS_EXPECTED 2

struct summary_reading {
    struct costs *costs;
    struct plan *plan;
    struct cell_request request;
    struct arena arena;
    block_vector blocks;
    cost_cell_vector cells;
    sum_vector sums; /* each with its cell as its group */

    struct stack_cache stacks;
    u32_vector functions; /* for each of the cache's strings, or 0 */
    u32_vector counted;   /* for each function: the last sum that counted in its total, plus 1 */
};

static void summary_reading_deinit(struct summary_reading *reading)
{
    stack_cache_deinit(&reading->stacks);
    arena_deinit(&reading->arena);
}

/* Whether a walk would take the frames of its stacks as they are. */
static bool has_plain_stacks(const struct plan *plan)
{
    vector_each (candidate, &plan->candidates)
        if (labels_find(candidate->series->level->labels, TEXT("pprof.profile.drop_frames")))
            return false;
    return plan->kind != KIND_OFF_CPU && !selection_filters_frames(plan->selection) &&
           !selection_has_ids(plan->selection);
}

/* A block that is much longer than a cell gives way to its children. */
static struct error *list_blocks(struct summary_reading *reading, uint64_t parent)
{
    struct summary_reader reader = reading->plan->session->source->summarized->reader;
    struct interval time = reading->request.time;
    double longest = 1.5 * ((double)time.to - (double)time.from) / (double)reading->request.cells;
    block_vector below = {0};
    struct error *err = reader.methods->blocks_below(reader.store, &reading->arena, parent,
                                                     time.from, time.to, &below);
    for (size_t i = 0; !err && i < below.count; i++) {
        const struct summary_block *block = &below.items[i];
        bool is_inside = block->earliest >= time.from && block->latest < time.to;
        if (block->has_children &&
            (!is_inside || (double)block->latest - (double)block->earliest > longest))
            err = list_blocks(reading, block->id);
        else if (is_inside && !vector_push(&reading->arena, &reading->blocks, *block))
            err = arena_error(&reading->arena);
    }
    return err;
}

static int compare_starts(const void *a, const void *b)
{
    const struct summary_block *x = a, *y = b;
    return (x->earliest > y->earliest) - (x->earliest < y->earliest);
}

static struct error *sum_cell(struct summary_reading *reading, const struct summary_block *blocks,
                              size_t count, size_t picks)
{
    struct interval time = {blocks->earliest, INT64_MIN};
    for (size_t i = 0; i < count; i++)
        time.to = MAX(time.to, blocks[i].latest + 1);
    SCOPED(slice_deinit) struct slice slice;
    struct error *err = slice_init(&slice, reading->plan, time, reading->request.takes);
    if (err)
        return err;
    *slice.plan.filter.estimation = (struct estimation){
        .mode = ESTIMATE_ALWAYS,
        .picks = picks,
        .blocks = blocks,
        .block_count = count,
        .has_runs = true, /* so the summaries say what time they cover, and no profile is read */
    };
    sum_vector sums;
    int64_t total = 0;
    struct cost_cell cell;
    if ((err = plan_sum(&slice.plan, &(struct source_grouping){.by_stack = true}, &sums)))
        return err;
    vector_each (sum, &sums)
        total += sum->value, sum->group = (uint32_t)reading->cells.count;
    if (total <= 0 || (err = cost_cell_init(&cell, &slice.plan, total)))
        return err;
    vector_each (sum, &sums)
        if (!vector_push(&reading->arena, &reading->sums, *sum))
            return arena_error(&reading->arena);
    return vector_push(&reading->arena, &reading->cells, cell) ? NULL
                                                               : arena_error(&reading->arena);
}

/* A source that is far away then sends the layers of all cells at once. */
static struct error *expect_layers(struct summary_reading *reading, struct summary_reader reader)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = reading->arena.budget};
    struct numbering index = {0};
    summary_vector all = {0};
    u64_vector layers = {0};
    struct error *err = plan_index_candidates(reading->plan, &index);
    for (size_t i = 0; !err && i < reading->blocks.count; i++)
        err = reader.methods->summaries_of_block(reader.store, &arena, reading->blocks.items[i].id,
                                                 &all);
    double picks = PICKS_EXPECTED * reading->request.samples / (double)reading->blocks.count;
    vector_each (summary, &all) {
        bool is_taken = false;
        vector_each (series, &summary->series) {
            uint32_t candidate = numbering_find(&index, *series);
            is_taken |= candidate != ID_ABSENT && reading->request.takes[candidate];
        }
        if (is_taken && !summary_list_layers(&arena, summary, picks, &layers))
            return err ? err : arena_error(&arena);
    }
    return err ? err : reader.methods->expect_layers(reader.store, &layers);
}

static struct error *sum_cells(struct summary_reading *reading)
{
    const block_vector *blocks = &reading->blocks;
    size_t count = MIN(blocks->count, reading->request.cells);
    vector_sort(blocks, compare_starts);
    struct summary_reader reader = reading->plan->session->source->summarized->reader;
    struct error *err = summary_reader_expect(reader, blocks->items, blocks->count);
    if (!err && reader.methods->expect_layers)
        err = expect_layers(reading, reader);
    for (size_t i = 0; !err && i < count; i++) {
        size_t first = blocks->count * i / count, end = blocks->count * (i + 1) / count;
        err = sum_cell(reading, blocks->items + first, end - first,
                       (size_t)reading->request.samples / count);
    }
    return err;
}

/* The summaries of a small service have few, and its samples are soon read. */
static bool has_enough_picks(const struct summary_reading *reading)
{
    double total = 0, variance = 0;
    vector_each (cell, &reading->cells)
        total += cell->total, variance += cell->total * cell->pick;
    return total * total >= LEAST_PICKS * reading->request.samples * variance;
}

/* The profiles of a span are taken to be evenly spaced. */
static struct error *has_most_profiles(const struct summary_reading *reading, bool *has_most)
{
    struct plan *plan = reading->plan;
    struct interval time = reading->request.time;
    struct numbering index = {0};
    struct error *err = plan_index_candidates(plan, &index);
    double all = 0, read = 0;
    for (size_t i = 0; !err && i < plan->spans.count; i++) {
        const struct source_span *span = &plan->spans.items[i];
        double start = (double)span->start,
               end = fmax((double)span->end, nextafter(start, INFINITY));
        double within = fmin(end, (double)time.to) - fmax(start, (double)time.from);
        if (within > 0 && reading->request.takes[numbering_find(&index, span->series)])
            all += (double)span->profiles * within / (end - start);
    }
    vector_each (cell, &reading->cells)
        read += cell->profiles;
    *has_most = read >= LEAST_COVERED * all;
    return err;
}

/* Numbers the functions of the stacks that are loaded, and makes room for them in each cell. */
static struct error *number_functions(struct summary_reading *reading)
{
    const struct cache *cache = reading->plan->session->cache;
    const struct location_table *locations = &reading->stacks.locations;
    struct costs *costs = reading->costs;
    if (!vector_extend(&reading->arena, &reading->functions, cache->strings.count))
        return arena_error(&reading->arena);
    vector_each (location, &locations->entries) {
        for (uint32_t i = 0; i < location->count; i++) {
            uint32_t name =
                cache->frames.items[location_frames(locations, location)[i]].stable_name;
            uint32_t *function = &reading->functions.items[name];
            if (!*function && !(*function = costs_number(costs, cache_string(cache, name))))
                return arena_error(&costs->arena);
        }
    }
    vector_each (cell, &reading->cells)
        if (!costs_widen(costs, cell))
            return arena_error(&costs->arena);
    return vector_extend(&reading->arena, &reading->counted, costs->functions.count)
               ? NULL
               : arena_error(&reading->arena);
}

/* Goes from the stack's leaf to its root. */
static struct error *add_sum(struct summary_reading *reading, size_t index, uint32_t number)
{
    const struct stack_cache *stacks = &reading->stacks;
    const struct frame_entry *frames = reading->plan->session->cache->frames.items;
    const struct source_sum *sum = &reading->sums.items[index];
    float(*values)[COST_COLUMNS] = reading->cells.items[sum->group].values;
    struct stack_entry stack = stacks->stacks.items[number];
    float self = (float)sum->value;
    for (uint32_t depth = stack.kept + stack.count; depth--;) {
        if (depth < stack.kept)
            stack = stacks->stacks.items[stack.base];
        if (depth - stack.kept >= stack.count)
            return stack_cache_damaged();
        const struct location_entry *location =
            &stacks->locations.entries.items[stacks->path.items[stack.first + depth - stack.kept]];
        for (uint32_t i = location->count; i--; self = 0) {
            uint32_t frame = location_frames(&stacks->locations, location)[i];
            uint32_t function = reading->functions.items[frames[frame].stable_name];
            values[function][COST_SELF] += self;
            if (reading->counted.items[function] != index + 1)
                values[function][COST_TOTAL] += (float)sum->value;
            reading->counted.items[function] = (uint32_t)index + 1;
        }
    }
    return NULL;
}

static struct error *add_sums(struct summary_reading *reading)
{
    struct session *session = reading->plan->session;
    struct stack_cache *stacks = &reading->stacks;
    struct stack_loading loading = {session->source, session->state.stacks_at_once,
                                    .room = session_capacity(session) / 4};
    uint32_t *numbers = arena_array(&reading->arena, reading->sums.count, sizeof(*numbers));
    if (!numbers)
        return arena_error(&reading->arena);
    struct error *err = NULL;
    for (size_t first = 0, count = 0; !err && first < reading->sums.count; first += count) {
        count = reading->sums.count - first;
        if ((err = stack_cache_load(stacks, &loading, reading->sums.items + first, &count,
                                    numbers)) ||
            (err = frames_load(session->cache, session->source, (struct thread_share){0, 1},
                               &stacks->arena, &stacks->locations)) ||
            (err = number_functions(reading)))
            return err;
        for (size_t i = 0; !err && i < count; i++)
            err = add_sum(reading, first + i, numbers[i]);
    }
    return err;
}

struct error *costs_add_summaries(struct costs *costs, struct plan *plan,
                                  struct cell_request request, size_t fewest,
                                  struct interval *covered)
{
    const struct summarized_source *source = plan->session->source->summarized;
    *covered = (struct interval){0};
    if (!source || !source->state.has_blocks || request.time.from >= request.time.to ||
        !has_plain_stacks(plan))
        return NULL;
    SCOPED(summary_reading_deinit)
    struct summary_reading reading = {costs, plan, request, .arena.budget = costs->arena.budget};
    stack_cache_init(&reading.stacks, costs->arena.budget);
    assert(fewest);
    bool has_most;
    struct error *err;
    if ((err = list_blocks(&reading, 0)) || reading.blocks.count < fewest ||
        (err = sum_cells(&reading)) || reading.cells.count < fewest ||
        !has_enough_picks(&reading) || (err = has_most_profiles(&reading, &has_most)) ||
        !has_most || (err = add_sums(&reading)))
        return err;
    *covered =
        (struct interval){reading.cells.items->time.from, vector_last(&reading.cells)->time.to};
    vector_each (cell, &reading.cells)
        if (!vector_push(&costs->arena, &costs->cells[request.side], *cell))
            return arena_error(&costs->arena);
    return NULL;
}
