#include "clickhouse/upkeep/deletion.h"

#include "base/units.h"
#include "clickhouse/schema.h"
#include "config/moment.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

/* A mutation takes no external table, and a statement may have 256 KiB. */
#define PROFILES_A_STATEMENT 10000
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
    if (getrandom(&id, sizeof(id), 0) != sizeof(id))
        return error_from_errno("cannot get random bytes");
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

struct error *fleet_erase(struct clickhouse *client, const struct removal *removal)
{
    SCOPED(arena_deinit) struct arena list_arena = {.budget = removal->query->arena->budget};
    u64_vector tokens = {0};
    if (!id_set_list(&list_arena, &removal->profiles, &tokens))
        return arena_error(&list_arena);
    struct error *err = NULL;
    for (size_t done = 0; done < tokens.count && !err;) {
        SCOPED(arena_deinit) struct arena arena = {0};
        struct statement erase = fleet_alter(client, &arena, TABLE_OF_PROFILES);
        buffer_printf(&erase.sql, " DELETE WHERE arrival <= %" PRId64 " AND token IN (",
                      removal->arrived_by);
        for (size_t i = 0; i < PROFILES_A_STATEMENT && done < tokens.count; i++)
            buffer_printf(&erase.sql, "%s%" PRIu64, i ? "," : "", tokens.items[done++]);
        buffer_append_string(&erase.sql, ")");
        err = clickhouse_execute(client, &erase);
    }
    return err;
}

static struct error *count_left(struct clickhouse *client, const struct removal *removal,
                                uint64_t *left)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    u64_vector tokens = {0};
    if (!id_set_list(&arena, &removal->profiles, &tokens))
        return arena_error(&arena);
    statement_ids(&statement, "erased", tokens.items, tokens.count);
    buffer_printf(&statement.sql,
                  "SELECT count() FROM _profiles WHERE arrival <= %" PRId64 " AND token IN erased",
                  removal->arrived_by);
    struct error *err = clickhouse_select(client, &statement, &rows);
    *left = get_u64(&rows);
    return err;
}

static struct error *delete_through(struct clickhouse *client, struct removal *removal)
{
    removal->arrived_by = clock_unix();
    struct error *err = removal_plan(removal);
    if (err || options_flag(removal->given, OPTION_DRY_RUN) || (err = record(client, removal)) ||
        !removal->profiles.count || (err = fleet_erase(client, removal)))
        return err;

    uint64_t left = 0;
    int64_t deadline = clock_monotonic() + LONGEST_WAIT;
    while (!(err = count_left(client, removal, &left)) && left && clock_monotonic() < deadline &&
           !(err = query_progress(removal->query, "rows left in ClickHouse", left)))
        usleep(WAIT_STEP / MICROSECOND);
    if (err || !left)
        return err;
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
