#include "clickhouse/tables/period_tree.h"

#include "base/containers/map.h"
#include "base/random.h"
#include "storage/summary/backlog.h"

#include <inttypes.h>

static const enum summary_level levels[] = {LEVEL_CHUNK, LEVEL_HOUR,      LEVEL_SIX_HOURS,
                                            LEVEL_DAY,   LEVEL_FIVE_DAYS, LEVEL_MONTH};

struct slot_range slots_of(int64_t from, int64_t to)
{
    return (struct slot_range){(uint64_t)MAX(from / SLOT_TIME - 1, 0),
                               (uint64_t)MAX(to / SLOT_TIME + 1, 0)};
}

bool slots_are_over(uint64_t day, uint64_t end_slot)
{
    return MIN(end_slot, (day + 1) * SLOTS_IN_DAY) <=
           (uint64_t)(summary_closed_until() / SLOT_TIME);
}

uint64_t period_slots(enum summary_level level)
{
    return level == LEVEL_CHUNK ? 1 : (uint64_t)(level_shapes[level].period / SLOT_TIME);
}

uint64_t period_days(enum summary_level level)
{
    return MAX(period_slots(level) / SLOTS_IN_DAY, 1);
}

bool period_overlaps(const struct period *period, int64_t from, int64_t to)
{
    const struct summary_block *block = &period->block.outline;
    if (period->is_summarized)
        return block->earliest <= block->latest && block->latest >= from &&
               (block->earliest < to || to == INT64_MAX);
    struct slot_range slots = slots_of(from, to);
    return period->has_data && (!period->first_slot ||
                                (period->first_slot <= slots.last &&
                                 period->first_slot + period_slots(period->level) > slots.first));
}

struct loading {
    struct period_tree *tree;
    struct arena *arena, scratch;
    uint64_t horizon;
    struct map places; /* of the periods */
    /* A slot's rows of one day may hide copies from another, so it has one sum for all days. */
    struct map slot_numbers;
    u64_vector slot_sums;
};

static void loading_deinit(struct loading *loading)
{
    arena_deinit(&loading->scratch);
}

/* The period of a level that has this slot of this day. */
static struct period period_around(uint64_t day, uint64_t slot, enum summary_level level)
{
    uint64_t slots = period_slots(level), days = period_days(level);
    return (struct period){
        .day = day - day % days + days - 1, .first_slot = slot - slot % slots, .level = level};
}

/* Adds it and its ancestors if need be. NULL on failure. */
static struct period *find_period(struct loading *loading, uint64_t day, uint64_t slot,
                                  enum summary_level level)
{
    __auto_type periods = &loading->tree->periods;
    uint32_t *place = NULL;
    for (size_t i = ARRAY_SIZE(levels); i-- && levels[i] >= level;) {
        struct period period = period_around(day, slot, levels[i]);
        period.is_history = period.day < loading->horizon;
        place = map_slot(&loading->scratch, &loading->places,
                         map_key(fleet_part(period.day, period.first_slot), period.level));
        if (!place || (*place == MAP_ABSENT && !vector_push(loading->arena, periods, period)))
            return NULL;
        if (*place == MAP_ABSENT)
            *place = (uint32_t)periods->count - 1;
    }
    return place ? &periods->items[*place] : NULL;
}

/* False on failure. */
static bool add_change(struct loading *loading, uint64_t day, uint64_t slot, uint64_t sum,
                       uint64_t samples)
{
    uint32_t *number = map_slot(&loading->scratch, &loading->slot_numbers, map_key(slot, 0));
    if (number && *number == MAP_ABSENT)
        *number = (uint32_t)loading->slot_sums.count;
    if (!number || !vector_extend(&loading->scratch, &loading->slot_sums, *number + 1))
        return false;
    loading->slot_sums.items[*number] += sum;
    struct period *period = find_period(loading, day, slot, LEVEL_CHUNK);
    if (period && !period->is_history) {
        period->samples = samples;
        period->has_data = true;
    }
    return period;
}

/* False on failure. */
static bool add_block(struct loading *loading, struct fleet_block block)
{
    struct period *period = find_period(loading, block.day, block.first_slot, block.outline.level);
    if (!period)
        return false;
    struct fleet_block *kept = &period->block, older = block;
    if (block.version != kept->version ? block.version > kept->version
                                       : block.outline.id > kept->outline.id) {
        older = *kept;
        *kept = block;
    }
    older.version = kept->version;
    return !older.outline.id || vector_push(loading->arena, &loading->tree->replaced, older);
}

static struct error *read_rows(struct loading *loading, struct row_reader rows)
{
    while (rows.rest.size) {
        struct fleet_block block = {.day = get_number(&rows, 2)};
        block.first_slot = get_number(&rows, 4);
        uint64_t version = get_u64(&rows), number = get_u64(&rows);
        struct text data = get_text(&rows);
        block.version = (int64_t)version;
        block.outline.id = number;
        block.outline.is_history = block.day < loading->horizon;
        struct error *err = data.size ? block_row_read(data, &block) : row_reader_error(&rows);
        if (err)
            return err;
        if (!(data.size ? add_block(loading, block)
                        : add_change(loading, block.day, block.first_slot, version, number)))
            return arena_error(loading->scratch.failure ? &loading->scratch : loading->arena);
    }
    return NULL;
}

/* Orders the periods of a level. One of a higher level comes before all that are in it. */
static uint64_t position_at(const struct period *period, enum summary_level level)
{
    struct period around = period_around(period->day, period->first_slot, level);
    return period->level > level ? 0 : fleet_part(around.day, around.first_slot);
}

