#include "storage/summary/blocks.h"

#include "storage/summary/encoding/columns.h"

const struct level_shape level_shapes[LEVEL_COUNT] = {
    [LEVEL_CHUNK] = {HOUR, MINUTE, 24, 1 << 16},
    [LEVEL_TEN_MINUTES] = {10 * MINUTE, MINUTE, 40, 1 << 14},
    [LEVEL_HOUR] = {HOUR, MINUTE, 48, 1 << 15},
    [LEVEL_SIX_HOURS] = {6 * HOUR, 5 * MINUTE, 64, 1 << 16},
    [LEVEL_DAY] = {DAY, HOUR, 256, 1 << 17},
    [LEVEL_FIVE_DAYS] = {5 * DAY, HOUR, 1024, 1 << 17},
    [LEVEL_MONTH] = {30 * DAY, 6 * HOUR, 1024, 1 << 17},
};

struct error *summary_state_read(struct database *db, struct summary_state *state)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db,
                   "SELECT history, horizon, next_part, edits,"
                   " coalesce((SELECT min(id) FROM _parts), next_part),"
                   " coalesce((SELECT max(id) FROM _parts) + 1, next_part),"
                   " EXISTS (SELECT 1 FROM _summary_blocks WHERE parent = 0),"
                   " EXISTS (SELECT 1 FROM _summary_blocks INDEXED BY _summary_blocks_of_history"
                   "         WHERE history AND parent >= 0) FROM _summary_state",
                   "");
    *state = (struct summary_state){0};
    if (rows_next(&rows))
        *state = (struct summary_state){.history = rows_integer(&rows, 0),
                                        .horizon = (uint64_t)rows_integer(&rows, 1),
                                        .next_part = (uint64_t)rows_integer(&rows, 2),
                                        .edits = (uint64_t)rows_integer(&rows, 3),
                                        .first_part = (uint64_t)rows_integer(&rows, 4),
                                        .end_part = (uint64_t)rows_integer(&rows, 5),
                                        .has_blocks = rows_integer(&rows, 6),
                                        .has_history = rows_integer(&rows, 7)};
    return rows_finish(&rows);
}

#define SELECT_CHUNKS                                                                              \
    "SELECT id, first_part, end_part, samples, state, version FROM _summary_chunks "

static struct summary_chunk chunk_of(const struct rows *rows)
{
    return (struct summary_chunk){.id = (uint64_t)rows_integer(rows, 0),
                                  .first_part = (uint64_t)rows_integer(rows, 1),
                                  .end_part = (uint64_t)rows_integer(rows, 2),
                                  .samples = (uint64_t)rows_integer(rows, 3),
                                  .state = (enum chunk_state)rows_integer(rows, 4),
                                  .version = (uint64_t)rows_integer(rows, 5)};
}

static struct error *first_chunk(struct rows rows, struct summary_chunk *chunk)
{
    *chunk = rows_next(&rows) ? chunk_of(&rows) : (struct summary_chunk){0};
    return rows_finish(&rows);
}

struct error *chunk_read(struct database *db, uint64_t id, struct summary_chunk *chunk)
{
    return first_chunk(rows_start(db, SELECT_CHUNKS "WHERE id = ?", "i", id), chunk);
}

struct error *chunk_from(struct database *db, uint64_t part, struct summary_chunk *chunk)
{
    return first_chunk(
        rows_start(db, SELECT_CHUNKS "WHERE end_part > ? ORDER BY end_part LIMIT 1", "i", part),
        chunk);
}

struct error *chunks_unbuilt(struct database *db, struct arena *arena, chunk_vector *chunks)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db, SELECT_CHUNKS "INDEXED BY _summary_chunks_unbuilt WHERE state != 1 ORDER BY end_part",
        "");
    *chunks = (chunk_vector){0};
    while (rows_next(&rows))
        if (!vector_push(arena, chunks, chunk_of(&rows)))
            return arena_error(arena);
    return rows_finish(&rows);
}

#define SELECT_BLOCKS                                                                              \
    "SELECT id, parent, chunk, level, history, has_children, earliest, latest, arrival, events "   \
    "FROM _summary_blocks "

static struct error *append_blocks(struct rows found, struct arena *arena, block_vector *blocks)
{
    SCOPED(rows_deinit) struct rows rows = found;
    while (rows_next(&rows)) {
        struct summary_block block = {.id = (uint64_t)rows_integer(&rows, 0),
                                      .parent = (uint64_t)rows_integer(&rows, 1),
                                      .chunk = (uint64_t)rows_integer(&rows, 2),
                                      .level = (enum summary_level)rows_integer(&rows, 3),
                                      .is_history = rows_integer(&rows, 4),
                                      .has_children = rows_integer(&rows, 5),
                                      .earliest = rows_integer(&rows, 6),
                                      .latest = rows_integer(&rows, 7),
                                      .arrival = rows_integer(&rows, 8),
                                      .events = (uint64_t)rows_integer(&rows, 9)};
        /* A child is older than its parent, which rules out a circle. */
        if ((unsigned)block.level >= LEVEL_COUNT || (block.parent && block.id >= block.parent))
            return database_damaged("block of summaries", block.id);
        if (!vector_push(arena, blocks, block))
            return arena_error(arena);
    }
    return rows_finish(&rows);
}

