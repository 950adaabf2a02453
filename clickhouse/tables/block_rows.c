#include "clickhouse/tables/block_rows.h"

#include "clickhouse/tables/changes.h"
#include "storage/summary/encoding/columns.h"

static void put_row(struct buffer *rows, const struct fleet_block *block, enum block_row kind,
                    uint64_t place, uint64_t number, struct text data)
{
    put_number(rows, block->day, 2);
    put_u64(rows, (uint64_t)block->version);
    put_number(rows, kind, 1);
    put_number(rows, place, 4);
    put_u64(rows, block->outline.id);
    put_number(rows, number, 4);
    put_text(rows, data);
}

static void put_block(struct buffer *rows, const struct fleet_block *block)
{
    const struct summary_block *outline = &block->outline;
    const uint64_t fields[] = {block->signature,
                               outline->level,
                               outline->has_children,
                               (uint64_t)outline->earliest,
                               (uint64_t)outline->latest,
                               (uint64_t)outline->arrival,
                               outline->events};
    put_row(rows, block, ROW_OF_BLOCK, block->first_slot, 0,
            (struct text){(const char *)fields, sizeof(fields)});
}

struct error *block_row_read(struct text data, struct fleet_block *block)
{
    struct row_reader fields = {.rest = data};
    struct summary_block *outline = &block->outline;
    block->signature = get_u64(&fields);
    uint64_t level = get_u64(&fields);
    outline->level = (enum summary_level)MIN(level, LEVEL_COUNT - 1);
    outline->has_children = get_u64(&fields);
    outline->earliest = get_i64(&fields);
    outline->latest = get_i64(&fields);
    outline->arrival = get_i64(&fields);
    outline->events = get_u64(&fields);
    return fields.is_cut || level >= LEVEL_COUNT ? summary_damaged() : NULL;
}

static void put_summary(struct buffer *rows, const struct fleet_block *block, size_t number,
                        const struct packed_summary *summary)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = rows->arena->budget};
    const struct stored_summary *outline = &summary->outline;
    struct buffer data = {.arena = &arena};
    put_u64(&data, outline->subject);
    put_number(&data, outline->flags, 4);
    put_number(&data, outline->picks, 4);
    put_number(&data, outline->layers, 4);
    put_double(&data, outline->mass);
    put_double(&data, outline->noise);
    put_text(&data, summary->series);
    put_text(&data, summary->sample_keys);
    put_text(&data, summary->cells);
    rows->failed |= data.failed;
    put_row(rows, block, ROW_OF_SUMMARY, outline->subject >> 32, number,
            (struct text){data.data, data.size});
    for (uint32_t i = 0; i < outline->layers; i++)
        put_row(rows, block, ROW_OF_LAYER, i, number, summary->layers[i]);
}

struct error *summary_row_read(struct arena *arena, struct text data,
                               struct packed_summary *summary)
{
    struct row_reader fields = {.rest = data};
    struct stored_summary *outline = &summary->outline;
    outline->subject = get_u64(&fields);
    outline->flags = (unsigned)get_number(&fields, 4);
    outline->picks = (uint32_t)get_number(&fields, 4);
    outline->layers = (uint32_t)get_number(&fields, 4);
    outline->mass = get_double(&fields);
    outline->noise = get_double(&fields);
    summary->series = get_text(&fields);
    summary->sample_keys = get_text(&fields);
    summary->cells = get_text(&fields);
    return fields.is_cut ? summary_damaged()
                         : summary_unpack(arena, summary->series, summary->sample_keys, outline);
}

struct error *fleet_store_block(struct clickhouse *client, struct fleet_block block,
                                const struct packed_block *packed)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer rows = {.arena = &arena};
    struct error *err = packed ? fleet_random_id(&block.outline.id) : NULL;
    block.version = MAX(block.version + 1, clock_unix());
    put_block(&rows, &block);
    if (packed)
        put_row(&rows, &block, ROW_OF_SUMMARY, PLACE_OF_PRESENCE, UINT32_MAX, TEXT(""));
    for (size_t i = 0; packed && i < packed->summaries.count; i++)
        put_summary(&rows, &block, i, &packed->summaries.items[i]);
    if (err || (err = clickhouse_insert(client, fleet_table_name(TABLE_OF_SUMMARIES), &rows)))
        return err;
    return fleet_note_other_change(client);
}
