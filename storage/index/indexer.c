#include "storage/index/indexer.h"

#include "storage/format/backfill.h"
#include "storage/format/part_row.h"
#include "storage/index/attribute_keys.h"
#include "storage/index/postings.h"
#include "storage/index/segments.h"
#include "storage/index/series_epochs.h"
#include "storage/index/set_columns.h"
#include "storage/index/tasks.h"

/* As many as fit a map of 3 MiB. */
#define MAX_REMEMBERED 98000

void indexer_clear(struct indexer *indexer)
{
    arena_deinit(&indexer->arena);
    *indexer = (struct indexer){0};
}

/* Where to remember until which epoch, plus 1, nothing need be written for a series and a list of
 * keys, or with 0, for the series itself. NULL on failure. */
static uint32_t *recall(struct indexer *indexer, uint64_t series, uint64_t key_list)
{
    if (indexer->noted.count >= MAX_REMEMBERED)
        map_clear(&indexer->arena, &indexer->noted);
    uint32_t *slot = map_slot(&indexer->arena, &indexer->noted, map_key(series, key_list));
    if (slot && *slot == MAP_ABSENT)
        *slot = 0;
    return slot;
}

/* Epochs must come in ascending order. */
static struct error *note_series(struct indexer *indexer, struct database *db, uint64_t series,
                                 uint64_t epoch)
{
    struct error *err =
        indexer->open_epoch == epoch + 1 ? NULL : index_task_add(db, TASK_INDEX_EPOCH, epoch);
    indexer->open_epoch = epoch + 1;
    uint32_t *until = recall(indexer, series, 0);
    if (err || !until || epoch < *until)
        return err || until ? err : error_no_memory();
    uint64_t covered;
    err = series_epochs_add(db, series, epoch, &covered);
    *until = (uint32_t)covered + 1;
    return err;
}

/* Stands for the keys of the attributes. Never 0. */
static uint64_t key_list_of(const struct batch *batch, struct indices attributes)
{
    uint64_t sum = 0;
    vector_each (index, &attributes)
        sum += hash_text(batch_string(batch, batch->attributes.items[*index].key)).low;
    return MAX(sum, 1);
}

struct sample_keys {
    const struct batch *batch;
    struct indices attributes;
    uint64_t key_list;
};

static struct error *note_sample_keys(struct indexer *indexer, struct database *db, uint64_t series,
                                      uint64_t epoch, struct sample_keys keys)
{
    uint64_t block = epoch >> BLOCK_BITS;
    uint32_t *until = recall(indexer, series, keys.key_list);
    if (!until || epoch < *until)
        return until ? NULL : error_no_memory();
    *until = (uint32_t)((block + 1) << BLOCK_BITS);

    SCOPED(arena_deinit) struct arena arena = {0};
    struct error *err = NULL;
    for (size_t i = 0; !err && i < keys.attributes.count; i++) {
        struct text key = attribute_key(keys.batch, keys.attributes.items[i], &arena);
        err = key.data
                  ? database_run(db, "INSERT OR IGNORE INTO _sample_key_series VALUES (?, ?, ?)",
                                 "iii", block, key_spelling_hash(key), series)
                  : error_no_memory();
    }
    return err;
}

struct error *indexer_note(struct indexer *indexer, struct database *db,
                           const struct noted_profile *profile)
{
    const struct digest *digest = profile->digest;
    const struct batch *batch = digest->batch;
    const uint32_t *sets = digest->profiles.items[profile->index].sets;
    uint64_t epoch = profile->id >> EPOCH_BITS, previous = 0;
    struct error *err = note_series(indexer, db, profile->series, epoch);
    for (size_t i = 0; !err && i < batch->profiles.items[profile->index].samples.count; i++) {
        uint64_t *key_list = &profile->key_lists[sets[i]];
        if (!*key_list)
            *key_list = key_list_of(batch, digest->sets.items[sets[i]]);
        if (*key_list == previous)
            continue;
        previous = *key_list;
        err = note_sample_keys(indexer, db, profile->series, epoch,
                               (struct sample_keys){batch, digest->sets.items[sets[i]], previous});
    }
    return err;
}

struct stored_notes {
    struct database *db;
    struct reader *reader;
    struct indexer indexer;
    struct arena arena;
    struct batch batch;
    struct batch_reader *batch_reader;
    struct map seen; /* series and sets, to the block in which they were last noted */
};

static void stored_notes_deinit(struct stored_notes *notes)
{
    indexer_clear(&notes->indexer);
    arena_deinit(&notes->arena);
}

static struct error *start_afresh(struct stored_notes *notes)
{
    arena_deinit(&notes->arena);
    notes->seen = (struct map){0};
    struct error *err = batch_init(&notes->batch, &notes->arena);
    return err ? err
               : batch_reader_create(notes->reader, &notes->batch, false, &notes->batch_reader);
}

