#include "storage/summary/erase.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

#define STEP_TIME (30 * MILLISECOND)

/* What is left of a cell before the erased range, and after it. */
struct remains {
    uint32_t cells[2];
    double shares[2]; /* 0 where nothing is */
};

struct rewrite {
    struct summary_reader reader;
    struct arena arena;
    struct stored_summary summary;
    cell_vector cells;
    struct remains *remains; /* for each of the old cells */
    uint64_t events;         /* that are erased */
    bool is_changed;
    uint64_t random;
};

static void rewrite_deinit(struct rewrite *rewrite)
{
    arena_deinit(&rewrite->arena);
}

static bool has_series(const struct erasure *erasure, uint64_t id)
{
    const u64_vector *series = erasure->series;
    return !series ||
           (series->count && bsearch(&id, series->items, series->count, sizeof(id), compare_u64));
}

static bool may_be_affected(const struct erasure *erasure, const struct stored_summary *summary)
{
    if (erasure->skip_redundant && summary->flags & SUMMARY_REDUNDANT)
        return false;
    vector_each (id, &summary->series)
        if (has_series(erasure, *id))
            return true;
    return false;
}

/* False on failure. */
static bool keep_cell(struct rewrite *rewrite, size_t index, int side, int64_t from, int64_t to)
{
    const struct summary_cell *cell = &rewrite->summary.cells.items[index];
    struct summary_cell part;
    if (!cell_clip(cell, from, to, &part))
        return true;
    rewrite->remains[index].cells[side] = (uint32_t)rewrite->cells.count;
    rewrite->remains[index].shares[side] = cell_share(cell, &part);
    return vector_push(&rewrite->arena, &rewrite->cells, part);
}

static struct error *erase_cells(const struct erasure *erasure, struct rewrite *rewrite)
{
    const cell_vector *old = &rewrite->summary.cells;
    struct error *err = rewrite->reader.methods->read_cells(rewrite->reader.store, &rewrite->arena,
                                                            &rewrite->summary);
    if (err)
        return err;
    bool ok = (rewrite->remains = arena_array(&rewrite->arena, old->count, sizeof(struct remains)));
    for (size_t i = 0; ok && i < old->count; i++) {
        struct summary_cell erased;
        if (!has_series(erasure, old->items[i].series) ||
            !cell_clip(&old->items[i], erasure->from, erasure->to, &erased)) {
            ok = keep_cell(rewrite, i, 0, INT64_MIN, INT64_MAX);
            continue;
        }
        rewrite->is_changed = true;
        rewrite->events += (uint64_t)erased.events;
        ok = keep_cell(rewrite, i, 0, INT64_MIN, erasure->from) &&
             keep_cell(rewrite, i, 1, erasure->to, INT64_MAX);
    }
    return ok ? NULL : arena_error(&rewrite->arena);
}

/* A pick of a cell that is cut falls where chance puts it, as if its time were drawn. */
static void erase_picks(struct rewrite *rewrite, pick_vector *picks)
{
    size_t kept = 0;
    vector_each (pick, picks) {
        const struct remains *remains = &rewrite->remains[pick->cell];
        double draw = random_unit(&rewrite->random);
        if (remains->shares[0] < 1 && remains->shares[0] + remains->shares[1] > 0 &&
            rewrite->summary.flags & SUMMARY_WEIGHTED)
            rewrite->summary.noise = fmax(rewrite->summary.noise, pick->weight);
        if (draw >= remains->shares[0] + remains->shares[1])
            continue;
        pick->cell = remains->cells[draw >= remains->shares[0]];
        picks->items[kept++] = *pick;
    }
    picks->count = kept;
}

static struct error *rewrite_layer(struct rewrite *rewrite, uint32_t number, struct arena *result,
                                   struct text *layer)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct stack_list stacks;
    pick_vector picks = {0};
    struct error *err = stack_list_init(&arena, &stacks)
                            ? summary_read_picks(rewrite->reader, &arena, &rewrite->summary, number,
                                                 number + 1, &stacks, &picks)
                            : arena_error(&arena);
    if (err)
        return err;
    erase_picks(rewrite, &picks);
    return layer_encode(result, &rewrite->cells, &stacks, &picks,
                        rewrite->summary.flags & SUMMARY_WEIGHTED, layer);
}

