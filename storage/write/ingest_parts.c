/* Cuts a profile's samples into parts, and writes them with their links. */
#include "storage/write/ingest.h"

#include "storage/format/part_row.h"
#include "storage/format/schema.h"

#define LINKS_PER_EPOCH 2048
#define PART_COLUMNS 13
/* Fewer bytes of samples than this are not worth a further row. */
#define MIN_ROOM_TO_FILL 128

struct cutter {
    struct ingest *ingest;
    struct dictionary *dictionary;
    const struct profile *profile;
    const uint32_t *sets;
    size_t sample, observation; /* the next to take */

    struct unpacked_part unpacked;
    uint32_t links[LINKS_PER_PART]; /* by number in the part, their index in the batch */
    size_t link_count;
    char packed[PART_MAX_SIZE];
    struct column_value row[PART_COLUMNS];
};

static int64_t number_link(struct cutter *cutter, uint32_t index)
{
    if (link_is_absent(&cutter->dictionary->batch->links.items[index]))
        return 0;
    size_t number = cutter->link_count;
    while (number && cutter->links[number] != index)
        number--;
    if (!number)
        cutter->links[number = ++cutter->link_count] = index;
    return (int64_t)number;
}

/* Takes `count` observations of the next sample. */
static struct error *take(struct cutter *cutter, const struct sample *sample, size_t count)
{
    struct unpacked_part *part = &cutter->unpacked;
    size_t own = part->samples++;
    struct error *err;
    uint64_t stack, set;
    if ((err = dictionary_id(cutter->dictionary, ENTRY_STACK, sample->stack, &stack)) ||
        (err = dictionary_id(cutter->dictionary, ENTRY_SET, cutter->sets[cutter->sample], &set)))
        return err;
    part->stacks[own] = (int64_t)stack;
    part->sets[own] = (int64_t)set;
    part->links[own] = number_link(cutter, sample->link);
    part->sums[own] = cutter->observation ? 0 : sample_sum(sample);

    uint64_t origin = (uint64_t)cutter->ingest->window.time;
    for (size_t i = 0; i < count; i++, cutter->observation++) {
        int64_t value = sample->values ? sample->values[cutter->observation] : 1;
        int64_t time =
            sample->timestamps ? (int64_t)(sample->timestamps[cutter->observation] - origin) : 0;
        if (!i) {
            part->values[own] = value;
            part->times[own] = time;
        } else {
            part->extra_owners[part->extras] = (int64_t)own;
            part->extra_values[part->extras] = value;
            part->extra_times[part->extras++] = time;
        }
    }
    if (cutter->observation == sample->observations) {
        cutter->sample++;
        cutter->observation = 0;
    }
    return NULL;
}

/* Fills a part with samples of one shape. A sample is split only if no part could hold it. */
static struct error *cut(struct cutter *cutter, size_t most)
{
    struct unpacked_part *part = &cutter->unpacked;
    const struct sample *samples = cutter->profile->samples.items;
    size_t count = cutter->profile->samples.count;
    part->samples = part->extras = cutter->link_count = 0;
    part->has_values = count && samples[cutter->sample].values;
    part->has_times = count && samples[cutter->sample].timestamps;

    struct error *err = NULL;
    while (!err && cutter->sample < count && part->samples < most) {
        const struct sample *sample = &samples[cutter->sample];
        size_t room = PART_MAX_OBSERVATIONS - part->samples - part->extras;
        size_t left = sample->observations - cutter->observation;
        if (!sample->values == part->has_values || !sample->timestamps == part->has_times ||
            (left > room && part->samples))
            break;
        err = take(cutter, sample, MIN(left, room));
    }
    return err;
}

static struct error *write_layout(struct ingest *ingest, uint32_t id)
{
    struct ingest_memory *memory = ingest->memory;
    if (map_get(&memory->layouts, map_key(id, 0)) != MAP_ABSENT)
        return NULL;
    if (!map_put(&memory->arena, &memory->layouts, map_key(id, 0), 0))
        return error_no_memory();
    return layout_write_row(ingest->hash_index->db, id);
}

static struct error *choose_link_epoch(struct ingest *ingest)
{
    struct database *db = ingest->hash_index->db;
    struct ingest_memory *memory = ingest->memory;
    struct error *err;
    if (!memory->has_link_epoch &&
        ((err = database_integer(db, &memory->link_epoch, "SELECT max(epoch) FROM _links", "")) ||
         (err = database_integer(db, &memory->links_in_epoch,
                                 "SELECT count(*) FROM _links WHERE epoch = ?", "i",
                                 memory->link_epoch))))
        return err;
    memory->has_link_epoch = true;
    if (memory->links_in_epoch >= LINKS_PER_EPOCH) {
        memory->link_epoch++;
        memory->links_in_epoch = 0;
    }
    return NULL;
}

