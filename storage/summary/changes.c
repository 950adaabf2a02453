#include "storage/summary/changes.h"

#include "storage/summary/encoding/columns.h"

struct error *summary_pack_cells(struct arena *arena, const cell_vector *cells, bool may_be_history,
                                 struct packed_summary *summary)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    struct text series, keys, rest, totals = {0};
    struct error *err;
    if ((err = cells_encode(&scratch, cells, &series, &rest)) ||
        (err = ascending_pack(&scratch, &summary->outline.sample_keys, &keys)) ||
        (may_be_history && (err = cells_list_totals(&scratch, cells, &totals))))
        return err;
    bool ok = (summary->series = text_copy(arena, series)).data &&
              (summary->sample_keys = text_copy(arena, keys)).data &&
              (summary->cells = text_copy(arena, rest)).data &&
              (summary->totals = text_copy(arena, totals)).data;
    return ok ? NULL : arena_error(arena);
}

static struct error *note_edit(struct database *db)
{
    return database_run(db, "UPDATE _summary_state SET edits = edits + 1", "");
}

static struct error *next_id(struct database *db, int64_t *id)
{
    return database_integer(db, id, "SELECT next_summary FROM _summary_state", "");
}

/* Ids are never given out again, since readers know a layer's stacks by them. */
struct error *summary_insert(struct database *db, uint64_t block,
                             const struct packed_summary *summary)
{
    const struct stored_summary *outline = &summary->outline;
    int64_t id;
    struct error *err;
    if ((err = next_id(db, &id)) ||
        (err = database_run(db, "UPDATE _summary_state SET next_summary = next_summary + 1", "")) ||
        (err = database_run(
             db, "INSERT INTO _summaries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
             "iiiiiiddbbTb", id, block, outline->subject, (int64_t)outline->flags,
             (int64_t)outline->picks, (int64_t)outline->layers, outline->mass, outline->noise,
             summary->series, summary->sample_keys, summary->totals, summary->cells)))
        return err;
    size_t bytes = summary->series.size + summary->totals.size + summary->cells.size;
    for (uint32_t i = 0; i < outline->layers; i++) {
        bytes += summary->layers[i].size;
        if ((err = database_run(db, "INSERT INTO _summary_layers VALUES (?, ?)", "ib",
                                layer_id((uint64_t)id, i), summary->layers[i])))
            return err;
    }
    return database_run(db, "UPDATE _summary_blocks SET bytes = bytes + ? WHERE id = ?", "ii",
                        bytes, block);
}

struct error *summary_delete(struct database *db, uint64_t id)
{
    uint64_t first = layer_id(id, 0), end = layer_id(id + 1, 0);
    struct error *err;
    if ((err =
             database_run(db,
                          "UPDATE _summary_blocks AS block SET bytes = bytes"
                          " - (SELECT length(series) + coalesce(length(totals), 0) + length(cells)"
                          "    FROM _summaries WHERE id = ?1)"
                          " - (SELECT total(length(data)) FROM _summary_layers"
                          "    WHERE id >= ?2 AND id < ?3) "
                          "WHERE id = (SELECT block FROM _summaries WHERE id = ?1)",
                          "iii", id, first, end)) ||
        (err = database_run(db, "DELETE FROM _summary_layers WHERE id >= ? AND id < ?", "ii", first,
                            end)))
        return err;
    return database_run(db, "DELETE FROM _summaries WHERE id = ?", "i", id);
}

struct error *block_insert(struct database *db, const struct packed_block *block, int64_t *id)
{
    const struct summary_block *outline = &block->outline;
    assert(block->summaries.count);
    struct error *err = next_id(db, id);
    if (!err)
        err =
            database_run(db, "INSERT INTO _summary_blocks VALUES (?, 0, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
                         "iiiiiiiii", *id, outline->chunk, (int64_t)outline->level,
                         (int64_t)outline->is_history, (int64_t)outline->has_children,
                         outline->earliest, outline->latest, outline->arrival, outline->events);
    for (size_t i = 0; !err && i < block->summaries.count; i++)
        err = summary_insert(db, (uint64_t)*id, &block->summaries.items[i]);
    return err;
}

