#include "clickhouse/source/connection.h"

#include <inttypes.h>
#include <math.h>

#define SUMS_DRAINED_AT_ONCE 4096
#define SHARES_OF_A_SHARE 4
#define MAX_KEY_SHARES 4096

void fleet_append_bucket(struct buffer *sql, const char *time, int64_t origin, int64_t step)
{
    /* intDiv rounds toward zero. */
    buffer_printf(sql,
                  "toInt64(intDiv(%s - toInt64(%" PRId64 ") AS since, toInt64(%" PRId64 ") AS step)"
                  " - (modulo(since, step) < 0))",
                  time, origin, step);
}

static void write_sums(struct fleet_select *select, const struct source_grouping *grouping,
                       bool by_snapshot)
{
    struct buffer *sql = &select->statement.sql;
    buffer_append_string(sql, "SELECT ");
    if (grouping->by_stack)
        buffer_append_string(sql, STACK_KEY);
    else if (grouping->step)
        fleet_append_bucket(sql, "time + event_offset", grouping->origin, grouping->step);
    else
        buffer_append_string(sql, "toInt64(choice_group) * 0");
    buffer_append_string(sql, " AS sum_key, choice_group, ");

    /* Integers wrap there, so a second sum in floating point tells when to saturate. */
    if (grouping->quantity == SOURCE_VALUES)
        buffer_append_string(sql, "sum(event_value * choice_weight) AS exact,"
                                  " sum(toFloat64(event_value) * choice_weight) AS rough");
    else
        buffer_append_string(sql, "count(), toFloat64(0)");
    buffer_append_string(sql, by_snapshot ? ", series, time" : "");

    fleet_select_events(select,
                        COLUMN_VALUE | (grouping->by_stack ? COLUMN_STACK : 0) |
                            (grouping->step ? COLUMN_OFFSET : 0),
                        true);
    buffer_append_string(sql, " GROUP BY sum_key, choice_group");
    buffer_append_string(sql, by_snapshot ? ", series, time" : "");
}

/* ClickHouse 18.16 has one join to a SELECT, so each snapshot is summed first, and weighed then. */
static void write_weighted_sums(struct fleet_select *select, const struct source_grouping *grouping)
{
    struct statement *statement = &select->statement;
    struct buffer *rows =
        statement_table(statement, "weights", "series UInt64, time Int64, snapshot_weight Int64");
    vector_each (snapshot, select->filter->snapshots) {
        put_u64(rows, snapshot->series);
        put_u64(rows, (uint64_t)snapshot->time);
        put_u64(rows, (uint64_t)snapshot->weight);
    }
    buffer_append_string(&statement->sql,
                         "SELECT sum_key, choice_group, sum(exact * snapshot_weight),"
                         " sum(rough * snapshot_weight) FROM (");
    write_sums(select, grouping, true);
    buffer_append_string(
        &statement->sql,
        ") AS each ALL INNER JOIN (SELECT * FROM weights) AS weight USING (series, time)"
        " GROUP BY sum_key, choice_group");
}

int64_t fleet_get_sum(struct row_reader *rows)
{
    int64_t exact = get_i64(rows);
    double rough = get_double(rows);
    bool wrapped = fabs(rough) > 0x1p62 && fabs(rough - (double)exact) > 0x1p62;
    return !wrapped ? exact : rough > 0 ? INT64_MAX : INT64_MIN;
}

/* One in `count` of the keys: those that leave `remainder`. */
struct key_share {
    uint64_t count, remainder;
};

struct sum_request {
    struct source_connection *connection;
    const struct source_filter *filter;
    const struct source_grouping *grouping;
    sum_vector *sums;
};

static struct error *read_sums(const struct sum_request *request, struct row_reader *rows,
                               bool drains)
{
    const struct sum_drain *drain = request->grouping->drain;
    struct arena *arena = request->connection->arena;
    sum_vector *sums = request->sums;
    while (rows->rest.size) {
        struct source_sum sum = {.key = get_u64(rows)};
        sum.group = (uint32_t)get_number(rows, 4);
        sum.value = fleet_get_sum(rows);
        if (!vector_push(arena, sums, sum))
            return arena_error(arena);
        if (drains && (sums->count == SUMS_DRAINED_AT_ONCE || !rows->rest.size)) {
            struct error *err = drain->take(drain->context, sums);
            sums->count = 0;
            if (err)
                return err;
        }
    }
    return row_reader_error(rows);
}

/* With a drain, a reply that has no room is asked for again in several. */
static struct error *find_sums(const struct sum_request *request, struct key_share share)
{
    const struct source_grouping *grouping = request->grouping;
    const struct sum_drain *drain = grouping->drain;
    struct budget room = {.limit = drain ? drain->room : SIZE_MAX,
                          .parent = request->connection->arena->budget};
    SCOPED(arena_deinit) struct arena arena = {.budget = &room};
    struct fleet_select select;
    struct row_reader rows;
    struct error *err = fleet_select_init(&select, request->connection, &arena, request->filter);
    if (err)
        return err;
    if (request->filter->snapshots && grouping->quantity == SOURCE_VALUES)
        write_weighted_sums(&select, grouping);
    else
        write_sums(&select, grouping, false);
    if (share.count > 1)
        buffer_printf(&select.statement.sql, " HAVING sum_key %% %" PRIu64 " = %" PRIu64,
                      share.count, share.remainder);
    if (!(err = fleet_select_run(&select, request->connection, &rows)))
        return read_sums(request, &rows,
                         drain && (share.count > 1 || rows.rest.size > drain->room / 2));
    if (!drain || arena.failure != ARENA_BUDGET_TOO_SMALL || share.count >= MAX_KEY_SHARES)
        return err;

