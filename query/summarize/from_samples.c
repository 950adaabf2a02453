#include "query/summarize/build.h"

#include "query/summarize/stored_stacks.h"
#include "storage/index/id_list.h"
#include "storage/index/postings.h"
#include "storage/read/scan.h"

#define PARTS_BETWEEN_PROGRESS 1024

/* Where an event is filed. */
struct place {
    uint32_t draft, cell;
};

struct hour {
    int64_t arrival; /* the latest */
    uint64_t events;
    u32_vector drafts;
};

struct gathering {
    const struct build *build;
    struct arena arena;
    VECTOR(struct hour) hours;
    VECTOR(struct draft) drafts;
    VECTOR(struct place) places;
    u64_vector subjects;                 /* for each of `series` */
    struct numbering series, hour_slots; /* the latter numbers `hours` */
    struct map draft_numbers, place_numbers;
    struct stored_stacks stacks; /* until they are read, a pick's stack is its key here */
    uint64_t parts;
};

static void gathering_deinit(struct gathering *gathering)
{
    arena_deinit(&gathering->arena);
}

/* The high half is a hash of its service, and the low half one of what its values mean. */
static struct error *find_subject(struct gathering *gathering, uint64_t series, uint64_t *subject)
{
    uint32_t number = numbering_add(&gathering->arena, &gathering->series, series);
    if (number == ID_ABSENT)
        return arena_error(&gathering->arena);
    if (number < gathering->subjects.count) {
        *subject = gathering->subjects.items[number];
        return NULL;
    }
    SCOPED(rows_deinit)
    struct rows rows = rows_start(reader_database(gathering->build->reader),
                                  "SELECT service_name, json_array(sample_type_id, sample_unit_id,"
                                  " period_type_id, nanoseconds, variant) FROM _series series"
                                  " CROSS JOIN _resources resource ON resource.id = resource_id "
                                  "WHERE series.id = ?",
                                  "i", series);
    bool found = rows_next(&rows);
    *subject = found ? hash_text(rows_text(&rows, 0)).low << 32 |
                           (uint32_t)hash_text(rows_text(&rows, 1)).low
                     : 0;
    struct error *err = rows_finish(&rows);
    if (err || !found)
        return err ? err : database_damaged("no series", series);
    return vector_push(&gathering->arena, &gathering->subjects, *subject)
               ? NULL
               : arena_error(&gathering->arena);
}

static struct error *find_draft(struct gathering *gathering, const struct part *part, int64_t time,
                                unsigned flags, uint32_t *draft)
{
    struct arena *arena = &gathering->arena;
    uint64_t subject = 0;
    struct error *err = find_subject(gathering, part->series, &subject);
    if (err)
        return err;
    uint32_t hour = numbering_add(arena, &gathering->hour_slots, (uint64_t)slot_of(time, HOUR));
    uint32_t *slot =
        map_slot(arena, &gathering->draft_numbers, map_key(subject, (uint64_t)hour << 8 | flags));
    if (hour == ID_ABSENT || !slot || !vector_extend(arena, &gathering->hours, hour + 1))
        return arena_error(arena);
    struct hour *of_hour = &gathering->hours.items[hour];
    of_hour->arrival = MAX(of_hour->arrival, part->window->arrival);
    if (*slot == MAP_ABSENT) {
        *slot = (uint32_t)gathering->drafts.count;
        if (!vector_push(arena, &gathering->drafts,
                         (struct draft){
                             .subject = subject, .flags = flags, .slot = gathering->build->slot}) ||
            !vector_push(arena, &of_hour->drafts, *slot))
            return arena_error(arena);
    }
    *draft = *slot;
    return NULL;
}

static struct error *find_place(struct gathering *gathering, const struct part *part, int64_t time,
                                bool is_negative, struct place *place)
{
    struct arena *arena = &gathering->arena;
    unsigned flags =
        (is_negative ? SUMMARY_NEGATIVE : 0) | (part->redundant ? SUMMARY_REDUNDANT : 0);
    uint64_t slot_number = (uint64_t)slot_of(time, gathering->build->slot);
    uint32_t *slot =
        map_slot(arena, &gathering->place_numbers, map_key(part->series, slot_number << 8 | flags));
    if (!slot)
        return arena_error(arena);
    if (*slot != MAP_ABSENT) {
        *place = gathering->places.items[*slot];
        return NULL;
    }
    struct error *err = find_draft(gathering, part, time, flags, &place->draft);
    if (err)
        return err;
    cell_vector *cells = &gathering->drafts.items[place->draft].cells;
    struct summary_cell cell = {part->series, time, time, .start = time, .end = time};
    place->cell = (uint32_t)cells->count;
    *slot = (uint32_t)gathering->places.count;
    bool ok = vector_push(arena, cells, cell) && vector_push(arena, &gathering->places, *place);
    return ok ? NULL : arena_error(arena);
}

