#include "clickhouse/upkeep/slot_block.h"

#include "clickhouse/source/connection.h"

#include <inttypes.h>
#include <math.h>

/* About what an event takes while it is summarized, with a deep stack of its own. */
#define MEMORY_PER_EVENT 1024
#define MOST_EVENTS_AT_ONCE 600000
#define LEAST_EVENTS_AT_ONCE 1024

/* An expression for the summary_flags of an event. It takes the one for redundancy. */
#define EVENT_FLAGS "toUInt8((event_value < 0) + 2 * %s + 8 * timestamps)"

struct slot_series {
    uint64_t subject, id, events;
    struct text service_name;
};

/* Whole subjects, which are summarized together. */
struct group {
    const struct build *build;
    struct source_connection *connection;
    const struct slot_series *series; /* in the filter's order */
    struct source_filter filter;
    struct arena arena;

    struct numbering series_numbers;
    VECTOR(struct draft) drafts;
    struct map draft_numbers, cell_numbers;
    struct numbering stack_keys; /* for now, a pick's stack is its number here */
    struct stack_list stacks;
    uint32_t *stack_places;
    int64_t arrival;
};

static void group_deinit(struct group *group)
{
    arena_deinit(&group->arena);
}

static uint64_t subject_of(const struct series_entry *series)
{
    const struct profile_type *type = series->type;
    const int64_t meaning[] = {series->measure.nanoseconds, series->measure.temporality,
                               series->measure.lock_side};
    struct hash hash = hash_extend(hash_bytes(meaning, sizeof(meaning), 0), type->sample_type);
    hash = hash_extend(hash_extend(hash, type->sample_unit), type->period_type);
    return (uint64_t)service_hash(series->level->service_name) << 32 | (uint32_t)hash.low;
}

typedef VECTOR(struct slot_series) slot_series_vector;

/* By subject. */
static struct error *list_series(struct session *session, struct arena *arena,
                                 const struct source_filter *filter, slot_series_vector *list)
{
    struct fleet_select select = {statement_in(arena), filter, .any_series = true};
    struct cache *cache = session->cache;
    struct row_reader rows;
    buffer_append_string(&select.statement.sql, "SELECT series, sum(length(event_value))");
    fleet_select_candidates(&select);
    buffer_append_string(&select.statement.sql, " GROUP BY series");
    struct error *err = fleet_select_run(&select, session->source, &rows);
    while (!err && rows.rest.size) {
        struct slot_series series = {.id = get_u64(&rows)};
        series.events = get_u64(&rows);
        err = vector_push(arena, list, series)
                  ? cache_add(cache, &cache->series_ids, series.id, &(uint32_t){0})
                  : arena_error(arena);
    }
    if (err || (err = row_reader_error(&rows)) || (err = cache_load(cache, session->source)))
        return err;
    vector_each (series, list) {
        const struct series_entry *entry =
            cache->series.items[numbering_find(&cache->series_ids, series->id)];
        series->subject = subject_of(entry);
        series->service_name = entry->level->service_name;
    }
    vector_sort(list, compare_u64);
    return NULL;
}

/* Starts a statement with the columns that name a cell. */
static struct error *select_by_cell(struct group *group, struct arena *arena,
                                    struct fleet_select *select)
{
    struct error *err = fleet_select_init(select, group->connection, arena, &group->filter);
    struct buffer *sql = &select->statement.sql;
    buffer_printf(sql, "SELECT series, " EVENT_FLAGS " AS sort, ", select->redundant);
    fleet_append_bucket(sql, "time + event_offset", 0, group->build->slot);
    buffer_append_string(sql, " AS bucket, ");
    return err;
}

struct cell_name {
    uint64_t series;
    struct hash draft, cell; /* their keys */
};

static struct cell_name get_cell_name(const struct group *group, struct row_reader *rows)
{
    uint64_t series = get_u64(rows), flags = get_number(rows, 1);
    uint32_t number = numbering_find(&group->series_numbers, series);
    return (struct cell_name){
        series, map_key(number == ID_ABSENT ? 0 : group->series[number].subject, flags),
        map_key(series, get_u64(rows) << 8 | flags)};
}

/* False on failure. */
static bool add_cell(struct group *group, struct cell_name name, struct summary_cell cell)
{
    struct arena *arena = &group->arena;
    struct draft draft = {.subject = name.draft.low, .flags = (unsigned)name.draft.high};
    uint32_t *number = map_slot(arena, &group->draft_numbers, name.draft);
    if (!number || (*number == MAP_ABSENT && !vector_push(arena, &group->drafts, draft)))
        return false;
    *number = MIN(*number, (uint32_t)group->drafts.count - 1);
    cell_vector *cells = &group->drafts.items[*number].cells;
    return map_put(arena, &group->cell_numbers, name.cell, (uint32_t)cells->count) &&
           vector_push(arena, cells, cell);
}