static struct error *insert_blocks(struct database *db, const packed_block_vector *blocks)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < blocks->count; i++)
        err = block_insert(db, &blocks->items[i], &(int64_t){0});
    return err;
}

static struct error *set_parent(struct database *db, uint64_t id, int64_t parent)
{
    return database_run(db, "UPDATE _summary_blocks SET parent = ? WHERE id = ?", "ii", parent, id);
}

/* Its children become roots. */
static struct error *discard_alone(struct database *db, uint64_t id)
{
    struct error *err =
        database_run(db, "UPDATE _summary_blocks SET parent = 0 WHERE parent = ?", "i", id);
    return err ? err : set_parent(db, id, -1);
}

struct error *block_detach(struct database *db, uint64_t id)
{
    static const char parent_of[] =
        "SELECT parent FROM _summary_blocks WHERE id = ? AND parent > id";
    int64_t ancestor, next = 0;
    struct error *err = database_integer(db, &ancestor, parent_of, "i", id);
    for (; !err && ancestor; ancestor = next)
        if (!(err = database_integer(db, &next, parent_of, "i", ancestor)))
            err = discard_alone(db, (uint64_t)ancestor);
    return err ? err : note_edit(db);
}

struct error *block_discard_children(struct database *db, uint64_t id)
{
    struct error *err;
    if ((err = database_run(db,
                            "WITH RECURSIVE below (id) AS (SELECT ?1 UNION SELECT child.id"
                            " FROM below CROSS JOIN _summary_blocks child ON parent = below.id) "
                            "UPDATE _summary_blocks SET parent = " BLOCK_DISCARDED
                            " WHERE id IN (SELECT id FROM below WHERE id != ?1)",
                            "i", id)) ||
        (err =
             database_run(db, "UPDATE _summary_blocks SET has_children = 0 WHERE id = ?", "i", id)))
        return err;
    return note_edit(db);
}

struct error *block_discard(struct database *db, uint64_t id)
{
    struct error *err;
    if ((err = block_detach(db, id)) || (err = block_discard_children(db, id)))
        return err;
    return set_parent(db, id, -1);
}

struct error *history_note_loss(struct database *db)
{
    return database_run(db, "UPDATE _store SET deletions = deletions + 1", "");
}

/* Takes the blocks from a chunk, to be history or else discarded. */
static struct error *release_blocks(struct database *db, uint64_t chunk, bool to_history)
{
    for (;;) {
        int64_t id;
        struct error *err = database_integer(
            db, &id, "SELECT id FROM _summary_blocks WHERE chunk = ? AND chunk != 0", "i", chunk);
        if (err || !id || (err = block_detach(db, (uint64_t)id)) ||
            (err = database_run(
                 db, "UPDATE _summary_blocks SET chunk = 0, history = ?, parent = ? WHERE id = ?",
                 "iii", (int64_t)to_history, (int64_t)(to_history ? 0 : -1), id)))
            return err;
    }
}

static struct error *insert_chunk(struct database *db, uint64_t first_part, uint64_t end_part,
                                  uint64_t samples)
{
    return database_run(db, "INSERT INTO _summary_chunks VALUES (NULL, ?, ?, ?, 0, 0)", "iii",
                        first_part, end_part, samples);
}

struct error *chunk_append(struct database *db, uint64_t end_part, uint64_t samples)
{
    struct summary_state state;
    struct error *err;
    if ((err = summary_state_read(db, &state)) ||
        (err = insert_chunk(db, state.next_part, end_part, samples)))
        return err;
    return database_run(db, "UPDATE _summary_state SET next_part = ?", "i", end_part);
}

static struct error *is_unchanged(struct database *db, const struct summary_chunk *chunk,
                                  bool *unchanged)
{
    struct summary_chunk now;
    struct error *err = chunk_read(db, chunk->id, &now);
    *unchanged = !err && now.id && now.version == chunk->version;
    return err;
}

