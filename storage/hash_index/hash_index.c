#include "storage/hash_index/hash_index.h"

/* In a small store, this many recent entries take about a second to work out again. In a large one
 * they refer to rows all over the file, so fewer may wait. */
#define MAX_RECENT_AT_FIRST (3 << 18)
#define MAX_RECENT (3 << 14)
#define RUN_ENTRY_BYTES 14

static struct error *load_ranges(struct hash_index *hash_index)
{
    struct error *err;
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++) {
        int64_t last;
        if ((err = database_integer(hash_index->db, &last, entry_tables[kind].last_id, "")))
            return err;
        SCOPED(rows_deinit)
        struct rows rows =
            rows_start(hash_index->db, "SELECT next_id, in_runs FROM _id_ranges WHERE kind = ?",
                       "i", (int64_t)kind);
        bool saved = rows_next(&rows);
        hash_index->next_id[kind] = (uint64_t)MAX(last + 1, saved ? rows_integer(&rows, 0) : 1);
        hash_index->in_runs[kind] = saved ? (uint64_t)rows_integer(&rows, 1) : 1;
        hash_index->committed_id[kind] = hash_index->next_id[kind];
        if ((err = rows_finish(&rows)))
            return err;
    }
    int64_t deletions;
    err = database_integer(hash_index->db, &deletions, "SELECT deletions FROM _store", "");
    if (deletions)
        memcpy(hash_index->maybe_gone, hash_index->next_id, sizeof(hash_index->next_id));
    hash_index->maybe_gone[ENTRY_PROFILE] = UINT64_MAX;
    return err;
}

static struct error *save_ranges(struct hash_index *hash_index, const uint64_t *in_runs)
{
    struct error *err = NULL;
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS && !err; kind++)
        err = database_run(hash_index->db, "REPLACE INTO _id_ranges VALUES (?, ?, ?)", "iii",
                           (int64_t)kind, hash_index->next_id[kind], in_runs[kind]);
    return err;
}

struct error *hash_index_init(struct hash_index *hash_index, struct database *db, size_t memory,
                              size_t step_bytes)
{
    *hash_index = (struct hash_index){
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
    const char *path = sqlite3_db_filename(db->connection, "main");
    live_set_init(&hash_index->collection.live,
                  (struct live_set_options){memory / 16, path && *path ? path : NULL});
    struct error *err = load_ranges(hash_index);
    return err ? err : runs_load(&hash_index->runs, hash_index->next_id[ENTRY_LOCATION]);
}

void hash_index_deinit(struct hash_index *hash_index)
{
    id_table_clear(&hash_index->recent);
    id_table_clear(&hash_index->cache);
    id_table_clear(&hash_index->beginnings);
    runs_deinit(&hash_index->runs);
    live_set_clear(&hash_index->collection.live);
    arena_deinit(&hash_index->undo_arena);
}

size_t hash_index_memory(const struct hash_index *hash_index)
{
    return id_table_bytes(&hash_index->recent) + id_table_bytes(&hash_index->cache) +
           id_table_bytes(&hash_index->beginnings) + hash_index->runs.arena.size +
           hash_index->collection.live.arena.size;
}

static bool is_swept(struct collection *collection, enum entry_kind kind, uint64_t id)
{
    return collection->is_running && id >= collection->swept[kind] &&
           id < collection->limit[kind] && !live_set_has(&collection->live, kind, id);
}

static bool is_dead_entry(void *collection, struct id_slot slot)
{
    return id_slot_tag(slot) >= ENTRY_KINDS ||
           is_swept(collection, id_slot_tag(slot), id_slot_id(slot));
}

static bool is_dead_stack(void *collection, struct id_slot slot)
{
    return is_swept(collection, ENTRY_STACK, id_slot_id(slot));
}

struct error *hash_index_keep(struct hash_index *hash_index, enum entry_kind kind, uint64_t id,
                              bool *is_live)
{
    struct collection *collection = &hash_index->collection;
    *is_live = !is_swept(collection, kind, id);
    if (!*is_live)
        return live_set_check(&collection->live);
    bool is_at_risk = collection->is_running && id < collection->swept[kind];
    return is_at_risk ? live_set_add(&collection->live, kind, id) : NULL;
}

struct search {
    struct hash_index *hash_index;
    enum entry_kind kind;
    uint64_t id;
};

static struct error *consider(struct search *search, struct id_slot slot)
{
    bool is_live = false;
    struct error *err = NULL;
    if (id_slot_id(slot) && id_slot_tag(slot) == search->kind)
        err = hash_index_keep(search->hash_index, search->kind, id_slot_id(slot), &is_live);
    if (is_live)
        search->id = id_slot_id(slot);
    return err;
}

static struct error *consider_from_run(void *context, struct id_slot slot, bool *stop)
{
    struct search *search = context;
    struct hash_index *hash_index = search->hash_index;
    struct error *err = NULL;
    int64_t exists = 1;
    if (id_slot_id(slot) < hash_index->maybe_gone[search->kind])
        err = database_integer(hash_index->db, &exists, entry_tables[search->kind].exists, "i",
                               id_slot_id(slot));
    if (!err && exists)
        err = consider(search, slot);
    if ((*stop = search->id) && search->kind != ENTRY_PROFILE)
        id_table_put(&hash_index->cache, slot);
    return err;
}

struct error *hash_index_find_with(struct hash_index *hash_index, enum entry_kind kind,
                                   struct hash hash, uint64_t location, uint64_t *id)
{
    struct search search = {hash_index, kind, 0};
    struct error *err = consider(&search, id_table_get(&hash_index->recent, hash));
    if (!err && !search.id && hash_index->runs.list.count) {
        err = consider(&search, id_table_get(&hash_index->cache, hash));
        if (!err && !search.id)
            err = runs_find(&hash_index->runs, hash, location, consider_from_run, &search);
    }
    *id = search.id;
    return err;
}

struct error *hash_index_add(struct hash_index *hash_index, enum entry_kind kind, struct hash hash,
                             uint64_t id)
{
    struct id_slot slot = id_slot(hash, kind, id);
    bool ok = vector_push(&hash_index->undo_arena, &hash_index->undo, slot) &&
              id_table_put(&hash_index->recent, slot);
    return ok ? NULL : error_no_memory();
}

struct error *hash_index_end(struct hash_index *hash_index, struct error *err)
{
    if ((err = database_end(hash_index->db, err))) {
        vector_each (slot, &hash_index->undo)
            id_table_remove(&hash_index->recent, *slot);
        if (hash_index->next_id[ENTRY_STACK] != hash_index->committed_id[ENTRY_STACK])
            id_table_clear(&hash_index->beginnings);
        memcpy(hash_index->next_id, hash_index->committed_id, sizeof(hash_index->next_id));
    }
    memcpy(hash_index->committed_id, hash_index->next_id, sizeof(hash_index->next_id));
    arena_deinit(&hash_index->undo_arena);
    memset(&hash_index->undo, 0, sizeof(hash_index->undo));
    return err;
}

struct error *hash_index_note_deletion(struct hash_index *hash_index)
{
    return save_ranges(hash_index, hash_index->in_runs);
}

static bool is_below(void *limits, struct id_slot slot)
{
    return id_slot_id(slot) < ((uint64_t *)limits)[id_slot_tag(slot)];
}

/* Chooses the oldest of the recent entries, at most about `most` of them. */
static bool choose_for_run(const struct hash_index *hash_index, size_t most, struct arena *arena,
                           uint64_t limits[ENTRY_KINDS], slot_vector *slots)
{
    const struct id_table *recent = &hash_index->recent;
    uint64_t pieces = recent->count / most + 1;
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++) {
        uint64_t waiting = hash_index->next_id[kind] - hash_index->in_runs[kind];
        limits[kind] = hash_index->in_runs[kind] + (waiting + pieces - 1) / pieces;
    }
    /* In the order of their table, the slots would pile up in the cache while that is smaller. */
    for (size_t i = 0; i < recent->capacity; i++) {
        struct id_slot slot = recent->slots[i * 40503 & (recent->capacity - 1)];
        if (slot.rest && is_below(limits, slot) && !vector_push(arena, slots, slot))
            return false;
    }
    return true;
}

