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

static struct error *add_samples_of(struct cover *cover, const struct summary_block *block)
{
    struct part_interval parts;
    int64_t from, to;
    struct error *err =
        cover->reader.methods->find_parts(cover->reader.store, block, &parts, &from, &to);
    return err ? err
               : add_stretch(cover, (struct stretch){parts.first, parts.end, MAX(cover->from, from),
                                                     MIN(cover->to, to)});
}

static struct error *add_block(struct cover *cover, const struct summary_block *block)
{
    bool is_inside =
        block->earliest >= cover->from && (block->latest < cover->to || cover->to == INT64_MAX);
    if (block->has_children &&
        (!is_inside || level_shapes[block->level].slot > MAX(cover->longest_slot, MINUTE)))
        return cover_add_children(cover, block);
    if (!is_inside && !block->is_history)
        return add_samples_of(cover, block);
    return vector_push(cover->arena, &cover->blocks, *block) ? NULL : arena_error(cover->arena);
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
