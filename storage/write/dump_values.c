#include "storage/write/dump_values.h"

#include "storage/format/layout.h"
#include "storage/format/part_row.h"
#include "storage/format/schema.h"
#include "storage/format/sent_values.h"

/* With it, a part's times are their offsets. */
static const struct window no_window;

static struct error *read_parts(struct database *db, struct arena *arena, uint64_t profile,
                                struct dump_values *dump)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db, SELECT_PARTS "WHERE id >= ? ORDER BY id", "i", profile);
    while (rows_next(&rows)) {
        struct part part;
        struct error *err = part_from_row(&rows, &no_window, &part);
        if (err)
            return err;
        if (part.profile != profile)
            break;
        if (!(part.data = text_copy(arena, part.data)).data ||
            !vector_push(arena, &dump->parts, part))
            return arena_error(arena);
    }
    struct error *err = rows_finish(&rows);
    return err || dump->parts.count ? err : database_damaged("dump", profile);
}

static struct error *replace_by_hashes(struct amender *amender, enum entry_kind kind, uint64_t *ids,
                                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct hash hash;
        struct error *err = amender_hash(amender, kind, ids[i], &hash);
        if (err)
            return err;
        ids[i] = hash.low;
    }
    return NULL;
}

static struct error *read_counters(struct amender *amender, struct arena *arena,
                                   const struct part *part, unsigned keys, struct dump_values *dump)
{
    uint64_t stacks[PART_MAX_SAMPLES], sets[PART_MAX_SAMPLES], owners[PART_MAX_OBSERVATIONS];
    int64_t values[PART_MAX_OBSERVATIONS], times[PART_MAX_OBSERVATIONS];
    part_stacks(part, stacks);
    part_attribute_sets(part, sets);
    part_owners(part, owners);
    part_times(part, times);
    struct error *err;
    if ((err = sent_values_read(amender->db, part, values, &(bool){false})) ||
        (keys & KEYS_BY_CONTENT &&
         ((err = replace_by_hashes(amender, ENTRY_STACK, stacks, part->samples)) ||
          (err = replace_by_hashes(amender, ENTRY_SET, sets, part->samples)))))
        return err;
    if (!vector_reserve(arena, &dump->sent, part->observations) ||
        !vector_reserve(arena, &dump->current, PART_MAX_OBSERVATIONS))
        return arena_error(arena);

    part_values(part, dump->current.items + dump->current.count);
    dump->current.count += part->observations;
    for (size_t i = 0; i < part->observations; i++)
        dump->sent.items[dump->sent.count++] =
            (struct counter){counter_key(stacks[owners[i]], sets[owners[i]],
                                         keys & KEYS_WITH_TIMESTAMPS ? times[i] : 0),
                             values[i]};
    return NULL;
}

struct error *dump_values_read(struct amender *amender, struct arena *arena, uint64_t profile,
                               unsigned keys, struct dump_values *dump)
{
    *dump = (struct dump_values){0};
    struct error *err = read_parts(amender->db, arena, profile, dump);
    for (size_t i = 0; i < dump->parts.count && !err; i++)
        err = read_counters(amender, arena, &dump->parts.items[i], keys, dump);
    return err;
}

/* `carried` is what later parts add to its last sample. Returns what it adds to an earlier part. */
static int64_t unpack_with(const struct part *part, const int64_t *values, int64_t carried,
                           struct unpacked_part *unpacked)
{
    uint64_t owners[PART_MAX_OBSERVATIONS];
    int64_t times[PART_MAX_OBSERVATIONS];
    size_t samples = unpacked->samples = part->samples;
    unpacked->extras = part->observations - samples;
    unpacked->has_values = true;
    unpacked->has_times = part->has_times;
    part_stacks(part, (uint64_t *)unpacked->stacks);
    part_attribute_sets(part, (uint64_t *)unpacked->sets);
    part_links(part, (uint64_t *)unpacked->links);
    part_owners(part, owners);
    part_times(part, times);
    for (size_t i = 0; i < samples; i++) {
        unpacked->sums[i] = unpacked->values[i] = values[i];
        unpacked->times[i] = times[i];
    }
    for (size_t i = samples; i < part->observations; i++) {
        unpacked->sums[owners[i]] = saturating_add(unpacked->sums[owners[i]], values[i]);
        unpacked->extra_owners[i - samples] = (int64_t)owners[i];
        unpacked->extra_values[i - samples] = values[i];
        unpacked->extra_times[i - samples] = times[i];
    }
    unpacked->sums[samples - 1] = saturating_add(unpacked->sums[samples - 1], carried);
    carried = part->continued ? unpacked->sums[0] : 0;
    unpacked->sums[0] -= carried;
    return carried;
}

struct error *dump_values_write(struct amender *amender, struct arena *arena,
                                const struct dump_values *dump, const int64_t *increases)
{
    size_t end = dump->current.count;
    if (!end || !memcmp(increases, dump->current.items, end * sizeof(*increases)))
        return NULL;
    struct unpacked_part *unpacked = arena_alloc(arena, sizeof(*unpacked));
    char *room = arena_alloc(arena, PART_MAX_SIZE);
    if (!unpacked || !room)
        return arena_error(arena);

    /* From the last, since a sample's sum and the profile's total are in their first parts. */
    __int128 total = 0;
    int64_t carried = 0;
    for (size_t i = dump->parts.count; i--;) {
        struct part part = dump->parts.items[i];
        if (!part.samples)
            return database_damaged("part", part.id);
        struct error *err = part.has_increases ? NULL : sent_values_write(amender->db, &part);
        end -= part.observations;
        carried = unpack_with(&part, increases + end, carried, unpacked);
        for (size_t sample = 0; sample < part.samples; sample++)
            total += unpacked->sums[sample];
        part_pack(unpacked, room, &part);
        if (err || (err = layout_write_row(amender->db, part.layout)) ||
            (err = database_run(amender->db,
                                "UPDATE _parts SET flags = flags | ?, layout_id = ?, scale = ?,"
                                " total = ?, data = ? WHERE id = ?",
                                "iiiibi", (int64_t)PART_HAS_INCREASES, (int64_t)part.layout,
                                part.scale, i ? 0 : saturate(total), part.data, part.id)))
            return err;
    }
    return amend_announce(amender, dump->parts.items[0].profile);
}
