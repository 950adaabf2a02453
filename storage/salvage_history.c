#include "storage/salvage_history.h"

#include "base/units.h"
#include "storage/format/checksums.h"
#include "storage/index/id_list.h"
#include "storage/read/batch_reader.h"
#include "storage/summary/changes.h"
#include "storage/summary/summary_reader.h"
#include "storage/write/dictionary.h"

/* Old ids, sorted, with what each is in the batch and then in the new store. */
struct translation {
    u64_vector old;
    uint64_t *new;
};

struct summary_copy {
    struct stored_summary summary;
    struct stack_list stacks;
    pick_vector layers[SUMMARY_MAX_LAYERS];
    struct translation series, sets, locations;
    struct series *series_entries;
    struct indices *set_entries;
    uint32_t *location_entries;
};

struct block_copy {
    struct arena arena;
    struct batch batch;
    struct digest digest;
    struct batch_reader *batch_reader;
    struct summary_block outline;
    VECTOR(struct summary_copy) summaries;
};

static void block_copy_deinit(struct block_copy *copy)
{
    arena_deinit(&copy->arena);
}

/* Of the checksummed block of rows that has this key. */
static struct error *verify_row(struct checksums *checksums, const char *name, uint64_t key)
{
    const struct checksummed_table *table = checksums_table(checksums, name);
    if (!table)
        return database_damaged(name, 0);
    return checksums_verify(checksums, table, &(int64_t){(int64_t)key >> table->block_bits});
}

/* False on failure. */
static bool prepare(struct arena *arena, struct translation *translation)
{
    return id_list_sort(arena, &translation->old) &&
           (translation->new = arena_array(arena, translation->old.count + 1, sizeof(uint64_t)));
}

static uint64_t translate(const struct translation *translation, uint64_t id)
{
    return translation->new[id_list_seek(&translation->old, id)];
}

static struct error *read_entries(struct block_copy *block, struct summary_copy *copy)
{
    struct arena *arena = &block->arena;
    bool ok = id_list_append(arena, &copy->series.old, &copy->summary.series) &&
              id_list_append(arena, &copy->locations.old, &copy->stacks.locations);
    for (uint32_t i = 0; i < copy->summary.layers; i++)
        vector_each (pick, &copy->layers[i])
            ok = ok && vector_push(arena, &copy->sets.old, pick->set);
    if (!ok || !prepare(arena, &copy->series) || !prepare(arena, &copy->sets) ||
        !prepare(arena, &copy->locations) ||
        !(copy->series_entries =
              arena_array(arena, copy->series.old.count + 1, sizeof(struct series))) ||
        !(copy->set_entries =
              arena_array(arena, copy->sets.old.count + 1, sizeof(struct indices))) ||
        !(copy->location_entries =
              arena_array(arena, copy->locations.old.count + 1, sizeof(uint32_t))))
        return arena_error(arena);

    struct batch_reader *reader = block->batch_reader;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < copy->series.old.count; i++)
        err = batch_reader_series(reader, copy->series.old.items[i], &copy->series_entries[i]);
    for (size_t i = 0; !err && i < copy->sets.old.count; i++)
        err = batch_reader_attribute_set(reader, copy->sets.old.items[i], &copy->set_entries[i]);
    for (size_t i = 0; !err && i < copy->locations.old.count; i++)
        err =
            batch_reader_location(reader, copy->locations.old.items[i], &copy->location_entries[i]);
    return err;
}

static struct error *read_summary(struct checksums *checksums, struct block_copy *block,
                                  const struct stored_summary *summary)
{
    struct arena *arena = &block->arena;
    struct summary_copy copy = {.summary = *summary};
    struct error *err;
    if (!stack_list_init(arena, &copy.stacks))
        return arena_error(arena);
    if ((err = verify_row(checksums, "_summaries", summary->id)) ||
        (err = verify_row(checksums, "_summary_layers", layer_id(summary->id, 0))) ||
        (err = summary_read_cells(checksums->db, arena, &copy.summary)))
        return err;
    for (uint32_t i = 0; !err && i < summary->layers; i++)
        err = summary_read_picks(summary_reader_of(checksums->db), arena, &copy.summary, i, i + 1,
                                 &copy.stacks, &copy.layers[i]);
    if (err || (err = read_entries(block, &copy)))
        return err;
    return vector_push(arena, &block->summaries, copy) ? NULL : arena_error(arena);
}

static struct error *write_entries(struct dictionary *dictionary, const struct summary_copy *copy)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < copy->series.old.count; i++) {
        const struct profile *profile = &copy->series_entries[i].profile;
        err = dictionary_series(dictionary, profile, digest_series(dictionary->digest, profile),
                                &copy->series.new[i]);
    }
    for (size_t i = 0; !err && i < copy->sets.old.count; i++)
        err = dictionary_set(dictionary, copy->set_entries[i], &copy->sets.new[i]);
    for (size_t i = 0; !err && i < copy->locations.old.count; i++)
        err = dictionary_id(dictionary, ENTRY_LOCATION, copy->location_entries[i],
                            &copy->locations.new[i]);
    return err;
}

/* Leaves `copy` as it is, since the transaction may be tried again. */
static struct error *pack_summary(struct arena *arena, const struct summary_copy *copy,
                                  struct packed_summary *packed)
{
    cell_vector cells = {0};
    struct stack_list stacks = {.stacks = copy->stacks.stacks};
    bool ok = true;
    vector_each (cell, &copy->summary.cells)
        if ((ok = ok && vector_push(arena, &cells, *cell)))
            vector_last(&cells)->series = translate(&copy->series, cell->series);
    vector_each (id, &copy->stacks.locations)
        ok = ok && vector_push(arena, &stacks.locations, translate(&copy->locations, *id));
    const uint32_t *places = ok ? cells_sort(arena, &cells) : NULL;
    if (!places)
        return arena_error(arena);