static struct error *write_links(struct cutter *cutter, uint64_t part)
{
    struct ingest *ingest = cutter->ingest;
    uint64_t first = part * LINKS_PER_PART;
    struct error *err = cutter->link_count ? choose_link_epoch(ingest) : NULL;
    for (size_t number = 1; number <= cutter->link_count && !err; number++) {
        const struct link *link = &cutter->dictionary->batch->links.items[cutter->links[number]];
        err =
            database_run(ingest->hash_index->db, "INSERT INTO _links VALUES (?, ?, ?, ?)", "iibb",
                         first + number, ingest->memory->link_epoch, link->trace_id, link->span_id);
        ingest->memory->links_in_epoch++;
    }
    return err;
}

/* Cuts a part of at most `most` samples, and makes its row. */
static struct error *make_row(struct cutter *cutter, size_t most, struct text identity,
                              struct part *part)
{
    struct error *err = cut(cutter, most);
    if (err)
        return err;
    struct unpacked_part *unpacked = &cutter->unpacked;
    part_pack(unpacked, cutter->packed, part);
    struct text data = text_copy(&cutter->dictionary->arena, part->data);
    if (!data.data)
        return error_no_memory();
    bool is_first = part->id == part->profile;
    int64_t flags = part->continued * PART_CONTINUED | part->redundant * PART_REDUNDANT |
                    part->id_was_sent * PART_ID_WAS_SENT | part->has_payload * PART_HAS_PAYLOAD;
    const struct column_value row[PART_COLUMNS] = {
        INTEGER_COLUMN(part->id),
        INTEGER_COLUMN(part->id - cutter->ingest->window.first_part),
        INTEGER_COLUMN(part->series),
        INTEGER_COLUMN(part->id - part->profile),
        INTEGER_COLUMN(flags),
        INTEGER_COLUMN(part->layout),
        INTEGER_COLUMN(unpacked->samples),
        INTEGER_COLUMN(unpacked->extras),
        INTEGER_COLUMN(part->scale),
        INTEGER_COLUMN(is_first ? part->profile_total : 0),
        INTEGER_COLUMN(is_first ? part->profile_samples - unpacked->samples : 0),
        BLOB_COLUMN(identity),
        BLOB_COLUMN(data)};
    memcpy(cutter->row, row, sizeof(row));
    return NULL;
}

/* SQLite does not split a row between pages, which would leave a tenth of them empty. So a part
 * that does not fit the rest of its page is cut shorter. */
static struct error *make_fitting_row(struct cutter *cutter, struct text identity,
                                      struct part *part)
{
    struct page_fill *page = &cutter->ingest->memory->parts_page;
    size_t sample = cutter->sample, observation = cutter->observation;
    size_t room = page_fill_room(*page), most = PART_MAX_SAMPLES;
    for (;;) {
        struct error *err = make_row(cutter, most, identity, part);
        if (err)
            return err;
        size_t size = page_fill_row_size(cutter->row, PART_COLUMNS);
        size_t header = size - part->data.size;
        most = size > room && room >= MIN_ROOM_TO_FILL + header
                   ? cutter->unpacked.samples * (room - header) / part->data.size
                   : 0;
        if (!most) {
            page_fill_add(page, size);
            return NULL;
        }
        cutter->sample = sample;
        cutter->observation = observation;
    }
}

static struct error *write_part(struct cutter *cutter, struct text identity, struct part *part)
{
    struct ingest *ingest = cutter->ingest;
    part->id = ingest->hash_index->next_id[ENTRY_PROFILE]++;
    part->continued = cutter->observation;
    struct error *err;
    if ((err = make_fitting_row(cutter, identity, part)) ||
        (err = write_layout(ingest, part->layout)) || (err = write_links(cutter, part->id)))
        return err;
    return appender_add(cutter->dictionary->appender, APPEND_PARTS, cutter->row);
}

struct error *ingest_parts(struct ingest *ingest, struct dictionary *dictionary, size_t profile,
                           struct text identity, const struct part *first)
{
    /* Not cleared as a whole: it is large, and most profiles are small. */
    struct cutter cutter;
    cutter.ingest = ingest;
    cutter.dictionary = dictionary;
    cutter.profile = &dictionary->batch->profiles.items[profile];
    cutter.sets = dictionary->digest->profiles.items[profile].sets;
    cutter.sample = cutter.observation = 0;

    struct part part = *first;
    struct error *err;
    do
        err = write_part(&cutter, identity, &part);
    while (!err && cutter.sample < cutter.profile->samples.count);
    return err;
}
