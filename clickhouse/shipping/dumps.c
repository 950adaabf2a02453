#include "clickhouse/shipping/dumps.h"

#include "clickhouse/tables/changes.h"
#include "model/time/increase.h"

#include <inttypes.h>

#define PAIRS_A_REQUEST 32

struct fleet_dump fleet_dump_of(const struct profile_row *row, uint64_t stream)
{
    struct fleet_dump dump = {.day = row->day,
                              .stream = stream,
                              .taken = saturating_add(row->time, saturate(row->duration)),
                              .total = row->sent.count ? 0 : row->total,
                              .key = {row->slot, row->series, row->token},
                              .previous = row->previous};
    for (size_t i = 0; i < row->sent.count; i++)
        dump.total = saturating_add(dump.total, (int64_t)array_column_at(row->sent, i));
    return dump;
}

static void put_dump(struct buffer *rows, const struct fleet_dump *dump)
{
    put_number(rows, dump->day, 2);
    put_u64(rows, fleet_dump_version(dump->previous));
    put_u64(rows, dump->stream);
    put_u64(rows, (uint64_t)dump->taken);
    put_u64(rows, dump->key.token);
    put_u64(rows, (uint64_t)dump->total);
    put_number(rows, dump->key.slot, 4);
    put_u64(rows, dump->key.series);
    put_u64(rows, (uint64_t)dump->previous);
}

/* Runs a statement for the columns day, stream, taken, token, total, slot, series and previous. */
static struct error *select_dumps(struct clickhouse *client, struct statement *statement,
                                  fleet_dump_vector *dumps)
{
    struct row_reader rows;
    struct error *err = clickhouse_select(client, statement, &rows);
    while (rows.rest.size) {
        struct fleet_dump dump = {.day = get_number(&rows, 2)};
        dump.stream = get_u64(&rows);
        dump.taken = get_i64(&rows);
        dump.key.token = get_u64(&rows);
        dump.total = get_i64(&rows);
        dump.key.slot = get_number(&rows, 4);
        dump.key.series = get_u64(&rows);
        dump.previous = get_i64(&rows);
        if (!vector_push(statement->sql.arena, dumps, dump))
            return arena_error(statement->sql.arena);
    }
    return err ? err : row_reader_error(&rows);
}

static int compare_dumps(const void *first, const void *second)
{
    const struct fleet_dump *a = first, *b = second;
    const int64_t ours[] = {(int64_t)a->stream, a->taken, a->total, a->previous,
                            (int64_t)a->key.token};
    const int64_t theirs[] = {(int64_t)b->stream, b->taken, b->total, b->previous,
                              (int64_t)b->key.token};
    for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
        if (ours[i] != theirs[i])
            return ours[i] < theirs[i] ? -1 : 1;
    return 0;
}

/* False on failure. */
static bool list_counters(struct arena *arena, const struct profile_row *row, bool shares_start,
                          counter_vector *counters)
{
    if (!vector_reserve(arena, counters, row->values.count))
        return false;
    for (size_t i = 0; i < row->values.count; i++) {
        int64_t offset = shares_start ? (int64_t)array_column_at(row->offsets, i) : 0;
        counters->items[counters->count++] = (struct counter){
            counter_key(array_column_at(row->stacks, i), array_column_at(row->sets, i), offset),
            (int64_t)array_column_at(row->sent.count ? row->sent : row->values, i)};
    }
    return true;
}

/* Appends `row` with its increase over `base`. */
static struct error *put_increase(struct buffer *rows, const struct profile_row *base,
                                  struct profile_row row, int64_t previous, bool shares_start)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    counter_vector before = {0}, after = {0};
    int64_t *increases = arena_array(&arena, row.values.count, sizeof(*increases));
    if (!increases || !list_counters(&arena, base, shares_start, &before) ||
        !list_counters(&arena, &row, shares_start, &after))
        return arena_error(&arena);
    bool grew;
    struct error *err = find_increases(&before, &after, increases, &grew);
    if (err)
        return err;

    row.sent = !grew ? (struct array_column){0} : row.sent.count ? row.sent : row.values;
    row.values.bytes.data = (const char *)increases;
    __int128 total = 0;
    for (size_t i = 0; i < row.values.count; i++)
        total += increases[i];
    row.total = saturate(total);
    row.previous = previous;
    row.version = fleet_dump_version(previous);
    profile_row_put(rows, &row);
    return NULL;
}

static const struct profile_row *find_row(const profile_row_vector *rows, struct profile_key key)
{
    vector_each (row, rows)
        if (row->token == key.token && row->series == key.series)
            return row;
    return NULL;
}

/* Compares each of `later` with the dump that precedes it in memory. */
static struct error *rewrite(struct clickhouse *client, const struct fleet_dump *const *later,
                             size_t count, bool shares_start)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct profile_key keys[2 * PAIRS_A_REQUEST];
    for (size_t i = 0; i < count; i++) {
        keys[2 * i] = later[i][-1].key;
        keys[2 * i + 1] = later[i]->key;
    }
    profile_row_vector rows = {0};
    slot_change_vector changes = {0};
    struct buffer profiles = {.arena = &arena}, dumps = {.arena = &arena};
    struct error *err = profile_rows_fetch(client, &arena, keys, 2 * count, &rows);
    for (size_t i = 0; i < count && !err; i++) {
        const struct profile_row *base = find_row(&rows, keys[2 * i]);
        const struct profile_row *row = find_row(&rows, keys[2 * i + 1]);
        struct fleet_dump dump = *later[i];
        dump.previous = later[i][-1].taken;
        if (!base || !row)
            continue; /* its day has been dropped */
        err = put_increase(&profiles, base, *row, dump.previous, shares_start);
        profiles.failed |=
            !slot_changes_add(&arena, &changes, (struct slot_change){row->day, row->slot, 0});
        if (!shares_start)
            put_dump(&dumps, &dump);
    }
    if (err || (err = clickhouse_insert(client, fleet_table_name(TABLE_OF_PROFILES), &profiles)) ||
        (err = fleet_note_changes(client, &changes)))
        return err;
    return clickhouse_insert(client, fleet_table_name(TABLE_OF_DUMPS), &dumps);
}

