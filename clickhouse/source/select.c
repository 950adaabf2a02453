/* Turns a filter into SQL. Only numbers and escaped ids are written into it; lists travel as
 * external tables. */
#include "clickhouse/source/connection.h"

#include <inttypes.h>

/* ClickHouse 18.16 does not read a column that only a lambda or USING mentions. */
#define KEEP_COLUMN(name) " AND " name " = " name

#define CHOICE_COLUMNS "series UInt64, choice_weight Int64, choice_group UInt32"

#define MOST_INDEXED_BYTES 256

static bool has_time_bound(const struct source_filter *filter)
{
    return filter->from != INT64_MIN || filter->to != INT64_MAX;
}

/* Those that have the filter's times and parts. The engine asks for parts of one day, or else for
 * all from the start of one. */
static struct slot_range slots_of_filter(const struct source_filter *filter)
{
    struct slot_range slots = slots_of(filter->from, filter->to);
    if (!filter->end_part)
        return slots;
    return (struct slot_range){MAX(slots.first, (uint32_t)filter->first_part),
                               MIN(slots.last, (uint32_t)(filter->end_part - 1))};
}

static void append_slots(struct buffer *sql, const struct source_filter *filter)
{
    struct slot_range slots = slots_of_filter(filter);
    buffer_printf(sql, "(%sslot BETWEEN %" PRIu64 " AND %" PRIu64 ")",
                  (uint32_t)filter->first_part ? "" : "slot = 0 OR ", slots.first, slots.last);
}

/* A condition on `day` would apply before FINAL, and so let a copy from another day count. */
static void append_days(struct buffer *sql, const struct source_filter *filter)
{
    int64_t start = (int64_t)(filter->first_part >> 32) * DAY;
    if (start)
        buffer_printf(sql, " AND arrival >= %" PRId64, start);
    if (filter->end_part)
        buffer_printf(sql, " AND arrival < %" PRId64, start + DAY);
}

/* Requires a time in [from, to), where `earliest` and `latest` bound it. */
static void append_range(struct buffer *sql, const struct source_filter *filter,
                         const char *earliest, const char *latest)
{
    if (filter->from != INT64_MIN)
        buffer_printf(sql, " AND %s >= toInt64(%" PRId64 ")", latest, filter->from);
    if (filter->to != INT64_MAX)
        buffer_printf(sql, " AND %s < toInt64(%" PRId64 ")", earliest, filter->to);
}

static void append_chosen(struct statement *statement, const struct source_filter *filter)
{
    u64_vector ids = {0};
    vector_each (choice, &filter->series)
        statement->sql.failed |= !vector_push(statement->sql.arena, &ids, choice->series);
    statement_append_ids(statement, "chosen", ids.items, ids.count);
}

/* A node marks the redundant siblings among those that it sees. This finds those that went to
 * different nodes, or came after the first was shipped, as rows of a `sibling` and the best rank.
 * There are usually none. */
static struct error *find_split_siblings(struct source_connection *connection, struct arena *arena,
                                         const struct source_filter *filter,
                                         struct row_reader *rows)
{
    struct fleet_connection *fleet = fleet_of(connection);
    if (fleet->uncontested_since != fleet->scope.first_day)
        numbering_clear(&fleet->uncontested);
    fleet->uncontested_since = fleet->scope.first_day;
    bool are_uncontested = true;
    vector_each (choice, &filter->series)
        are_uncontested &= numbering_find(&fleet->uncontested, choice->series) != ID_ABSENT;
    if (are_uncontested)
        return NULL;
    struct statement families = statement_in(arena);
    buffer_append_string(&families.sql,
                         "SELECT arrayJoin(groupUniqArray(id)) FROM _series WHERE family != 0");
    scope_append_days(&fleet->scope, &families.sql);
    buffer_append_string(&families.sql,
                         " AND family GLOBAL IN (SELECT family FROM _series WHERE id IN ");
    append_chosen(&families, filter);
    scope_append_days(&fleet->scope, &families.sql);
    buffer_append_string(&families.sql,
                         ") GROUP BY family HAVING min(sibling_rank) < max(sibling_rank)");
    struct error *err = clickhouse_select(client_of(connection), &families, rows);
    for (size_t i = 0; !err && !rows->rest.size && i < filter->series.count; i++)
        if (numbering_add(&fleet->summaries.arena, &fleet->uncontested,
                          filter->series.items[i].series) == ID_ABSENT)
            return arena_error(&fleet->summaries.arena);
    if (err || !rows->rest.size)
        return err;

