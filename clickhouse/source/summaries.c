#include "clickhouse/source/summaries.h"

#include "storage/summary/encoding/columns.h"

#include <inttypes.h>

/* Of the budget. Layers that are forgotten are fetched again. */
#define LAYERS_SHARE 8

static struct error *gone(void)
{
    return error_new(ERROR_UNAVAILABLE,
                     "a summary has just been replaced, or a replica is behind, so try again");
}

static void forget_layers(struct fleet_summaries *summaries)
{
    arena_deinit(&summaries->layers.arena);
    summaries->layers = (struct fetched_layers){0};
}

void fleet_summaries_forget(struct fleet_summaries *summaries)
{
    forget_layers(summaries);
    arena_deinit(&summaries->fetched.arena);
    summaries->fetched = (struct fetched_blocks){0};
}

void fleet_summaries_deinit(struct fleet_summaries *summaries)
{
    fleet_summaries_forget(summaries);
    arena_deinit(&summaries->arena);
}

struct error *fleet_summaries_cover(struct fleet_summaries *summaries, int64_t from, int64_t to)
{
    struct period_tree *tree = &summaries->tree;
    struct slot_range wanted = slots_of(from, to), known = tree->slots;
    if (summaries->has_tree && wanted.first >= known.first && wanted.last <= known.last)
        return NULL;
    if (summaries->has_tree) {
        from = MIN(from, saturating_multiply((int64_t)known.first + 1, SLOT_TIME));
        to = MAX(to, saturating_multiply((int64_t)known.last - 1, SLOT_TIME));
    }
    map_clear(&summaries->arena, &summaries->periods);
    struct error *err =
        period_tree_load(summaries->client, &summaries->arena, summaries->horizon, from, to, tree);
    for (uint32_t i = 0; !err && i < tree->periods.count; i++)
        if (tree->periods.items[i].is_summarized &&
            !map_put(&summaries->arena, &summaries->periods,
                     map_key(tree->periods.items[i].block.outline.id, 0), i))
            err = arena_error(&summaries->arena);
    summaries->has_tree = !err;
    return err;
}

/* NULL if it no longer counts. */
static const struct period *period_of(const struct fleet_summaries *summaries, uint64_t block)
{
    uint32_t index = map_get(&summaries->periods, map_key(block, 0));
    return index == MAP_ABSENT ? NULL : &summaries->tree.periods.items[index];
}

static struct error *read_blocks(void *store, struct arena *arena, uint64_t parent, int64_t from,
                                 int64_t to, block_vector *blocks)
{
    struct fleet_summaries *summaries = store;
    struct error *err = parent ? NULL : fleet_summaries_cover(summaries, from, to);
    const struct period *period = parent ? period_of(summaries, parent) : NULL;
    if (err || (parent && !period))
        return err ? err : gone();
    return period_tree_blocks_below(&summaries->tree, arena, period, from, to, blocks)
               ? NULL
               : arena_error(arena);
}

static struct error *read_extent(void *store, int64_t *earliest, int64_t *latest)
{
    struct fleet_summaries *summaries = store;
    *earliest = INT64_MAX, *latest = INT64_MIN;
    struct error *err =
        summaries->horizon ? fleet_summaries_cover(summaries, INT64_MIN, INT64_MAX) : NULL;
    vector_each (period, &summaries->tree.periods) {
        if (period->is_history && period->is_summarized) {
            *earliest = MIN(*earliest, period->block.outline.earliest);
            *latest = MAX(*latest, period->block.outline.latest);
        }
    }
    return err;
}

static struct error *find_parts(void *store, const struct summary_block *block,
                                struct part_interval *parts, int64_t *from, int64_t *to)
{
    const struct period *period = period_of(store, block->id);
    if (!period)
        return gone();
    uint64_t part = fleet_part(period->day, period->first_slot);
    *parts = (struct part_interval){part, part + 1};
    *from = INT64_MIN, *to = INT64_MAX;
    return NULL;
}

static struct error *find_unsummarized(void *store, struct arena *arena, int64_t from, int64_t to,
                                       part_interval_vector *intervals)
{
    struct fleet_summaries *summaries = store;
    struct error *err = fleet_summaries_cover(summaries, from, to);
    if (err)
        return err;
    const struct period *last = NULL; /* the slot before, if it ends the last interval */
    vector_each (period, &summaries->tree.periods) {
        if (period->level != LEVEL_CHUNK || period->is_history || !period->has_data)
            continue;
        uint64_t part = fleet_part(period->day, period->first_slot);
        bool is_wanted = !period->is_summarized && period_overlaps(period, from, to);
        if (is_wanted && last && last->day == period->day)
            vector_last(intervals)->end = part + 1;
        else if (is_wanted &&
                 !vector_push(arena, intervals, (struct part_interval){part, part + 1}))
            return arena_error(arena);
        last = is_wanted ? period : NULL;
    }
    return NULL;
}