static int compare_periods(const void *first, const void *second)
{
    const struct period *a = first, *b = second;
    uint64_t ours, theirs;
    for (enum summary_level level = LEVEL_MONTH; level >= LEVEL_DAY; level--)
        if ((ours = position_at(a, level)) != (theirs = position_at(b, level)))
            return compare_u64(&ours, &theirs);
    ours = fleet_part(a->day, a->first_slot), theirs = fleet_part(b->day, b->first_slot);
    return ours != theirs ? compare_u64(&ours, &theirs) : (int)b->level - (int)a->level;
}

/* History that has become coarser has no use for the blocks below. False on failure. */
static bool drop_descendants(struct loading *loading, struct period *period)
{
    for (struct period *below = period + 1; below < loading->tree->periods.items + period->end;
         below++) {
        struct fleet_block block = below->block;
        block.version = period->block.version;
        if (block.outline.id && !vector_push(loading->arena, &loading->tree->replaced, block))
            return false;
        below->block.outline.id = 0;
        below->has_data = below->is_summarized = below->is_covered = below->can_merge = false;
    }
    return true;
}

/* Works out all that follows from the blocks and changes in a period. False on failure. */
static bool resolve(struct loading *loading, uint32_t index)
{
    __auto_type periods = &loading->tree->periods;
    struct period *period = &periods->items[index], *child;
    bool are_covered = true;
    for (period->end = index + 1; period->end < periods->count &&
                                  (child = &periods->items[period->end])->level < period->level;
         period->end = child->end) {
        if (!resolve(loading, period->end))
            return false;
        period->children += child->has_data;
        period->signature += child->has_data ? child->signature : 0;
        period->samples += child->samples;
        /* No block has both samples and history. */
        are_covered &=
            (child->is_covered && child->is_history == period->is_history) || !child->has_data;
        period->has_history |= child->has_history;
    }
    const struct fleet_block *block = &period->block;
    if (period->is_history && block->outline.id && !block->outline.has_children) {
        period->children = 0;
        period->signature = block->signature;
        period->has_data = period->has_history = true;
        period->is_summarized = period->is_covered = true;
        return drop_descendants(loading, period);
    }
    if (period->has_data) {
        uint32_t number = map_get(&loading->slot_numbers, map_key(period->first_slot, 0));
        period->slot_sum = loading->slot_sums.items[number];
        period->signature = random_mix(period->slot_sum, period->day);
    }
    period->has_data |= period->children;
    period->can_merge = are_covered && period->children > 1;
    period->is_summarized = period->has_data && are_covered && block->outline.id &&
                            block->signature == period->signature;
    period->is_covered = period->is_summarized || (are_covered && period->children == 1);
    /* A block of several days that gets no successor would outlive the first of them. */
    bool is_left_over = period->level > LEVEL_DAY && block->outline.id &&
                        (period->children < 2 || period->has_history != period->is_history);
    return !is_left_over || vector_push(loading->arena, &loading->tree->replaced, *block);
}

/* A block whose outline was written again is in the table twice for a while. */
static void keep_only_replaced(struct loading *loading)
{
    struct period_tree *tree = loading->tree;
    size_t kept = 0;
    vector_each (block, &tree->replaced) {
        struct hash key = map_key(fleet_part(block->day, block->first_slot), block->outline.level);
        if (tree->periods.items[map_get(&loading->places, key)].block.outline.id !=
            block->outline.id)
            tree->replaced.items[kept++] = *block;
    }
    tree->replaced.count = kept;
}

static void append_slots(struct buffer *sql, const char *column, struct slot_range slots)
{
    buffer_printf(sql, "(%s < %" PRId64 " OR %s BETWEEN %" PRIu64 " AND %" PRIu64 ")", column,
                  SLOTS_IN_DAY, column, slots.first, slots.last);
}

struct error *period_tree_load(struct clickhouse *client, struct arena *arena, uint64_t horizon,
                               int64_t from, int64_t to, struct period_tree *tree)
{
    SCOPED(loading_deinit)
    struct loading loading = {tree, arena, {.budget = arena->budget}, .horizon = horizon};
    struct slot_range slots = slots_of(from, to);
    slots.first -= slots.first % SLOTS_IN_DAY;
    slots.last += SLOTS_IN_DAY - 1 - slots.last % SLOTS_IN_DAY;
    *tree = (struct period_tree){.slots = slots};

    struct statement statement = statement_in(&loading.scratch);
    struct buffer *sql = &statement.sql;
    struct row_reader rows;
    buffer_append_string(sql,
                         "SELECT day, slot, sum(version), sum(samples), '' FROM _changes WHERE ");
    append_slots(sql, "slot", slots);
    buffer_printf(sql,
                  " GROUP BY day, slot UNION ALL SELECT day, place, version, block, data"
                  " FROM _summaries WHERE kind = %d AND ",
                  ROW_OF_BLOCK);
    append_slots(sql, "place", slots);
    struct error *err;
    if ((err = clickhouse_select(client, &statement, &rows)) || (err = read_rows(&loading, rows)))
        return err;
    keep_only_replaced(&loading);
    vector_sort(&tree->periods, compare_periods);
    for (uint32_t i = 0; i < tree->periods.count; i = tree->periods.items[i].end)
        if (!resolve(&loading, i))
            return arena_error(arena);
    return NULL;
}

bool period_tree_blocks_below(const struct period_tree *tree, struct arena *arena,
                              const struct period *period, int64_t from, int64_t to,
                              block_vector *blocks)
{
    size_t end = period ? period->end : tree->periods.count;
    for (size_t i = period ? (size_t)(period - tree->periods.items) + 1 : 0; i < end;) {
        const struct period *below = &tree->periods.items[i];
        if (below->is_summarized && period_overlaps(below, from, to) &&
            !vector_push(arena, blocks, below->block.outline))
            return false;
        i = below->is_summarized ? below->end : i + 1;
    }
    return true;
}
