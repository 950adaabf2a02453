#include "clickhouse/shipping/shipment.h"

#include "clickhouse/tables/period_tree.h"
#include "model/process.h"
#include "storage/read/scan.h"
#include "storage/shipping.h"

/* What loaded profiles and their events' rows may take. The rest takes about as much again. */
#define MAX_LOADED (96 * MIB)
#define EVENT_BYTES 37
/* Every set's row repeats its attributes, so these have no bound of their own. */
#define MAX_DICTIONARY_ROWS (8 * MIB)

struct error *shipment_init(struct shipment *shipment, struct budget *budget, struct reader *reader,
                            struct id_table *shipped)
{
    *shipment = (struct shipment){
        .arena.budget = budget, .shipped = shipped, .digest.batch = &shipment->batch};
    for (enum fleet_table table = 0; table < FLEET_TABLES; table++)
        shipment->rows[table].arena = &shipment->arena;
    struct error *err = batch_init(&shipment->batch, &shipment->arena);
    return err ? err : batch_reader_create(reader, &shipment->batch, true, &shipment->loader);
}

void shipment_deinit(struct shipment *shipment)
{
    arena_deinit(&shipment->arena);
}

/* An entry's hash is of what was sent, so later names are hidden while it is worked out. */
static struct error *hash_as_sent(struct shipment *shipment)
{
    struct batch *batch = &shipment->batch;
    size_t *counts = arena_array(&shipment->arena, batch->locations.count, sizeof(*counts));
    if (!counts)
        return arena_error(&shipment->arena);
    for (uint32_t i = 0; i < batch->locations.count; i++) {
        counts[i] = batch->locations.items[i].lines.count;
        if (batch_reader_is_symbolized(shipment->loader, i))
            batch->locations.items[i].lines.count = 0;
    }
    struct error *err = digest_dictionary(&shipment->digest);
    for (uint32_t i = 0; i < batch->locations.count; i++)
        batch->locations.items[i].lines.count = counts[i];
    return err;
}

struct loading {
    struct shipment *shipment;
    struct reader *reader;
    int64_t first_day;
    size_t limit;
    size_t events;
    uint64_t next_part;
    bool more;
};

static struct error *load_increases(struct arena *arena, const struct part *part,
                                    struct shipped_header *header)
{
    int64_t values[PART_MAX_OBSERVATIONS];
    uint64_t owners[PART_MAX_OBSERVATIONS];
    if (!vector_reserve(arena, &header->increases, part->observations))
        return arena_error(arena);
    assert(header->increases.items || !part->samples);
    part_values(part, values);
    part_owners(part, owners);
    /* Further observations follow all first ones, in the order of their samples. */
    for (size_t sample = 0, further = part->samples; sample < part->samples; sample++) {
        header->increases.items[header->increases.count++] = values[sample];
        while (further < part->observations && owners[further] == sample)
            header->increases.items[header->increases.count++] = values[further++];
    }
    return NULL;
}

static struct error *load_part(void *context, const struct part *part, bool *stop)
{
    struct loading *loading = context;
    struct shipment *shipment = loading->shipment;
    int64_t day = part->window->arrival / DAY;
    bool is_first = part->id == part->profile;
    if (is_first && shipment->headers.count &&
        (day != shipment->day ||
         shipment->arena.size + loading->events * EVENT_BYTES > loading->limit)) {
        *stop = loading->more = true;
        return NULL;
    }
    loading->next_part = part->id + 1;

    if (day < loading->first_day)
        return NULL;

    shipment->day = day;
    loading->events += part->observations;
    struct shipped_header header = {*part->window, part->fingerprint, part->id, part->profile_total,
                                    .redundant = part->redundant};
    if (is_first && !vector_push(&shipment->arena, &shipment->headers, header))
        return arena_error(&shipment->arena);
    struct error *err = batch_reader_part(shipment->loader, part);
    if (err || !shipment->headers.count)
        return err;

    struct shipped_header *own = vector_last(&shipment->headers);
    const struct batch *batch = &shipment->batch;
    if (is_first &&
        measure_of(batch, vector_last(&batch->profiles)).temporality == TEMPORALITY_CUMULATIVE)
        err = shipping_previous_dump(reader_database(loading->reader), part->id, &own->previous);
    return err || !part->has_increases ? err : load_increases(&shipment->arena, part, own);
}

/* A profile's events, a column at a time. */
struct events {
    size_t count;
    int64_t earliest, latest;
    bool has_timestamps;
    struct map link_numbers;
    struct buffer traces, spans, stacks, sets, links, values, offsets, flags;
};

static uint32_t number_link(struct events *events, const struct batch *batch, uint32_t index)
{
    const struct link *link = &batch->links.items[index];
    if (link_is_absent(link))
        return 0;
    uint32_t *number = map_slot(events->links.arena, &events->link_numbers, map_key(index, 0));
    events->links.failed |= !number;
    if (number && *number == MAP_ABSENT) {
        *number = (uint32_t)events->link_numbers.count;
        put_text(&events->traces, link->trace_id);
        put_text(&events->spans, link->span_id);
    }
    return number ? *number : 0;
}

