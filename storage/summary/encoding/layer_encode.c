#include "base/containers/map.h"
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

struct encoder {
    struct arena arena;
    VECTOR(struct entry) entries;
    struct pair_set locations; /* each with 0 */
    struct pair_set calls;     /* a caller, or ROOT, and a callee */
    struct pair_set pairs;     /* a series' first cell, and an attribute set */
    u32_vector first_calls;    /* for the root, each location and one more: its place in `calls` */
    struct buffer columns[LAYER_COLUMNS];
};

/* Callers are their ids plus 1. */
#define ROOT 0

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

static uint64_t caller_at(const struct entry *entry, uint32_t depth)
{
    return depth ? entry->frames[depth - 1] + 1 : ROOT;
}

/* Works out what each stack shares with the one before, and notes the calls in the rest. */
static bool find_calls(struct encoder *encoder)
{
    struct arena *arena = &encoder->arena;
    const struct entry *previous = &(struct entry){0};
    vector_each (entry, &encoder->entries) {
        if (!entry->depth)
            continue;
        entry->kept = shared_depth(entry, previous);
        /* Only a stack that repeats may have no frame of its own. */
        if (entry->kept == entry->depth && entry->depth < previous->depth)
            entry->kept--;
        for (uint32_t i = entry->kept; i < entry->depth; i++)
            if (!add_pair(arena, &encoder->calls, caller_at(entry, i), entry->frames[i]))
                return false;
        previous = entry;
    }
    vector_each (call, &encoder->calls.list)
        if (!add_pair(arena, &encoder->locations, call->second, 0))
            return false;
    return true;
}

static uint32_t number_of_caller(const struct encoder *encoder, uint64_t caller)
{
    return caller == ROOT ? 0 : place_of(&encoder->locations, caller - 1, 0) + 1;
}

static void write_calls(struct encoder *encoder)
{
    struct buffer *columns = encoder->columns;
    uint64_t previous = 0;
    vector_each (location, &encoder->locations.list) {
        column_add(&columns[COLUMN_LOCATIONS], location->first - previous);
        previous = location->first;
    }
    const struct pair *calls = encoder->calls.list.items;
    uint32_t *first_calls = encoder->first_calls.items, at = 0;
    for (uint32_t number = 0; number <= encoder->locations.list.count; number++) {
        uint64_t caller = number ? encoder->locations.list.items[number - 1].first + 1 : ROOT;
        for (previous = number; at < encoder->calls.list.count && calls[at].first == caller; at++) {
            uint32_t callee = number_of_caller(encoder, calls[at].second + 1);
            column_add_difference(&columns[COLUMN_CALLEES], callee, previous);
            previous = callee;
        }
        first_calls[number + 1] = at;
        column_add(&columns[COLUMN_CALLEE_COUNTS], at - first_calls[number]);
    }
}

static void write_stacks(struct encoder *encoder)
{
    struct buffer *columns = encoder->columns;
    uint32_t depth = 0;
    vector_each (entry, &encoder->entries) {
        uint32_t added = entry->depth - entry->kept;
        column_add(&columns[COLUMN_ADDED], added          ? added + 1
                                           : entry->depth ? ADDED_SAME_STACK
                                                          : ADDED_NO_STACK);
        if (!added)
            continue;
        column_add(&columns[COLUMN_DROPPED], depth - entry->kept);
        depth = entry->depth;
        for (uint32_t i = entry->kept; i < depth; i++) {
            uint64_t caller = caller_at(entry, i);
            const uint32_t *first = &encoder->first_calls.items[number_of_caller(encoder, caller)];
            if (first[1] - first[0] > 1)
                column_add(&columns[COLUMN_RANKS],
                           place_of(&encoder->calls, caller, entry->frames[i]) - first[0]);
        }
    }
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
    if (!find_calls(&encoder) ||
        !vector_extend(&encoder.arena, &encoder.first_calls, encoder.locations.list.count + 2))
        return arena_error(&encoder.arena);
    number_pairs(&encoder.locations);
    number_pairs(&encoder.calls);
    number_pairs(&encoder.pairs);
    write_calls(&encoder);
    write_stacks(&encoder);
    write_picks(&encoder, has_weights);

    struct error *err = columns_pack(encoder.columns, LAYER_COLUMNS, layer);
    if (!err && !(*layer = text_copy(arena, *layer)).data)
        return arena_error(arena);
    return err;
}