/* `dumps` leave out none between the first and the last of each stream. */
static struct error *settle(struct clickhouse *client, fleet_dump_vector *dumps, bool shares_start)
{
    const struct fleet_dump *later[PAIRS_A_REQUEST];
    size_t count = 0;
    struct error *err = NULL;
    vector_sort(dumps, compare_dumps);
    for (size_t i = 1; i < dumps->count && !err; i++) {
        const struct fleet_dump *dump = &dumps->items[i];
        if (dump->stream == dump[-1].stream && dump->previous < dump[-1].taken &&
            !(shares_start && dump->taken == dump[-1].taken))
            later[count++] = dump;
        if (count == PAIRS_A_REQUEST || (count && i + 1 == dumps->count)) {
            err = rewrite(client, later, count, shares_start);
            count = 0;
        }
    }
    return err;
}

/* Settles the streams whose first dump has a previous one, or those whose first has none. For the
 * former, which are most, ClickHouse need not read a stream's history. */
static struct error *settle_streams(struct clickhouse *client, const fleet_dump_vector *dumps,
                                    bool with_previous)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    struct buffer *streams = statement_table(&statement, "streams", "id UInt64");
    struct buffer *ranges =
        statement_table(&statement, "ranges", "stream UInt64, low Int64, high Int64");
    int64_t since = INT64_MAX;
    for (size_t first = 0, end = 0; first < dumps->count; first = end) {
        const struct fleet_dump *dump = &dumps->items[first];
        while (end < dumps->count && dumps->items[end].stream == dump->stream)
            end++;
        if (with_previous != (dump->previous != 0))
            continue;
        since = MIN(since, dump->previous);
        put_u64(streams, dump->stream);
        put_u64(ranges, dump->stream);
        put_u64(ranges, (uint64_t)dump->taken);
        put_u64(ranges, (uint64_t)dumps->items[end - 1].taken);
    }
    if (since == INT64_MAX)
        return NULL;

    /* Every dump in a stream's range, and the nearest on each side of it. */
    buffer_printf(
        &statement.sql,
        "SELECT day, stream, taken, token, total, slot, series, previous FROM ("
        "SELECT day, stream, taken, token, total, slot, series, previous,"
        " multiIf(taken < low, toUInt64(0), taken > high, toUInt64(1), token) AS place,"
        " if(taken < low, -1, 1) AS direction"
        " FROM _dumps AS dump ALL INNER JOIN (SELECT * FROM ranges) AS bounds USING (stream)"
        " WHERE stream IN streams AND taken >= %" PRId64 ")"
        " ORDER BY taken * direction, total * direction, previous DESC"
        " LIMIT 1 BY stream, place",
        since);
    fleet_dump_vector around = {0};
    struct error *err = select_dumps(client, &statement, &around);
    return err ? err : settle(client, &around, false);
}

struct error *fleet_settle_dumps(struct clickhouse *client, fleet_dump_vector *dumps)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer rows = {.arena = &arena};
    vector_sort(dumps, compare_dumps);
    vector_each (dump, dumps)
        put_dump(&rows, dump);
    struct error *err;
    if ((err = clickhouse_insert(client, fleet_table_name(TABLE_OF_DUMPS), &rows)) ||
        (err = settle_streams(client, dumps, true)))
        return err;
    return settle_streams(client, dumps, false);
}

struct error *fleet_settle_shared_starts(struct clickhouse *client, const u64_vector *series,
                                         const u64_vector *slots)
{
    if (!series->count)
        return NULL;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    statement_ids(&statement, "chosen", series->items, series->count);
    if (slots) {
        struct buffer *rows = statement_table(&statement, "slots", "id UInt32");
        put_number(rows, 0, 4); /* where a long dump lies, if its events have timestamps */
        vector_each (slot, slots)
            put_number(rows, *slot, 4);
    }
    buffer_printf(
        &statement.sql,
        "SELECT max(it.1), cityHash64(series, time), toInt64(time + max(it.2)), it.3 AS dump,"
        " toInt64(0), max(it.4), series, max(it.5) FROM (SELECT series, time,"
        " groupArray((day, toInt64(least(duration, 4000000000000000000)), token, slot, previous))"
        " AS dumps FROM _profiles WHERE %sseries IN chosen AND dated AND duration > 0"
        " AND revision != 'folded' AND NOT moved GROUP BY series, time"
        " HAVING min(duration) < max(duration)) ARRAY JOIN dumps AS it GROUP BY series, time, dump",
        slots ? "slot IN slots AND " : "");
    fleet_dump_vector dumps = {0};
    struct error *err = select_dumps(client, &statement, &dumps);
    return err ? err : settle(client, &dumps, true);
}
