/* Every series of format 1 gets a row of a higher version with its meaning. Before that, those of
 * its profiles are written again that now belong to a variant of it, or whose siblings have
 * changed. So the series that are still of version 0 are the work that is left. */
#include "clickhouse/upkeep/upgrade.h"

#include "base/log.h"
#include "clickhouse/shipping/shipment.h"
#include "clickhouse/source/connection.h"
#include "model/process.h"

#include <inttypes.h>

#define SERIES_A_PAGE 10000
#define SERIES_A_LISTING 64
#define PROFILES_A_REQUEST 256
#define SAMPLES_A_REQUEST 200000

struct old_series {
    uint64_t id, day;
    uint64_t group; /* the same for those that format 1 took for siblings */
    struct series loaded;
    uint64_t family;
    bool is_regrouped; /* its group is not what would be siblings now */
    bool is_outranked; /* by another of its group and family */
};

struct page {
    struct fleet_connection *connection;
    struct shipment shipment; /* its batch holds the series */
    VECTOR(struct old_series) series;
    struct map by_id;
    struct map leaves; /* from a stack's id to one of the batch that has only its leaf */
};

static struct clickhouse *client_of_page(struct page *page)
{
    return &page->connection->client;
}

static struct fleet_loader new_loader(struct page *page)
{
    return (struct fleet_loader){.connection = &page->connection->base,
                                 .batch = &page->shipment.batch};
}

static struct error *load_series(struct page *page, uint64_t number, uint64_t pages)
{
    struct arena *arena = &page->shipment.arena;
    struct statement statement = statement_in(arena);
    struct row_reader rows;
    buffer_printf(&statement.sql,
                  "SELECT if(family = 0, id, family) AS old_group, id, max(day) FROM _series"
                  " WHERE version = 0 AND old_group %% %" PRIu64 " = %" PRIu64
                  " GROUP BY old_group, id ORDER BY old_group",
                  pages, number);
    struct error *err = clickhouse_select(client_of_page(page), &statement, &rows);
    u64_vector ids = {0};
    while (rows.rest.size) {
        struct old_series series = {.group = get_u64(&rows)};
        series.id = get_u64(&rows);
        series.day = get_number(&rows, 2);
        if (!map_put(arena, &page->by_id, map_key(series.id, 0), (uint32_t)ids.count) ||
            !vector_push(arena, &ids, series.id) || !vector_push(arena, &page->series, series))
            return arena_error(arena);
    }
    struct series *loaded = arena_array(arena, ids.count, sizeof(*loaded));
    struct fleet_loader loader = new_loader(page);
    if (err || !loaded)
        return err ? err : arena_error(arena);
    if ((err = row_reader_error(&rows)) || (err = fleet_load_series(&loader, &ids, loaded)))
        return err;
    for (size_t i = 0; i < ids.count; i++) {
        page->series.items[i].loaded = loaded[i];
        page->series.items[i].family =
            family_of(&page->shipment.batch, &loaded[i].profile, loaded[i].process);
    }
    return digest_dictionary(&page->shipment.digest);
}

static bool have_one_type(const struct series *a, const struct series *b)
{
    /* The loader interns its strings. */
    return a->profile.sample_type.type == b->profile.sample_type.type &&
           a->profile.sample_type.unit == b->profile.sample_type.unit;
}

/* Format 1 was right about a group of one sample type, and about a count with its time or bytes. */
static struct error *judge_group(struct old_series *first, struct old_series *end)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct map best = {0};
    const struct series *of_rank[RANK_AMOUNT + 1] = {0};
    bool is_one_type = true, is_one_pair = true;
    for (struct old_series *series = first; series < end; series++) {
        enum rank rank = series->loaded.measure.rank;
        of_rank[rank] = of_rank[rank] ? of_rank[rank] : &series->loaded;
        is_one_type &= have_one_type(&series->loaded, &first->loaded);
        is_one_pair &= series->family && series->family == first->family &&
                       have_one_type(&series->loaded, of_rank[rank]);
        uint32_t *slot = map_slot(&arena, &best, map_key(series->family, 0));
        if (!slot)
            return arena_error(&arena);
        *slot = *slot == MAP_ABSENT ? rank : MAX(*slot, (uint32_t)rank);
    }
    for (struct old_series *series = first; series < end; series++) {
        series->is_regrouped = !is_one_type && !is_one_pair;
        series->is_outranked = series->family && series->loaded.measure.rank <
                                                     map_get(&best, map_key(series->family, 0));
    }
    return NULL;
}

static struct old_series *series_of(struct page *page, const struct profile_row *row)
{
    return &page->series.items[map_get(&page->by_id, map_key(row->series, 0))];
}

struct leaf_search {
    struct arena *arena;
    u64_vector stacks, locations;
};

