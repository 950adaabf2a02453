#include "query/estimate/reading.h"

#include "query/estimate/cell_filter.h"
#include "storage/summary/backlog.h"
#include "storage/summary/encoding/sampling.h"

#include <math.h>

/* The summaries of fewer would not have enough picks for a frame to be within 0.02 points. */
#define SLOW_EVENTS 1800000
/* Each chunk's summary adds to a frame's error. A service that has little of each needs this many
 * events for the root of their number, up to where its picks make up for that (draft.c). */
#define EVENTS_PER_ROOT_OF_CHUNKS 350000
#define ENOUGH_EVENTS 5000000
/* The picks of part of a block are less exact than those of a whole one. */
#define SLOW_EVENTS_AT_END 70000
/* A filter that takes little of each summary has more picks read, up to this many times. */
#define MOST_READ_PER_PICK 5
#define LEAST_READ 64
#define MEMORY_PER_PICK 256
/* The picks that are asked for suit so many equal blocks. With more, up to twice as many are read.
 */
#define USUAL_BLOCKS 16
/* A merged block has its children's errors and its own. So unless most of it has so many times the
 * picks that it deserves, it gives way to them, as long as there are not too many summaries. */
#define SPARE_PICKS 1.75
#define ENOUGH_PICKS 0.7
#define MOST_SUMMARIES 2000
/* A cell is to be no longer than a bar of a timeline. */
#define SLOTS_IN_RANGE 96

/* A summary that has selected cells. */
struct option {
    struct stored_summary stored;
    size_t block;   /* in the cover */
    double mass;    /* of what is selected, weighted */
    double events;  /* the same */
    double to_read; /* of its picks */
    double in_view; /* the share of its picks that are in those cells */
    uint32_t type;  /* the number of what its values mean */
};

struct type_total {
    double mass, events;
};

struct chooser {
    struct source_connection *connection;
    struct arena arena;
    struct cover cover;
    struct cell_filter cell_filter;
    VECTOR(struct option) options;
    size_t blocks_seen;

    /* Of the whole selection. Values of different types cannot be compared, so those share the
     * picks by their events. */
    struct numbering type_numbers;
    VECTOR(struct type_total) types;
    double events, picks;
};

static void chooser_deinit(struct chooser *chooser)
{
    arena_deinit(&chooser->arena);
}

static struct error *add_option(struct chooser *chooser, size_t block, struct stored_summary stored)
{
    struct option option = {.stored = stored, .block = block};
    struct summary_reader reader = chooser->cover.reader;
    struct error *err = reader.methods->read_cells(reader.store, &chooser->arena, &option.stored);
    double all = 0;
    bool is_taken = false;
    vector_each (cell, &option.stored.cells) {
        if (!block_has_cell(&chooser->cover.blocks.items[block], cell))
            cell->series = 0; /* which no filter has */
        struct taken_cell taken = cell_filter_apply(&chooser->cell_filter, cell);
        all += (double)cell->value;
        is_taken |= taken.series != NULL;
        option.mass += (double)fabsl(taken.value);
        option.events += taken.series ? (double)taken.part.events : 0;
        option.in_view += taken.series ? (double)cell->value : 0;
    }
    option.in_view = option.in_view > 0 ? option.in_view / all : 1;
    if (err || !is_taken) {
        vector_release(&chooser->arena, &option.stored.cells);
        return err;
    }
    option.type = numbering_add(&chooser->arena, &chooser->type_numbers, (uint32_t)stored.subject);
    bool ok = option.type != ID_ABSENT &&
              vector_extend(&chooser->arena, &chooser->types, option.type + 1) &&
              vector_push(&chooser->arena, &chooser->options, option);
    return ok ? NULL : arena_error(&chooser->arena);
}

/* Adds the options of the blocks that the cover has gained. */
static struct error *add_options(struct chooser *chooser)
{
    struct summary_reader reader = chooser->cover.reader;
    const block_vector *blocks = &chooser->cover.blocks;
    struct error *err = chooser->blocks_seen == blocks->count
                            ? NULL
                            : summary_reader_expect(reader, blocks->items + chooser->blocks_seen,
                                                    blocks->count - chooser->blocks_seen);
    for (; !err && chooser->blocks_seen < chooser->cover.blocks.count; chooser->blocks_seen++) {
        size_t block = chooser->blocks_seen;
        summary_vector summaries = {0};
        if (!(err = query_progress(chooser->connection->query, "summaries", block)))
            err = reader.methods->summaries_of_block(
                reader.store, &chooser->arena, chooser->cover.blocks.items[block].id, &summaries);
        for (size_t i = 0; !err && i < summaries.count; i++)
            if (cell_filter_may_take(&chooser->cell_filter, &summaries.items[i]))
                err = add_option(chooser, block, summaries.items[i]);
    }
    return err;
}