    struct statement siblings = statement_in(arena);
    buffer_append_text(statement_table(&siblings, "contested", "id UInt64"), rows->rest);
    buffer_append_string(&siblings.sql, "SELECT sibling, max(sibling_rank) FROM _profiles WHERE ");
    append_slots(&siblings.sql, filter);
    buffer_append_string(&siblings.sql,
                         " AND series IN contested AND NOT known_shadowed"
                         " GROUP BY sibling HAVING min(sibling_rank) < max(sibling_rank)");
    return clickhouse_select(client_of(connection), &siblings, rows);
}

struct error *fleet_select_init(struct fleet_select *select, struct source_connection *connection,
                                struct arena *arena, const struct source_filter *filter)
{
    *select = (struct fleet_select){statement_in(arena), filter, &fleet_of(connection)->scope,
                                    .redundant = "known_shadowed"};
    struct row_reader rows = {0};
    struct error *err = find_split_siblings(connection, arena, filter, &rows);
    if (err || !rows.rest.size)
        return err;

    select->redundant =
        "(known_shadowed OR (sibling IN split AND (sibling, sibling_rank) NOT IN winners))";
    buffer_append_text(statement_table(&select->statement, "winners", "id UInt64, best UInt8"),
                       rows.rest);
    struct buffer *split = statement_table(&select->statement, "split", "id UInt64");
    while (rows.rest.size) {
        put_u64(split, get_u64(&rows));
        get_number(&rows, 1);
    }
    return row_reader_error(&rows);
}

static void append_columns(struct buffer *sql, unsigned columns)
{
    static const char *const names[] = {
        "event_stack",
        "event_set",
        "event_link",
        "event_value",
        "event_offset",
        "event_flags AS flags",
        ("arrayEnumerate(event_flags) AS event_number,"
         " arrayCumSum(arrayMap(x -> bitAnd(x, 1), event_flags)) AS sample_number"),
        "if(empty(event_sent), event_value, event_sent) AS sent_value"};
    const char *separator = columns & COLUMN_EMPTY ? " LEFT ARRAY JOIN " : " ARRAY JOIN ";
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (columns >> i & 1) {
            buffer_printf(sql, "%s%s", separator, names[i]);
            separator = ", ";
        }
    }
}

static void put_choice(struct buffer *rows, const struct source_choice *series, uint32_t group)
{
    put_u64(rows, series->series);
    put_u64(rows, (uint64_t)series->weight);
    put_number(rows, group, 4);
}

static void put_pairs(struct buffer *rows, const struct source_filter *filter)
{
    struct map series = {0}, groups = {0};
    for (uint32_t i = 0; i < filter->series.count; i++)
        rows->failed |=
            !map_put(rows->arena, &series, map_key(filter->series.items[i].series, 0), i);
    vector_each (pair, filter->pairs)
        rows->failed |=
            !map_put(rows->arena, &groups, map_key(pair->series, pair->set), pair->group);
    vector_each (pair, filter->found_pairs) {
        uint64_t alias = set_aliases_resolve(filter->aliases, pair->set);
        uint32_t index = map_get(&series, map_key(pair->series, 0));
        uint32_t group = map_get(&groups, map_key(pair->series, alias));
        if (index == MAP_ABSENT || group == MAP_ABSENT)
            continue;
        put_choice(rows, &filter->series.items[index], group);
        put_u64(rows, pair->set);
    }
}

static void join_series(struct statement *statement, const struct source_filter *filter)
{
    struct buffer *rows = statement_table(statement, "choices", CHOICE_COLUMNS);
    vector_each (series, &filter->series)
        put_choice(rows, series, series->group);
    buffer_append_string(&statement->sql,
                         " ALL INNER JOIN (SELECT * FROM choices) AS choice USING (series)");
}

static void join_pairs(struct statement *statement, const struct source_filter *filter)
{
    struct buffer *rows =
        statement_table(statement, "choices", CHOICE_COLUMNS ", event_set UInt64");
    if (filter->pairs->count)
        put_pairs(rows, filter);
    /* A pair that was found twice would count twice. */
    buffer_append_string(
        &statement->sql,
        " ALL INNER JOIN (SELECT DISTINCT * FROM choices) AS choice USING (series, event_set)");
}

static void require_one_of(struct statement *statement, const char *expression, const char *name,
                           const text_vector *ids)
{
    if (!ids->count)
        return;
    struct buffer *rows = statement_table(statement, name, "id String");
    vector_each (id, ids)
        put_text(rows, *id);
    buffer_printf(&statement->sql, " AND %s IN %s", expression, name);
}

/* The form that ClickHouse's index of links serves, and that it tests before it unfolds a row. */
static void require_link(struct buffer *sql, const char *column, const text_vector *ids)
{
    size_t bytes = 0;
    vector_each (id, ids)
        bytes += id->size;
    if (!ids->count || bytes > MOST_INDEXED_BYTES)
        return;
    vector_each (id, ids) {
        buffer_printf(sql, "%s has(%s, '", id == ids->items ? " AND (" : " OR", column);
        sql_append_bytes(sql, *id);
        buffer_append_string(sql, "')");
    }
    buffer_append_string(sql, ")");
}

