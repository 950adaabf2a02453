#include "clickhouse/upkeep/history.h"

#include "clickhouse/source/connection.h"
#include "clickhouse/tables/changes.h"
#include "query/engine/session.h"

#include <inttypes.h>

/* A pass may miss a block that another node is writing meanwhile. */
#define MOST_ERASING_PASSES 4

static void add_slots(struct statement *statement, const period_list *slots)
{
    struct buffer *rows = statement_table(statement, "slots", "id UInt32");
    vector_each (slot, slots)
        put_number(rows, (*slot)->first_slot, 4);
}

struct error *fleet_audit(struct clickhouse *client, const period_list *slots, bool *are_right)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    slot_change_vector counts = {0}, wrong = {0};
    struct map places = {0};
    add_slots(&statement, slots);
    buffer_printf(&statement.sql,
                  "SELECT toUInt16(intDiv(arrival, %" PRId64 ")) AS arrived, slot,"
                  " sum(length(event_value)) FROM _profiles FINAL"
                  " WHERE slot IN slots AND NOT moved GROUP BY arrived, slot",
                  DAY);
    struct error *err = slots->count ? fleet_select_changes(client, &statement, &counts) : NULL;
    if (err)
        return err;
    for (uint32_t i = 0; i < counts.count; i++)
        if (!map_put(&arena, &places, map_key(counts.items[i].day, counts.items[i].slot), i))
            return arena_error(&arena);
    vector_each (slot, slots) {
        struct slot_change change = {(*slot)->day, (*slot)->first_slot, 0};
        uint32_t place = map_get(&places, map_key(change.day, change.slot));
        uint64_t events = place < counts.count ? counts.items[place].samples : 0;
        if (events != (*slot)->block.outline.events && !vector_push(&arena, &wrong, change))
            return arena_error(&arena);
    }
    *are_right = !wrong.count;
    return fleet_note_changes(client, &wrong);
}

/* A retry that arrived on a later day is hidden only while the first copy is there. */
static struct error *erase_later_copies(struct clickhouse *client, uint64_t day,
                                        const period_list *slots, bool *has_some)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    u64_vector tokens = {0};
    char condition[64];
    add_slots(&statement, slots);
    buffer_printf(&statement.sql,
                  "SELECT token FROM _profiles FINAL WHERE slot IN slots AND NOT moved"
                  " AND intDiv(arrival, %" PRId64 ") = %" PRIu64 " AND token GLOBAL IN"
                  " (SELECT token FROM _profiles WHERE slot IN slots AND day > toDate(%" PRIu64
                  "))",
                  DAY, day, day);
    struct error *err = clickhouse_select(client, &statement, &rows);
    while (rows.rest.size)
        if (!vector_push(&arena, &tokens, get_u64(&rows)))
            return arena_error(&arena);
    *has_some = tokens.count;
    snprintf(condition, sizeof(condition), "day > toDate(%" PRIu64 ") AND token", day);
    return err ? err : fleet_erase_rows(client, TABLE_OF_PROFILES, condition, &tokens);
}

struct error *fleet_make_history(struct clickhouse *client, uint64_t day, const period_list *slots)
{
    bool are_right = false, has_copies = false;
    struct error *err;
    if ((err = fleet_audit(client, slots, &are_right)) || !are_right ||
        (slots->count && (err = erase_later_copies(client, day, slots, &has_copies))) || has_copies)
        return err;
    return fleet_set(client, SETTING_HORIZON, (int64_t)day + 1);
}

/* The reader must see the summaries of all services. */
static struct error *erase_from_block(struct fleet_summaries *summaries, struct arena *arena,
                                      const struct erasure *erasure, struct fleet_block block,
                                      bool *is_changed)
{
    struct summary_reader reader = fleet_summary_reader(summaries);
    summary_vector all = {0};
    struct error *err =
        reader.methods->summaries_of_block(reader.store, arena, block.outline.id, &all);
    struct erased_summary *erased = arena_array(arena, all.count, sizeof(*erased));
    if (err || !erased)
        return err ? err : arena_error(arena);
    bool is_affected = false;
    for (size_t i = 0; !err && i < all.count; i++) {
        err = summary_erase(reader, erasure, &all.items[i], arena, &erased[i]);
        is_affected |= erased[i].is_changed;
    }
    if (err || !is_affected)
        return err;

    struct packed_block rest = {0};
    for (size_t i = 0; i < all.count; i++) {
        block.outline.events -= MIN(erased[i].events, block.outline.events);
        if (!erased[i].is_changed &&
            (err = fleet_summary_packed(summaries, arena, all.items[i].id, &erased[i].rest)))
            return err;
        if (!(erased[i].is_changed && erased[i].is_empty) &&
            !vector_push(arena, &rest.summaries, erased[i].rest))
            return arena_error(arena);
    }
    if (!rest.summaries.count)
        block.outline.earliest = INT64_MAX, block.outline.latest = INT64_MIN;
    *is_changed = true;
    err = fleet_random_id(&block.signature);
    return err ? err : fleet_store_block(summaries->client, block, &rest);
}

/* Only blocks without children are edited. The others then no longer count, and are merged anew. */
static struct error *erase_once(const struct query *query, const struct erasure *erasure,
                                int64_t arrived_by, bool *is_changed)
{
    SCOPED(session_end) struct session session;
    struct error *err = session_begin(&session, query);
    if (err || !session.source->summarized->state.has_history)
        return err;
    struct fleet_summaries *summaries = &fleet_of(session.source)->summaries;
    err = fleet_summaries_cover(summaries, erasure->from, erasure->to);
    for (size_t i = 0; !err && i < summaries->tree.periods.count; i++) {
        SCOPED(arena_deinit) struct arena arena = session_arena(&session);
        const struct period *period = &summaries->tree.periods.items[i];
        if (period->is_history && period->is_summarized && !period->children &&
            period->block.outline.arrival <= arrived_by &&
            period_overlaps(period, erasure->from, erasure->to) &&
            !(err = query_progress(query, "summaries", i)))
            err = erase_from_block(summaries, &arena, erasure, period->block, is_changed);
        fleet_summaries_forget(summaries);
    }
    return err;
}

struct error *fleet_erase_history(const struct query *query, const struct erasure *erasure,
                                  int64_t arrived_by)
{
    struct error *err = NULL;
    bool is_changed = erasure->series && erasure->series->count;
    for (int pass = 0; !err && is_changed && pass < MOST_ERASING_PASSES; pass++) {
        is_changed = false;
        err = erase_once(query, erasure, arrived_by, &is_changed);
    }
    return error_wrap(err, "stopped in history");
}