/* A profile counts in the cell of its first event. */
static struct error *read_cells(struct group *group)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = group->arena.budget};
    struct fleet_select select;
    struct row_reader rows;
    struct error *err = select_by_cell(group, &arena, &select);
    if (err)
        return err;
    buffer_append_string(
        &select.statement.sql,
        "min(time + event_offset), max(time + event_offset), sum(abs(event_value)),"
        " sum(abs(toFloat64(event_value))), countIf(event_number > 0),"
        " countIf(event_number <= 1 AS is_first), minIf(time, is_first), maxIf(time +"
        " (toInt64(least(duration, toUInt64(9223372036854775807 - greatest(time, 0)))) AS lasts),"
        " is_first), sumIf(lasts, is_first), sumIf(toFloat64(lasts), is_first), max(arrival)");
    fleet_select_events(&select, COLUMN_VALUE | COLUMN_OFFSET | COLUMN_NUMBERS | COLUMN_EMPTY,
                        false);
    buffer_append_string(&select.statement.sql, " GROUP BY series, sort, bucket");
    err = fleet_select_run(&select, group->connection, &rows);
    while (rows.rest.size) {
        struct cell_name name = get_cell_name(group, &rows);
        struct summary_cell cell = {.series = name.series, .earliest = get_i64(&rows)};
        cell.latest = get_i64(&rows);
        cell.value = fleet_get_sum(&rows);
        cell.events = get_i64(&rows);
        cell.profiles = get_i64(&rows);
        cell.start = get_i64(&rows);
        cell.end = get_i64(&rows);
        cell.duration = fleet_get_sum(&rows);
        int64_t arrival = get_i64(&rows);
        group->arrival = MAX(group->arrival, arrival);
        if (!cell.profiles)
            cell.start = cell.end = cell.earliest;
        if (!add_cell(group, name, cell))
            return arena_error(&group->arena);
    }
    return err ? err : row_reader_error(&rows);
}

/* Where the events are too many, ClickHouse draws `most` first. An entry that weighs less than the
 * threshold stays with a chance of its share of that, and then weighs all of it. */
static double choose_threshold(const struct group *group, uint64_t most)
{
    double mass = 0;
    uint64_t events = 0;
    vector_each (draft, &group->drafts) {
        events += cells_events(&draft->cells);
        vector_each (cell, &draft->cells)
            mass += (double)cell->value;
    }
    return events > most ? ceil(mass / (double)most) : 0;
}

static struct error *read_picks(struct group *group, double threshold)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = group->arena.budget};
    struct fleet_select select;
    struct buffer *sql = &select.statement.sql;
    struct row_reader rows;
    struct error *err = select_by_cell(group, &arena, &select);
    if (err)
        return err;
    buffer_append_string(sql, STACK_KEY
                         " AS stack, event_set, sum(abs(toFloat64(event_value))) AS weight");
    fleet_select_events(&select, COLUMN_VALUE | COLUMN_OFFSET | COLUMN_STACK | COLUMN_SET, false);
    buffer_append_string(sql,
                         " AND event_value != 0 GROUP BY series, sort, bucket, stack, event_set");
    if (threshold > 0)
        buffer_printf(
            sql, " HAVING weight > %.17e * intHash64(cityHash64(series, bucket, stack, event_set))",
            threshold * 0x1p-64);
    err = fleet_select_run(&select, group->connection, &rows);
    while (rows.rest.size) {
        struct cell_name name = get_cell_name(group, &rows);
        struct summary_pick pick = {
            .stack = numbering_add(&group->arena, &group->stack_keys, get_u64(&rows)),
            .cell = map_get(&group->cell_numbers, name.cell)};
        pick.set = get_u64(&rows);
        pick.weight = fmax(get_double(&rows), threshold);
        if (pick.cell == MAP_ABSENT)
            continue; /* it has just arrived, so the slot will be summarized again */
        struct draft *draft = &group->drafts.items[map_get(&group->draft_numbers, name.draft)];
        if (pick.stack == ID_ABSENT || !vector_push(&group->arena, &draft->picks, pick))
            return arena_error(&group->arena);
    }
    return err ? err : row_reader_error(&rows);
}

static struct error *add_stack(void *context, uint64_t key, const struct stack_row *row)
{
    struct group *group = context;
    struct stack_list *list = &group->stacks;
    struct listed_stack stack = {.first = (uint32_t)list->locations.count,
                                 .count = (uint32_t)row->own_count};
    if (row->kept) {
        stack.base = group->stack_places[numbering_find(&group->stack_keys, row->base)];
        stack.kept = (uint32_t)row->kept;
    }
    if (list->locations.count + row->own_count > INT32_MAX)
        return error_new(ERROR_TOO_LARGE, "the samples have too many frames");
    group->stack_places[numbering_find(&group->stack_keys, key)] = (uint32_t)list->stacks.count;
    if (!vector_push(&group->arena, &list->stacks, stack) ||
        !vector_reserve(&group->arena, &list->locations, row->own_count))
        return arena_error(&group->arena);
    memcpy(list->locations.items + stack.first, row->own, row->own_count * sizeof(*row->own));
    list->locations.count += row->own_count;
    return NULL;
}

