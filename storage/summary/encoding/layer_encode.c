#include "base/containers/map.h"
#include "base/containers/sort.h"
#include "storage/summary/encoding/columns.h"
#include "storage/summary/encoding/layer.h"
#include "storage/summary/encoding/layer_columns.h"

#include <stdlib.h>

/* A pick with all of its frames. */
struct entry {
    const uint64_t *frames;
    uint32_t depth, kept; /* the latter is what it shares with the stack before */
    uint32_t series_cell; /* the first of its series */
    struct summary_pick pick;
};

struct pair {
    uint64_t first, second;
};

/* Distinct pairs of numbers, and after number_pairs the place of each in their order. */
struct pair_set {
    struct map places;
    VECTOR(struct pair) list;
};

/* The frames that stacks add to the one before are *new* frames. This is one, to be sorted. */
struct keyed_frame {
    uint64_t key, index;
};

struct encoder {
    struct arena arena;
    VECTOR(struct entry) entries;
    struct pair_set pairs; /* a series' first cell, and an attribute set */
    VECTOR(struct keyed_frame) sorted;
    /* For each new frame: the number of its location, and later its rank, or ONLY_CALLEE. */
    uint32_t *codes;
    uint32_t locations, most_depth;
    struct buffer columns[LAYER_COLUMNS];
};

#define ONLY_CALLEE UINT32_MAX

static void encoder_deinit(struct encoder *encoder)
{
    arena_deinit(&encoder->arena);
}

bool stack_list_init(struct arena *arena, struct stack_list *list)
{
    *list = (struct stack_list){0};
    return vector_extend(arena, &list->stacks, 1);
}

static bool add_pair(struct arena *arena, struct pair_set *set, uint64_t first, uint64_t second)
{
    uint32_t *slot = map_slot(arena, &set->places, map_key(first, second));
    if (!slot ||
        (*slot == MAP_ABSENT && !vector_push(arena, &set->list, (struct pair){first, second})))
        return false;
    *slot = 0;
    return true;
}

static int compare_pairs(const void *a, const void *b)
{
    const struct pair *x = a, *y = b;
    return x->first != y->first ? compare_u64(&x->first, &y->first)
                                : compare_u64(&x->second, &y->second);
}

static void number_pairs(struct pair_set *set)
{
    vector_sort(&set->list, compare_pairs);
    for (uint32_t i = 0; i < set->list.count; i++)
        map_probe(&set->places, map_key(set->list.items[i].first, set->list.items[i].second))
            ->value = i;
}

static uint32_t place_of(const struct pair_set *set, uint64_t first, uint64_t second)
{
    return map_get(&set->places, map_key(first, second));
}

static bool expand(struct arena *arena, const struct stack_list *list, struct entry *entry)
{
    struct listed_stack stack = list->stacks.items[entry->pick.stack];
    entry->depth = stack.kept + stack.count;
    uint64_t *frames = arena_alloc(arena, (entry->depth + 1) * sizeof(*frames));
    for (uint32_t end = entry->depth; frames && end; stack = list->stacks.items[stack.base]) {
        memcpy(frames + stack.kept, list->locations.items + stack.first,
               (end - stack.kept) * sizeof(*frames));
        end = stack.kept;
    }
    return (entry->frames = frames);
}

static bool add_entries(struct encoder *encoder, const cell_vector *cells,
                        const struct stack_list *stacks, const pick_vector *picks)
{
    struct arena *arena = &encoder->arena;
    uint32_t *series_cells = arena_array(arena, cells->count, sizeof(*series_cells));
    if (!series_cells || !vector_reserve(arena, &encoder->entries, picks->count))
        return false;
    for (uint32_t i = 1; i < cells->count; i++)
        series_cells[i] =
            cells->items[i].series == cells->items[i - 1].series ? series_cells[i - 1] : i;

    struct entry entry = {.pick.stack = UINT32_MAX};
    vector_each (pick, picks) {
        bool is_new = pick->stack != entry.pick.stack;
        entry.pick = *pick;
        entry.series_cell = series_cells[pick->cell];
        if ((is_new && !expand(arena, stacks, &entry)) ||
            !add_pair(arena, &encoder->pairs, entry.series_cell, pick->set))
            return false;
        encoder->entries.items[encoder->entries.count++] = entry;
    }
    return true;
}

static uint32_t shared_depth(const struct entry *a, const struct entry *b)
{
    uint32_t most = MIN(a->depth, b->depth), depth = a->frames == b->frames ? most : 0;
    while (depth < most && a->frames[depth] == b->frames[depth])
        depth++;
    return depth;
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    uint32_t depth = shared_depth(x, y);
    if (depth < x->depth && depth < y->depth)
        return compare_u64(&x->frames[depth], &y->frames[depth]);
    if (x->depth != y->depth)
        return x->depth < y->depth ? -1 : 1;
    return compare_pairs(&(struct pair){x->pick.cell, x->pick.set},
                         &(struct pair){y->pick.cell, y->pick.set});
}

