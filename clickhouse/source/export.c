/* Loads the selected profiles as they were sent, a page at a time. The cursor is a slot (`last`)
 * and a sequence within it (`next`), so that a page reads only a few slots. */
#include "clickhouse/source/connection.h"

#include "model/excerpt.h"

#include <inttypes.h>

#define MAX_PROFILES 2000
#define MAX_NODES 1000 /* that may give out one sequence */
#define MAX_SAMPLES 20000
#define MAX_PAYLOADS (16 * MIB)

/* What tells whether a profile is exported whole. */
struct original {
    struct hash fingerprint;
    uint64_t samples;
    bool is_cut; /* by the range of time */
};

struct page {
    struct source_connection *connection;
    const struct source_filter *filter;
    struct fleet_loader loader;
    struct arena arena;
    uint64_t first_slot, last_slot;

    size_t first_profile;              /* in the batch */
    u64_vector tokens, series;         /* for each profile */
    VECTOR(struct original) originals; /* likewise */
    bool has_payloads;

    VECTOR(struct sample) samples; /* of all the profiles, in the batch's arena */
    u64_vector stacks, sets;       /* for each of those */
    struct map stack_indices, link_indices;
    u64_vector locations; /* of all the stacks, each from its leaf */
};

/* Chooses the slots for the page: the rest of one that is begun, or else enough to fill it.
 * `*is_last` says that no later slot has anything. */
static struct error *choose_slots(struct page *page, const struct source_cursor *cursor,
                                  bool *is_last)
{
    page->first_slot = page->last_slot = cursor->last;
    *is_last = false;
    if (cursor->next)
        return NULL;

    struct source_filter by_series = {page->filter->from, page->filter->to,
                                      .series = page->filter->series};
    struct fleet_select select = {statement_in(&page->arena), &by_series, .redundant = NULL};
    buffer_append_string(&select.statement.sql, "SELECT slot, count()");
    fleet_select_candidates(&select);
    buffer_printf(&select.statement.sql, " AND slot >= %" PRIu64 " GROUP BY slot ORDER BY slot",
                  cursor->last);
    struct row_reader rows;
    struct error *err = fleet_select_run(&select, page->connection, &rows);
    for (uint64_t profiles = 0; rows.rest.size && profiles < MAX_PROFILES;
         profiles += get_u64(&rows))
        page->last_slot = get_number(&rows, 4);
    *is_last = !rows.rest.size;
    return err ? err : row_reader_error(&rows);
}

static struct error *choose_profiles(struct page *page, struct source_cursor *cursor)
{
    struct batch *batch = page->loader.batch;
    struct fleet_select select;
    struct row_reader rows;
    struct error *err;
    bool is_last;
    if ((err = choose_slots(page, cursor, &is_last)) ||
        (err = fleet_select_init(&select, page->connection, &page->arena, page->filter)))
        return err;
    buffer_append_string(
        &select.statement.sql,
        "SELECT DISTINCT slot, sequence, token, series, time * dated, "
        "duration, sent_id, sample_count, payload_size, fingerprint, earliest, latest");
    fleet_select_profiles(&select);
    buffer_printf(&select.statement.sql,
                  " AND slot BETWEEN %" PRIu64 " AND %" PRIu64 " AND sequence >= %" PRIu64
                  " ORDER BY slot, sequence, token LIMIT %d",
                  page->first_slot, page->last_slot, cursor->next, MAX_PROFILES + MAX_NODES);
    if ((err = fleet_select_run(&select, page->connection, &rows)))
        return err;

    for (uint64_t samples = 0, payloads = 0; rows.rest.size;) {
        uint64_t slot = get_number(&rows, 4), sequence = get_u64(&rows);
        /* The cursor cannot stand between two profiles of one sequence. */
        if (sequence + 1 != cursor->next && (page->tokens.count >= MAX_PROFILES ||
                                             samples >= MAX_SAMPLES || payloads >= MAX_PAYLOADS))
            return NULL;
        *cursor = (struct source_cursor){sequence + 1, slot, false};
        if (!vector_push(&page->arena, &page->tokens, get_u64(&rows)) ||
            !vector_push(&page->arena, &page->series, get_u64(&rows)))
            return arena_error(&page->arena);
        struct profile profile = {.time = get_u64(&rows)};
        profile.duration = get_u64(&rows);
        profile.id = text_copy(batch->arena, get_text(&rows));
        if (!profile.id.data || !vector_push(batch->arena, &batch->profiles, profile))
            return arena_error(batch->arena);
        struct original original = {.samples = get_u64(&rows)};
        samples += original.samples;
        payloads += get_u64(&rows);
        original.fingerprint.low = get_u64(&rows);
        original.fingerprint.high = get_u64(&rows);
        original.is_cut = !filter_has_time(page->filter, get_i64(&rows));
        original.is_cut |= !filter_has_time(page->filter, get_i64(&rows));
        if (!vector_push(&page->arena, &page->originals, original))
            return arena_error(&page->arena);
        page->has_payloads = payloads;
    }
    *cursor = (struct source_cursor){0, page->last_slot + 1, is_last};
    return row_reader_error(&rows);
}