static struct error *read_stacks(struct group *group)
{
    const u64_vector *keys = &group->stack_keys.ids;
    if (!stack_list_init(&group->arena, &group->stacks) ||
        !(group->stack_places = arena_array(&group->arena, keys->count, sizeof(uint32_t))))
        return arena_error(&group->arena);
    struct error *err = fleet_load_stacks(group->connection, keys, add_stack, group);
    vector_each (draft, &group->drafts)
        vector_each (pick, &draft->picks)
            pick->stack = group->stack_places[pick->stack];
    return err;
}

static struct error *pack(struct group *group, double threshold, size_t subjects,
                          struct packed_block *block)
{
    const struct build *build = group->build;
    struct name_order order;
    uint64_t *weights = arena_array(&group->arena, group->stacks.stacks.count, sizeof(*weights));
    if (!weights)
        return arena_error(&group->arena);
    vector_each (draft, &group->drafts) {
        draft->noise = threshold;
        draft->slot =
            (uint32_t)group->filter.first_part ? build->slot : 0; /* slot 0 has any time */
        draft->most_picks =
            sizing_picks(&build->sizing, &block->outline, subjects, cells_events(&draft->cells));
        draft_weigh_stacks(draft, weights);
    }
    struct error *err =
        name_order_init(&order, build->session, &group->arena, &group->stacks, weights);
    for (size_t i = 0; !err && i < group->drafts.count; i++)
        err = draft_pack(&group->drafts.items[i], &order, build->arena, block);
    return err;
}

struct slot_plan {
    const struct build *build;
    struct source_filter filter;
    uint64_t first_day; /* of the dictionary; a sibling may have arrived before midnight */
    uint64_t most_events;
    size_t subjects;
    slot_series_vector series;
    uint64_t events; /* of the cells so far */
};

static struct error *add_group(struct slot_plan *plan, size_t first, size_t end,
                               struct packed_block *block)
{
    struct session *session = plan->build->session;
    SCOPED(group_deinit)
    struct group group = {plan->build, session->source, plan->series.items + first, plan->filter,
                          .arena = session_arena(session)};
    struct fleet_connection *fleet = fleet_of(session->source);
    scope_reset(&fleet->scope, group.arena.budget);
    fleet->scope.first_day = plan->first_day;
    for (size_t i = 0; i < end - first; i++) {
        if (!scope_add_service(&fleet->scope, group.series[i].service_name))
            return arena_error(&fleet->scope.arena);
        if (numbering_add(&group.arena, &group.series_numbers, group.series[i].id) == ID_ABSENT ||
            !vector_push(&group.arena, &group.filter.series,
                         (struct source_choice){.series = group.series[i].id}))
            return arena_error(&group.arena);
    }
    struct error *err = read_cells(&group);
    double threshold = choose_threshold(&group, plan->most_events);
    if (err || (err = read_picks(&group, threshold)) || (err = read_stacks(&group)))
        return err;
    vector_each (draft, &group.drafts)
        plan->events += cells_events(&draft->cells);
    block->outline.arrival = MAX(block->outline.arrival, group.arrival);
    return pack(&group, threshold, plan->subjects, block);
}

/* As many subjects from `first` on as fit, and at least one. */
static size_t end_of_group(const struct slot_plan *plan, size_t first)
{
    const struct slot_series *series = plan->series.items;
    size_t end = first;
    uint64_t events = 0;
    for (size_t i = first; i < plan->series.count; i++) {
        if ((events += series[i].events) > plan->most_events && end > first)
            break;
        if (i + 1 == plan->series.count || series[i + 1].subject != series[i].subject)
            end = i + 1;
    }
    return end;
}

static struct error *add_groups(struct slot_plan *plan, struct packed_block *block)
{
    *block = (struct packed_block){
        .outline = {.level = LEVEL_CHUNK, .earliest = INT64_MAX, .latest = INT64_MIN}};
    plan->subjects = plan->events = 0;
    vector_each (series, &plan->series) {
        block->outline.events += series->events;
        plan->subjects += series == plan->series.items || series->subject != series[-1].subject;
    }
    struct error *err = NULL;
    for (size_t first = 0, end; !err && first < plan->series.count; first = end)
        err = add_group(plan, first, end = end_of_group(plan, first), block);
    block->outline.events = plan->events;
    return err;
}

struct error *build_from_slot(const struct build *build, const struct period *slot,
                              struct packed_block *block)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(build->session);
    uint64_t part = fleet_part(slot->day, slot->first_slot);
    struct slot_plan plan = {
        .build = build,
        .filter = {.from = INT64_MIN, .to = INT64_MAX, .first_part = part, .end_part = part + 1},
        .first_day = slot->day - (slot->day != 0),
        .most_events = MIN(build->sizing.memory / MEMORY_PER_EVENT + 1, MOST_EVENTS_AT_ONCE)};
    fleet_of(build->session->source)->scope.first_day = plan.first_day;
    struct error *err = list_series(build->session, &arena, &plan.filter, &plan.series);
    if (err)
        return err;
    /* Very deep stacks take more than was allowed for. */
    while ((err = add_groups(&plan, block)) && err->code == ERROR_TOO_LARGE &&
           (plan.most_events /= 4) >= LEAST_EVENTS_AT_ONCE)
        error_destroy(err);
    return err;
}
