#include "query/summarize/halving.h"

#include "base/random.h"

/* A location that the order did not name is rare near the root, and counts as a function itself. */
#define UNNAMED ((uint64_t)1 << 63)
#define PICKS_AHEAD 8
/* The errors up to all the slots of time together count as much as those of so many functions. */
#define WEIGHT_OF_TIME 48

struct function_state {
    int32_t total_error, self_error; /* in picks */
    uint32_t on_path;                /* how often it is in the current stack */
};

/* A location of the current stack. */
struct path_step {
    uint64_t id;
    uint32_t owner; /* a stack that has it among its own, with the same functions up to here */
    struct location_entry functions;
};

struct halver {
    struct arena *arena;
    const struct name_order *order;
    uint64_t random;

    const uint32_t *slots;
    uint32_t slot_count;
    int32_t *time_errors; /* for each slot: of the picks up to its end */

    struct location_table locations; /* with numbers of functions for frames */
    struct numbering function_keys;
    VECTOR(struct function_state) functions;

    VECTOR(struct path_step) path;
    u32_vector owners; /* of the part of the next stack that may differ, from its leaf */
    /* The functions that were lately left and entered. One may be in both. */
    u32_vector left, entered;
};

struct halver *halver_create(struct arena *arena, struct halver_options options)
{
    struct halver halver = {arena,
                            options.order,
                            options.seed,
                            options.slots,
                            options.slot_count,
                            .time_errors = arena_array(arena, options.slot_count, sizeof(int32_t))};
    /* Function 0 is the leaf of the empty stack. */
    bool ok = halver.time_errors &&
              numbering_add(arena, &halver.function_keys, UINT64_MAX) != ID_ABSENT &&
              vector_extend(arena, &halver.functions, 1);
    return ok ? arena_copy(arena, &halver, sizeof(halver)) : NULL;
}

/* ID_ABSENT on failure. */
static uint32_t number_function(struct halver *halver, uint64_t key)
{
    uint32_t number = numbering_add(halver->arena, &halver->function_keys, key);
    bool ok = number != ID_ABSENT && vector_extend(halver->arena, &halver->functions, number + 1);
    return ok ? number : ID_ABSENT;
}

/* False on failure. */
static bool add_location(struct halver *halver, uint64_t id)
{
    const struct location_table *named = &halver->order->locations;
    struct location_table *table = &halver->locations;
    uint32_t number = numbering_find(&named->ids, id);
    const struct location_entry *frames =
        number == ID_ABSENT ? NULL : &named->entries.items[number];
    struct location_entry entry = {(uint32_t)table->frames.count, frames ? frames->count : 1};
    for (uint32_t i = 0; i < entry.count; i++) {
        const struct frame_entry *all = halver->order->cache->frames.items;
        uint32_t function = number_function(
            halver, frames ? all[location_frames(named, frames)[i]].stable_name : id | UNNAMED);
        if (function == ID_ABSENT ||
            (entry.count > 1 && !vector_push(halver->arena, &table->frames, function)))
            return false;
        entry.first = entry.count > 1 ? entry.first : function;
    }
    return vector_push(halver->arena, &table->entries, entry);
}

/* Counts a location's functions on the path, or off it. A recursive one counts once in a total.
 * False on failure. */
static inline bool count_step(struct halver *halver, const struct path_step *step, bool enters)
{
    const uint32_t *functions = location_frames(&halver->locations, &step->functions);
    for (uint32_t i = 0; i < step->functions.count; i++) {
        uint32_t *on_path = &halver->functions.items[functions[i]].on_path;
        bool changes = enters ? (*on_path)++ == 0 : --*on_path == 0;
        if (changes &&
            !vector_push(halver->arena, enters ? &halver->entered : &halver->left, functions[i]))
            return false;
    }
    return true;
}

/* False on failure. */
static bool leave_to(struct halver *halver, size_t depth)
{
    while (halver->path.count > depth)
        if (!count_step(halver, &halver->path.items[--halver->path.count], false))
            return false;
    return true;
}

/* Makes this the location at a depth up to which the path is right. Neighbours often differ only in
 * a line or a build, and then the rest of the path stays. False on failure. */
static bool follow(struct halver *halver, uint32_t depth, uint64_t id, uint32_t owner)
{
    struct path_step *old = depth < halver->path.count ? &halver->path.items[depth] : NULL;
    if (old && old->id == id) {
        old->owner = owner;
        return true;
    }
    struct location_table *table = &halver->locations;
    uint32_t number = numbering_add(halver->arena, &table->ids, id);
    if (number == ID_ABSENT || (number == table->entries.count && !add_location(halver, id)))
        return false;
    struct path_step step = {id, owner, table->entries.items[number]};
    if (old && old->functions.count == 1 && step.functions.count == 1 &&
        old->functions.first == step.functions.first) {
        *old = step;
        return true;
    }
    return leave_to(halver, depth) && vector_push(halver->arena, &halver->path, step) &&
           count_step(halver, &step, true);
}