struct error *blocks_below(struct database *db, struct arena *arena, uint64_t parent, int64_t from,
                           int64_t to, block_vector *blocks)
{
    return append_blocks(
        rows_start(db, SELECT_BLOCKS "WHERE parent = ? AND latest >= ? AND earliest <= ?", "iii",
                   parent, from, to == INT64_MAX ? to : saturating_add(to, -1)),
        arena, blocks);
}

#define SELECT_BLOCKS_OF_CHUNK(order)                                                              \
    SELECT_BLOCKS "WHERE chunk != 0 AND chunk = (SELECT id FROM _summary_chunks WHERE state = 1"   \
                  " ORDER BY end_part " order " LIMIT 1)"

struct error *blocks_of_first_chunk(struct database *db, struct arena *arena, block_vector *blocks)
{
    return append_blocks(rows_start(db, SELECT_BLOCKS_OF_CHUNK("ASC"), ""), arena, blocks);
}

struct error *blocks_of_last_chunk(struct database *db, struct arena *arena, block_vector *blocks)
{
    return append_blocks(rows_start(db, SELECT_BLOCKS_OF_CHUNK("DESC"), ""), arena, blocks);
}

struct error *blocks_of_history(struct database *db, struct arena *arena, block_vector *blocks)
{
    return append_blocks(
        rows_start(
            db, SELECT_BLOCKS "NOT INDEXED WHERE history AND NOT has_children AND parent >= 0", ""),
        arena, blocks);
}

struct error *history_extent(struct database *db, int64_t *earliest, int64_t *latest)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db,
                                  "SELECT min(earliest), max(latest) FROM _summary_blocks "
                                  "WHERE parent = 0 AND +history",
                                  "");
    bool found = rows_next(&rows) && !rows_is_null(&rows, 0);
    *earliest = found ? rows_integer(&rows, 0) : INT64_MAX;
    *latest = found ? rows_integer(&rows, 1) : INT64_MIN;
    return rows_finish(&rows);
}

struct error *summary_unpack(struct arena *arena, struct text series, struct text sample_keys,
                             struct stored_summary *summary)
{
    if (summary->layers - 1 >= SUMMARY_MAX_LAYERS || !(summary->mass >= 0 && summary->noise >= 0) ||
        (!(summary->flags & SUMMARY_WEIGHTED) && !layers_picks(summary, 1)))
        return database_damaged("summary", summary->id);
    struct error *err = ascending_unpack(arena, series, &summary->series);
    return err ? err : ascending_unpack(arena, sample_keys, &summary->sample_keys);
}

struct error *summaries_of_block(struct database *db, struct arena *arena, uint64_t block,
                                 summary_vector *summaries)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db,
                                  "SELECT id, subject, flags, picks, layers, mass, noise, series,"
                                  " sample_keys "
                                  "FROM _summaries WHERE block = ? ORDER BY id",
                                  "i", block);
    while (rows_next(&rows)) {
        struct stored_summary summary = {.id = (uint64_t)rows_integer(&rows, 0),
                                         .subject = (uint64_t)rows_integer(&rows, 1),
                                         .flags = (unsigned)rows_integer(&rows, 2),
                                         .picks = (uint32_t)rows_integer(&rows, 3),
                                         .layers = (uint32_t)rows_integer(&rows, 4),
                                         .mass = sqlite3_column_double(rows.statement, 5),
                                         .noise = sqlite3_column_double(rows.statement, 6)};
        struct text series = rows_text(&rows, 7), keys = rows_text(&rows, 8);
        struct error *err =
            rows.error ? rows_finish(&rows) : summary_unpack(arena, series, keys, &summary);
        if (err)
            return err;
        if (!vector_push(arena, summaries, summary))
            return arena_error(arena);
    }
    return rows_finish(&rows);
}

/* The first column of the only row, until the query ends. */
static struct error *only_blob(struct rows *rows, struct text *blob)
{
    *blob = rows_next(rows) ? rows_text(rows, 0) : (struct text){0};
    return rows->error ? rows_finish(rows) : blob->size ? NULL : summary_damaged();
}

struct error *summary_read_cells(struct database *db, struct arena *arena,
                                 struct stored_summary *summary)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db, "SELECT cells FROM _summaries WHERE id = ?", "i", summary->id);
    struct text cells;
    struct error *err = only_blob(&rows, &cells);
    return err ? err : cells_decode(arena, &summary->series, cells, &summary->cells);
}

struct error *layer_read(struct database *db, struct arena *arena, uint64_t id, struct text *layer)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db, "SELECT data FROM _summary_layers WHERE id = ?", "i", id);
    struct error *err = only_blob(&rows, layer);
    return err || (*layer = text_copy(arena, *layer)).data ? err : arena_error(arena);
}

uint32_t layers_for(const struct stored_summary *summary, double picks)
{
    uint32_t layers = 1;
    while (layers < summary->layers && layers_picks(summary, layers) * 1.3 < picks)
        layers++;
    return layers;
}

double layers_step(const struct stored_summary *summary, uint32_t layers)
{
    return summary->flags & SUMMARY_WEIGHTED ? 0 : summary->mass / layers_picks(summary, layers);
}

/* Sampling from a sample is mostly thinning it further, so the coarser round decides. The finer one
 * still shows where its picks straddle the other's steps. */
double noise_after(double earlier_noise, double step)
{
    return MAX(earlier_noise, step) + MIN(earlier_noise, step) / 3;
}
