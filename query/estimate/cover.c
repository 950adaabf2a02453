#include "query/estimate/cover.h"

struct cover cover_of(struct source_connection *connection, struct arena *arena,
                      const struct source_filter *filter)
{
    return (struct cover){.reader = connection->summarized->reader,
                          .arena = arena,
                          .from = filter->from,
                          .to = filter->to,
                          .longest_slot = INT64_MAX};
}

/* Neighbouring chunks with the same time are read in one go. */
static struct error *add_stretch(struct cover *cover, struct stretch stretch)
{
    if (cover->stretches.count) {
        struct stretch *last = vector_last(&cover->stretches);
        if (last->end_part == stretch.first_part && last->from == stretch.from &&
            last->to == stretch.to) {
            last->end_part = stretch.end_part;
            return NULL;
        }
    }
    return vector_push(cover->arena, &cover->stretches, stretch) ? NULL : arena_error(cover->arena);
}

static struct error *add_block(struct cover *cover, const struct summary_block *block)
{
    bool is_inside =
        block->earliest >= cover->from && (block->latest < cover->to || cover->to == INT64_MAX);
    if (block->has_children &&
        (!is_inside || level_shapes[block->level].slot > MAX(cover->longest_slot, MINUTE)))
        return cover_add_children(cover, block);
    block_vector *list = is_inside || block->is_history ? &cover->blocks : &cover->ends;
    return vector_push(cover->arena, list, *block) ? NULL : arena_error(cover->arena);
}

static struct error *add_below(struct cover *cover, uint64_t parent, bool is_history)
{
    block_vector blocks = {0};
    struct error *err = cover->reader.methods->blocks_below(
        cover->reader.store, cover->arena, parent, cover->from, cover->to, &blocks);
    for (size_t i = 0; !err && i < blocks.count; i++)
        if (blocks.items[i].is_history == is_history)
            err = add_block(cover, &blocks.items[i]);
    return err;
}

struct error *cover_add_children(struct cover *cover, const struct summary_block *block)
{
    return add_below(cover, block->id, block->is_history);
}

struct error *cover_add_history(struct cover *cover)
{
    return add_below(cover, 0, true);
}

struct error *cover_add_samples(struct cover *cover)
{
    part_interval_vector rest = {0};
    struct error *err = add_below(cover, 0, false);
    if (!err)
        err = cover->reader.methods->find_unsummarized(cover->reader.store, cover->arena,
                                                       cover->from, cover->to, &rest);
    for (size_t i = 0; !err && i < rest.count; i++)
        err = add_stretch(cover, (struct stretch){rest.items[i].first, rest.items[i].end,
                                                  cover->from, cover->to});
    return err;
}

/* Appends the cells of those of a block's summaries that have a selected series. */
static struct error *read_cells(const struct cover *cover, const struct cell_filter *cell_filter,
                                uint64_t block, struct arena *arena, cell_vector *cells)
{
    struct summary_reader reader = cover->reader;
    summary_vector summaries = {0};
    struct error *err = reader.methods->summaries_of_block(reader.store, arena, block, &summaries);
    vector_each (summary, &summaries) {
        if (err || !cell_filter_may_take(cell_filter, summary) ||
            (err = reader.methods->read_cells(reader.store, arena, summary)))
            continue;
        vector_each (cell, &summary->cells)
            if (!vector_push(arena, cells, *cell))
                return arena_error(arena);
    }
    return err;
}

/* Moves its bounds inwards, until they are within the range and cut none of the cells. The cells of
 * one slot of time overlap only each other, so that takes few rounds. */
static void narrow_block(const struct cover *cover, const cell_vector *cells,
                         struct summary_block *block)
{
    block->earliest = MAX(block->earliest, cover->from);
    block->latest = cover->to == INT64_MAX ? block->latest : MIN(block->latest, cover->to - 1);
    for (bool has_moved = true; has_moved && block->earliest <= block->latest;) {
        struct summary_block before = *block;
        vector_each (cell, cells) {
            if (cell->earliest < block->earliest && cell->latest >= block->earliest)
                block->earliest = saturating_add(cell->latest, 1);
            if (cell->latest > block->latest && cell->earliest <= block->latest)
                block->latest = saturating_add(cell->earliest, -1);
        }
        has_moved = block->earliest != before.earliest || block->latest != before.latest;
    }
}

static struct error *add_end(struct cover *cover, const struct cell_filter *cell_filter,
                             const struct summary_block *end, uint64_t least_events)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = cover->arena->budget};
    struct part_interval parts;
    cell_vector cells = {0};
    int64_t from, to;
    struct error *err;
    if ((err = cover->reader.methods->find_parts(cover->reader.store, end, &parts, &from, &to)) ||
        (err = read_cells(cover, cell_filter, end->id, &scratch, &cells)))
        return err;
    struct stretch before = {parts.first, parts.end, MAX(cover->from, from), MIN(cover->to, to)};
    struct stretch after = before;
    struct summary_block inside = *end;
    narrow_block(cover, &cells, &inside);
    inside.events = 0;
    vector_each (cell, &cells)
        if (block_has_cell(&inside, cell) && cell_filter_apply(cell_filter, cell).series)
            inside.events += (uint64_t)cell->events;
    if (inside.events < least_events)
        return add_stretch(cover, before);

    if (!vector_push(cover->arena, &cover->blocks, inside))
        return arena_error(cover->arena);
    before.to = inside.earliest;
    after.from = saturating_add(inside.latest, 1);
    if (inside.earliest > end->earliest && (err = add_stretch(cover, before)))
        return err;
    return inside.latest < end->latest ? add_stretch(cover, after) : NULL;
}

struct error *cover_add_ends(struct cover *cover, const struct cell_filter *cell_filter,
                             uint64_t least_events)
{
    block_vector ends = cover->ends;
    cover->ends = (block_vector){0};
    struct error *err =
        ends.count ? summary_reader_expect(cover->reader, ends.items, ends.count) : NULL;
    for (size_t i = 0; !err && i < ends.count; i++)
        err = add_end(cover, cell_filter, &ends.items[i], least_events);
    return err;
}
