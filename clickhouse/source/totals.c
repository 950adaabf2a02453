#include "clickhouse/source/totals.h"

#include "clickhouse/source/connection.h"
#include "clickhouse/tables/changes.h"

#include <inttypes.h>

/* More samples than this are left to ClickHouse, which sums them faster than it lists them. */
#define MOST_SAMPLES 10000000
/* Of the budget, for all slots. */
#define MEMORY_SHARE 16
#define MEMORY_PER_ROW 256
/* This bounds how long the rows of a replica that was behind are missed. */
#define KEEP_FOR (2 * MINUTE)

static void forget(struct slot_totals *slot)
{
    arena_deinit(&slot->arena);
    *slot = (struct slot_totals){0};
}

void totals_cache_clear(struct totals_cache *cache)
{
    for (size_t i = 0; i < MAX_CACHED_SLOTS; i++)
        forget(&cache->slots[i]);
}

static struct error *read_rows(struct slot_totals *slot, struct row_reader rows, size_t most)
{
    for (uint64_t last = 0; rows.rest.size && !(slot->is_too_large = !most--);) {
        struct profile_totals profile = {.span = {.series = get_u64(&rows), .profiles = 1},
                                         .first_second = (uint32_t)slot->seconds.count};
        struct source_span *span = &profile.span;
        span->start = get_i64(&rows);
        span->end = saturating_add(span->start, get_i64(&rows));
        uint64_t token = get_u64(&rows);
        struct second_total second = {.time = saturating_multiply(get_i64(&rows), SECOND)};
        second.value = fleet_get_sum(&rows);
        second.events = get_i64(&rows);
        span->duration = get_i64(&rows);
        span->earliest = get_i64(&rows);
        span->latest = get_i64(&rows);
        span->timestamps = get_number(&rows, 1);
        span->redundant = get_number(&rows, 1);
        profile.day = get_u64(&rows) / DAY;
        profile.sequence = get_u64(&rows);
        profile.sibling = get_u64(&rows);
        profile.rank = get_number(&rows, 1);
        slot->ranks |= profile.sibling && !span->redundant ? 1U << profile.rank % 32 : 0;
        if ((!slot->profiles.count || token != last) &&
            !vector_push(&slot->arena, &slot->profiles, profile))
            return arena_error(&slot->arena);
        last = token;
        if (second.events && !vector_push(&slot->arena, &slot->seconds, second))
            return arena_error(&slot->arena);
        vector_last(&slot->profiles)->seconds += second.events != 0;
    }
    return row_reader_error(&rows);
}

static struct error *read_slot(struct fleet_connection *fleet, struct slot_totals *slot,
                               size_t most)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = slot->arena.budget};
    const struct source_filter filter = {.from = INT64_MIN, .to = INT64_MAX};
    struct fleet_select select = {statement_in(&arena), &filter, .any_series = true};
    struct buffer *sql = &select.statement.sql;
    buffer_append_string(sql, "SELECT series, time, " PROFILE_DURATION " AS lasts, token, ");
    fleet_append_bucket(sql, "time + event_offset", 0, SECOND);
    buffer_append_string(sql, " AS bucket, sum(event_value), sum(toFloat64(event_value)),"
                              " countIf(event_number > 0), any(lasts - " TIME_BEFORE_PREVIOUS "),"
                              " any(earliest), any(latest), any(timestamps), any(known_shadowed),"
                              " any(arrival), any(sequence), any(sibling), any(sibling_rank)");
    fleet_select_events(&select, COLUMN_VALUE | COLUMN_OFFSET | COLUMN_NUMBERS | COLUMN_EMPTY,
                        false);
    buffer_printf(sql, " AND slot = %" PRIu64, slot->slot);
    if (slot->services) {
        buffer_append_string(sql, " AND series GLOBAL IN (SELECT id FROM _series WHERE 1");
        scope_append_services(&fleet->scope, &select.statement);
        buffer_append_string(sql, ")");
    }
    buffer_printf(sql,
                  " GROUP BY series, time, lasts, token, bucket"
                  " ORDER BY series, time, lasts, token, bucket LIMIT %zu",
                  most + 1);
    struct row_reader rows;
    struct error *err = fleet_select_run(&select, &fleet->base, &rows);
    return err ? err : read_rows(slot, rows, most);
}

struct wanted_slots {
    struct {
        uint64_t slot, signature;
    } items[MAX_CACHED_SLOTS];
    size_t count;
};

