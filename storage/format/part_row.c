#include "storage/format/part_row.h"

#include "storage/format/layout.h"
#include "storage/format/schema.h"

struct error *part_from_row(struct rows *rows, const struct window *window, struct part *part)
{
    uint64_t id = (uint64_t)rows_integer(rows, 0);
    int64_t flags = rows_integer(rows, 4);
    uint64_t extras = (uint64_t)rows_integer(rows, 7);
    struct text identity = rows_text(rows, 11);
    *part = (struct part){
        .id = id,
        .profile = id - (uint64_t)rows_integer(rows, 3),
        .series = (uint64_t)rows_integer(rows, 2),
        .window = window,
        .id_was_sent = flags & PART_ID_WAS_SENT,
        .redundant = flags & PART_REDUNDANT,
        .continued = flags & PART_CONTINUED,
        .has_payload = flags & PART_HAS_PAYLOAD,
        .has_increases = flags & PART_HAS_INCREASES,
        .layout = (uint32_t)rows_integer(rows, 5),
        .samples = (size_t)rows_integer(rows, 6),
        .scale = rows_integer(rows, 8),
        .data = rows_text(rows, 12),
    };
    if (rows->error)
        return rows_finish(rows);
    struct layout layout = layout_of(part->layout);
    if (part->samples > PART_MAX_SAMPLES || extras > PART_MAX_OBSERVATIONS - part->samples ||
        (!part->samples && (extras || part->continued)) || identity.size < sizeof(struct hash) ||
        part->data.size !=
            part->samples * layout_sample_size(layout) + extras * layout_extra_size(layout))
        return database_damaged("part", part->id);

    part->observations = part->samples + extras;
    part->has_values = layout.has_values;
    part->has_times = layout.time;
    part->has_links = layout.link;
    size_t prefix = identity.size - sizeof(struct hash);
    part->profile_id = (struct text){identity.data, part->id_was_sent ? prefix : PROFILE_ID_SIZE};
    memcpy(&part->fingerprint, identity.data + prefix, sizeof(struct hash));
    if (part->id == part->profile) {
        part->profile_total = rows_integer(rows, 9);
        part->profile_samples = part->samples + (uint64_t)rows_integer(rows, 10);
    }
    return NULL;
}

static int64_t digits(unsigned width)
{
    return 2 * (int64_t)width;
}

struct error *layout_write_row(struct database *db, uint32_t id)
{
    struct layout it = layout_of(id);
    return database_run(
        db,
        "INSERT OR IGNORE INTO _layouts VALUES (?1, ?2, 1 + ?2, ?3, 1 + ?2 + ?3, ?4,"
        " 1 + ?2 + ?3 + ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
        "iiiiiiiiiii", (int64_t)id, digits(it.stack), digits(it.set), digits(it.link),
        digits(it.sum), digits(it.value), digits(it.time), layout_sample_size(it),
        layout_extra_size(it), (int64_t)it.has_values, (int64_t)it.has_negatives);
}