static struct summary_cell *cell_at(const struct gathering *gathering, struct place place)
{
    return &gathering->drafts.items[place.draft].cells.items[place.cell];
}

static void count_profile(struct summary_cell *cell, const struct window *window)
{
    int64_t duration = saturate(window->duration);
    cell_join(cell, &(struct summary_cell){.earliest = cell->earliest,
                                           .latest = cell->latest,
                                           .profiles = 1,
                                           .start = window->time,
                                           .end = saturating_add(window->time, duration),
                                           .duration = duration});
}

struct events {
    uint64_t stacks[PART_MAX_SAMPLES], sets[PART_MAX_SAMPLES];
    uint32_t stack_keys[PART_MAX_SAMPLES];
    uint64_t owners[PART_MAX_OBSERVATIONS];
    int64_t values[PART_MAX_OBSERVATIONS], times[PART_MAX_OBSERVATIONS];
    /* For each sample: the pick that its last event went to, plus 1, and that one's draft. */
    uint32_t last_picks[PART_MAX_SAMPLES], last_drafts[PART_MAX_SAMPLES];
};

/* False on failure. */
static bool add_event(struct gathering *gathering, struct events *events, size_t index,
                      struct place place)
{
    struct summary_cell *cell = cell_at(gathering, place);
    int64_t value = events->values[index], size = value < 0 ? saturate(-(__int128)value) : value;
    cell->earliest = MIN(cell->earliest, events->times[index]);
    cell->latest = MAX(cell->latest, events->times[index]);
    cell->value = saturating_add(cell->value, size);
    cell->events++;
    if (!size)
        return true;

    size_t sample = events->owners[index];
    pick_vector *picks = &gathering->drafts.items[place.draft].picks;
    uint32_t *last = &events->last_picks[sample];
    if (*last && events->last_drafts[sample] == place.draft &&
        picks->items[*last - 1].cell == place.cell) {
        picks->items[*last - 1].weight += (double)size;
        return true;
    }
    *last = (uint32_t)picks->count + 1;
    events->last_drafts[sample] = place.draft;
    return vector_push(&gathering->arena, picks,
                       (struct summary_pick){events->stack_keys[sample], place.cell,
                                             events->sets[sample], (double)size});
}

static struct error *add_part(void *context, const struct part *part, bool *stop)
{
    (void)stop;
    struct gathering *gathering = context;
    struct error *err;
    if (gathering->parts++ % PARTS_BETWEEN_PROGRESS == 0 &&
        (err = query_progress(gathering->build->session->query, "parts", gathering->parts)))
        return err;
    struct events events;
    part_stacks(part, events.stacks);
    part_attribute_sets(part, events.sets);
    part_owners(part, events.owners);
    part_values(part, events.values);
    part_times(part, events.times);
    memset(events.last_picks, 0, part->samples * sizeof(*events.last_picks));
    for (size_t i = 0; i < part->samples; i++)
        if ((events.stack_keys[i] = stored_stacks_add(&gathering->stacks, events.stacks[i])) ==
            ID_ABSENT)
            return arena_error(&gathering->arena);

    const int64_t width = gathering->build->slot;
    int64_t time = part->observations ? events.times[0] : part->window->time;
    bool is_negative = part->observations && events.values[0] < 0;
    struct place place = {0};
    if ((err = find_place(gathering, part, time, is_negative, &place)))
        return err;
    if (part->id == part->profile)
        count_profile(cell_at(gathering, place), part->window);
    int64_t slot = slot_of(time, width);
    for (size_t i = 0; i < part->observations; i++) {
        if (slot_of(events.times[i], width) != slot || (events.values[i] < 0) != is_negative) {
            slot = slot_of(events.times[i], width);
            is_negative = events.values[i] < 0;
            if ((err = find_place(gathering, part, events.times[i], is_negative, &place)))
                return err;
        }
        if (!add_event(gathering, &events, i, place))
            return arena_error(&gathering->arena);
    }
    return NULL;
}