static struct error *note_leaf(void *context, uint64_t id, const struct stack_row *row)
{
    struct leaf_search *search = context;
    return vector_push(search->arena, &search->stacks, id) &&
                   vector_push(search->arena, &search->locations, row->own[row->own_count - 1])
               ? NULL
               : arena_error(search->arena);
}

/* The leaf of its first sample tells a mutex profile from a block profile. */
static struct error *load_leaves(struct page *page, struct arena *arena,
                                 const profile_row_vector *rows)
{
    struct batch *batch = &page->shipment.batch;
    u64_vector unknown = {0};
    vector_each (row, rows) {
        uint64_t stack = row->stacks.count ? stack_key(array_column_at(row->stacks, 0)) : 0;
        if (stack && series_of(page, row)->loaded.measure.kind == KIND_LOCK &&
            map_get(&page->leaves, map_key(stack, 0)) == MAP_ABSENT &&
            !vector_push(arena, &unknown, stack))
            return arena_error(arena);
    }
    struct leaf_search search = {.arena = arena};
    struct error *err =
        fleet_load_whole_stacks(&page->connection->base, &unknown, note_leaf, &search);
    if (err || !search.stacks.count)
        return err;
    uint32_t *leaves = arena_array(batch->arena, search.stacks.count, sizeof(*leaves));
    struct fleet_loader loader = new_loader(page);
    err = leaves ? fleet_load_locations(&loader, &search.locations, leaves)
                 : arena_error(batch->arena);
    for (size_t i = 0; i < search.stacks.count && !err; i++)
        if (!map_put(batch->arena, &page->leaves, map_key(search.stacks.items[i], 0),
                     (uint32_t)batch->stacks.count) ||
            !vector_push(batch->arena, &batch->stacks, (struct stack){{&leaves[i], 1}}))
            err = arena_error(batch->arena);
    return err;
}

static unsigned variant_of_row(struct page *page, const struct profile_row *row,
                               struct profile profile)
{
    struct batch *batch = &page->shipment.batch;
    uint32_t leaf =
        row->stacks.count
            ? map_get(&page->leaves, map_key(stack_key(array_column_at(row->stacks, 0)), 0))
            : MAP_ABSENT;
    bool is_timed = row->flags.count && row->flags.bytes.data[0] & EVENT_HAS_TIME;
    struct sample first = {.stack = leaf == MAP_ABSENT ? 0 : leaf,
                           .timestamps = is_timed ? &(uint64_t){0} : NULL};
    profile.time = row->dated ? (uint64_t)row->time : 0;
    profile.duration = row->duration;
    profile.samples.items = &first;
    profile.samples.count = row->stacks.count != 0;
    bool is_folded = text_is(row->revision, revision_name(REVISION_FOLDED));
    batch->revision = is_folded ? REVISION_FOLDED : REVISION_1_10;
    return variant_of(batch, &profile);
}

/* Adds the row to the shipment if it changes, and to `hidden` the row that hides its old place. */
static void convert_row(struct page *page, struct profile_row row, struct buffer *hidden)
{
    const struct old_series *series = series_of(page, &row);
    struct profile profile = series->loaded.profile;
    profile.variant = variant_of_row(page, &row, profile);
    if (!profile.variant && !series->is_regrouped)
        return;
    row.version = VERSION_REWRITTEN;
    if (profile.variant) {
        struct profile_row gone = {.day = row.day,
                                   .version = row.version,
                                   .slot = row.slot,
                                   .series = row.series,
                                   .fingerprint = row.fingerprint,
                                   .earliest = row.earliest,
                                   .latest = row.latest,
                                   .moved = true};
        profile_row_put(hidden, &gone);
        page->shipment.day = (int64_t)row.day;
        row.series = shipment_add_series(&page->shipment, &profile);
    }
    /* Queries find the siblings that no node has marked, except among undated profiles. */
    if (series->is_regrouped)
        row.redundant &= !row.dated && series->is_outranked;
    shipment_add_row(&page->shipment, &profile, &row);
}

static struct error *convert_rows(struct page *page, const struct profile_key *keys, size_t count)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct clickhouse *client = client_of_page(page);
    struct buffer hidden = {.arena = &arena};
    profile_row_vector rows = {0};
    struct error *err;
    if ((err = profile_rows_fetch(client, &arena, keys, count, &rows)) ||
        (err = load_leaves(page, &arena, &rows)))
        return err;
    vector_each (row, &rows)
        convert_row(page, *row, &hidden);
    err = shipment_send(&page->shipment, client);
    return err ? err : clickhouse_insert(client, fleet_table_name(TABLE_OF_PROFILES), &hidden);
}