static void restrict_to_page(struct statement *statement, const struct page *page)
{
    statement_ids(statement, "page", page->tokens.items, page->tokens.count);
    statement_ids(statement, "page_series", page->series.items, page->series.count);
    buffer_printf(&statement->sql,
                  " AND slot BETWEEN %" PRIu64 " AND %" PRIu64
                  " AND series IN page_series AND token IN page ORDER BY slot, sequence, token",
                  page->first_slot, page->last_slot);
}

/* Replies come in the page's order, so `*number` only moves forward. */
static struct profile *profile_of(struct page *page, uint64_t token, size_t *number)
{
    while (*number + 1 < page->tokens.count && page->tokens.items[*number] != token)
        ++*number;
    return &page->loader.batch->profiles.items[page->first_profile + *number];
}

static struct error *load_headers(struct page *page)
{
    struct batch *batch = page->loader.batch;
    struct series *series = arena_array(&page->arena, page->series.count, sizeof(*series));
    if (!series)
        return arena_error(&page->arena);
    struct error *err = fleet_load_series(&page->loader, &page->series, series);
    for (size_t i = 0; i < page->series.count && !err; i++) {
        struct profile *profile = &batch->profiles.items[page->first_profile + i], own = *profile;
        *profile = series[i].profile;
        profile->time = own.time;
        profile->duration = own.duration;
        profile->id = own.id;
    }
    if (err || !page->has_payloads)
        return err;

    struct statement statement = statement_in(&page->arena);
    struct row_reader rows;
    buffer_append_string(&statement.sql,
                         "SELECT token, payload FROM _profiles WHERE payload_size > 0");
    restrict_to_page(&statement, page);
    err = clickhouse_select(client_of(page->connection), &statement, &rows);
    for (size_t number = 0; rows.rest.size;) {
        struct profile *profile = profile_of(page, get_u64(&rows), &number);
        if (!(profile->payload = text_copy(batch->arena, get_text(&rows))).data)
            return arena_error(batch->arena);
    }
    return err ? err : row_reader_error(&rows);
}

static bool find_link(struct page *page, struct row_reader *rows, uint32_t *index)
{
    struct batch *batch = page->loader.batch;
    struct text bytes = rows->rest;
    struct link link = {.trace_id = get_text(rows)};
    link.span_id = get_text(rows);
    bytes.size -= rows->rest.size;
    uint32_t *slot = map_slot(&page->arena, &page->link_indices, hash_text(bytes));
    if (slot && *slot == MAP_ABSENT) {
        *slot = link_is_absent(&link) ? 0 : (uint32_t)batch->links.count;
        link = (struct link){text_copy(batch->arena, link.trace_id),
                             text_copy(batch->arena, link.span_id)};
        if (*slot && !(link.trace_id.data && link.span_id.data &&
                       vector_push(batch->arena, &batch->links, link)))
            return false;
    }
    *index = slot ? *slot : 0;
    return slot;
}

/* The bytes of an event's row, when it has no link. */
#define EVENT_BYTES (8 + 8 + 8 + 8 + 1 + 8 + 8 + 2)

static struct error *load_events(struct page *page)
{
    struct arena *arena = page->loader.batch->arena;
    struct fleet_select select;
    struct row_reader rows;
    struct error *err = fleet_select_init(&select, page->connection, &page->arena, page->filter);
    if (err)
        return err;
    buffer_append_string(&select.statement.sql,
                         "SELECT token, toUInt64(sample_number), " STACK_KEY
                         ", event_set, flags, sent_value,"
                         " time + event_offset, trace_ids[event_link], span_ids[event_link]");
    fleet_select_events(&select, (2 * COLUMN_SENT - 1) & ~COLUMN_VALUE, false);
    restrict_to_page(&select.statement, page);
    buffer_append_string(&select.statement.sql, ", event_number");
    if ((err = fleet_select_run(&select, page->connection, &rows)))
        return err;