struct key_search {
    struct gathering *gathering;
    struct numbering subjects;
    VECTOR(u64_vector) keys; /* of each */
};

static struct error *note_sample_key(void *context, uint64_t series, uint64_t spelling)
{
    struct key_search *search = context;
    struct gathering *gathering = search->gathering;
    struct arena *arena = &gathering->arena;
    uint32_t number = numbering_find(&gathering->series, series);
    if (number == ID_ABSENT)
        return NULL;
    number = numbering_add(arena, &search->subjects, gathering->subjects.items[number]);
    if (number == ID_ABSENT || !vector_extend(arena, &search->keys, number + 1))
        return arena_error(arena);
    u64_vector *keys = &search->keys.items[number];
    bool is_listed = keys->count && *vector_last(keys) == spelling;
    return is_listed || vector_push(arena, keys, spelling) ? NULL : arena_error(arena);
}

static struct error *find_sample_keys(struct gathering *gathering, uint64_t first_part,
                                      uint64_t last_part)
{
    struct key_search search = {.gathering = gathering};
    struct error *err = postings_visit_sample_keys(reader_database(gathering->build->reader),
                                                   first_part, last_part, note_sample_key, &search);
    vector_each (draft, &gathering->drafts) {
        uint32_t number = numbering_find(&search.subjects, draft->subject);
        if (!err && number < search.keys.count &&
            !id_list_append(&gathering->arena, &draft->sample_keys, &search.keys.items[number]))
            return arena_error(&gathering->arena);
    }
    return err;
}

static struct summary_block outline_of(const struct hour *hour, uint64_t chunk)
{
    return (struct summary_block){.chunk = chunk,
                                  .level = LEVEL_CHUNK,
                                  .is_history = !chunk,
                                  .earliest = INT64_MAX,
                                  .latest = INT64_MIN,
                                  .arrival = hour->arrival,
                                  .events = hour->events};
}

static void size_drafts(struct gathering *gathering, struct hour *hour, uint64_t chunk)
{
    vector_each (number, &hour->drafts)
        hour->events += cells_events(&gathering->drafts.items[*number].cells);
    struct summary_block outline = outline_of(hour, chunk);
    vector_each (number, &hour->drafts) {
        struct draft *draft = &gathering->drafts.items[*number];
        draft->most_picks = sizing_picks(&gathering->build->sizing, &outline, hour->drafts.count,
                                         cells_events(&draft->cells));
    }
}

static struct error *order_stacks(struct gathering *gathering, struct name_order *order)
{
    const struct build *build = gathering->build;
    const struct stack_list *stacks = &gathering->stacks.list;
    struct arena *arena = &gathering->arena;
    struct error *err =
        stored_stacks_read(&gathering->stacks, build->reader, build->session->query);
    if (err)
        return err;
    uint64_t *weights = arena_array(arena, stacks->stacks.count, sizeof(*weights));
    if (!weights)
        return arena_error(arena);
    vector_each (draft, &gathering->drafts) {
        vector_each (pick, &draft->picks)
            pick->stack = stored_stacks_index(&gathering->stacks, pick->stack);
        draft_weigh_stacks(draft, weights);
    }
    return name_order_init(order, build->session, arena, stacks, weights);
}

struct error *build_from_samples(const struct build *build, uint64_t first_part, uint64_t end_part,
                                 uint64_t chunk, packed_block_vector *blocks)
{
    SCOPED(gathering_deinit)
    struct gathering gathering = {.build = build, .arena = session_arena(build->session)};
    gathering.stacks.arena = &gathering.arena;
    struct scan scan = {SCAN_ALL, .first_part = first_part, .visit = add_part,
                        .context = &gathering};
    scan.last_part = end_part - 1;
    struct error *err;
    if ((err = scan_parts(build->reader, &scan)) ||
        (err = find_sample_keys(&gathering, first_part, scan.last_part)))
        return err;
    vector_each (hour, &gathering.hours)
        size_drafts(&gathering, hour, chunk);
    struct name_order order;
    if ((err = order_stacks(&gathering, &order)))
        return err;

    *blocks = (packed_block_vector){0};
    vector_each (hour, &gathering.hours) {
        struct packed_block block = {.outline = outline_of(hour, chunk)};
        vector_each (number, &hour->drafts)
            if ((err = draft_pack(&gathering.drafts.items[*number], &order, build->arena, &block)))
                return err;
        if (!vector_push(build->arena, blocks, block))
            return arena_error(build->arena);
    }
    return NULL;
}