static double events_of(const struct cover *cover)
{
    double events = 0;
    vector_each (block, &cover->blocks)
        events += (double)block->events;
    vector_each (block, &cover->ends)
        events += (double)block->events;
    return events;
}

static bool is_first_of_block(const struct chooser *chooser, const struct option *option)
{
    return option == chooser->options.items || option->block != option[-1].block;
}

static bool are_options_enough(const struct chooser *chooser)
{
    double selected = 0, all = 0, chunks = 0;
    vector_each (option, &chooser->options) {
        selected += option->events;
        all += option->events / option->in_view;
        if (is_first_of_block(chooser, option))
            chunks += (double)chooser->cover.blocks.items[option->block].events / CHUNK_SAMPLES;
    }
    return selected >= SLOW_EVENTS &&
           all >= fmin(EVENTS_PER_ROOT_OF_CHUNKS * sqrt(chunks), ENOUGH_EVENTS);
}

/* Leaves the cover empty unless summaries are to stand for samples. */
static struct error *choose_for_samples(struct chooser *chooser, enum estimate mode)
{
    struct cover *cover = &chooser->cover;
    bool is_forced = mode == ESTIMATE_ALWAYS;
    struct error *err = mode == ESTIMATE_NEVER ? NULL : cover_add_samples(cover);
    if (!err && (is_forced || events_of(cover) >= SLOW_EVENTS) &&
        !(err = cover_add_ends(cover, &chooser->cell_filter, is_forced ? 1 : SLOW_EVENTS_AT_END)))
        err = add_options(chooser);
    if (is_forced ? !chooser->options.count : !are_options_enough(chooser))
        cover->blocks.count = cover->stretches.count = chooser->blocks_seen =
            chooser->options.count = 0;
    return err;
}

/* How many of its picks are to be read. */
static double wanted_of(const struct chooser *chooser, const struct option *option)
{
    struct type_total type = chooser->types.items[option->type];
    if (type.mass <= 0 || chooser->events <= 0)
        return 0;
    return chooser->picks * type.events / chooser->events * option->mass / type.mass /
           option->in_view;
}

static double affordable_picks(const struct chooser *chooser)
{
    return (double)budget_capacity(chooser->arena.budget) / MEMORY_PER_PICK;
}

static void share_picks(struct chooser *chooser, size_t picks)
{
    vector_each (option, &chooser->options) {
        chooser->types.items[option->type].mass += option->mass;
        chooser->types.items[option->type].events += option->events;
        chooser->events += option->events;
    }
    double affordable = affordable_picks(chooser), read = 0;
    chooser->picks = (double)picks;
    vector_each (option, &chooser->options)
        read += wanted_of(chooser, option);
    if (read > 0)
        chooser->picks *= fmin(1, fmin(MOST_READ_PER_PICK * (double)picks, affordable) / read);
}

static bool is_too_coarse(const struct chooser *chooser, size_t first, size_t end)
{
    double wanted = 0, available = 0;
    for (size_t i = first; i < end; i++) {
        const struct option *option = &chooser->options.items[i];
        bool is_exact = option->stored.flags & SUMMARY_WEIGHTED && option->stored.noise <= 0;
        double own = SPARE_PICKS * wanted_of(chooser, option);
        wanted += own;
        available += is_exact ? own : fmin(own, option->stored.picks);
    }
    return available < ENOUGH_PICKS * wanted;
}

/* Replaces blocks by their children, whose options are looked at in turn. */
static struct error *refine(struct chooser *chooser, int64_t longest_slot)
{
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < chooser->options.count; first = end) {
        size_t index = chooser->options.items[first].block;
        struct summary_block block = chooser->cover.blocks.items[index];
        while (end < chooser->options.count && chooser->options.items[end].block == index)
            end++;
        struct error *err;
        if (!block.has_children || kept + chooser->options.count - first > MOST_SUMMARIES ||
            (level_shapes[block.level].slot <= longest_slot && !is_too_coarse(chooser, first, end)))
            while (first < end)
                chooser->options.items[kept++] = chooser->options.items[first++];
        else if ((err = cover_add_children(&chooser->cover, &block)) ||
                 (err = add_options(chooser)))
            return err;
    }
    chooser->options.count = kept;
    return NULL;
}

