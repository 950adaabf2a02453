#include "storage/hash_index/hash_index.h"

/* While all entries are recent, their rows are read in order, and this many take about a second.
 * Later ones refer to rows all over a large file, so fewer may wait. */
#define MAX_RECENT_AT_FIRST (3 << 18)
#define MAX_RECENT (3 << 14)
#define RUN_ENTRY_BYTES 14

static struct error *load_ranges(struct catalog *catalog)
{
    struct error *err;
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++) {
        int64_t last;
        if ((err = database_integer(catalog->db, &last, entry_tables[kind].last_id, "")))
            return err;
        SCOPED(rows_deinit)
        struct rows rows =
            rows_start(catalog->db, "SELECT next_id, in_runs FROM _id_ranges WHERE kind = ?", "i",
                       (int64_t)kind);
        bool saved = rows_next(&rows);
        catalog->next_id[kind] = (uint64_t)MAX(last + 1, saved ? rows_integer(&rows, 0) : 1);
        catalog->in_runs[kind] = saved ? (uint64_t)rows_integer(&rows, 1) : 1;
        catalog->committed_id[kind] = catalog->next_id[kind];
        if ((err = rows_finish(&rows)))
            return err;
    }
    int64_t deletions;
    err = database_integer(catalog->db, &deletions, "SELECT deletions FROM _store", "");
    if (deletions)
        memcpy(catalog->maybe_gone, catalog->next_id, sizeof(catalog->next_id));
    catalog->maybe_gone[ENTRY_PROFILE] = UINT64_MAX;
    return err;
}

static struct error *save_ranges(struct catalog *catalog, const uint64_t *in_runs)
{
    struct error *err = NULL;
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS && !err; kind++)
        err = database_run(catalog->db, "REPLACE INTO _id_ranges VALUES (?, ?, ?)", "iii",
                           (int64_t)kind, catalog->next_id[kind], in_runs[kind]);
    return err;
}

struct error *catalog_init(struct catalog *catalog, struct database *db, size_t memory,
                           size_t step_bytes)
{
    *catalog = (struct catalog){
        .db = db,
        .beginnings.max_bytes = memory / 5 * 2,
        .cache.max_bytes = memory / 5 * 2,
        /* Working them out again takes about 200 bytes each for a moment. */
        .max_recent = MIN(MAX_RECENT_AT_FIRST, memory / 200),
        .max_run = step_bytes / RUN_ENTRY_BYTES,
        .runs = {.db = db,
                 .filter_bytes = memory / 6,
                 .step_entries = MIN(64 * KIB, step_bytes / RUN_ENTRY_BYTES / 2)},
    };
    struct error *err = load_ranges(catalog);
    return err ? err : runs_load(&catalog->runs);
}

void catalog_deinit(struct catalog *catalog)
{
    id_table_clear(&catalog->recent);
    id_table_clear(&catalog->cache);
    id_table_clear(&catalog->beginnings);
    runs_deinit(&catalog->runs);
    marks_clear(&catalog->collection.live);
    arena_deinit(&catalog->undo_arena);
}

size_t catalog_memory(const struct catalog *catalog)
{
    return id_table_bytes(&catalog->recent) + id_table_bytes(&catalog->cache) +
           id_table_bytes(&catalog->beginnings) + catalog->runs.arena.size +
           catalog->collection.live.arena.size;
}

static bool is_swept(const struct collection *collection, enum entry_kind kind, uint64_t id)
{
    return collection->is_running && id >= collection->swept[kind] &&
           id < collection->limit[kind] && !marks_have(&collection->live, kind, id);
}

static bool is_dead_entry(const void *collection, struct id_slot slot)
{
    return id_slot_tag(slot) >= ENTRY_KINDS ||
           is_swept(collection, id_slot_tag(slot), id_slot_id(slot));
}

static bool is_dead_stack(const void *collection, struct id_slot slot)
{
    return is_swept(collection, ENTRY_STACK, id_slot_id(slot));
}

struct error *catalog_keep(struct catalog *catalog, enum entry_kind kind, uint64_t id,
                           bool *is_live)
{
    struct collection *collection = &catalog->collection;
    *is_live = !is_swept(collection, kind, id);
    bool is_at_risk = collection->is_running && id < collection->swept[kind];
    return is_at_risk ? marks_add(&collection->live, kind, id) : NULL;
}

struct search {
    struct catalog *catalog;
    enum entry_kind kind;
    uint64_t id;
};

static struct error *consider(struct search *search, struct id_slot slot)
{
    bool is_live = false;
    struct error *err = NULL;
    if (id_slot_id(slot) && id_slot_tag(slot) == search->kind)
        err = catalog_keep(search->catalog, search->kind, id_slot_id(slot), &is_live);
    if (is_live)
        search->id = id_slot_id(slot);
    return err;
}

static struct error *consider_from_run(void *context, struct id_slot slot, bool *stop)
{
    struct search *search = context;
    struct catalog *catalog = search->catalog;
    struct error *err = NULL;
    int64_t exists = 1;
    if (id_slot_id(slot) < catalog->maybe_gone[search->kind])
        err = database_integer(catalog->db, &exists, entry_tables[search->kind].exists, "i",
                               id_slot_id(slot));
    if (!err && exists)
        err = consider(search, slot);
    if ((*stop = search->id) && search->kind != ENTRY_PROFILE)
        id_table_put(&catalog->cache, slot);
    return err;
}