/* Works out what each stack shares with the one before, and lists the rest by location. */
static bool write_shapes(struct encoder *encoder)
{
    struct buffer *columns = encoder->columns;
    const struct entry *previous = &(struct entry){0};
    vector_each (entry, &encoder->entries) {
        entry->kept = shared_depth(entry, previous);
        /* Only a stack that repeats may have no frame of its own. */
        if (entry->depth && entry->kept == entry->depth && entry->depth < previous->depth)
            entry->kept--;
        uint32_t added = entry->depth - entry->kept;
        column_add(&columns[COLUMN_ADDED], added          ? added + 1
                                           : entry->depth ? ADDED_SAME_STACK
                                                          : ADDED_NO_STACK);
        if (!added)
            continue;
        column_add(&columns[COLUMN_DROPPED], previous->depth - entry->kept);
        if (!vector_reserve(&encoder->arena, &encoder->sorted, added))
            return false;
        for (uint32_t i = entry->kept; i < entry->depth; i++, encoder->sorted.count++)
            encoder->sorted.items[encoder->sorted.count] =
                (struct keyed_frame){entry->frames[i], encoder->sorted.count};
        encoder->most_depth = MAX(encoder->most_depth, entry->depth);
        previous = entry;
    }
    return true;
}

static bool sort_frames(struct encoder *encoder)
{
    return sort_by_leading_u64(&encoder->arena, encoder->sorted.items, encoder->sorted.count,
                               sizeof(struct keyed_frame));
}

static bool write_locations(struct encoder *encoder)
{
    size_t count = encoder->sorted.count;
    if (!sort_frames(encoder) ||
        !(encoder->codes = arena_alloc(&encoder->arena, (count + 1) * sizeof(*encoder->codes))))
        return false;
    uint64_t previous = 0;
    vector_each (frame, &encoder->sorted) {
        if (!encoder->locations || frame->key != previous) {
            column_add(&encoder->columns[COLUMN_LOCATIONS], frame->key - previous);
            previous = frame->key;
            encoder->locations++;
        }
        encoder->codes[frame->index] = encoder->locations;
    }
    return true;
}

/* Lists the new frames again, by caller and then by callee. */
static bool sort_by_call(struct encoder *encoder, uint64_t per_caller)
{
    uint32_t *callers = arena_array(&encoder->arena, encoder->most_depth + 1, sizeof(*callers));
    if (!callers)
        return false;
    uint64_t index = 0;
    vector_each (entry, &encoder->entries) {
        for (uint32_t i = entry->kept; i < entry->depth; i++, index++) {
            callers[i + 1] = encoder->codes[index];
            encoder->sorted.items[index] =
                (struct keyed_frame){callers[i] * per_caller + callers[i + 1], index};
        }
    }
    return sort_frames(encoder);
}

static bool write_calls(struct encoder *encoder)
{
    struct buffer *columns = encoder->columns;
    uint64_t per_caller = (uint64_t)encoder->locations + 1;
    if (!sort_by_call(encoder, per_caller))
        return false;
    const struct keyed_frame *calls = encoder->sorted.items;
    for (size_t caller = 0, at = 0; caller <= encoder->locations; caller++) {
        uint64_t base = caller * per_caller, previous = caller;
        size_t first = at;
        uint32_t callees = 0;
        for (; at < encoder->sorted.count && calls[at].key < base + per_caller; at++) {
            if (at == first || calls[at].key != calls[at - 1].key) {
                column_add_difference(&columns[COLUMN_CALLEES], calls[at].key - base, previous);
                previous = calls[at].key - base;
                callees++;
            }
            encoder->codes[calls[at].index] = callees - 1;
        }
        column_add(&columns[COLUMN_CALLEE_COUNTS], callees);
        for (; callees == 1 && first < at; first++)
            encoder->codes[calls[first].index] = ONLY_CALLEE;
    }
    for (size_t i = 0; i < encoder->sorted.count; i++)
        if (encoder->codes[i] != ONLY_CALLEE)
            column_add(&columns[COLUMN_RANKS], encoder->codes[i]);
    return true;
}

static void write_picks(struct encoder *encoder, bool has_weights)
{
    struct buffer *columns = encoder->columns;
    struct pair previous = {0};
    vector_each (pair, &encoder->pairs.list) {
        column_add(&columns[COLUMN_PAIR_CELLS], pair->first - previous.first);
        column_add_difference(&columns[COLUMN_PAIR_SETS], pair->second, previous.second);
        previous = *pair;
    }
    vector_each (entry, &encoder->entries) {
        column_add(&columns[COLUMN_PAIRS],
                   place_of(&encoder->pairs, entry->series_cell, entry->pick.set));
        column_add(&columns[COLUMN_CELLS], entry->pick.cell - entry->series_cell);
        if (has_weights)
            column_add(&columns[COLUMN_WEIGHTS], (uint64_t)entry->pick.weight);
    }
}

struct error *layer_encode(struct arena *arena, const cell_vector *cells,
                           const struct stack_list *stacks, const pick_vector *picks,
                           bool has_weights, struct text *layer)
{
    assert(picks->count <= LAYER_MAX_PICKS);
    SCOPED(encoder_deinit) struct encoder encoder = {.arena.budget = arena->budget};
    for (size_t i = 0; i < LAYER_COLUMNS; i++)
        encoder.columns[i].arena = &encoder.arena;
    if (!add_entries(&encoder, cells, stacks, picks))
        return arena_error(&encoder.arena);
    if (!has_weights)
        vector_sort(&encoder.entries, compare_entries);
    if (!write_shapes(&encoder) || !write_locations(&encoder) || !write_calls(&encoder))
        return arena_error(&encoder.arena);
    number_pairs(&encoder.pairs);
    write_picks(&encoder, has_weights);

    struct error *err = columns_pack(encoder.columns, LAYER_COLUMNS, layer);
    if (!err && !(*layer = text_copy(arena, *layer)).data)
        return arena_error(arena);
    return err;
}