/* 0 on failure. */
static uint64_t id_of(struct summary_ids *ids, struct summary_place place)
{
    uint32_t *number = map_slot(&ids->arena, &ids->numbers, map_key(place.block, place.number));
    if (number && *number == MAP_ABSENT && vector_push(&ids->arena, &ids->places, place))
        *number = (uint32_t)ids->places.count;
    return number && *number != MAP_ABSENT ? *number : 0;
}

/* The rows come by block, and each block's last is that of its presence. */
static struct error *add_blocks(struct fleet_summaries *summaries, struct row_reader rows)
{
    struct arena *arena = &summaries->fetched.arena;
    for (uint32_t first = (uint32_t)summaries->fetched.summaries.count; rows.rest.size;) {
        struct summary_place place = {.day = get_number(&rows, 2)};
        place.block = get_u64(&rows);
        place.number = (uint32_t)get_number(&rows, 4);
        struct text data = get_text(&rows);
        uint32_t count = (uint32_t)summaries->fetched.summaries.count;
        if (!data.size) {
            if (!map_put(arena, &summaries->fetched.block_numbers, map_key(place.block, 0),
                         (uint32_t)summaries->fetched.blocks.count) ||
                !vector_push(arena, &summaries->fetched.blocks,
                             (struct fetched_block){first, count - first}))
                return arena_error(arena);
            first = count;
            continue;
        }
        struct packed_summary summary = {.outline.id = id_of(summaries->ids, place)};
        struct error *err = summary.outline.id ? summary_row_read(arena, data, &summary)
                                               : arena_error(&summaries->ids->arena);
        if (err)
            return err;
        if (!map_put(arena, &summaries->fetched.summary_numbers, map_key(summary.outline.id, 0),
                     count) ||
            !vector_push(arena, &summaries->fetched.summaries, summary))
            return arena_error(arena);
    }
    return row_reader_error(&rows);
}

static void append_days(struct buffer *sql, uint64_t first, uint64_t last)
{
    buffer_printf(sql, " AND day BETWEEN toDate(%" PRIu64 ") AND toDate(%" PRIu64 ")", first, last);
}

static struct error *expect_blocks(void *store, const struct summary_block *blocks, size_t count)
{
    struct fleet_summaries *summaries = store;
    const struct fleet_scope *scope = summaries->scope;
    if (summaries->fetched.services && summaries->fetched.services != scope_service_count(scope))
        map_clear(&summaries->fetched.arena, &summaries->fetched.block_numbers);
    summaries->fetched.arena.budget = summaries->arena.budget;
    u64_vector wanted = {0};
    uint64_t first_day = UINT16_MAX, last_day = 0;
    for (size_t i = 0; i < count; i++) {
        const struct period *period = period_of(summaries, blocks[i].id);
        if (map_get(&summaries->fetched.block_numbers, map_key(blocks[i].id, 0)) != MAP_ABSENT)
            continue;
        if (!period || !vector_push(&summaries->fetched.arena, &wanted, blocks[i].id))
            return period ? arena_error(&summaries->fetched.arena) : gone();
        first_day = MIN(first_day, period->day);
        last_day = MAX(last_day, period->day);
    }
    if (!wanted.count)
        return NULL;

    struct statement statement = statement_in(&summaries->fetched.arena);
    struct buffer *sql = &statement.sql;
    struct row_reader rows;
    buffer_printf(sql,
                  "SELECT day, block, number, data FROM _summaries WHERE kind = %d AND block IN ",
                  ROW_OF_SUMMARY);
    statement_append_ids(&statement, "blocks", wanted.items, wanted.count);
    append_days(sql, first_day, last_day);
    summaries->fetched.services = scope_service_count(scope);
    if (summaries->fetched.services && summaries->fetched.services < MAX_INLINE_IDS) {
        u64_vector places = {0};
        sql->failed |= !vector_push(sql->arena, &places, PLACE_OF_PRESENCE);
        vector_each (name, &scope->services)
            sql->failed |= !vector_push(sql->arena, &places, service_hash(*name));
        buffer_append_string(sql, " AND place IN ");
        statement_append_ids(&statement, "places", places.items, places.count);
    }
    buffer_append_string(sql, " ORDER BY block, number LIMIT 1 BY block, number");
    struct error *err = clickhouse_select(summaries->client, &statement, &rows);
    return err ? err : add_blocks(summaries, rows);
}

static struct error *read_summaries(void *store, struct arena *arena, uint64_t block,
                                    summary_vector *result)
{
    struct fleet_summaries *summaries = store;
    struct error *err = expect_blocks(store, &(struct summary_block){.id = block}, 1);
    uint32_t number = map_get(&summaries->fetched.block_numbers, map_key(block, 0));
    if (err || number == MAP_ABSENT)
        return err ? err : gone();
    struct fetched_block fetched = summaries->fetched.blocks.items[number];
    for (uint32_t i = 0; i < fetched.count; i++)
        if (!vector_push(arena, result,
                         summaries->fetched.summaries.items[fetched.first + i].outline))
            return arena_error(arena);
    return NULL;
}

