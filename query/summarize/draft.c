#include "query/summarize/draft.h"

#include "base/containers/sort.h"
#include "query/summarize/halving.h"
#include "storage/index/id_list.h"
#include "storage/summary/encoding/sampling.h"

#include <math.h>

/* A first layer has at least this many picks, and fewer than twice as many. */
#define LEAST_PICKS 64
/* With no more distinct entries than this, or than its picks, a summary keeps them all. */
#define MOST_WEIGHTED_PICKS 16384
/* A block is stored in one commit. */
#define MOST_PICKS_IN_BLOCK (1 << 21)
#define MEMORY_PER_PICK 2048
#define MOST_SAMPLE_KEYS 256
/* Up to this many are drawn for each pick, and halved (halving.h). The draw alone decides how far
 * functions are off. */
#define MOST_DRAWN_PER_PICK 8

/* Each chunk adds the square of its step to a frame's variance, and a small service needs many
 * chunks for a large answer. So its picks go by the root of its events. */
#define PICKS_PER_ROOT 6
#define LEAST_EVENTS_PER_PICK 8

/* Derived summaries of few samples can be coarse, since a query then reads the samples. History has
 * nothing to fall back on, so each of its blocks gets this many picks, unless space is short. */
#define LEAST_PICKS_IN_HISTORY (1 << 17)
#define LEAST_PICKS_IN_OLD_SUMMARY 16384
#define STORE_BYTES_PER_PICK 1000

/* The end of a range is read from the samples of the slot of time that it cuts. Where a minute has
 * this many, slots are shorter. */
#define SAMPLES_OF_BUSY_MINUTE 20000
#define BUSY_SLOT (10 * SECOND)

int64_t sizing_slot(uint64_t samples, uint64_t minutes)
{
    return samples >= minutes * SAMPLES_OF_BUSY_MINUTE ? BUSY_SLOT : level_shapes[LEVEL_CHUNK].slot;
}

size_t sizing_picks(const struct sizing *sizing, const struct summary_block *block,
                    size_t summaries, uint64_t events)
{
    const struct level_shape *shape = &level_shapes[block->level];
    uint64_t per_pick = MAX(shape->events_per_pick, block->events / MOST_PICKS_IN_BLOCK);
    uint64_t picks = MIN(events / per_pick, shape->most_picks), least = 0;
    if (block->level == LEVEL_CHUNK)
        picks = MAX(picks, MIN(events / LEAST_EVENTS_PER_PICK,
                               (uint64_t)(PICKS_PER_ROOT * sqrt((double)events))));
    if (block->is_history) {
        least = sizing->max_size ? sizing->max_size / STORE_BYTES_PER_PICK : UINT64_MAX;
        least = MIN(least, LEAST_PICKS_IN_HISTORY) / summaries;
        least = block->level >= LEVEL_DAY ? MIN(least, LEAST_PICKS_IN_OLD_SUMMARY) : least;
    }
    picks = MIN(MAX(picks, least), sizing->memory / MEMORY_PER_PICK);
    return MAX(picks, LEAST_PICKS);
}

void draft_weigh_stacks(const struct draft *draft, uint64_t *weights)
{
    double scale = WEIGHT_OF_A_PICK * (double)draft->most_picks / picks_mass(&draft->picks);
    vector_each (pick, &draft->picks)
        weights[pick->stack] += (uint64_t)(pick->weight * scale) + 1;
}

/* False on failure. */
static bool sort_sample_keys(struct arena *arena, u64_vector *keys)
{
    if (!id_list_sort(arena, keys))
        return false;
    if (keys->count > MOST_SAMPLE_KEYS || (keys->count && keys->items[0] == ANY_SAMPLE_KEY)) {
        keys->items[0] = ANY_SAMPLE_KEY;
        keys->count = 1;
    }
    return true;
}

/* The bounds of a busy cell would cost more than all the rest of it, and say little. */
static void round_bounds(struct summary_cell *cell)
{
    __int128 first = slot_of(cell->earliest, SECOND), last = slot_of(cell->latest, SECOND);
    if (cell->events <= 2 * cell->profiles || last - first < 2 || cell->earliest == cell->start)
        return;
    cell->earliest = saturate(first * SECOND);
    cell->latest = saturate((last + 1) * SECOND - 1);
}

/* False on failure. */
static bool sort_cells(struct arena *arena, struct draft *draft)
{
    const uint32_t *places = cells_sort(arena, &draft->cells);
    if (!places)
        return false;
    vector_each (cell, &draft->cells)
        round_bounds(cell);
    vector_each (pick, &draft->picks)
        pick->cell = places[pick->cell];
    return true;
}

/* False on failure. */
static bool sort_picks(struct arena *arena, const pick_vector *picks, const uint32_t *ranks,
                       pick_vector *sorted)
{
    struct {
        uint64_t rank, index;
    } *order = arena_alloc(arena, (picks->count + 1) * sizeof(*order));
    if (!order)
        return false;
    for (size_t i = 0; i < picks->count; i++)
        order[i].rank = ranks[picks->items[i].stack], order[i].index = i;
    if (!sort_by_leading_u64(arena, order, picks->count, sizeof(*order)) ||
        !vector_reserve(arena, sorted, picks->count))
        return false;
    for (size_t i = 0; i < picks->count; i++)
        sorted->items[sorted->count++] = picks->items[order[i].index];
    arena_release(arena, order, (picks->count + 1) * sizeof(*order));
    return true;
}

