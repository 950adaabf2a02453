#include "storage/summary/encoding/columns.h"
#include "storage/summary/encoding/layer.h"
#include "storage/summary/encoding/layer_columns.h"

/* No decoder of profiles lets a stack be this deep. */
#define MAX_DEPTH (1 << 24)

static struct error *open_columns(struct arena *arena, struct text layer, size_t first, size_t last,
                                  struct column_reader columns[LAYER_COLUMNS])
{
    memset(columns, 0, LAYER_COLUMNS * sizeof(*columns));
    return columns_unpack(arena, layer, first, last + 1 - first, columns + first);
}

/* False on failure. */
static bool read_differences(struct arena *arena, struct column_reader *column, u64_vector *numbers)
{
    for (uint64_t number = 0; column_has_more(column);)
        if (!vector_push(arena, numbers, number = column_next_difference(column, number)))
            return false;
    return true;
}

struct error *layer_decode_references(struct arena *arena, struct text layer, u64_vector *locations,
                                      u64_vector *sets)
{
    struct column_reader columns[2];
    struct error *err;
    if ((err = columns_unpack(arena, layer, COLUMN_LOCATIONS, 1, &columns[0])) ||
        (err = columns_unpack(arena, layer, COLUMN_PAIR_SETS, 1, &columns[1])))
        return err;
    if (!column_read_ascending(arena, &columns[0], locations) ||
        !read_differences(arena, &columns[1], sets))
        return arena_error(arena);
    return columns_finish(columns, ARRAY_SIZE(columns));
}

struct error *layer_decode_picks(struct arena *arena, struct text layer, const cell_vector *cells,
                                 uint32_t first_stack, double weight, pick_vector *picks)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    struct column_reader columns[LAYER_COLUMNS];
    u64_vector pair_cells = {0}, pair_sets = {0};
    struct error *err = open_columns(&scratch, layer, COLUMN_ADDED, COLUMN_PAIR_SETS, columns);
    if (err)
        return err;
    if (!column_read_ascending(&scratch, &columns[COLUMN_PAIR_CELLS], &pair_cells) ||
        !read_differences(&scratch, &columns[COLUMN_PAIR_SETS], &pair_sets))
        return arena_error(&scratch);

    bool has_weights = column_has_more(&columns[COLUMN_WEIGHTS]);
    uint32_t stack = 0, next_stack = first_stack;
    while (column_has_more(&columns[COLUMN_ADDED])) {
        uint64_t added = column_next(&columns[COLUMN_ADDED]);
        uint64_t pair = column_next(&columns[COLUMN_PAIRS]);
        if (pair >= MIN(pair_cells.count, pair_sets.count))
            return summary_damaged();
        uint64_t cell = pair_cells.items[pair] + column_next(&columns[COLUMN_CELLS]);
        if (cell >= cells->count)
            return summary_damaged();
        if (added > ADDED_NO_STACK)
            stack = next_stack++;
        struct summary_pick pick = {
            added == ADDED_NO_STACK ? 0 : stack, (uint32_t)cell, pair_sets.items[pair],
            has_weights ? (double)column_next(&columns[COLUMN_WEIGHTS]) : weight};
        if (!vector_push(arena, picks, pick))
            return arena_error(arena);
    }
    return columns_finish(columns, LAYER_COLUMNS);
}

struct path_frame {
    uint32_t location; /* its number */
    uint32_t stack;    /* the one that has it among its own */
};

struct decoder {
    struct arena arena;
    struct column_reader columns[LAYER_COLUMNS];
    u64_vector locations;
    u32_vector first_calls, callees;
    VECTOR(struct path_frame) path; /* of the last stack, after the root */
};

static void decoder_deinit(struct decoder *decoder)
{
    arena_deinit(&decoder->arena);
}

static struct error *read_calls(struct decoder *decoder)
{
    struct arena *arena = &decoder->arena;
    struct column_reader *columns = decoder->columns;
    if (!column_read_ascending(arena, &columns[COLUMN_LOCATIONS], &decoder->locations) ||
        !vector_extend(arena, &decoder->first_calls, decoder->locations.count + 2))
        return arena_error(arena);
    for (uint32_t number = 0; number <= decoder->locations.count; number++) {
        uint64_t callee = number;
        for (uint64_t left = column_next(&columns[COLUMN_CALLEE_COUNTS]); left; left--) {
            callee = column_next_difference(&columns[COLUMN_CALLEES], callee);
            if (columns[COLUMN_CALLEES].overrun || callee - 1 >= decoder->locations.count)
                return summary_damaged();
            if (!vector_push(arena, &decoder->callees, (uint32_t)callee))
                return arena_error(arena);
        }
        decoder->first_calls.items[number + 1] = (uint32_t)decoder->callees.count;
    }
    return NULL;
}

static struct error *read_stack(struct decoder *decoder, struct arena *arena, uint64_t added,
                                struct stack_list *list)
{
    uint64_t dropped = column_next(&decoder->columns[COLUMN_DROPPED]);
    if (dropped >= decoder->path.count || added + decoder->path.count > MAX_DEPTH)
        return summary_damaged();
    decoder->path.count -= dropped;
    struct path_frame frame = *vector_last(&decoder->path);
    struct listed_stack stack = {frame.stack, (uint32_t)decoder->path.count - 1,
                                 (uint32_t)list->locations.count, (uint32_t)added};
    frame.stack = (uint32_t)list->stacks.count;
    if (!vector_reserve(&decoder->arena, &decoder->path, added))
        return arena_error(&decoder->arena);
    if (!vector_push(arena, &list->stacks, stack) ||
        !vector_reserve(arena, &list->locations, added))
        return arena_error(arena);
    while (added--) {
        const uint32_t *first = &decoder->first_calls.items[frame.location];
        uint32_t count = first[1] - first[0];
        uint64_t rank = count > 1 ? column_next(&decoder->columns[COLUMN_RANKS]) : 0;
        if (rank >= count)
            return summary_damaged();
        frame.location = decoder->callees.items[first[0] + rank];
        decoder->path.items[decoder->path.count++] = frame;
        list->locations.items[list->locations.count++] =
            decoder->locations.items[frame.location - 1];
    }
    return NULL;
}

struct error *layer_decode_stacks(struct arena *arena, struct text layer, struct stack_list *stacks)
{
    SCOPED(decoder_deinit) struct decoder decoder = {.arena.budget = arena->budget};
    struct error *err;
    if ((err = open_columns(&decoder.arena, layer, COLUMN_LOCATIONS, COLUMN_ADDED,
                            decoder.columns)) ||
        (err = read_calls(&decoder)))
        return err;
    if (!vector_extend(&decoder.arena, &decoder.path, 1))
        return arena_error(&decoder.arena);
    while (!err && column_has_more(&decoder.columns[COLUMN_ADDED])) {
        uint64_t added = column_next(&decoder.columns[COLUMN_ADDED]);
        if (added > ADDED_NO_STACK)
            err = read_stack(&decoder, arena, MIN(added - 1, MAX_DEPTH), stacks);
    }
    return err ? err : columns_finish(decoder.columns, LAYER_COLUMNS);
}
