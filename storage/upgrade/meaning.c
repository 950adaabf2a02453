/* Gives the profiles of format 1 the meaning that ingest would give them now. */
#include "storage/format/backfill.h"
#include "storage/format/schema.h"
#include "storage/read/scan.h"
#include "storage/write/siblings.h"

backfill_fn meanings_backfill, variants_backfill, siblings_backfill;

/* All are read before any row is changed. */
static struct error *list_ids(struct rows found, struct arena *arena, u64_vector *ids)
{
    SCOPED(rows_deinit) struct rows rows = found;
    while (rows_next(&rows))
        if (!vector_push(arena, ids, (uint64_t)rows_integer(&rows, 0)))
            return arena_error(arena);
    return rows_finish(&rows);
}

struct error *meanings_backfill(const struct backfill *backfill)
{
    SCOPED(amender_deinit) struct amender amender;
    amender_init(&amender, backfill->db, backfill->hash_index);
    u64_vector ids = {0};
    struct error *err =
        list_ids(rows_start(backfill->db, "SELECT id FROM _series WHERE id BETWEEN ? AND ?", "ii",
                            backfill->first, backfill->last),
                 &amender.arena, &ids);
    for (size_t i = 0; i < ids.count && !err; i++) {
        struct series series;
        if (!(err = amender_series(&amender, ids.items[i], &series)))
            err =
                series_meaning_update(backfill->db, ids.items[i], &amender.batch, &series.profile);
    }
    return err;
}

struct variant_search {
    struct amender *amender;
    unsigned variant;
};

static struct error *find_variant(void *context, const struct part *part, bool *stop)
{
    struct variant_search *search = context;
    struct amender *amender = search->amender;
    struct series series;
    struct error *err = amender_series(amender, part->series, &series);
    *stop = true;
    if (err || part->id != part->profile)
        return err;

    uint64_t stacks[PART_MAX_SAMPLES];
    part_stacks(part, stacks);
    struct sample first = {.timestamps = part->has_times ? &(uint64_t){0} : NULL};
    if (part->samples && series.measure.kind == KIND_LOCK &&
        (err = batch_reader_stack(amender->batch_reader, stacks[0], &first.stack)))
        return err;
    struct profile *profile = &series.profile;
    profile->time = part->window->dated ? (uint64_t)part->window->time : 0;
    profile->duration = part->window->duration;
    profile->samples.items = &first;
    profile->samples.count = part->samples != 0;
    amender->batch.revision = part->window->revision;
    search->variant = variant_of(&amender->batch, profile);
    return NULL;
}

struct error *variants_backfill(const struct backfill *backfill)
{
    static_assert(BACKFILL_BITS == EPOCH_BITS, "a call covers one epoch");
    SCOPED(amender_deinit) struct amender amender;
    amender_init(&amender, backfill->db, backfill->hash_index);
    u64_vector ids = {0};
    struct error *err =
        list_ids(rows_start(backfill->db,
                            "SELECT part.id FROM _parts part INDEXED BY _parts_by_series"
                            " CROSS JOIN _series series ON series.id = +series_id "
                            "WHERE (part.id - window_offset) >> 11 = ?"
                            " AND kind IN ('alloc', 'inuse', 'lock') ORDER BY +part.id",
                            "i", backfill->first >> EPOCH_BITS),
                 &amender.arena, &ids);
    for (size_t i = 0; i < ids.count && !err; i++) {
        struct variant_search search = {&amender, 0};
        struct scan scan = {SCAN_ALL, .first_part = ids.items[i], .visit = find_variant,
                            .context = &search};
        if (!(err = scan_parts(backfill->reader, &scan)) && search.variant)
            err = amend_variant(&amender, ids.items[i], search.variant);
    }
    return err;
}

static struct error *settle_time(struct amender *amender, int64_t time)
{
    SCOPED(siblings_clear) struct siblings siblings = {0};
    sibling_vector stored = {0};
    dump_vector dumps = {0};
    struct error *err = siblings_read(amender->db, time, &siblings.arena, &stored, &(bool){false});
    for (size_t i = 0; i < stored.count && !err; i++)
        err = siblings_expect(&siblings, amender, &stored.items[i]);
    for (size_t i = 0; i < stored.count && !err; i++) {
        const struct sibling *profile = &stored.items[i];
        /* Which undated profiles came in one request is known only by what format 1 hid. */
        bool redundant =
            siblings_outrank(&siblings, profile) && (profile->dated || profile->redundant);
        if (redundant != profile->redundant)
            err = amend_redundancy(amender, profile->profile, redundant);
        if (!err)
            err = siblings_add(&siblings, profile, &siblings.arena, &dumps);
    }
    return err ? err : dumps_add_all(amender, &dumps);
}

struct error *siblings_backfill(const struct backfill *backfill)
{
    SCOPED(amender_deinit) struct amender amender;
    amender_init(&amender, backfill->db, backfill->hash_index);
    u64_vector times = {0};
    /* Each time is settled once, at its first window. */
    struct error *err = list_ids(
        rows_start(
            backfill->db,
            "SELECT time FROM _windows own NOT INDEXED WHERE id BETWEEN ? AND ? AND id ="
            " (SELECT min(id) FROM _windows INDEXED BY _windows_by_time WHERE time = own.time)",
            "ii", backfill->first, backfill->last),
        &amender.arena, &times);
    for (size_t i = 0; i < times.count && !err; i++)
        err = settle_time(&amender, (int64_t)times.items[i]);
    return err;
}