/* The event columns that the filter needs, apart from the time. */
static unsigned columns_to_filter(const struct source_filter *filter)
{
    return (filter->stacks ? COLUMN_STACK : 0) | (filter->pairs ? COLUMN_SET : 0) |
           (filter->trace_ids.count || filter->span_ids.count ? COLUMN_LINK : 0) |
           (filter->timed_only ? COLUMN_FLAGS : 0);
}

/* FINAL counts once a profile that was sent twice, also before ClickHouse has merged the copies. */
static void append_from(struct fleet_select *select, unsigned columns, bool grouped)
{
    const struct source_filter *filter = select->filter;
    struct statement *statement = &select->statement;
    struct buffer *sql = &statement->sql;
    buffer_append_string(sql, " FROM _profiles AS profile FINAL");
    append_columns(sql, columns);
    if (filter->pairs)
        join_pairs(statement, filter);
    else if (grouped)
        join_series(statement, filter);

    buffer_append_string(sql, " WHERE NOT moved AND ");
    append_slots(sql, filter);
    append_days(sql, filter);
    append_range(sql, filter, "earliest", "latest");
    if (!select->any_series) {
        buffer_append_string(sql, " AND series IN ");
        append_chosen(statement, filter);
    }
    if (filter->pairs)
        buffer_append_string(sql, KEEP_COLUMN("event_set"));
    if (filter->snapshots) {
        struct buffer *rows = statement_table(statement, "snapshots", "id UInt64, taken Int64");
        vector_each (snapshot, filter->snapshots) {
            put_u64(rows, snapshot->series);
            put_u64(rows, (uint64_t)snapshot->time);
        }
        buffer_append_string(sql, " AND (series, time) IN snapshots");
    }
    if (filter->skip_redundant)
        buffer_printf(sql, " AND NOT %s", select->redundant);
    require_link(sql, "trace_ids", &filter->trace_ids);
    require_link(sql, "span_ids", &filter->span_ids);
    require_one_of(statement, PROFILE_ID, "wanted_profiles", &filter->profile_ids);
}

void fleet_select_events(struct fleet_select *select, unsigned columns, bool grouped)
{
    const struct source_filter *filter = select->filter;
    struct statement *statement = &select->statement;
    append_from(select,
                columns | columns_to_filter(filter) | (has_time_bound(filter) ? COLUMN_OFFSET : 0),
                grouped);
    if (columns & COLUMN_STACK && select->scope)
        scope_add_slots(select->scope, slots_of_filter(filter));
    append_range(&statement->sql, filter, "time + event_offset", "time + event_offset");
    require_one_of(statement, "trace_ids[event_link]", "wanted_traces", &filter->trace_ids);
    require_one_of(statement, "span_ids[event_link]", "wanted_spans", &filter->span_ids);
    if (filter->timed_only)
        buffer_printf(&statement->sql, " AND bitAnd(flags, %d) != 0", EVENT_HAS_TIME);
    if (filter->stacks) {
        u64_vector ids = {0};
        statement->sql.failed |= !id_set_list(statement->sql.arena, filter->stacks, &ids);
        statement_ids(statement, "wanted_stacks", ids.items, ids.count);
        buffer_append_string(&statement->sql, " AND " STACK_KEY " IN wanted_stacks");
    }
}

void fleet_select_candidates(struct fleet_select *select)
{
    append_from(select, 0, false);
}

void fleet_select_profiles(struct fleet_select *select)
{
    const struct source_filter *filter = select->filter;
    if (columns_to_filter(filter)) {
        fleet_select_events(select, 0, false);
        return;
    }
    append_from(select, 0, false);
    if (!has_time_bound(filter))
        return;
    struct buffer *sql = &select->statement.sql;
    buffer_append_string(sql, KEEP_COLUMN("time") " AND (sample_count = 0 OR arrayExists(x -> 1");
    append_range(sql, filter, "time + x", "time + x");
    buffer_append_string(sql, ", event_offset))");
}

struct error *fleet_select_run(struct fleet_select *select, struct source_connection *connection,
                               struct row_reader *rows)
{
    const struct source_filter *filter = select->filter;
    *rows = (struct row_reader){0};
    if ((!select->any_series && !filter->series.count) ||
        (filter->pairs && !filter->pairs->count) ||
        (filter->snapshots && !filter->snapshots->count) ||
        (filter->stacks && !filter->stacks->count))
        return NULL;
    return clickhouse_select(client_of(connection), &select->statement, rows);
}
