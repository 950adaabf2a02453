/* ClickHouse cannot delete by so long a list. So the entries in use are written again with a mark
 * as their version, and the others are deleted once a later pass has found all marks on disk. */
#include "clickhouse/upkeep/collection.h"

#include "clickhouse/tables/changes.h"
#include "query/source/numbering.h"
#include "storage/summary/encoding/layer.h"

#include <inttypes.h>

/* A mark is its stage above a time in milliseconds. Later names have higher versions still. */
#define STAGE_SHIFT 56
#define IDS_A_REQUEST 20000
#define MEMORY_PER_ID 512
/* Fine blocks have about one pick for so many events, so fewer entries are not worth a pass. */
#define EVENTS_PER_ENTRY 20

/* The entries of one table. */
struct marking {
    enum fleet_table table;
    struct numbering used; /* forgetting one only looks it up again */
    size_t marked;         /* of those */
};

struct collection {
    struct fleet_summaries *summaries;
    const struct query *query;
    struct arena arena;
    uint64_t day, least_mark;
    struct marking sets, locations;
    bool has_written;
};

static void collection_deinit(struct collection *collection)
{
    arena_deinit(&collection->arena);
}

static bool has_day(const struct period *period, uint64_t day)
{
    return period->day >= day && period->day - day < period_days(period->level);
}

enum collection_stage collection_stage_of(const struct period_tree *tree, uint64_t day)
{
    enum collection_stage stage = STAGE_OF_COARSE_BLOCKS;
    vector_each (period, &tree->periods) {
        if (!has_day(period, day) || !(period->block.outline.id || period->can_merge))
            continue;
        if (!period->is_summarized)
            return STAGE_UNSETTLED;
        if (period->children && period->level <= LEVEL_DAY)
            stage = STAGE_OF_FINE_BLOCKS;
    }
    return stage;
}

static void append_from(struct buffer *sql, const struct collection *collection,
                        enum fleet_table table)
{
    buffer_printf(sql, " FROM %s WHERE day = toDate(%" PRIu64 ")", fleet_table_name(table),
                  collection->day);
}

static struct error *mark(struct collection *collection, enum fleet_table table,
                          const uint64_t *ids, size_t count)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = collection->arena.budget};
    struct clickhouse *client = collection->summaries->client;
    struct statement search = statement_in(&arena), copy = statement_in(&arena);
    struct row_reader rows;
    buffer_append_string(&search.sql, "SELECT id");
    append_from(&search.sql, collection, table);
    statement_ids(&search, "wanted", ids, count);
    buffer_printf(&search.sql, " AND id IN wanted GROUP BY id HAVING max(version) < %" PRIu64,
                  collection->least_mark);
    struct error *err = clickhouse_select(client, &search, &rows);
    if (err || !rows.rest.size)
        return err;

    buffer_append_text(statement_table(&copy, "wanted", "id UInt64"), rows.rest);
    buffer_printf(&copy.sql, "SELECT day, toUInt64(%" PRIu64 ")",
                  collection->least_mark + (uint64_t)(clock_unix() / MILLISECOND));
    fleet_append_column_names(&copy.sql, table);
    append_from(&copy.sql, collection, table);
    buffer_printf(&copy.sql, " AND id IN wanted LIMIT 1 BY %s", fleet_table_key(table));
    if ((err = clickhouse_select(client, &copy, &rows)))
        return err;
    struct buffer marked = {.arena = &arena};
    buffer_append_text(&marked, rows.rest);
    collection->has_written = true;
    return clickhouse_insert(client, fleet_table_name(table), &marked);
}

/* Marks those that have been added, if they are at least so many. */
static struct error *flush(struct collection *collection, struct marking *marking, size_t least)
{
    const u64_vector *ids = &marking->used.ids;
    size_t count = ids->count - marking->marked;
    if (count < least)
        return NULL;
    struct error *err = mark(collection, marking->table, ids->items + marking->marked, count);
    if (ids->count > budget_capacity(collection->arena.budget) / MEMORY_PER_ID)
        numbering_clear(&marking->used);
    marking->marked = ids->count;
    return err;
}

static struct error *use(struct collection *collection, struct marking *marking, uint64_t id)
{
    return numbering_add(&collection->arena, &marking->used, id) == ID_ABSENT
               ? arena_error(&collection->arena)
               : flush(collection, marking, IDS_A_REQUEST);
}

static struct error *use_layer(struct collection *collection, struct text layer)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = collection->arena.budget};
    u64_vector locations = {0}, sets = {0};
    struct error *err = layer_decode_references(&arena, layer, &locations, &sets);
    for (size_t i = 0; !err && i < locations.count; i++)
        err = use(collection, &collection->locations, locations.items[i]);
    for (size_t i = 0; !err && i < sets.count; i++)
        err = use(collection, &collection->sets, sets.items[i]);
    return err;
}

static struct error *use_summary(struct collection *collection, uint64_t id)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = collection->arena.budget};
    struct packed_summary summary;
    struct error *err = fleet_summary_packed(collection->summaries, &arena, id, &summary);
    for (uint32_t i = 0; !err && i < summary.outline.layers; i++)
        err = use_layer(collection, summary.layers[i]);
    return err;
}