static void add_events(struct shipment *shipment, struct events *events,
                       const struct sample *sample, int64_t origin)
{
    uint64_t stack = shipment->digest.hashes[ENTRY_STACK].items[sample->stack].low;
    uint64_t set = digest_set(&shipment->digest, sample->attributes, NULL).low;
    uint32_t link = number_link(events, &shipment->batch, sample->link);

    unsigned flags =
        (sample->values ? EVENT_HAS_VALUE : 0) | (sample->timestamps ? EVENT_HAS_TIME : 0);
    events->has_timestamps |= sample->timestamps != NULL;
    events->count += sample->observations;
    for (size_t i = 0; i < sample->observations; i++) {
        int64_t time = sample->timestamps ? (int64_t)sample->timestamps[i] : origin;
        events->earliest = MIN(events->earliest, time);
        events->latest = MAX(events->latest, time);
        put_u64(&events->stacks, stack);
        put_u64(&events->sets, set);
        put_number(&events->links, link, 4);
        put_u64(&events->values, sample->values ? (uint64_t)sample->values[i] : 1);
        put_u64(&events->offsets, (uint64_t)time - (uint64_t)origin);
        put_number(&events->flags, flags | (i ? 0 : EVENT_STARTS_SAMPLE), 1);
    }
}

static struct array_column column_of(struct shipment *shipment, size_t count,
                                     const struct buffer *column)
{
    shipment->rows[TABLE_OF_PROFILES].failed |= column->failed;
    return (struct array_column){count, {column->data, column->size}};
}

/* False on failure. */
static bool note_once(struct arena *arena, u64_vector *list, uint64_t number)
{
    return (list->count && *vector_last(list) == number) || vector_push(arena, list, number);
}

void shipment_add_row(struct shipment *shipment, const struct profile *profile,
                      struct profile_row *row)
{
    struct arena *arena = &shipment->arena;
    const struct batch *batch = &shipment->batch;
    struct measure measure = measure_of(batch, profile);
    uint64_t process = process_of(batch, profile);
    row->rank = measure.rank;
    profile_row_set_sibling(row, family_of(batch, profile, process));

    struct buffer *rows = &shipment->rows[TABLE_OF_PROFILES];
    profile_row_put(rows, row);
    rows->failed |= !slot_changes_add(arena, &shipment->changes,
                                      (struct slot_change){row->day, row->slot, row->samples});
    if (measure.temporality == TEMPORALITY_CUMULATIVE)
        rows->failed |= !vector_push(arena, &shipment->dumps,
                                     fleet_dump_of(row, stream_of(batch, profile, process)));
    else if (measure.may_accumulate && row->dated && row->duration)
        rows->failed |= !note_once(arena, &shipment->accumulating, row->series) ||
                        !note_once(arena, &shipment->slots, (uint64_t)(row->time / SLOT_TIME));
}

static uint64_t choose_slot(const struct window *window, const struct events *events)
{
    int64_t slot = window->time / SLOT_TIME;
    bool is_near =
        events->earliest / SLOT_TIME >= slot - 1 && events->latest / SLOT_TIME <= slot + 1;
    return window->dated && slot > 1 && is_near ? (uint64_t)slot : 0;
}

/* Returns its slot. */
static uint64_t add_profile(struct shipment *shipment, const struct profile *profile,
                            const struct shipped_header *header)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = shipment->arena.budget};
    const struct window *window = &header->window;
    struct buffer empty = {.arena = &arena};
    struct events events = {0,     INT64_MAX, INT64_MIN, false, {0},   empty, empty,
                            empty, empty,     empty,     empty, empty, empty};
    vector_each (sample, &profile->samples)
        add_events(shipment, &events, sample, window->time);
    if (!events.count)
        events.earliest = events.latest = window->time;

    /* Whether profiles that share a start are dumps depends on what a node has seen, but every copy
     * of one must get the same key. */
    struct profile series = *profile;
    series.variant &= window->duration ? ~(unsigned)VARIANT_DUMP : ~0U;
    /* Orders all profiles by arrival, and those of one commit as they were sent. */
    uint64_t sequence = (uint64_t)window->arrival + header->id;
    size_t links = events.link_numbers.count;
    struct profile_row row = {
        .day = (uint64_t)shipment->day,
        /* Of a retry's two copies, the first counts. */
        .version = header->previous ? fleet_dump_version(header->previous) : ~sequence,
        .slot = choose_slot(window, &events),
        .series = shipment_add_series(shipment, &series),
        .fingerprint = header->fingerprint,
        .sent_id = profile->id,
        .sequence = sequence,
        .token = digest_key(header->fingerprint).low, /* two nodes may give out one sequence */
        .arrival = window->arrival,
        .revision = text_of(revision_name(window->revision)),
        .time = window->time,
        .dated = window->dated,
        .duration = window->duration,
        .earliest = events.earliest,
        .latest = events.latest,
        .timestamps = events.has_timestamps,
        .redundant = header->redundant,
        .samples = profile->samples.count,
        .total = header->total,
        .payload = profile->payload,
        .traces = column_of(shipment, links, &events.traces),
        .spans = column_of(shipment, links, &events.spans),
        .stacks = column_of(shipment, events.count, &events.stacks),
        .sets = column_of(shipment, events.count, &events.sets),
        .links = column_of(shipment, events.count, &events.links),
        .values = column_of(shipment, events.count, &events.values),
        .offsets = column_of(shipment, events.count, &events.offsets),
        .flags = column_of(shipment, events.count, &events.flags),
        .previous = header->previous,
    };
    if (events.count && header->increases.count == events.count) {
        row.sent = row.values;
        row.values.bytes.data = (const char *)header->increases.items;
    }
    shipment_add_row(shipment, &series, &row);
    shipment_add_programs(shipment, profile, row.series);
    shipment->profiles++;
    shipment->samples += profile->samples.count;
    shipment->late_samples += slots_are_over(row.day, row.slot + 1) ? row.samples : 0;
    return row.slot;
}