/* False if they are too many, or too large. */
static bool list_slots(const struct period_tree *tree, const struct source_filter *filter,
                       struct wanted_slots *wanted)
{
    uint64_t samples = 0;
    vector_each (period, &tree->periods) {
        uint64_t part = fleet_part(period->day, period->first_slot);
        if (period->level != LEVEL_CHUNK || period->is_history ||
            !period_overlaps(period, filter->from, filter->to) || part < filter->first_part ||
            (filter->end_part && part >= filter->end_part))
            continue;
        size_t i = 0;
        while (i < wanted->count && wanted->items[i].slot != period->first_slot)
            i++;
        if (i == MAX_CACHED_SLOTS || (samples += period->samples) > MOST_SAMPLES)
            return false;
        wanted->count = MAX(wanted->count, i + 1);
        wanted->items[i].slot = period->first_slot;
        wanted->items[i].signature = period->slot_sum;
    }
    return true;
}

static bool is_taken(const struct totals *totals, const struct slot_totals *slot)
{
    for (size_t i = 0; i < totals->count; i++)
        if (totals->slots[i] == slot)
            return true;
    return false;
}

/* Forgets the oldest of the others until an entry is free, and these bytes are. NULL if it cannot.
 */
static struct slot_totals *make_room(struct totals_cache *cache, const struct totals *totals,
                                     size_t most_bytes)
{
    for (;;) {
        struct slot_totals *oldest = NULL, *unused = NULL;
        size_t bytes = 0;
        for (struct slot_totals *slot = cache->slots; slot < cache->slots + MAX_CACHED_SLOTS;
             slot++) {
            bytes += slot->arena.size;
            if (!slot->read_at)
                unused = slot;
            else if (!is_taken(totals, slot) && (!oldest || slot->read_at < oldest->read_at))
                oldest = slot;
        }
        if ((unused && bytes <= most_bytes) || !oldest)
            return bytes <= most_bytes ? unused : NULL;
        forget(oldest);
    }
}

static const struct slot_totals *find_cached(struct totals_cache *cache, uint64_t number,
                                             uint64_t signature, uint64_t services)
{
    const struct slot_totals *found = NULL;
    int64_t now = clock_monotonic();
    for (struct slot_totals *slot = cache->slots; slot < cache->slots + MAX_CACHED_SLOTS; slot++) {
        if (!slot->read_at || slot->slot != number)
            continue;
        if ((slot->signature != signature && !slot->is_too_large) || now - slot->read_at > KEEP_FOR)
            forget(slot);
        else if (slot->services == services || (!slot->services && !slot->is_too_large))
            found = slot;
    }
    return found;
}

static bool is_whole_second(int64_t time)
{
    return time % SECOND == 0 || time == INT64_MIN || time == INT64_MAX;
}

struct error *totals_find(struct source_connection *connection, const struct source_filter *filter,
                          struct totals *totals)
{
    struct fleet_connection *fleet = fleet_of(connection);
    struct budget *budget = connection->arena->budget;
    struct wanted_slots wanted = {0};
    struct error *err;
    *totals = (struct totals){0};

    if (filter->pairs || filter->stacks || filter->snapshots || filter->timed_only ||
        filter->trace_ids.count || filter->span_ids.count || filter->profile_ids.count ||
        !is_whole_second(filter->from) || !is_whole_second(filter->to))
        return NULL;
    if ((err = fleet_summaries_cover(&fleet->summaries, filter->from, filter->to)) ||
        !list_slots(&fleet->summaries.tree, filter, &wanted))
        return err;

    size_t room = MIN(budget_capacity(budget), GIB) / MEMORY_SHARE;
    uint64_t services = scope_hash_services(&fleet->scope);
    bool has_checked = false, is_erasing = false;
    for (size_t i = 0; i < wanted.count; i++) {
        uint64_t number = wanted.items[i].slot, signature = wanted.items[i].signature;
        const struct slot_totals *found = find_cached(&fleet->totals, number, signature, services);
        if (!found && filter->with_stand_ins)
            return NULL; /* a slice of a diff or of findings has a time of its own */
        if (!found) {
            if (!has_checked)
                err = fleet_is_erasing(&fleet->client, TABLE_OF_PROFILES, &is_erasing);
            has_checked = true;
            struct slot_totals *slot = make_room(&fleet->totals, totals, room);
            if (err || is_erasing || !slot)
                return err;
            *slot = (struct slot_totals){number, services, signature, clock_monotonic(),
                                         .arena.budget = budget};
            if ((err = read_slot(fleet, slot, room / MEMORY_PER_ROW))) {
                forget(slot);
                return err;
            }
            found = slot;
        }
        if (found->is_too_large)
            return NULL;
        totals->slots[totals->count++] = found;
    }
    totals->can_answer = true;
    return NULL;
}