    error_destroy(err);
    arena_deinit(&arena);
    err = NULL;
    for (uint64_t i = 0; !err && i < SHARES_OF_A_SHARE; i++)
        err = find_sums(request, (struct key_share){share.count * SHARES_OF_A_SHARE,
                                                    share.remainder + i * share.count});
    return err;
}

/* Joins the profiles of a series that touch or overlap: a span begins at each profile that starts
 * after the one before it has ended. A dump that shares its start lasts only from the one before.
 */
static struct error *find_spans(struct source_connection *connection,
                                const struct source_filter *filter, span_vector *spans)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct fleet_select select;
    struct buffer *sql = &select.statement.sql;
    struct row_reader rows;
    struct error *err = fleet_select_init(&select, connection, &arena, filter);
    if (err)
        return err;
    buffer_printf(
        sql,
        "SELECT series, is_shadowed, max(it.6), count(), min(it.1), max(it.1 + it.2), sum(it.2 - "
        "it.7),"
        " min(it.4), max(it.5) FROM (SELECT series, is_shadowed, sorted, arrayCumSum(arrayMap("
        "(x, before) -> x.1 > before, sorted,"
        " arrayPopBack(arrayPushFront(arrayMap(y -> y.1 + y.2, sorted), toInt64(0))))) AS numbers"
        " FROM (SELECT series, toUInt8(%s) AS is_shadowed, arraySort(groupUniqArray((time,"
        " " PROFILE_DURATION ", token, earliest, latest, timestamps,"
        " " TIME_BEFORE_PREVIOUS "))) "
        "AS sorted",
        select.redundant);
    fleet_select_profiles(&select);
    buffer_append_string(
        sql, " GROUP BY series, is_shadowed)) ARRAY JOIN sorted AS it, numbers AS number"
             " GROUP BY series, is_shadowed, number");
    if ((err = fleet_select_run(&select, connection, &rows)))
        return err;
    while (rows.rest.size) {
        struct source_span span = {.series = get_u64(&rows)};
        span.redundant = get_number(&rows, 1);
        span.timestamps = get_number(&rows, 1);
        span.profiles = get_u64(&rows);
        span.start = get_i64(&rows);
        span.end = get_i64(&rows);
        span.duration = get_i64(&rows);
        span.earliest = get_i64(&rows);
        span.latest = get_i64(&rows);
        if (!vector_push(connection->arena, spans, span))
            return arena_error(connection->arena);
    }
    return row_reader_error(&rows);
}

struct error *fleet_sum(struct source_connection *connection, const struct source_filter *filter,
                        const struct source_grouping *grouping, sum_vector *sums,
                        span_vector *spans)
{
    struct source_filter whole = *filter;
    whole.pairs = NULL;
    whole.stacks = NULL;
    struct totals totals;
    struct error *err = totals_find(connection, &whole, &totals);
    bool has_sums =
        totals.can_answer && totals_have_sums(grouping) && !filter->pairs && !filter->stacks;
    if (!err && sums && !has_sums)
        err = find_sums(&(struct sum_request){connection, filter, grouping, sums},
                        (struct key_share){1, 0});
    if (err || !totals.can_answer)
        return err || !spans ? err : find_spans(connection, &whole, spans);
    return totals_sum(&totals, connection->arena, &whole, grouping, has_sums ? sums : NULL, spans);
}

struct error *fleet_sum_profiles(struct source_connection *connection,
                                 const struct source_filter *filter, bool by_span,
                                 struct error *(*visit)(void *, const struct source_profile_sum *),
                                 void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct fleet_select select;
    struct buffer *sql = &select.statement.sql;
    struct row_reader rows;
    struct error *err = fleet_select_init(&select, connection, &arena, filter);
    if (err)
        return err;
    buffer_printf(sql,
                  "SELECT series, any(" PROFILE_ID "), any(time), choice_group, %s,"
                  " sum(event_value), sum(toFloat64(event_value))",
                  by_span ? "trace_ids[event_link] AS trace, span_ids[event_link] AS span"
                          : "'', ''");
    fleet_select_events(&select, COLUMN_VALUE | (by_span ? COLUMN_LINK : 0), true);
    buffer_printf(sql, "%s GROUP BY series, token, choice_group%s",
                  by_span ? " AND span != ''" : "", by_span ? ", trace, span" : "");
    err = fleet_select_run(&select, connection, &rows);
    while (!err && rows.rest.size) {
        struct source_profile_sum sum = {.series = get_u64(&rows)};
        sum.profile_id = get_text(&rows);
        sum.time = get_i64(&rows);
        sum.group = (uint32_t)get_number(&rows, 4);
        sum.link.trace_id = get_text(&rows);
        sum.link.span_id = get_text(&rows);
        sum.value = fleet_get_sum(&rows);
        if (!(err = row_reader_error(&rows)))
            err = visit(context, &sum);
    }
    return err;
}
