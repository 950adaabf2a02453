#include "storage/summary/references.h"

#include "storage/summary/summary_reader.h"

#include "storage/summary/blocks.h"
#include "storage/summary/encoding/columns.h"

/* A step holds up acknowledgements, for a few milliseconds. */
#define REFERENCES_A_STEP 100000
#define SUMMARIES_A_STEP 200

struct referrer {
    entry_reference_fn *refer;
    void *context;
    size_t count;
};

static struct error *refer_to_all(struct referrer *referrer, enum entry_kind kind,
                                  const u64_vector *ids)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < ids->count; i++)
        if (ids->items[i])
            err = referrer->refer(referrer->context, kind, ids->items[i]);
    referrer->count += ids->count;
    return err;
}

static struct error *refer_from_layers(struct database *db, uint64_t summary, uint32_t layers,
                                       struct referrer *referrer)
{
    struct error *err = NULL;
    for (uint32_t i = 0; !err && i < layers; i++) {
        SCOPED(arena_deinit) struct arena arena = {0};
        u64_vector locations = {0}, sets = {0};
        struct text layer;
        if (!(err = layer_read(db, &arena, layer_id(summary, i), &layer)) &&
            !(err = layer_decode_references(&arena, layer, &locations, &sets)) &&
            !(err = refer_to_all(referrer, ENTRY_LOCATION, &locations)))
            err = refer_to_all(referrer, ENTRY_SET, &sets);
    }
    return err;
}

struct error *history_references(struct database *db, uint64_t *next, entry_reference_fn *refer,
                                 void *context)
{
    struct referrer referrer = {.refer = refer, .context = context};
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db,
                                  "SELECT own.id, history AND parent >= 0, layers, series "
                                  "FROM _summaries own CROSS JOIN _summary_blocks block"
                                  " ON block.id = own.block WHERE own.id >= ? ORDER BY own.id",
                                  "i", *next);
    for (size_t count = 0; count < SUMMARIES_A_STEP && referrer.count < REFERENCES_A_STEP;
         count++) {
        if (!rows_next(&rows)) {
            *next = rows.error ? *next : 0;
            break;
        }
        SCOPED(arena_deinit) struct arena arena = {0};
        uint64_t id = (uint64_t)rows_integer(&rows, 0);
        u64_vector series;
        struct error *err;
        if (rows_integer(&rows, 1) &&
            ((err = ascending_unpack(&arena, rows_text(&rows, 3), &series)) ||
             (err = refer_to_all(&referrer, ENTRY_SERIES, &series)) ||
             (err = refer_from_layers(db, id, (uint32_t)rows_integer(&rows, 2), &referrer))))
            return err;
        *next = id + 1;
    }
    return rows_finish(&rows);
}

struct error *block_verify(struct database *db, uint64_t block, entry_reference_fn *refer,
                           void *context)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct referrer referrer = {.refer = refer, .context = context};
    summary_vector summaries = {0};
    struct error *err = summaries_of_block(db, &arena, block, &summaries);
    for (size_t i = 0; !err && i < summaries.count; i++) {
        SCOPED(arena_deinit) struct arena scratch = {0};
        struct stored_summary *summary = &summaries.items[i];
        struct stack_list stacks;
        pick_vector picks = {0};
        if (!stack_list_init(&scratch, &stacks))
            return arena_error(&scratch);
        if (!(err = summary_read_cells(db, &scratch, summary)) &&
            !(err = summary_read_picks(summary_reader_of(db), &scratch, summary, 0, summary->layers,
                                       &stacks, &picks)) &&
            !(err = refer_to_all(&referrer, ENTRY_SERIES, &summary->series)))
            err = refer_from_layers(db, summary->id, summary->layers, &referrer);
    }
    return err;
}