struct error *catalog_find(struct catalog *catalog, enum entry_kind kind, struct hash hash,
                           uint64_t *id)
{
    struct search search = {catalog, kind, 0};
    struct error *err = consider(&search, id_table_get(&catalog->recent, hash));
    if (!err && !search.id && catalog->runs.list.count) {
        err = consider(&search, id_table_get(&catalog->cache, hash));
        if (!err && !search.id)
            err = runs_find(&catalog->runs, hash, consider_from_run, &search);
    }
    *id = search.id;
    return err;
}

struct error *catalog_add(struct catalog *catalog, enum entry_kind kind, struct hash hash,
                          uint64_t id)
{
    struct id_slot slot = id_slot(hash, kind, id);
    bool ok = vector_push(&catalog->undo_arena, &catalog->undo, slot) &&
              id_table_put(&catalog->recent, slot);
    return ok ? NULL : error_no_memory();
}

struct error *catalog_end(struct catalog *catalog, struct error *err)
{
    if ((err = database_end(catalog->db, err))) {
        vector_each (slot, &catalog->undo)
            id_table_remove(&catalog->recent, *slot);
        if (catalog->next_id[ENTRY_STACK] != catalog->committed_id[ENTRY_STACK])
            id_table_clear(&catalog->beginnings);
        memcpy(catalog->next_id, catalog->committed_id, sizeof(catalog->next_id));
    }
    memcpy(catalog->committed_id, catalog->next_id, sizeof(catalog->next_id));
    arena_deinit(&catalog->undo_arena);
    memset(&catalog->undo, 0, sizeof(catalog->undo));
    return err;
}

struct error *catalog_note_deletion(struct catalog *catalog)
{

    return save_ranges(catalog, catalog->in_runs);
}

static bool is_below(const void *limits, struct id_slot slot)
{
    return id_slot_id(slot) < ((const uint64_t *)limits)[id_slot_tag(slot)];
}

/* Chooses the oldest of the recent entries, about as many as one step may write. */
static bool choose_for_run(const struct catalog *catalog, struct arena *arena,
                           uint64_t limits[ENTRY_KINDS], slot_vector *slots)
{
    const struct id_table *recent = &catalog->recent;
    uint64_t pieces = recent->count / catalog->max_run + 1;
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++) {
        uint64_t waiting = catalog->next_id[kind] - catalog->in_runs[kind];
        limits[kind] = catalog->in_runs[kind] + (waiting + pieces - 1) / pieces;
    }
    /* In the order of their table, the slots would pile up in the cache while that is smaller. */
    for (size_t i = 0; i < recent->capacity; i++) {
        struct id_slot slot = recent->slots[i * 40503 & (recent->capacity - 1)];
        if (slot.rest && is_below(limits, slot) && !vector_push(arena, slots, slot))
            return false;
    }
    return true;
}

struct error *catalog_flush(struct catalog *catalog, bool can_wait)
{
    size_t limit = MIN(catalog->max_recent, catalog->runs.list.count ? MAX_RECENT : SIZE_MAX);
    if (can_wait)
        limit = catalog->max_recent + catalog->max_recent / 2;
    /* A little early, so that the next commit need not double the table. */
    if (catalog->recent.count < limit - limit / 16)
        return NULL;

    SCOPED(arena_deinit) struct arena arena = {0};
    slot_vector slots = {0};
    uint64_t limits[ENTRY_KINDS];
    struct error *err;
    if (!choose_for_run(catalog, &arena, limits, &slots))
        return error_no_memory();
    if ((err = database_begin(catalog->db)) || (err = save_ranges(catalog, limits)))
        return database_end(catalog->db, err);
    if ((err = runs_add(&catalog->runs, &slots)))
        return err;

    memcpy(catalog->in_runs, limits, sizeof(limits));
    vector_each (slot, &slots)
        if (id_slot_tag(*slot) != ENTRY_PROFILE)
            id_table_put(&catalog->cache, *slot);
    if (slots.count == catalog->recent.count)
        id_table_clear(&catalog->recent);
    else
        id_table_purge(&catalog->recent, is_below, limits);
    return NULL;
}

struct error *catalog_step(struct catalog *catalog, bool *worked)
{
    return runs_step(&catalog->runs, is_dead_entry, &catalog->collection, worked);
}

void catalog_end_collection(struct catalog *catalog)
{
    struct collection *collection = &catalog->collection;
    id_table_purge(&catalog->recent, is_dead_entry, collection);
    id_table_purge(&catalog->cache, is_dead_entry, collection);
    id_table_purge(&catalog->beginnings, is_dead_stack, collection);
    for (enum entry_kind kind = ENTRY_PROFILE + 1; kind < ENTRY_KINDS; kind++)
        catalog->maybe_gone[kind] = collection->limit[kind];
    runs_mark_stale(&catalog->runs, false);
    marks_clear(&collection->live);
    collection->is_running = false;
}