static int64_t longest_slot_for(const struct chooser *chooser)
{
    __int128 from = INT64_MAX, to = INT64_MIN;
    vector_each (option, &chooser->options) {
        const struct summary_block *block = &chooser->cover.blocks.items[option->block];
        from = MIN(from, MAX(block->earliest, chooser->cover.from));
        to = MAX(to, MIN(block->latest, chooser->cover.to));
    }
    return MAX(saturate((to - from) / SLOTS_IN_RANGE), MINUTE);
}

/* How many equal blocks would put frames as far off as these do. */
static double effective_blocks(const struct chooser *chooser)
{
    double all = 0, of_block = 0, powers = 0;
    for (size_t i = chooser->options.count; i--;) {
        const struct option *option = &chooser->options.items[i];
        of_block += wanted_of(chooser, option);
        if (is_first_of_block(chooser, option)) {
            all += of_block;
            powers += pow(of_block, 2.0 / 3);
            of_block = 0;
        }
    }
    return all > 0 ? pow(powers, 3) / (all * all) : 0;
}

/* Each block adds a third of the square of its step to a frame's variance, however small it is
 * itself. That sum is least if the picks go by the shares to the power of 2/3. */
static void allot_picks(struct chooser *chooser)
{
    double wanted = 0, allotted = 0, blocks = effective_blocks(chooser);
    vector_each (option, &chooser->options) {
        double own = wanted_of(chooser, option);
        wanted += own;
        allotted += option->to_read = pow(own * option->in_view, 2.0 / 3) / option->in_view;
    }
    double needed =
        fmin(chooser->picks * fmin(sqrt(blocks / USUAL_BLOCKS), 2), affordable_picks(chooser));
    double scale = wanted > 0 ? fmax(wanted, needed) / allotted : 0;
    vector_each (option, &chooser->options)
        option->to_read = fmax(option->to_read * scale, LEAST_READ);
}

static struct error *expect_layers(struct chooser *chooser)
{
    struct summary_reader reader = chooser->cover.reader;
    if (!reader.methods->expect_layers)
        return NULL;
    u64_vector ids = {0};
    vector_each (option, &chooser->options)
        if (!summary_list_layers(&chooser->arena, &option->stored, option->to_read, &ids))
            return arena_error(&chooser->arena);
    return reader.methods->expect_layers(reader.store, &ids);
}

static struct error *read_picks(struct chooser *chooser, const struct option *option,
                                struct read_summary *summary)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = chooser->arena.budget};
    struct arena *arena = chooser->connection->arena;
    const struct stored_summary *stored = &option->stored;
    struct summary_reader reader = chooser->cover.reader;
    double wanted = option->to_read;
    uint32_t layers = layers_for(stored, wanted);
    double step = layers_step(stored, layers);
    pick_vector picks = {0};
    for (uint32_t i = 0; i < layers; i++) {
        struct text layer;
        struct error *err;
        if ((err = reader.methods->read_layer(reader.store, &scratch, layer_id(stored->id, i),
                                              &layer)) ||
            (err = layer_decode_picks(&scratch, layer, &stored->cells, i << STACK_NUMBER_BITS | 1,
                                      step, &picks)))
            return err;
    }
    if (stored->flags & SUMMARY_WEIGHTED && (double)picks.count > 2 * wanted) {
        pick_vector all = picks;
        if (!picks_sample(&scratch, &all, (size_t)wanted, NULL, stored->id, &picks))
            return arena_error(&scratch);
        step = picks.items[0].weight;
    }
    summary->noise = noise_after(stored->noise, step);
    summary->picks =
        (pick_vector){arena_copy(arena, picks.items, picks.count * sizeof(*picks.items)),
                      picks.count, picks.count};
    return summary->picks.items || !picks.count ? NULL : arena_error(arena);
}

static struct error *add_summary(struct chooser *chooser, const struct option *option,
                                 struct reading *reading)
{
    struct arena *arena = chooser->connection->arena;
    struct read_summary summary = {.stored = option->stored,
                                   .is_history =
                                       chooser->cover.blocks.items[option->block].is_history};
    cell_vector *cells = &summary.stored.cells;
    summary.stored.series = (u64_vector){0}; /* it is in the chooser's arena */
    struct error *err = read_picks(chooser, option, &summary);
    if (err)
        return err;
    bool ok =
        (cells->items = arena_copy(arena, cells->items, cells->count * sizeof(*cells->items))) &&
        vector_push(arena, &reading->summaries, summary);
    return ok ? NULL : arena_error(arena);
}