struct error *summary_erase(struct summary_reader reader, const struct erasure *erasure,
                            const struct stored_summary *summary, struct arena *arena,
                            struct erased_summary *result)
{
    *result = (struct erased_summary){.rest.outline = *summary};
    if (!may_be_affected(erasure, summary))
        return NULL;
    SCOPED(rewrite_deinit)
    struct rewrite rewrite = {.reader = reader, .summary = *summary, .random = summary->id};
    struct error *err = erase_cells(erasure, &rewrite);
    result->is_changed = rewrite.is_changed;
    result->is_empty = !rewrite.cells.count;
    result->events = rewrite.events;
    if (err || !result->is_changed || result->is_empty)
        return err;
    err = summary_pack_cells(arena, &rewrite.cells, true, &result->rest);
    for (uint32_t i = 0; !err && i < summary->layers; i++)
        err = rewrite_layer(&rewrite, i, arena, &result->rest.layers[i]);
    return err;
}

static struct error *erase_from(struct database *db, const struct erasure *erasure, uint64_t block,
                                const struct stored_summary *summary)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct erased_summary erased;
    struct error *err = summary_erase(summary_reader_of(db), erasure, summary, &arena, &erased);
    if (err || !erased.is_changed)
        return err;
    if ((err = block_detach(db, block)) || (err = summary_delete(db, summary->id)) ||
        (!erased.is_empty && (err = summary_insert(db, block, &erased.rest))) ||
        (err =
             database_run(db,
                          "UPDATE _summary_blocks SET events = max(events - ?1, 0), parent = iif("
                          "EXISTS (SELECT 1 FROM _summaries WHERE block = ?2), 0, " BLOCK_DISCARDED
                          ") WHERE id = ?2",
                          "ii", erased.events, block)))
        return err;
    return history_note_loss(db);
}

/* Narrows a block's bounds to those of its cells. */
static struct error *fit_block(struct database *db, uint64_t block)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    summary_vector summaries = {0};
    int64_t earliest = INT64_MAX, latest = INT64_MIN;
    struct error *err = summaries_of_block(db, &arena, block, &summaries);
    for (size_t i = 0; !err && i < summaries.count; i++) {
        SCOPED(arena_deinit) struct arena scratch = {0};
        err = summary_read_cells(db, &scratch, &summaries.items[i]);
        vector_each (cell, &summaries.items[i].cells) {
            earliest = MIN(earliest, cell->earliest);
            latest = MAX(latest, cell->latest);
        }
    }
    if (err)
        return err;
    return database_run(db,
                        "UPDATE _summary_blocks SET earliest = ?1, latest = ?2 "
                        "WHERE id = ?3 AND (earliest != ?1 OR latest != ?2)",
                        "iii", earliest, latest, block);
}

/* Only blocks without children are edited: the others go with them, and are merged anew. One that
 * is merged meanwhile has a higher id, and so is met later if it loses its children. */
static struct error *erase_next(struct database *db, struct erasure *erasure, int64_t deadline)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    summary_vector summaries = {0};
    int64_t block;
    struct error *err = database_integer(
        db, &block,
        "SELECT id FROM _summary_blocks NOT INDEXED WHERE id >= ? AND history AND NOT has_children"
        " AND parent >= 0 AND latest >= ? AND earliest <= ? ORDER BY id LIMIT 1",
        "iii", erasure->next_block, erasure->from, erasure->to);
    if (err || (erasure->done = !block) ||
        (err = summaries_of_block(db, &arena, (uint64_t)block, &summaries)))
        return err;
    if ((uint64_t)block != erasure->next_block)
        erasure->next_summary = 0;
    erasure->next_block = (uint64_t)block;
    bool is_affected = erasure->next_summary;
    vector_each (summary, &summaries) {
        if (summary->id < erasure->next_summary || !may_be_affected(erasure, summary))
            continue;
        is_affected = true;
        erasure->next_summary = summary->id + 1;
        if ((err = erase_from(db, erasure, (uint64_t)block, summary)) ||
            clock_monotonic() > deadline)
            return err;
    }
    erasure->next_block++;
    erasure->next_summary = 0;
    return is_affected ? fit_block(db, (uint64_t)block) : NULL;
}

struct error *history_erase_step(struct database *db, struct erasure *erasure)
{
    int64_t deadline = clock_monotonic() + STEP_TIME;
    struct error *err;
    do
        err = erase_next(db, erasure, deadline);
    while (!err && !erasure->done && clock_monotonic() < deadline);
    return err;
}

struct error *history_trim(struct database *db, uint64_t block, int64_t overdue, int64_t limit)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    summary_vector summaries = {0};
    struct error *err = summaries_of_block(db, &arena, block, &summaries);
    for (size_t i = 0; !err && i < summaries.count; i++) {
        SCOPED(arena_deinit) struct arena scratch = {0};
        struct stored_summary *summary = &summaries.items[i];
        if ((err = summary_read_cells(db, &scratch, summary)))
            return err;
        vector_each (cell, &summary->cells)
            if (cell->earliest < overdue)
                return erase_from(db, &(struct erasure){.from = INT64_MIN, .to = limit}, block,
                                  summary);
    }
    return err ? err : fit_block(db, block);
}