static struct error *convert_profiles(struct page *page, const uint64_t *series, size_t count)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct statement statement = statement_in(&arena);
    struct row_reader rows;
    statement_ids(&statement, "chosen", series, count);
    buffer_append_string(&statement.sql,
                         "SELECT slot, series, token, sample_count FROM _profiles FINAL"
                         " WHERE series IN chosen AND NOT moved ORDER BY time");
    struct error *err = clickhouse_select(client_of_page(page), &statement, &rows);
    while (!err && rows.rest.size) {
        struct profile_key keys[PROFILES_A_REQUEST];
        size_t taken = 0;
        for (uint64_t samples = 0;
             rows.rest.size && taken < PROFILES_A_REQUEST && samples < SAMPLES_A_REQUEST; taken++) {
            keys[taken].slot = get_number(&rows, 4);
            keys[taken].series = get_u64(&rows);
            keys[taken].token = get_u64(&rows);
            samples += get_u64(&rows);
        }
        if (!(err = row_reader_error(&rows)))
            err = convert_rows(page, keys, taken);
    }
    return err;
}

static struct error *convert_page(struct page *page)
{
    struct shipment *shipment = &page->shipment;
    struct old_series *all = page->series.items;
    struct error *err = NULL;
    for (size_t first = 0, end = 0; first < page->series.count && !err; first = end) {
        while (end < page->series.count && all[end].group == all[first].group)
            end++;
        err = judge_group(all + first, all + end);
    }
    u64_vector changing = {0}, accumulating = {0};
    vector_each (series, &page->series) {
        bool changes =
            series->is_regrouped || has_variants(&shipment->batch, &series->loaded.profile);
        if ((changes && !vector_push(&shipment->arena, &changing, series->id)) ||
            (series->loaded.measure.may_accumulate &&
             !vector_push(&shipment->arena, &accumulating, series->id)))
            return err ? err : arena_error(&shipment->arena);
    }
    for (size_t at = 0; at < changing.count && !err; at += SERIES_A_LISTING)
        err =
            convert_profiles(page, changing.items + at, MIN(changing.count - at, SERIES_A_LISTING));
    if (err || (err = fleet_settle_shared_starts(client_of_page(page), &accumulating, NULL)))
        return err;

    vector_each (series, &page->series) {
        shipment->day = (int64_t)series->day;
        shipment_add_series(shipment, &series->loaded.profile);
    }
    return shipment_send(shipment, client_of_page(page));
}

static struct error *convert_all(struct fleet_connection *connection)
{
    struct statement statement = statement_in(connection->base.arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql, "SELECT uniq(id) FROM _series WHERE version = 0");
    struct error *err = clickhouse_select(&connection->client, &statement, &rows);
    uint64_t pages = get_u64(&rows) / SERIES_A_PAGE + 1;
    for (uint64_t number = 0; number < pages && !err; number++) {
        struct id_table shipped = {0};
        struct page page = {.connection = connection};
        if (!(err = shipment_init(&page.shipment, NULL, NULL, &shipped)) &&
            !(err = load_series(&page, number, pages)))
            err = convert_page(&page);
        shipment_deinit(&page.shipment);
        id_table_clear(&shipped);
    }
    return err;
}

/* Format 1 kept no changes, and a slot without any would have no summaries. */
static struct error *note_all_slots(struct clickhouse *client, struct arena *arena)
{
    struct statement statement = statement_in(arena);
    slot_change_vector changes = {0};
    buffer_append_string(&statement.sql,
                         "SELECT day, slot, sum(sample_count) FROM _profiles GROUP BY day, slot");
    struct error *err = fleet_select_changes(client, &statement, &changes);
    return err ? err : fleet_note_changes(client, &changes);
}

static struct error *upgrade(struct clickhouse *client, uint64_t identity)
{
    log_info("upgrading ClickHouse's database %s; queries wait until that is done",
             client->settings.database);
    SCOPED(arena_deinit) struct arena arena = {0};
    struct fleet_connection connection = {
        .base.arena = &arena,
        .client = clickhouse_client(client->settings, client->proceed, client->context)};
    struct error *err;
    if (!(err = fleet_begin_upgrade(client, identity)) && !(err = convert_all(&connection)) &&
        !(err = note_all_slots(client, &arena)))
        err = fleet_end_upgrade(client);
    clickhouse_close(&connection.client);
    return error_wrap(err, "upgrading the schema");
}

struct error *fleet_prepare(struct clickhouse *client, uint64_t *identity)
{
    struct fleet_format format;
    struct error *err = fleet_read_format(client, &format);
    if (err && err->code == ERROR_NOT_FOUND) {
        error_destroy(err);
        err = error_wrap(fleet_create_schema(client), "creating the schema");
        if (!err)
            err = fleet_read_format(client, &format);
    }
    if (err)
        return err;
    *identity = format.identity;
    return format.is_current ? NULL : upgrade(client, format.identity);
}