static struct error *choose_freely(struct chooser *chooser, const struct estimation *estimation,
                                   struct reading *reading)
{
    struct error *err = choose_for_samples(chooser, estimation->mode);
    reading->stands_for_samples = chooser->options.count;
    if (err || (chooser->connection->summarized->state.has_history &&
                ((err = cover_add_history(&chooser->cover)) || (err = add_options(chooser)))))
        return err;
    share_picks(chooser, estimation->picks);
    return refine(chooser, longest_slot_for(chooser));
}

static struct error *choose_given(struct chooser *chooser, const struct estimation *estimation,
                                  struct reading *reading)
{
    reading->stands_for_samples = true;
    for (size_t i = 0; i < estimation->block_count; i++)
        if (!vector_push(&chooser->arena, &chooser->cover.blocks, estimation->blocks[i]))
            return arena_error(&chooser->arena);
    struct error *err = add_options(chooser);
    share_picks(chooser, estimation->picks);
    return err;
}

static struct error *make(struct source_connection *connection, const struct source_filter *filter,
                          struct reading *reading)
{
    const struct estimation *estimation = filter->estimation;
    struct arena *arena = connection->arena;
    SCOPED(chooser_deinit)
    struct chooser chooser = {.connection = connection, .arena.budget = arena->budget};
    chooser.cover = cover_of(connection, &chooser.arena, filter);
    if (!cell_filter_init(&chooser.cell_filter, arena, filter))
        return arena_error(arena);
    reading->series = chooser.cell_filter.series;
    struct error *err = estimation->block_count ? choose_given(&chooser, estimation, reading)
                                                : choose_freely(&chooser, estimation, reading);
    if (err)
        return err;
    allot_picks(&chooser);
    if ((err = expect_layers(&chooser)))
        return err;
    vector_each (option, &chooser.options)
        if ((err = add_summary(&chooser, option, reading)))
            return err;
    vector_each (stretch, &chooser.cover.stretches)
        if (!vector_push(arena, &reading->stretches, *stretch))
            return arena_error(arena);
    return NULL;
}

static bool serves(const struct reading *reading, const struct source_filter *filter)
{
    vector_each (choice, &filter->series)
        if (numbering_find(&reading->series, choice->series) == ID_ABSENT)
            return false;
    return true;
}

struct error *reading_for(struct source_connection *connection, const struct source_filter *filter,
                          const struct reading **result)
{
    struct estimation *estimation = filter->estimation;
    if ((*result = estimation->reading) && serves(*result, filter))
        return NULL;
    struct reading *reading = arena_array(connection->arena, 1, sizeof(*reading));
    if (!reading)
        return arena_error(connection->arena);
    struct error *err = make(connection, filter, reading);
    *result = estimation->reading = err ? NULL : reading;
    estimation->skipped_samples |= !err && reading->stands_for_samples;
    return err;
}

struct error *reading_would_help(struct source_connection *connection,
                                 const struct source_filter *filter, bool *would_help)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct cover cover = cover_of(connection, &arena, filter);
    struct error *err = cover_add_samples(&cover);
    *would_help = events_of(&cover) >= SLOW_EVENTS;
    return err;
}

struct error *cover_for_totals(struct source_connection *connection,
                               const struct source_filter *filter, struct cover *cover)
{
    enum estimate mode = filter->estimation->mode;
    if (!connection->summarized->lacks_totals || mode == ESTIMATE_NEVER || filter->snapshots)
        return NULL;
    struct cover coarse = *cover;
    struct error *err = cover_add_samples(&coarse);
    if (err || !coarse.blocks.count ||
        (mode != ESTIMATE_ALWAYS && events_of(&coarse) < SLOW_EVENTS))
        return err;
    __int128 from = INT64_MAX, to = INT64_MIN;
    vector_each (block, &coarse.blocks)
        from = MIN(from, block->earliest), to = MAX(to, block->latest);
    cover->longest_slot = MIN(cover->longest_slot, saturate((to - from) / SLOTS_IN_RANGE));
    if ((err = cover_add_samples(cover)) ||
        (err = cover_add_ends(cover, &(struct cell_filter){.filter = filter}, UINT64_MAX)))
        return err;
    return summary_reader_expect(cover->reader, cover->blocks.items, cover->blocks.count);
}