static struct error *note_part(struct stored_notes *notes, const struct part *part)
{
    uint64_t epoch = part->profile >> EPOCH_BITS, sets[PART_MAX_SAMPLES];
    struct error *err = note_series(&notes->indexer, notes->db, part->series, epoch);
    if (!err && (!notes->batch_reader || notes->arena.size > 8 * MIB))
        err = start_afresh(notes);
    part_attribute_sets(part, sets);
    for (size_t i = 0; !err && i < part->samples; i++) {
        uint32_t *block = map_slot(&notes->arena, &notes->seen, map_key(part->series, sets[i]));
        if (!block)
            return error_no_memory();
        if (*block == epoch >> BLOCK_BITS)
            continue;
        *block = (uint32_t)(epoch >> BLOCK_BITS);
        struct sample_keys keys = {.batch = &notes->batch};
        if ((err = batch_reader_attribute_set(notes->batch_reader, sets[i], &keys.attributes)))
            return err;
        keys.key_list = key_list_of(keys.batch, keys.attributes);
        err = note_sample_keys(&notes->indexer, notes->db, part->series, epoch, keys);
    }
    return err;
}

struct error *indexer_note_stored(struct database *db, struct reader *reader, uint64_t first,
                                  uint64_t last)
{
    SCOPED(stored_notes_deinit) struct stored_notes notes = {.db = db, .reader = reader};
    SCOPED(rows_deinit) struct rows rows = rows_start(db, SELECT_PARTS "WHERE id >= ?", "i", first);
    struct error *err = NULL;
    for (struct part part; !err && rows_next(&rows);) {
        if ((err = part_from_row(&rows, NULL, &part)) || part.profile > last)
            return err;
        if (part.profile >= first)
            err = note_part(&notes, &part);
    }
    return err ? err : rows_finish(&rows);
}

struct error *indexer_note_erased(struct database *db, enum entry_kind kind, uint64_t first,
                                  uint64_t last)
{
    return kind == ENTRY_SERIES ? series_epochs_erase(db, first, last)
           : kind == ENTRY_SET  ? set_columns_invalidate(db, first, last)
                                : NULL;
}

struct task {
    enum index_task kind;
    uint64_t number;
};

static struct error *find_task(struct database *db, const uint64_t next_id[ENTRY_KINDS],
                               struct task *task, bool *found)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db,
                   "SELECT kind, number FROM _index_tasks WHERE kind > ?1 OR number < ?2 "
                   "ORDER BY kind, number LIMIT 1",
                   "ii", (int64_t)TASK_INDEX_EPOCH, next_id[ENTRY_PROFILE] >> EPOCH_BITS);
    if ((*found = rows_next(&rows)))
        *task = (struct task){(enum index_task)rows_integer(&rows, 0),
                              (uint64_t)rows_integer(&rows, 1)};
    struct error *err = rows_finish(&rows);
    if (err || *found)
        return err;
    task->kind = TASK_INDEX_SETS;
    err = set_columns_next_chunk(db, &task->number);
    *found = !err && task->number < next_id[ENTRY_SET] >> SET_CHUNK_BITS;
    return err;
}

static struct error *index_epoch(struct database *db, struct reader *reader, uint64_t epoch)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector series;
    struct error *err = segments_build(db, reader, epoch, &arena, &series);
    return err ? err : postings_add(db, reader, epoch >> BLOCK_BITS, &series);
}

static struct error *do_task(struct database *db, struct reader *reader, struct task task)
{
    struct error *err;
    if (task.kind == TASK_PRUNE_BLOCK)
        err = postings_prune(db, task.number);
    else if (task.kind == TASK_INDEX_SETS)
        err = set_columns_build(db, reader, task.number);
    else
        err = index_epoch(db, reader, task.number);
    return err ? err : index_task_remove(db, task.kind, task.number);
}

struct error *indexer_step(struct indexer *indexer, struct database *db,
                           const uint64_t next_id[ENTRY_KINDS], bool *worked)
{
    struct task task;
    struct error *err = find_task(db, next_id, &task, worked);
    if (err || !*worked)
        return err;
    /* A series that is pruned from the open block may come back to it. */
    if (task.kind == TASK_PRUNE_BLOCK &&
        task.number == next_id[ENTRY_PROFILE] >> EPOCH_BITS >> BLOCK_BITS)
        indexer_clear(indexer);
    struct reader *reader;
    if ((err = reader_borrow(db->connection, &reader)))
        return err;
    if (!(err = database_begin(db)))
        err = do_task(db, reader, task);
    reader_close(reader);
    return database_end(db, err);
}

backfill_fn index_epochs_backfill, index_sets_backfill;

struct error *index_epochs_backfill(const struct backfill *backfill)
{
    struct database *db = backfill->db;
    uint64_t epoch = backfill->first >> EPOCH_BITS;
    int64_t last_epoch;
    struct error *err;
    if ((err = indexer_note_stored(db, backfill->reader, backfill->first,
                                   ((epoch + 1) << EPOCH_BITS) - 1)) ||
        (err = database_integer(db, &last_epoch, "SELECT max(id) FROM _epochs", "")) ||
        epoch >= (uint64_t)last_epoch)
        return err;
    return do_task(db, backfill->reader, (struct task){TASK_INDEX_EPOCH, epoch});
}

struct error *index_sets_backfill(const struct backfill *backfill)
{
    struct error *err = NULL;
    for (uint64_t chunk = backfill->first >> SET_CHUNK_BITS;
         !err && chunk < (backfill->last + 1) >> SET_CHUNK_BITS; chunk++)
        err = set_columns_build(backfill->db, backfill->reader, chunk);
    return err;
}