static struct error *set_state(struct database *db, uint64_t chunk, enum chunk_state state)
{
    return database_run(db,
                        "UPDATE _summary_chunks SET state = ?, version = version + 1 WHERE id = ?",
                        "ii", (int64_t)state, chunk);
}

static struct error *drop_front(struct database *db, uint64_t chunk, uint64_t first_part,
                                uint64_t samples)
{
    return database_run(db,
                        "UPDATE _summary_chunks SET first_part = ?, samples = max(samples - ?, 0),"
                        " version = version + 1 WHERE id = ?",
                        "iii", first_part, samples, chunk);
}

struct error *chunk_split(struct database *db, const struct summary_chunk *chunk, uint64_t middle,
                          uint64_t samples)
{
    bool unchanged;
    struct error *err = is_unchanged(db, chunk, &unchanged);
    if (!unchanged || (err = insert_chunk(db, chunk->first_part, middle, samples)))
        return err;
    return drop_front(db, chunk->id, middle, samples);
}

struct error *chunk_store_blocks(struct database *db, const struct summary_chunk *chunk,
                                 const packed_block_vector *blocks)
{
    bool unchanged;
    struct error *err = is_unchanged(db, chunk, &unchanged);
    if (!unchanged || (err = insert_blocks(db, blocks)))
        return err;
    return set_state(db, chunk->id, CHUNK_BUILT);
}

struct error *chunk_make_history(struct database *db, const struct summary_chunk *chunk,
                                 uint64_t end_part, const packed_block_vector *blocks)
{
    bool unchanged;
    struct error *err = is_unchanged(db, chunk, &unchanged);
    if (!unchanged || (err = release_blocks(db, chunk->id, !blocks)) ||
        (blocks && (err = insert_blocks(db, blocks))) ||
        (err = database_run(db, "UPDATE _summary_state SET horizon = ?", "i", end_part)))
        return err;
    if (end_part == chunk->end_part)
        return database_run(db, "DELETE FROM _summary_chunks WHERE id = ?", "i", chunk->id);
    err = drop_front(db, chunk->id, end_part, 0);
    return err ? err : set_state(db, chunk->id, CHUNK_EXPIRING);
}

struct error *block_store_merged(struct database *db, uint64_t edits,
                                 const struct packed_block *block, const block_vector *children)
{
    struct summary_state state;
    int64_t id;
    struct error *err = summary_state_read(db, &state);
    if (err || state.edits != edits || (err = block_insert(db, block, &id)))
        return err;
    vector_each (child, children)
        if ((err = set_parent(db, child->id, id)) ||
            (child->parent && ((err = set_parent(db, child->parent, -1)) || (err = note_edit(db)))))
            return err;
    return NULL;
}

struct error *summaries_invalidate(struct database *db, uint64_t part,
                                   struct invalidated_parts *done)
{
    if (part >= done->first && part < done->end)
        return NULL;
    struct summary_chunk chunk;
    struct error *err = chunk_from(db, part, &chunk);
    bool has_part = chunk.id && chunk.first_part <= part;
    done->first = part;
    done->end = has_part ? chunk.end_part : chunk.id ? chunk.first_part : UINT64_MAX;
    if (err || !has_part || (err = release_blocks(db, chunk.id, false)))
        return err;
    return set_state(db, chunk.id, chunk.state == CHUNK_BUILT ? CHUNK_DUE : chunk.state);
}

struct error *summaries_note_expiry(struct database *db, uint64_t part)
{
    struct error *err = database_run(db,
                                     "DELETE FROM _summary_chunks WHERE end_part <= "
                                     "coalesce((SELECT min(id) FROM _parts), 1 << 62)",
                                     "");
    if (err)
        return err;
    return database_run(db,
                        "UPDATE _summary_chunks INDEXED BY _summary_chunks_unbuilt SET state = 2 "
                        "WHERE state != 1 AND end_part > ?1 AND first_part <= ?1",
                        "i", part);
}