/* Falls gradually as the runs grow, so that no size of store pays for all its hashes at once. */
static size_t recent_limit(const struct hash_index *hash_index)
{
    uint64_t most = hash_index->max_recent, in_runs = runs_entries(&hash_index->runs);
    uint64_t fall = MIN((in_runs - MIN(in_runs, most)) / 2, most);
    return MAX(most - fall, MIN(most, MAX_RECENT));
}

struct error *hash_index_flush(struct hash_index *hash_index, bool can_wait)
{
    size_t limit = recent_limit(hash_index);
    if (can_wait)
        limit = hash_index->max_recent + hash_index->max_recent / 2;
    /* A little early, so that the next commit need not double the table. */
    if (hash_index->recent.count < limit - limit / 16)
        return NULL;

    SCOPED(arena_deinit) struct arena arena = {0};
    slot_vector slots = {0};
    uint64_t limits[ENTRY_KINDS];
    struct error *err;
    size_t most =
        MAX(2 * MAX_RECENT, hash_index->recent.count - MIN(hash_index->recent.count, limit));
    if (!choose_for_run(hash_index, MIN(most, hash_index->max_run), &arena, limits, &slots))
        return error_no_memory();
    if ((err = database_begin(hash_index->db)) || (err = save_ranges(hash_index, limits)))
        return database_end(hash_index->db, err);
    if ((err = runs_add(&hash_index->runs, &slots, hash_index->next_id[ENTRY_LOCATION])))
        return err;

    memcpy(hash_index->in_runs, limits, sizeof(limits));
    vector_each (slot, &slots)
        if (id_slot_tag(*slot) != ENTRY_PROFILE)
            id_table_put(&hash_index->cache, *slot);
    if (slots.count == hash_index->recent.count)
        id_table_clear(&hash_index->recent);
    else
        id_table_purge(&hash_index->recent, is_below, limits);
    return NULL;
}

static struct error *drop_dead(void *context, slot_vector *slots)
{
    struct collection *collection = context;
    size_t live = 0;
    vector_each (slot, slots)
        if (!is_dead_entry(collection, *slot))
            slots->items[live++] = *slot;
    slots->count = live;
    return live_set_check(&collection->live);
}

struct error *hash_index_step(struct hash_index *hash_index, bool *worked)
{
    return runs_step(&hash_index->runs, drop_dead, &hash_index->collection, worked);
}

void hash_index_end_collection(struct hash_index *hash_index)
{
    struct collection *collection = &hash_index->collection;
    id_table_purge(&hash_index->recent, is_dead_entry, collection);
    id_table_purge(&hash_index->cache, is_dead_entry, collection);
    id_table_purge(&hash_index->beginnings, is_dead_stack, collection);
    for (enum entry_kind kind = ENTRY_PROFILE + 1; kind < ENTRY_KINDS; kind++)
        hash_index->maybe_gone[kind] = collection->limit[kind];
    runs_mark_stale(&hash_index->runs, false);
    live_set_clear(&collection->live);
    collection->is_running = false;
}