struct error *shipment_load_profiles(struct shipment *shipment, struct reader *reader,
                                     int64_t first_day, uint64_t *next_part, bool *more)
{
    struct loading loading = {shipment, reader, first_day,
                              MIN(MAX_LOADED, budget_capacity(shipment->arena.budget) / 6),
                              .next_part = *next_part};
    struct scan scan = {SCAN_ALL, .first_part = *next_part, .visit = load_part,
                        .context = &loading};
    struct error *err;
    if ((err = scan_parts(reader, &scan)) || (err = hash_as_sent(shipment)))
        return err;
    *next_part = loading.next_part;
    *more = loading.more;
    return NULL;
}

struct error *shipment_load_names(struct shipment *shipment, const u64_vector *locations)
{
    struct error *err = NULL;
    for (size_t i = 0; i < locations->count && !err; i++)
        err = batch_reader_location(shipment->loader, locations->items[i], &(uint32_t){0});
    if (err || (err = hash_as_sent(shipment)))
        return err;
    shipment->day = clock_unix() / DAY;
    for (uint32_t i = 1; i < shipment->batch.locations.count; i++)
        shipment_add_location(shipment, i, NULL);
    return NULL;
}

/* Sends the rows of the tables before `end`, if they are more than `least` bytes. */
static struct error *send_rows(struct shipment *shipment, struct clickhouse *client,
                               enum fleet_table end, size_t least)
{
    size_t size = 0;
    struct error *err = NULL;
    for (enum fleet_table table = 0; table < end && !err; table++) {
        err = buffer_error(&shipment->rows[table]);
        size += shipment->rows[table].size;
    }
    for (enum fleet_table table = 0; table < end && !err && size > least; table++) {
        err = clickhouse_insert(client, fleet_table_name(table), &shipment->rows[table]);
        shipment->rows[table].size = 0;
    }
    return err;
}

static struct error *send_dictionary_of(struct shipment *shipment, struct clickhouse *client,
                                        const struct profile *profile, uint64_t slot)
{
    struct stack_home home = shipment_stack_home(shipment, profile, slot);
    vector_each (sample, &profile->samples) {
        shipment_add_stack(shipment, sample->stack, &home);
        shipment_add_set(shipment, sample->attributes);
        shipment_add_sample_keys(shipment, sample->attributes);
        struct error *err = send_rows(shipment, client, TABLE_OF_PROFILES, MAX_DICTIONARY_ROWS);
        if (err)
            return err;
    }
    return NULL;
}

struct error *shipment_send(struct shipment *shipment, struct clickhouse *client)
{
    struct error *err = NULL;
    for (size_t i = 0; i < shipment->headers.count && !err; i++) {
        const struct profile *profile = &shipment->batch.profiles.items[i];
        uint64_t slot = add_profile(shipment, profile, &shipment->headers.items[i]);
        err = send_dictionary_of(shipment, client, profile, slot);
    }
    if (!err)
        err = send_rows(shipment, client, FLEET_TABLES, 0);
    if (!err && !(err = fleet_note_changes(client, &shipment->changes)) &&
        !(err = fleet_settle_dumps(client, &shipment->dumps)))
        err = fleet_settle_shared_starts(client, &shipment->accumulating, &shipment->slots);
    shipment->changes.count = shipment->dumps.count = shipment->accumulating.count =
        shipment->slots.count = 0;
    for (size_t i = 0; i < shipment->added.capacity && !err; i++)
        if (shipment->added.entries[i].used)
            id_table_put(shipment->shipped, id_slot(shipment->added.entries[i].key, 0, 1));
    return err;
}