/* Adds up equal picks, and gives up once there are more than `most`. False on failure. */
static bool join_equal(struct arena *arena, const pick_vector *picks, size_t most,
                       pick_vector *distinct)
{
    struct map places = {0};
    for (size_t i = 0; i < picks->count && distinct->count <= most; i++) {
        struct summary_pick pick = picks->items[i];
        uint32_t *slot =
            map_slot(arena, &places, map_key((uint64_t)pick.stack << 32 | pick.cell, pick.set));
        if (!slot || (*slot == MAP_ABSENT && !vector_push(arena, distinct, pick)))
            return false;
        if (*slot == MAP_ABSENT)
            *slot = (uint32_t)distinct->count - 1;
        else
            distinct->items[*slot].weight += pick.weight;
    }
    return true;
}

/* Draws so many picks, and returns what is to halve them. NULL on failure. */
static struct halver *draw(struct arena *arena, const struct draft *draft,
                           const struct name_order *order, size_t count, pick_vector *picks)
{
    const cell_vector *cells = &draft->cells;
    uint32_t *slots = arena_array(arena, cells->count, sizeof(*slots));
    uint8_t *strata = arena_array(arena, cells->count, sizeof(*strata));
    if (!slots || !strata)
        return NULL;
    /* Seeded by the content, so that the same samples give the same summary. */
    struct hash seeds =
        hash_bytes(cells->items, cells->count * sizeof(*cells->items), draft->subject);
    struct halver_options options = {order, slots, 1, seeds.high};
    if (draft->slot) {
        int64_t first = INT64_MAX;
        vector_each (cell, cells)
            first = MIN(first, slot_of(cell->earliest, draft->slot));
        for (size_t i = 0; i < cells->count; i++) {
            slots[i] = (uint32_t)(slot_of(cells->items[i].earliest, draft->slot) - first);
            options.slot_count = MAX(options.slot_count, slots[i] + 1);
        }
        for (size_t i = 0; i < cells->count; i++)
            strata[i] = (uint8_t)(slots[i] * MOST_STRATA / options.slot_count);
    }
    bool ok = picks_sample(arena, &draft->picks, count, strata, seeds.low, picks);
    return ok ? halver_create(arena, options) : NULL;
}

static struct error *pack_layers(struct arena *scratch, const struct draft *draft,
                                 const struct name_order *order, struct arena *arena,
                                 struct packed_summary *summary)
{
    struct stored_summary *outline = &summary->outline;
    /* Drawing more than there are helps only where their weights differ. */
    size_t useful = 2 * draft->picks.count, count = MIN(draft->most_picks, useful);
    while (count >> outline->layers >= LEAST_PICKS)
        outline->layers++;
    outline->picks = (uint32_t)(count >> (outline->layers - 1) << (outline->layers - 1));

    size_t drawn = outline->picks;
    while (drawn < MIN(useful, MOST_DRAWN_PER_PICK * (size_t)outline->picks))
        drawn *= 2;
    pick_vector picks, layer = {0};
    struct halver *halver = draw(scratch, draft, order, drawn, &picks);
    if (!halver)
        return arena_error(scratch);
    while (picks.count > outline->picks)
        if (!halver_halve(halver, &picks, NULL))
            return arena_error(scratch);
    struct error *err = NULL;
    for (uint32_t i = outline->layers; !err && i--;) {
        if (i && !halver_halve(halver, &picks, &layer))
            return arena_error(scratch);
        err = layer_encode(arena, &draft->cells, order->stacks, i ? &layer : &picks, false,
                           &summary->layers[i]);
    }
    return err;
}

struct error *draft_pack(struct draft *draft, const struct name_order *order, struct arena *arena,
                         struct packed_block *block)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    pick_vector sorted = {0}, distinct = {0};
    if (!sort_sample_keys(&scratch, &draft->sample_keys) || !sort_cells(&scratch, draft) ||
        !sort_picks(&scratch, &draft->picks, order->ranks, &sorted))
        return arena_error(&scratch);
    draft->picks = sorted;
    struct packed_summary summary = {.outline = {.subject = draft->subject,
                                                 .flags = draft->flags,
                                                 .layers = 1,
                                                 .mass = picks_mass(&sorted),
                                                 .noise = draft->noise,
                                                 .sample_keys = draft->sample_keys}};
    struct summary_block *outline = &block->outline;
    vector_each (cell, &draft->cells) {
        outline->earliest = MIN(outline->earliest, cell->earliest);
        outline->latest = MAX(outline->latest, cell->latest);
    }
    bool may_be_history = outline->is_history || outline->level == LEVEL_CHUNK;
    struct error *err = summary_pack_cells(arena, &draft->cells, may_be_history, &summary);
    if (err)
        return err;

    size_t most = MIN(draft->most_picks, MOST_WEIGHTED_PICKS);
    bool is_exact = !sorted.count || (!draft->noise && summary.outline.mass < 0x1p53);
    if (is_exact && !join_equal(&scratch, &sorted, most, &distinct))
        return arena_error(&scratch);
    if (is_exact && distinct.count <= most) {
        summary.outline.flags |= SUMMARY_WEIGHTED;
        summary.outline.picks = (uint32_t)distinct.count;
        err =
            layer_encode(arena, &draft->cells, order->stacks, &distinct, true, &summary.layers[0]);
    } else {
        err = pack_layers(&scratch, draft, order, arena, &summary);
    }
    return err || vector_push(arena, &block->summaries, summary) ? err : arena_error(arena);
}
