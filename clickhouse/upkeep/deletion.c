#include "clickhouse/upkeep/deletion.h"

#include "base/units.h"
#include "clickhouse/tables/changes.h"
#include "clickhouse/upkeep/history.h"
#include "config/moment.h"

#include <inttypes.h>
#include <unistd.h>

#define LONGEST_WAIT (15 * SECOND)
#define WAIT_STEP (100 * MILLISECOND)

static const struct option_set recorded = {0, {DELETION_OPTIONS}};

static struct error *record(struct clickhouse *client, const struct removal *removal)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer row = {.arena = &arena}, names = row, texts = row;
    size_t count = 0;
    for (const enum option_id *id = recorded.ids; *id != OPTION_NONE; id++) {
        vector_each (value, options_all(removal->given, *id)) {
            int64_t time = 0;
            bool is_time = *id == OPTION_FROM || *id == OPTION_TO;
            struct error *err =
                is_time ? parse_moment(text_of(*value), removal->arrived_by, &time) : NULL;
            if (err)
                return err;
            struct formatted absolute = format_time(time);
            put_text(&names, text_of(option_table[*id].name));
            put_text(&texts, text_of(is_time ? absolute.text : *value));
            count++;
        }
    }
    uint64_t id;
    struct error *err = fleet_random_id(&id);
    if (err)
        return err;
    put_number(&row, (uint64_t)(removal->arrived_by / DAY), 2);
    put_u64(&row, (uint64_t)removal->arrived_by);
    put_u64(&row, id);
    put_count(&row, count);
    buffer_append(&row, names.data, names.size);
    put_count(&row, count);
    buffer_append(&row, texts.data, texts.size);
    row.failed |= names.failed || texts.failed;
    return clickhouse_insert(client, fleet_table_name(TABLE_OF_DELETIONS), &row);
}

static struct error *read_deletion(struct row_reader *rows, struct arena *arena,
                                   struct fleet_deletion *deletion)
{
    *deletion = (struct fleet_deletion){.id = get_u64(rows),
                                        .options = {.arena = arena, .accepted = &recorded}};
    deletion->time = get_i64(rows);
    struct error *err = NULL;
    for (size_t count = get_count(rows); count-- && !err;) {
        struct text name = get_text(rows), value = get_text(rows);
        const enum option_id *id = recorded.ids;
        while (*id != OPTION_NONE && !text_is(name, option_table[*id].name))
            id++;
        /* Without one of its options, it would select more. */
        err = *id != OPTION_NONE
                  ? options_add(&deletion->options, *id, value)
                  : error_new(ERROR_UNSUPPORTED,
                              "a deletion has the option %.*s; upgrade profstore", TEXT_ARGS(name));
    }
    return err ? err : row_reader_error(rows);
}

struct error *fleet_list_deletions(struct clickhouse *client, struct arena *arena,
                                   fleet_deletion_vector *deletions)
{
    struct statement statement = statement_in(arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql,
                         "SELECT id, version, arrayMap((a, b) -> (a, b), names, texts)"
                         " FROM _deletions ORDER BY version");
    struct error *err = clickhouse_select(client, &statement, &rows);
    while (!err && rows.rest.size) {
        struct fleet_deletion deletion;
        if (!(err = read_deletion(&rows, arena, &deletion)) &&
            !vector_push(arena, deletions, deletion))
            err = arena_error(arena);
    }
    return err;
}

/* A removal's rows of _profiles. */
struct erased_rows {
    struct clickhouse *client;
    int64_t arrived_by;
    struct arena arena;
    u64_vector tokens;
    slot_change_vector slots;
};

static void erased_rows_deinit(struct erased_rows *rows)
{
    arena_deinit(&rows->arena);
}

/* Appends the slots that still have some. */
static struct error *find_slots(const struct erased_rows *rows, struct arena *arena,
                                slot_change_vector *slots)
{
    struct statement statement = statement_in(arena);
    buffer_printf(&statement.sql,
                  "SELECT DISTINCT day, slot, toUInt64(0) FROM _profiles WHERE arrival <= %" PRId64
                  " AND token IN ",
                  rows->arrived_by);
    statement_append_ids(&statement, "erased", rows->tokens.items, rows->tokens.count);
    return fleet_select_changes(rows->client, &statement, slots);
}

static struct error *start_erasing(struct clickhouse *client, const struct removal *removal,
                                   struct erased_rows *rows)
{
    *rows = (struct erased_rows){client, removal->arrived_by,
                                 .arena.budget = removal->query->arena->budget};
    if (!id_set_list(&rows->arena, &removal->profiles, &rows->tokens))
        return arena_error(&rows->arena);
    char condition[64];
    snprintf(condition, sizeof(condition), "arrival <= %" PRId64 " AND token", rows->arrived_by);
    struct error *err;
    /* The first note is for a failure in between, after which nobody would know these slots. */
    if (rows->tokens.count &&
        ((err = find_slots(rows, &rows->arena, &rows->slots)) ||
         (err = fleet_note_changes(client, &rows->slots)) ||
         (err = fleet_erase_rows(client, TABLE_OF_PROFILES, condition, &rows->tokens)) ||
         (err = fleet_note_changes(client, &rows->slots))))
        return err;
    return removal->history.done
               ? NULL
               : fleet_erase_history(removal->query, &removal->history, removal->arrived_by);
}

struct error *fleet_erase(struct clickhouse *client, const struct removal *removal)
{
    SCOPED(erased_rows_deinit) struct erased_rows rows;
    return start_erasing(client, removal, &rows);
}

static struct error *has_rows_left(const struct erased_rows *rows, bool *has_some)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    slot_change_vector slots = {0};
    struct error *err = find_slots(rows, &arena, &slots);
    *has_some = slots.count;
    return err;
}

static struct error *delete_through(struct clickhouse *client, struct removal *removal)
{
    removal->arrived_by = clock_unix();
    struct error *err = removal_plan(removal);
    SCOPED(erased_rows_deinit) struct erased_rows rows = {0};
    int64_t deadline = clock_monotonic() + LONGEST_WAIT;
    if (err || options_flag(removal->given, OPTION_DRY_RUN) || (err = record(client, removal)) ||
        (err = start_erasing(client, removal, &rows)) || !rows.tokens.count)
        return err;

    bool left = false;
    while (!(err = has_rows_left(&rows, &left)) && left && clock_monotonic() < deadline &&
           !(err = query_progress(removal->query, "profiles being deleted", rows.tokens.count)))
        usleep(WAIT_STEP / MICROSECOND);
    /* A replica may not have known of its mutation yet when the slots were last noted. */
    if (err || !left)
        return err ? err : fleet_note_changes(client, &rows.slots);
    struct arena *arena = removal->query->arena;
    return vector_push(
               arena, &removal->summary.notes,
               "ClickHouse is still rewriting its parts, and shows some of them until it is done")
               ? NULL
               : arena_error(arena);
}

struct error *fleet_delete(const struct options *options, struct removal *removal)
{
    struct clickhouse_settings settings;
    struct error *err = clickhouse_read_settings(options, &settings);
    if (err)
        return err;
    SCOPED(clickhouse_close) struct clickhouse client = clickhouse_client(settings, NULL, NULL);
    return delete_through(&client, removal);
}
