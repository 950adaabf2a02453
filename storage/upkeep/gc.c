#include "storage/upkeep/gc.h"

#include "storage/read/scan.h"

/* A step holds up acknowledgements, for a few milliseconds. */
#define PARTS_A_STEP 1000
#define ROWS_A_STEP 8000
/* What a row of each table may take, with its index entries, beyond its overflow pages. */
#define ROW_BYTES 64

struct error *collector_start(struct collector *collector)
{
    struct catalog *catalog = collector->catalog;
    struct error *err =
        database_integer(catalog->db, &collector->deletions, "SELECT deletions FROM _store", "");
    if (err)
        return err;
    memcpy(catalog->collection.limit, catalog->next_id, sizeof(catalog->next_id));
    memcpy(catalog->collection.swept, catalog->next_id, sizeof(catalog->next_id));
    catalog->collection.is_running = true;
    collector->kind = ENTRY_PROFILE;
    collector->next_part = 0;
    return NULL;
}

static struct error *mark(void *live, enum entry_kind kind, uint64_t id)
{
    return marks_add(live, kind, id);
}

struct marking {
    struct collector *collector;
    size_t parts;
};

static struct error *mark_part(void *context, const struct part *part, bool *stop)
{
    struct marking *marking = context;
    struct marks *live = &marking->collector->catalog->collection.live;
    struct error *err;
    if ((err = marks_add(live, ENTRY_PROFILE, part->profile)) ||
        (err = part_references(part, mark, live)))
        return err;
    marking->collector->next_part = part->id + 1;
    *stop = ++marking->parts == PARTS_A_STEP;
    return NULL;
}

static struct error *mark_parts(struct collector *collector)
{
    struct collection *collection = &collector->catalog->collection;
    struct marking marking = {collector, 0};
    struct scan scan = {SCAN_ALL, .first_part = collector->next_part, .visit = mark_part,
                        .context = &marking};
    scan.last_part = collection->limit[ENTRY_PROFILE] - 1;

    struct reader *reader;
    struct error *err = reader_borrow(collector->catalog->db->connection, &reader);
    if (!err && !(err = reader_begin(reader)))
        err = scan_parts(reader, &scan);
    reader_close(reader);
    if (!err && marking.parts < PARTS_A_STEP)
        collection->swept[collector->kind++] = 0;
    return err;
}

static struct error *erase(struct collector *collector, uint64_t first, uint64_t last)
{
    struct database *db = collector->catalog->db;
    struct error *err = database_run(db, entry_tables[collector->kind].erase, "ii", first, last);
    if (!err && collector->kind == ENTRY_LOCATION)
        err = database_run(db, "DELETE FROM _location_symbols WHERE id BETWEEN ? AND ?", "ii",
                           first, last);
    return err;
}

/* Finds the next rows to delete, as pairs of a last and a first id. `*swept` is how far it came. */
static struct error *walk(struct collector *collector, struct arena *arena, u64_vector *dead,
                          uint64_t *swept, uint64_t *dead_rows)
{
    enum entry_kind kind = collector->kind;
    struct marks *live = &collector->catalog->collection.live;
    SCOPED(rows_deinit)
    struct rows rows = rows_start(collector->catalog->db, entry_tables[kind].walk, "i", *swept);
    bool extends = false;
    for (size_t count = 0, bytes = 0; count < ROWS_A_STEP && bytes < collector->step_bytes;
         count++) {
        if (!rows_next(&rows)) {
            *swept = 0;
            break;
        }
        uint64_t id = *swept = (uint64_t)rows_integer(&rows, 0);
        bool is_live = marks_have(live, kind, id) || (!id && kind != ENTRY_STACK);
        struct error *err = is_live ? entry_references(kind, &rows, mark, live) : NULL;
        if (err)
            return err;
        /* A new stretch holds its id twice; its first id then moves down. */
        if (!is_live && !extends && !(vector_push(arena, dead, id) && vector_push(arena, dead, id)))
            return error_no_memory();
        if (!is_live)
            *vector_last(dead) = id;
        *dead_rows += !is_live;
        extends = !is_live;
        bytes +=
            dead->count ? ROW_BYTES * (kind == ENTRY_STACK || kind == ENTRY_LOCATION ? 1 : 4) : 0;
    }
    return rows_finish(&rows);
}

static struct error *sweep(struct collector *collector)
{
    struct catalog *catalog = collector->catalog;
    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector dead = {0};
    uint64_t swept = catalog->collection.swept[collector->kind], dead_rows = 0;
    struct error *err = walk(collector, &arena, &dead, &swept, &dead_rows);
    if (!err && dead.count) {
        if (!(err = database_begin(catalog->db)))
            err = catalog_note_deletion(catalog);
        for (size_t i = 0; i < dead.count && !err; i += 2)
            err = erase(collector, dead.items[i + 1], dead.items[i]);
        err = database_end(catalog->db, err);
    }
    if (err)
        return err;

    collector->collected += dead_rows;
    catalog->collection.swept[collector->kind] = swept;
    /* The runs are rewritten only once a good part of them is dead. */
    if (!swept && ++collector->kind == ENTRY_KINDS) {
        uint64_t live = catalog->collection.live.count;
        runs_mark_stale(&catalog->runs, runs_entries(&catalog->runs) > live + live / 4);
    }
    return NULL;
}

struct error *collector_step(struct collector *collector)
{
    struct catalog *catalog = collector->catalog;
    if (collector->kind == ENTRY_PROFILE)
        return mark_parts(collector);
    if (collector->kind < ENTRY_KINDS)
        return sweep(collector);
    if (runs_are_stale(&catalog->runs))
        return catalog_step(catalog, &(bool){false});

    struct error *err =
        database_run(catalog->db, "UPDATE _store SET collected = ?", "i", collector->deletions);
    if (!err)
        catalog_end_collection(catalog);
    return err;
}