    size_t most = rows.rest.size / EVENT_BYTES + 1, number = 0;
    int64_t *values = arena_array(arena, most, sizeof(*values));
    uint64_t *times = arena_array(arena, most, sizeof(*times)), last_sample = 0;
    if (!values || !times || !vector_reserve(arena, &page->samples, most))
        return arena_error(arena);
    for (; rows.rest.size; values++, times++) {
        struct profile *profile = profile_of(page, get_u64(&rows), &number);
        uint64_t sample_number = get_u64(&rows), stack = get_u64(&rows), set = get_u64(&rows);
        uint64_t flags = get_number(&rows, 1);
        *values = get_i64(&rows);
        *times = get_u64(&rows);
        struct sample sample = {
            .values = flags & EVENT_HAS_TIME && !(flags & EVENT_HAS_VALUE) ? NULL : values,
            .timestamps = flags & EVENT_HAS_TIME ? times : NULL};
        if (!find_link(page, &rows, &sample.link))
            return arena_error(arena->failure ? arena : &page->arena);
        if (!profile->samples.count)
            profile->samples.items = page->samples.items + page->samples.count;
        if (!profile->samples.count || sample_number != last_sample) {
            profile->samples.count++;
            page->samples.items[page->samples.count++] = sample;
            if (!vector_push(&page->arena, &page->stacks, stack) ||
                !vector_push(&page->arena, &page->sets, set))
                return arena_error(&page->arena);
        }
        vector_last(&page->samples)->observations++;
        last_sample = sample_number;
    }
    return row_reader_error(&rows);
}

/* Adds a stack whose locations are filled in later. */
static struct error *add_stack(void *context, uint64_t id, const struct stack_row *row)
{
    struct page *page = context;
    struct batch *batch = page->loader.batch;
    if (!map_put(&page->arena, &page->stack_indices, map_key(id, 0),
                 (uint32_t)batch->stacks.count) ||
        !vector_reserve(&page->arena, &page->locations, row->own_count))
        return arena_error(&page->arena);
    for (size_t i = row->own_count; i--;)
        page->locations.items[page->locations.count++] = row->own[i];
    bool ok = vector_push(batch->arena, &batch->stacks,
                          (struct stack){.locations.count = row->own_count});
    return ok ? NULL : arena_error(batch->arena);
}

static struct error *load_dictionary(struct page *page)
{
    struct batch *batch = page->loader.batch;
    size_t first_stack = batch->stacks.count;
    struct error *err = fleet_load_whole_stacks(page->connection, &page->stacks, add_stack, page);
    if (err)
        return err;
    uint32_t *locations = arena_array(batch->arena, page->locations.count, sizeof(*locations));
    struct indices *sets = arena_array(batch->arena, page->sets.count, sizeof(*sets));
    if (!locations || !sets)
        return arena_error(batch->arena);
    if ((err = fleet_load_sets(&page->loader, &page->sets, sets)) ||
        (err = fleet_load_locations(&page->loader, &page->locations, locations)))
        return err;

    for (size_t i = first_stack; i < batch->stacks.count; i++) {
        batch->stacks.items[i].locations.items = locations;
        locations += batch->stacks.items[i].locations.count;
    }
    for (size_t i = 0; i < page->samples.count; i++) {
        uint32_t stack = map_get(&page->stack_indices, map_key(page->stacks.items[i], 0));
        page->samples.items[i].stack = stack == MAP_ABSENT ? 0 : stack;
        page->samples.items[i].attributes = sets[i];
    }
    return NULL;
}

static struct error *name_originals(struct page *page)
{
    struct batch *batch = page->loader.batch;
    for (size_t i = 0; i < page->originals.count; i++) {
        const struct original *original = &page->originals.items[i];
        struct profile *profile = &batch->profiles.items[page->first_profile + i];
        if ((original->is_cut || profile->samples.count < original->samples ||
             (page->loader.symbolized &&
              excerpt_has_later_names(batch, profile, fleet_was_named, &page->loader))) &&
            !excerpt_name_original(batch, profile, original->fingerprint))
            return arena_error(batch->arena);
    }
    return NULL;
}

struct error *fleet_load_profiles(struct source_connection *connection,
                                  const struct source_filter *filter, bool symbolized,
                                  struct source_cursor *cursor, struct batch *batch)
{
    struct page page = {connection,
                        filter,
                        {connection, batch, .symbolized = symbolized},
                        .arena.budget = connection->arena->budget,
                        .first_profile = batch->profiles.count};
    struct error *err = NULL;
    while (!err && !cursor->done && !page.tokens.count)
        err = choose_profiles(&page, cursor);
    if (!err && page.tokens.count && !(err = load_headers(&page)) && !(err = load_events(&page)) &&
        !(err = load_dictionary(&page)))
        err = name_originals(&page);
    arena_deinit(&page.arena);
    return err;
}
