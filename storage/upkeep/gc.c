#include "storage/upkeep/gc.h"

#include "storage/index/indexer.h"
#include "storage/read/scan.h"
#include "storage/summary/references.h"

/* A step holds up acknowledgements, for a few milliseconds. */
#define PARTS_A_STEP 1000
#define ROWS_A_STEP 8000
/* What a row of each table may take, with its index entries, beyond its overflow pages. */
#define ROW_BYTES 64

struct error *gc_start(struct gc *gc)
{
    struct hash_index *hash_index = gc->hash_index;
    struct error *err =
        database_integer(hash_index->db, &gc->deletions, "SELECT deletions FROM _store", "");
    if (err)
        return err;
    memcpy(hash_index->collection.limit, hash_index->next_id, sizeof(hash_index->next_id));
    memcpy(hash_index->collection.swept, hash_index->next_id, sizeof(hash_index->next_id));
    hash_index->collection.is_running = true;
    gc->kind = ENTRY_PROFILE;
    gc->next_part = 0;
    gc->next_summary = 1;
    return NULL;
}

static struct error *mark(void *live, enum entry_kind kind, uint64_t id)
{
    return live_set_add(live, kind, id);
}

struct marking {
    struct gc *gc;
    size_t parts;
};

static struct error *mark_part(void *context, const struct part *part, bool *stop)
{
    struct marking *marking = context;
    struct live_set *live = &marking->gc->hash_index->collection.live;
    struct error *err;
    if ((err = live_set_add(live, ENTRY_PROFILE, part->profile)) ||
        (err = part_references(part, mark, live)))
        return err;
    marking->gc->next_part = part->id + 1;
    *stop = ++marking->parts == PARTS_A_STEP;
    return NULL;
}

static struct error *mark_parts(struct gc *gc)
{
    struct collection *collection = &gc->hash_index->collection;
    struct marking marking = {gc, 0};
    struct scan scan = {SCAN_ALL, .first_part = gc->next_part, .visit = mark_part,
                        .context = &marking};
    scan.last_part = collection->limit[ENTRY_PROFILE] - 1;

    struct reader *reader;
    struct error *err = reader_borrow(gc->hash_index->db->connection, &reader);
    if (!err && !(err = reader_begin(reader)))
        err = scan_parts(reader, &scan);
    reader_close(reader);
    if (!err && marking.parts < PARTS_A_STEP)
        collection->swept[gc->kind++] = 0;
    return err;
}

static struct error *erase(struct gc *gc, uint64_t first, uint64_t last)
{
    struct database *db = gc->hash_index->db;
    struct error *err = database_run(db, entry_tables[gc->kind].erase, "ii", first, last);
    if (!err && gc->kind == ENTRY_LOCATION)
        err = database_run(db, "DELETE FROM _location_symbols WHERE id BETWEEN ? AND ?", "ii",
                           first, last);
    return err ? err : indexer_note_erased(db, gc->kind, first, last);
}

/* Finds the next rows to delete, as pairs of a last and a first id. `*swept` is how far it came. */
static struct error *walk(struct gc *gc, struct arena *arena, u64_vector *dead, uint64_t *swept,
                          uint64_t *dead_rows)
{
    enum entry_kind kind = gc->kind;
    struct live_set *live = &gc->hash_index->collection.live;
    SCOPED(rows_deinit)
    struct rows rows = rows_start(gc->hash_index->db, entry_tables[kind].walk, "i", *swept);
    bool extends = false;
    for (size_t count = 0, bytes = 0; count < ROWS_A_STEP && bytes < gc->step_bytes; count++) {
        if (!rows_next(&rows)) {
            *swept = 0;
            break;
        }
        uint64_t id = *swept = (uint64_t)rows_integer(&rows, 0);
        bool is_live = live_set_has(live, kind, id) || (!id && kind != ENTRY_STACK);
        struct error *err = is_live ? entry_references(kind, &rows, mark, live) : NULL;
        if (err)
            return err;
        /* A new range begins and ends at this id, and is then extended downwards. */
        if (!is_live && !extends && !(vector_push(arena, dead, id) && vector_push(arena, dead, id)))
            return error_no_memory();
        if (!is_live)
            *vector_last(dead) = id;
        *dead_rows += !is_live;
        extends = !is_live;
        bytes +=
            dead->count ? ROW_BYTES * (kind == ENTRY_STACK || kind == ENTRY_LOCATION ? 1 : 4) : 0;
    }
    struct error *err = rows_finish(&rows);
    return err ? err : live_set_check(live);
}

static struct error *sweep(struct gc *gc)
{
    struct hash_index *hash_index = gc->hash_index;
    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector dead = {0};
    uint64_t swept = hash_index->collection.swept[gc->kind], dead_rows = 0;
    struct error *err = walk(gc, &arena, &dead, &swept, &dead_rows);
    if (!err && dead.count) {
        if (!(err = database_begin(hash_index->db)))
            err = hash_index_note_deletion(hash_index);
        for (size_t i = 0; i < dead.count && !err; i += 2)
            err = erase(gc, dead.items[i + 1], dead.items[i]);
        err = database_end(hash_index->db, err);
    }
    if (err)
        return err;

    gc->collected += dead_rows;
    hash_index->collection.swept[gc->kind] = swept;
    /* The runs are rewritten only once a good part of them is dead. */
    if (!swept && ++gc->kind == ENTRY_KINDS) {
        uint64_t live = hash_index->collection.live.count;
        runs_mark_stale(&hash_index->runs, runs_entries(&hash_index->runs) > live + live / 4);
    }
    return NULL;
}

struct error *gc_step(struct gc *gc)
{
    struct hash_index *hash_index = gc->hash_index;
    if (gc->kind == ENTRY_PROFILE)
        return mark_parts(gc);
    /* After the parts: samples become history before they are deleted, so one of the two is met. */
    if (gc->next_summary)
        return history_references(hash_index->db, &gc->next_summary, mark,
                                  &hash_index->collection.live);
    if (gc->kind < ENTRY_KINDS)
        return sweep(gc);
    if (runs_are_stale(&hash_index->runs))
        return hash_index_step(hash_index, &(bool){false});

    struct error *err =
        database_change(hash_index->db, "UPDATE _store SET collected = ?", "i", gc->deletions);
    if (!err)
        hash_index_end_collection(hash_index);
    return err;
}