    *packed = (struct packed_summary){.outline = copy->summary};
    struct error *err = summary_pack_cells(arena, &cells, true, packed);
    for (uint32_t i = 0; !err && i < copy->summary.layers; i++) {
        pick_vector picks = {0};
        vector_each (pick, &copy->layers[i])
            if (!vector_push(arena, &picks,
                             (struct summary_pick){pick->stack, places[pick->cell],
                                                   translate(&copy->sets, pick->set),
                                                   pick->weight}))
                return arena_error(arena);
        err = layer_encode(arena, &cells, &stacks, &picks, copy->summary.flags & SUMMARY_WEIGHTED,
                           &packed->layers[i]);
    }
    return err;
}

static struct error *write_block(struct dictionary *dictionary, void *context)
{
    const struct block_copy *copy = context;
    struct arena *arena = &dictionary->arena;
    struct packed_block block = {.outline = copy->outline};
    struct error *err =
        vector_extend(arena, &block.summaries, copy->summaries.count) ? NULL : arena_error(arena);
    for (size_t i = 0; !err && i < copy->summaries.count; i++)
        if (!(err = write_entries(dictionary, &copy->summaries.items[i])))
            err = pack_summary(arena, &copy->summaries.items[i], &block.summaries.items[i]);
    return err ? err : block_insert(dictionary->db, &block, &(int64_t){0});
}

/* Damage is reported, and is no error. */
static struct error *note_loss(const struct history_salvage *salvage, struct error *err,
                               const struct summary_block *block)
{
    if (!err || err->code != ERROR_FAILED)
        return err;
    error_destroy(err);
    char loss[256] = "some history is damaged";
    if (block)
        snprintf(loss, sizeof(loss), "some history of %s to %s is damaged",
                 format_time(block->earliest).text, format_time(block->latest).text);
    salvage->on_loss(salvage->context, loss);
    return NULL;
}

static struct error *copy_block(const struct history_salvage *salvage, struct checksums *checksums,
                                const struct summary_block *block)
{
    SCOPED(block_copy_deinit)
    struct block_copy copy = {.digest.batch = &copy.batch, .outline = *block};
    summary_vector summaries = {0};
    struct error *err;
    if ((err = verify_row(checksums, "_summary_blocks", block->id)))
        return note_loss(salvage, err, block);
    if ((err = batch_init(&copy.batch, &copy.arena)) ||
        (err = batch_reader_create(salvage->reader, &copy.batch, false, &copy.batch_reader)))
        return err;
    err = note_loss(salvage, summaries_of_block(checksums->db, &copy.arena, block->id, &summaries),
                    block);
    for (size_t i = 0; !err && i < summaries.count; i++)
        err = note_loss(salvage, read_summary(checksums, &copy, &summaries.items[i]), block);
    if (err || !copy.summaries.count || (err = digest_dictionary(&copy.digest)))
        return err;
    return store_with_dictionary(salvage->store, &copy.digest, write_block, &copy);
}

/* No fingerprint covers the names of frames that only history has. */
static struct error *verify_names(const struct history_salvage *salvage,
                                  struct checksums *checksums)
{
    static const char *const names[] = {"_strings",   "_attributes", "_attribute_sets", "_mappings",
                                        "_functions", "_locations",  "_resources",      "_series"};
    struct error *err = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(names) && !err; i++) {
        const struct checksummed_table *table = checksums_table(checksums, names[i]);
        for (int64_t block = INT64_MIN; table && block != CHECKSUM_END && !err;)
            err = checksums_verify(checksums, table, &block);
    }
    if (!err || err->code != ERROR_FAILED)
        return err;
    error_destroy(err);
    salvage->on_loss(salvage->context,
                     "the dictionary is damaged, so some names in history may be wrong");
    return NULL;
}

struct settings {
    int64_t history;
    uint64_t horizon;
};

static struct error *write_settings(struct database *db, void *context)
{
    const struct settings *settings = context;
    return database_run(
        db, "UPDATE _summary_state SET history = ?1, horizon = ?2, next_part = max(?2, 1)", "ii",
        settings->history, settings->horizon);
}

struct error *salvage_history(const struct history_salvage *salvage)
{
    struct database *db = reader_database(salvage->reader);
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(checksums_deinit) struct checksums checksums;
    struct settings settings = {.horizon = salvage->horizon};
    block_vector blocks = {0};
    struct error *err;
    if ((err = checksums_init(&checksums, db)) ||
        (err = note_loss(salvage, blocks_of_history(db, &arena, &blocks), NULL)))
        return err;
    error_destroy(
        database_integer(db, &settings.history, "SELECT history FROM _summary_state", ""));
    /* If the setting is lost, the new store must not erase what was just saved. */
    if (blocks.count &&
        (settings.history <= 0 || (err = verify_row(&checksums, "_summary_state", 0)))) {
        error_destroy(err);
        settings.history = 36500 * DAY;
        salvage->on_loss(salvage->context,
                         "how long to keep history is lost; give --history again");
    }
    err = settings.history > 0 ? store_change_summaries(salvage->store, write_settings, &settings)
                               : NULL;
    if (!err && blocks.count)
        err = verify_names(salvage, &checksums);
    for (size_t i = 0; !err && i < blocks.count; i++)
        err = copy_block(salvage, &checksums, &blocks.items[i]);
    return err;
}