/* Goes up the stack's bases only until it meets the path. False on failure. */
static bool move_to(struct halver *halver, uint32_t number)
{
    const struct stack_list *list = halver->order->stacks;
    const struct listed_stack *stacks = list->stacks.items;
    u32_vector *owners = &halver->owners;
    uint32_t end = stacks[number].kept + stacks[number].count, depth = end;
    while (depth && (depth > halver->path.count || halver->path.items[depth - 1].owner != number)) {
        if (!vector_push(halver->arena, owners, number))
            return false;
        depth = stacks[number].kept;
        number = stacks[number].base;
    }
    while (owners->count) {
        uint32_t owner = owners->items[--owners->count];
        const uint64_t *ids = list->locations.items + stacks[owner].first;
        for (uint32_t until = owners->count ? stacks[*vector_last(owners)].kept : end;
             depth < until; depth++)
            if (!follow(halver, depth, *ids++, owner))
                return false;
    }
    return leave_to(halver, end);
}

static uint32_t leaf_function(const struct halver *halver)
{
    if (!halver->path.count)
        return 0;
    const struct location_entry *leaf = &vector_last(&halver->path)->functions;
    return location_frames(&halver->locations, leaf)[leaf->count - 1];
}

/* What tells two picks apart. The functions are the halver's `left` and `entered`. */
struct contrast {
    uint32_t first_leaf, second_leaf;
    uint32_t earlier_slot, later_slot;
    int32_t order; /* 1 if the second is the earlier, else -1 */
};

/* False on failure. */
static bool find_contrast(struct halver *halver, const struct summary_pick pair[2],
                          struct contrast *contrast)
{
    uint32_t first = halver->slots[pair[0].cell], second = halver->slots[pair[1].cell];
    *contrast =
        (struct contrast){0, 0, MIN(first, second), MAX(first, second), second < first ? 1 : -1};
    halver->left.count = halver->entered.count = 0;
    if (pair[0].stack == pair[1].stack)
        return true;
    if (!move_to(halver, pair[0].stack))
        return false;
    contrast->first_leaf = leaf_function(halver);
    halver->left.count = halver->entered.count = 0;
    if (!move_to(halver, pair[1].stack))
        return false;
    contrast->second_leaf = leaf_function(halver);
    return true;
}

/* By how much the errors of what only the second has exceed those of the first. */
static int64_t lead_of_second(const struct halver *halver, struct contrast contrast)
{
    const struct function_state *functions = halver->functions.items;
    int64_t of_functions =
        functions[contrast.second_leaf].self_error - functions[contrast.first_leaf].self_error;
    vector_each (function, &halver->entered)
        of_functions += functions[*function].total_error;
    vector_each (function, &halver->left)
        of_functions -= functions[*function].total_error;
    int64_t of_time = 0;
    for (uint32_t slot = contrast.earlier_slot; slot < contrast.later_slot; slot++)
        of_time += halver->time_errors[slot];
    return of_functions * halver->slot_count + of_time * contrast.order * WEIGHT_OF_TIME;
}

/* `change` is 1 if the second is kept, and -1 if the first is. */
static void add_errors(struct halver *halver, struct contrast contrast, int32_t change)
{
    struct function_state *functions = halver->functions.items;
    functions[contrast.second_leaf].self_error += change;
    functions[contrast.first_leaf].self_error -= change;
    vector_each (function, &halver->entered)
        functions[*function].total_error += change;
    vector_each (function, &halver->left)
        functions[*function].total_error -= change;
    for (uint32_t slot = contrast.earlier_slot; slot < contrast.later_slot; slot++)
        halver->time_errors[slot] += change * contrast.order;
}

/* A pick leads to its stack, and that to its locations, each far from the last in memory. */
static void prefetch_ahead(const struct stack_list *list, const struct summary_pick *pair)
{
    for (size_t i = 0; i < 2; i++) {
        prefetch(&list->stacks.items[pair[2 * PICKS_AHEAD + i].stack]);
        const struct listed_stack *soon = &list->stacks.items[pair[PICKS_AHEAD + i].stack];
        prefetch(&list->locations.items[soon->first]);
        prefetch(&list->stacks.items[soon->base]);
    }
}

bool halver_halve(struct halver *halver, pick_vector *picks, pick_vector *rest)
{
    assert(picks->count % 2 == 0);
    size_t half = picks->count / 2;
    if (rest) {
        rest->count = 0;
        if (!vector_extend(halver->arena, rest, half))
            return false;
    }
    vector_each (function, &halver->functions)
        function->total_error = function->self_error = 0;
    memset(halver->time_errors, 0, halver->slot_count * sizeof(*halver->time_errors));
    for (size_t i = 0; i < half; i++) {
        const struct summary_pick *pair = &picks->items[2 * i];
        struct contrast contrast;
        if (i + PICKS_AHEAD < half)
            prefetch_ahead(halver->order->stacks, pair);
        if (!find_contrast(halver, pair, &contrast))
            return false;
        int64_t lead = lead_of_second(halver, contrast);
        bool keeps_second = lead ? lead < 0 : random_next(&halver->random) & 1;
        add_errors(halver, contrast, keeps_second ? 1 : -1);
        if (rest)
            rest->items[i] = pair[!keeps_second];
        picks->items[i] = pair[keeps_second];
    }
    picks->count = half;
    return true;
}