static struct error *use_block(struct collection *collection, uint64_t block)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = collection->arena.budget};
    struct summary_reader reader = fleet_summary_reader(collection->summaries);
    summary_vector all = {0};
    struct error *err = reader.methods->summaries_of_block(reader.store, &arena, block, &all);
    for (size_t i = 0; !err && i < all.count; i++)
        if (!(err = query_progress(collection->query, "summaries", i)))
            err = use_summary(collection, all.items[i].id);
    fleet_summaries_forget(collection->summaries);
    return err;
}

static struct error *use_sets_in(struct collection *collection, enum fleet_table table,
                                 const char *columns)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = collection->arena.budget};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    buffer_printf(&statement.sql, "SELECT DISTINCT arrayJoin([%s])", columns);
    append_from(&statement.sql, collection, table);
    struct error *err = clickhouse_select(collection->summaries->client, &statement, &rows);
    while (!err && rows.rest.size)
        err = use(collection, &collection->sets, get_u64(&rows));
    return err;
}

static struct error *mark_all(struct collection *collection)
{
    struct error *err;
    vector_each (period, &collection->summaries->tree.periods)
        if (period->is_summarized && has_day(period, collection->day) &&
            (err = use_block(collection, period->block.outline.id)))
            return err;
    if ((err = use_sets_in(collection, TABLE_OF_LOCATIONS, "set_id, mapping_set")) ||
        (err = use_sets_in(collection, TABLE_OF_SERIES, "resource_set, scope_set, profile_set")) ||
        (err = flush(collection, &collection->locations, 1)))
        return err;
    return flush(collection, &collection->sets, 1);
}

struct survey {
    uint64_t unmarked; /* rows */
    int64_t last_marked;
    bool is_erasing;
};

static struct error *add_to_survey(struct collection *collection, enum fleet_table table,
                                   struct survey *survey)
{
    struct clickhouse *client = collection->summaries->client;
    struct statement statement = statement_in(&collection->arena);
    struct row_reader rows;
    buffer_printf(&statement.sql,
                  "SELECT countIf(version < %" PRIu64 "), maxIf(version, bitShiftRight(version, %d)"
                  " = %" PRIu64 ")",
                  collection->least_mark, STAGE_SHIFT, collection->least_mark >> STAGE_SHIFT);
    append_from(&statement.sql, collection, table);
    struct error *err = clickhouse_select(client, &statement, &rows);
    survey->unmarked += get_u64(&rows);
    int64_t marked = (int64_t)(get_u64(&rows) & ~collection->least_mark) * MILLISECOND;
    survey->last_marked = MAX(survey->last_marked, marked);
    return err || survey->is_erasing || !survey->unmarked
               ? err
               : fleet_is_erasing(client, table, &survey->is_erasing);
}

static struct error *erase_unmarked(struct collection *collection, enum fleet_table table)
{
    struct clickhouse *client = collection->summaries->client;
    struct statement erase = fleet_alter(client, &collection->arena, table);
    buffer_printf(&erase.sql, " DELETE WHERE day = toDate(%" PRIu64 ") AND version < %" PRIu64,
                  collection->day, collection->least_mark);
    return clickhouse_execute(client, &erase);
}

static uint64_t events_of(const struct period_tree *tree, uint64_t day)
{
    uint64_t events = 0;
    vector_each (period, &tree->periods)
        if (period->day == day && period->is_summarized && !period->children)
            events += period->block.outline.events;
    return events;
}

struct error *fleet_collect_day(struct fleet_summaries *summaries, const struct query *query,
                                uint64_t day, int64_t sync_time, bool *is_done)
{
    enum collection_stage stage = collection_stage_of(&summaries->tree, day);
    assert(stage != STAGE_UNSETTLED);
    SCOPED(collection_deinit)
    struct collection collection = {.summaries = summaries,
                                    .query = query,
                                    .arena.budget = query->arena->budget,
                                    .day = day,
                                    .least_mark = (uint64_t)stage << STAGE_SHIFT,
                                    .sets.table = TABLE_OF_SETS,
                                    .locations.table = TABLE_OF_LOCATIONS};
    struct survey survey = {0};
    struct error *err;
    *is_done = false;
    if ((err = add_to_survey(&collection, TABLE_OF_SETS, &survey)) ||
        (err = add_to_survey(&collection, TABLE_OF_LOCATIONS, &survey)))
        return err;
    uint64_t tolerated = stage == STAGE_OF_FINE_BLOCKS && !survey.last_marked
                             ? events_of(&summaries->tree, day) / EVENTS_PER_ENTRY
                             : 0;
    *is_done = survey.unmarked <= tolerated;
    if (*is_done || survey.is_erasing || clock_unix() - survey.last_marked < sync_time ||
        (err = mark_all(&collection)) || collection.has_written ||
        (err = erase_unmarked(&collection, TABLE_OF_LOCATIONS)))
        return err;
    return erase_unmarked(&collection, TABLE_OF_SETS);
}