/* The session must have read its block. */
static const struct packed_summary *summary_of(const struct fleet_summaries *summaries, uint64_t id)
{
    uint32_t number = map_get(&summaries->fetched.summary_numbers, map_key(id, 0));
    assert(number != MAP_ABSENT);
    return &summaries->fetched.summaries.items[number];
}

static struct error *read_cells(void *store, struct arena *arena, struct stored_summary *summary)
{
    return cells_decode(arena, &summary->series, summary_of(store, summary->id)->cells,
                        &summary->cells);
}

static struct error *add_layers(struct fleet_summaries *summaries, struct row_reader rows)
{
    struct arena *arena = &summaries->layers.arena;
    while (rows.rest.size) {
        uint32_t layer = (uint32_t)get_number(&rows, 4);
        uint64_t block = get_u64(&rows), number = get_number(&rows, 4);
        uint64_t id = layer_id(map_get(&summaries->ids->numbers, map_key(block, number)), layer);
        if (!map_put(arena, &summaries->layers.numbers, map_key(id, 0),
                     (uint32_t)summaries->layers.list.count) ||
            !vector_push(arena, &summaries->layers.list, get_text(&rows)))
            return arena_error(arena);
    }
    return row_reader_error(&rows);
}

static struct error *expect_layers(void *store, const u64_vector *ids)
{
    struct fleet_summaries *summaries = store;
    struct arena *arena = &summaries->layers.arena;
    if (arena->size > budget_capacity(summaries->arena.budget) / LAYERS_SHARE)
        forget_layers(summaries);
    arena->budget = summaries->arena.budget;
    struct statement statement = statement_in(arena);
    struct buffer *keys =
        statement_table(&statement, "layers", "layer UInt32, owner UInt64, summary UInt32");
    uint64_t first_day = UINT16_MAX, last_day = 0;
    vector_each (id, ids) {
        if (map_get(&summaries->layers.numbers, map_key(*id, 0)) != MAP_ABSENT)
            continue;
        struct summary_place place = summaries->ids->places.items[*id / SUMMARY_MAX_LAYERS - 1];
        put_number(keys, *id % SUMMARY_MAX_LAYERS, 4);
        put_u64(keys, place.block);
        put_number(keys, place.number, 4);
        first_day = MIN(first_day, place.day);
        last_day = MAX(last_day, place.day);
    }
    if (first_day > last_day)
        return NULL;
    struct row_reader rows;
    buffer_printf(&statement.sql,
                  "SELECT place, block, number, data FROM _summaries"
                  " WHERE kind = %d AND (place, block, number) IN layers",
                  ROW_OF_LAYER);
    append_days(&statement.sql, first_day, last_day);
    struct error *err = clickhouse_select(summaries->client, &statement, &rows);
    return err ? err : add_layers(summaries, rows);
}

/* One that was not expected is fetched with the others of its summary. */
static struct error *read_layer(void *store, struct arena *arena, uint64_t id, struct text *layer)
{
    struct fleet_summaries *summaries = store;
    uint64_t all[SUMMARY_MAX_LAYERS];
    for (uint32_t i = 0; i < SUMMARY_MAX_LAYERS; i++)
        all[i] = layer_id(id / SUMMARY_MAX_LAYERS, i);
    struct error *err =
        map_get(&summaries->layers.numbers, map_key(id, 0)) == MAP_ABSENT
            ? expect_layers(store, &(u64_vector){.items = all, .count = ARRAY_SIZE(all)})
            : NULL;
    uint32_t number = map_get(&summaries->layers.numbers, map_key(id, 0));
    if (err || number == MAP_ABSENT)
        return err ? err : gone();
    return (*layer = text_copy(arena, summaries->layers.list.items[number])).data
               ? NULL
               : arena_error(arena);
}

struct error *fleet_summary_packed(struct fleet_summaries *summaries, struct arena *arena,
                                   uint64_t id, struct packed_summary *packed)
{
    *packed = *summary_of(summaries, id);
    struct error *err = NULL;
    for (uint32_t i = 0; !err && i < packed->outline.layers; i++)
        err = read_layer(summaries, arena, layer_id(id, i), &packed->layers[i]);
    return err;
}

struct summary_reader fleet_summary_reader(struct fleet_summaries *summaries)
{
    static const struct summary_reader_methods methods = {
        .blocks_below = read_blocks,
        .history_extent = read_extent,
        .find_parts = find_parts,
        .find_unsummarized = find_unsummarized,
        .summaries_of_block = read_summaries,
        .read_cells = read_cells,
        .read_layer = read_layer,
        .expect_blocks = expect_blocks,
        .expect_layers = expect_layers,
    };
    return (struct summary_reader){&methods, summaries};
}
