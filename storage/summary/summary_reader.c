#include "storage/summary/summary_reader.h"

static struct error *read_blocks(void *db, struct arena *arena, uint64_t parent, int64_t from,
                                 int64_t to, block_vector *blocks)
{
    return blocks_below(db, arena, parent, from, to, blocks);
}

static struct error *read_extent(void *db, int64_t *earliest, int64_t *latest)
{
    return history_extent(db, earliest, latest);
}

/* A chunk has one block for each hour. */
static struct error *find_parts(void *db, const struct summary_block *block,
                                struct part_interval *parts, int64_t *from, int64_t *to)
{
    struct summary_chunk chunk;
    struct error *err = chunk_read(db, block->chunk, &chunk);
    if (err || !chunk.id)
        return err ? err : database_damaged("block of summaries", block->id);
    __int128 hour = (__int128)slot_of(block->earliest, HOUR) * HOUR;
    *parts = (struct part_interval){chunk.first_part, chunk.end_part};
    *from = saturate(hour);
    *to = saturate(hour + HOUR);
    return NULL;
}

static struct error *find_unsummarized(void *db, struct arena *arena, int64_t from, int64_t to,
                                       part_interval_vector *ranges)
{
    (void)from, (void)to;
    chunk_vector unbuilt;
    struct summary_state state;
    struct error *err;
    if ((err = chunks_unbuilt(db, arena, &unbuilt)) || (err = summary_state_read(db, &state)))
        return err;
    vector_each (chunk, &unbuilt)
        if (!vector_push(arena, ranges, (struct part_interval){chunk->first_part, chunk->end_part}))
            return arena_error(arena);
    bool ok = state.next_part >= state.end_part ||
              vector_push(arena, ranges, (struct part_interval){state.next_part, state.end_part});
    return ok ? NULL : arena_error(arena);
}

static struct error *read_summaries(void *db, struct arena *arena, uint64_t block,
                                    summary_vector *summaries)
{
    return summaries_of_block(db, arena, block, summaries);
}

static struct error *read_cells(void *db, struct arena *arena, struct stored_summary *summary)
{
    return summary_read_cells(db, arena, summary);
}

static struct error *read_layer(void *db, struct arena *arena, uint64_t id, struct text *layer)
{
    return layer_read(db, arena, id, layer);
}

struct summary_reader summary_reader_of(struct database *db)
{
    static const struct summary_reader_methods methods = {
        .blocks_below = read_blocks,
        .history_extent = read_extent,
        .find_parts = find_parts,
        .find_unsummarized = find_unsummarized,
        .summaries_of_block = read_summaries,
        .read_cells = read_cells,
        .read_layer = read_layer,
    };
    return (struct summary_reader){&methods, db};
}

bool summary_list_layers(struct arena *arena, const struct stored_summary *summary, double picks,
                         u64_vector *layers)
{
    for (uint32_t i = layers_for(summary, picks); i--;)
        if (!vector_push(arena, layers, layer_id(summary->id, i)))
            return false;
    return true;
}

struct error *summary_read_picks(struct summary_reader reader, struct arena *arena,
                                 const struct stored_summary *summary, uint32_t first_layer,
                                 uint32_t layers, struct stack_list *stacks, pick_vector *picks)
{
    struct error *err = NULL;
    for (uint32_t i = first_layer; !err && i < layers; i++) {
        SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
        struct text layer;
        if (!(err = reader.methods->read_layer(reader.store, &scratch, layer_id(summary->id, i),
                                               &layer)) &&
            !(err =
                  layer_decode_picks(arena, layer, &summary->cells, (uint32_t)stacks->stacks.count,
                                     layers_step(summary, layers), picks)))
            err = layer_decode_stacks(arena, layer, stacks);
    }
    return err;
}
