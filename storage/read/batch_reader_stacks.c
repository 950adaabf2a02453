#include "base/containers/sort.h"
#include "storage/read/batch_reader_state.h"

#define RESOLVED ((uint64_t)1 << 63)
/* Far more than the writer allows, so reached only in a damaged file. */
#define MAX_BASES 256

/* Reads the stack's row, unless it is loaded. */
static struct error *read_row(struct batch_reader *batch_reader, uint64_t id, uint32_t *index)
{
    if ((*index = map_get(&batch_reader->stack_rows, map_key(id, 0))) != MAP_ABSENT)
        return NULL;
    struct stack_row row;
    struct error *err = reader_stack(batch_reader->reader, id, &row);
    if (err)
        return err;
    struct loaded_stack stack = {.unlinked_base = row.kept ? row.base : 0,
                                 .kept = (uint32_t)row.kept,
                                 .own_count = (uint32_t)row.own_count};
    *index = (uint32_t)batch_reader->stacks.count;
    bool ok =
        (stack.own = arena_copy(batch_reader->arena, row.own, row.own_count * sizeof(*row.own))) &&
        vector_push(batch_reader->arena, &batch_reader->stacks, stack) &&
        map_put(batch_reader->arena, &batch_reader->stack_rows, map_key(id, 0), *index);
    return ok ? NULL : arena_error(batch_reader->arena);
}

/* Loads the stack's row, and those of its bases. */
static struct error *load_row(struct batch_reader *batch_reader, uint64_t id, int bases,
                              uint32_t *index)
{
    struct error *err =
        bases < MAX_BASES ? read_row(batch_reader, id, index) : database_damaged("stack", id);
    if (err || !batch_reader->stacks.items[*index].unlinked_base)
        return err;
    uint32_t base_index = 0;
    if ((err = load_row(batch_reader, batch_reader->stacks.items[*index].unlinked_base, bases + 1,
                        &base_index)))
        return err;
    struct loaded_stack *stack = &batch_reader->stacks.items[*index];
    const struct loaded_stack *base = &batch_reader->stacks.items[base_index];
    if (stack->kept <= base->kept || stack->kept > base->kept + base->own_count)
        return database_damaged("stack", id);
    stack->base = base_index;
    stack->unlinked_base = 0;
    return NULL;
}

/* Reads the rows of these stacks in descending order, then those of their bases, and so on. */
static struct error *read_rows(struct batch_reader *batch_reader, struct arena *scratch,
                               u64_vector ids)
{
    while (ids.count) {
        size_t first_new = batch_reader->stacks.count;
        if (!sort_by_leading_u64(scratch, ids.items, ids.count, sizeof(*ids.items)))
            return arena_error(scratch);
        for (uint32_t index; ids.count;) {
            struct error *err = read_row(batch_reader, ids.items[--ids.count], &index);
            if (err)
                return err;
        }
        for (size_t i = first_new; i < batch_reader->stacks.count; i++)
            if (batch_reader->stacks.items[i].unlinked_base)
                ids.items[ids.count++] = batch_reader->stacks.items[i].unlinked_base;
    }
    return NULL;
}

/* Lists the locations of a stack that are neither loaded nor listed, and marks them as listed. */
static struct error *list_locations(struct batch_reader *batch_reader, uint64_t id,
                                    struct arena *scratch, struct map *listed,
                                    u64_vector *locations)
{
    uint32_t index = 0;
    struct error *err = load_row(batch_reader, id, 0, &index);
    if (err)
        return err;
    struct loaded_stack *stack = &batch_reader->stacks.items[index];
    for (uint32_t used = stack->own_count; stack->listed < used;) {
        for (; stack->listed < used; stack->listed++) {
            uint64_t location = stack->own[stack->listed];
            struct hash key = map_key(location, 0);
            if (location & RESOLVED || map_get(listed, key) != MAP_ABSENT ||
                map_get(&batch_reader->indices[ENTRY_LOCATION], key) != MAP_ABSENT)
                continue;
            if (!map_put(scratch, listed, key, 0) || !vector_push(scratch, locations, location))
                return arena_error(scratch);
        }
        if (stack->kept) {
            used = stack->kept - batch_reader->stacks.items[stack->base].kept;
            stack = &batch_reader->stacks.items[stack->base];
        }
    }
    return NULL;
}

struct error *batch_reader_expect_stacks(struct batch_reader *batch_reader, const u64_vector *ids)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = batch_reader->arena->budget};
    u64_vector copy = *ids, locations = {0};
    struct map listed = {0};
    if (!(copy.items = arena_copy(&scratch, ids->items, ids->count * sizeof(*ids->items))))
        return arena_error(&scratch);
    struct error *err = read_rows(batch_reader, &scratch, copy);
    for (size_t i = 0; !err && i < ids->count; i++)
        err = list_locations(batch_reader, ids->items[i], &scratch, &listed, &locations);
    if (err)
        return err;

    uint32_t *indices = arena_array(&scratch, locations.count, sizeof(*indices));
    if (!indices)
        return arena_error(&scratch);
    err = batch_reader_locations(batch_reader, locations.items, locations.count, indices);
    for (size_t i = 0; !err && i < locations.count; i++)
        if (!map_put(batch_reader->arena, &batch_reader->indices[ENTRY_LOCATION],
                     map_key(locations.items[i], 0), indices[i]))
            return arena_error(batch_reader->arena);
    return err;
}

struct error *batch_reader_frames(struct batch_reader *batch_reader, uint64_t id,
                                  struct indices *locations)
{
    uint32_t index;
    struct error *err = load_row(batch_reader, id, 0, &index);
    if (err)
        return err;
    const struct loaded_stack *stack = &batch_reader->stacks.items[index];
    size_t count = stack->kept + stack->own_count;
    if (!vector_reserve(batch_reader->arena, &batch_reader->frames, count))
        return arena_error(batch_reader->arena);

    for (size_t position = count; position--;) {
        if (position < stack->kept)
            stack = &batch_reader->stacks.items[stack->base];
        uint64_t *location = &stack->own[position - stack->kept];
        if (!(*location & RESOLVED)) {
            if ((err = batch_reader_location(batch_reader, *location, &index)))
                return err;
            *location = RESOLVED | index;
        }
        batch_reader->frames.items[count - 1 - position] = (uint32_t)*location;
    }
    *locations = (struct indices){batch_reader->frames.items, count};
    return NULL;
}

struct error *batch_reader_stack(struct batch_reader *batch_reader, uint64_t id, uint32_t *index)
{
    struct map *known = &batch_reader->indices[ENTRY_STACK];
    if ((*index = id ? map_get(known, map_key(id, 0)) : 0) != MAP_ABSENT)
        return NULL;
    struct stack stack = {0};
    struct error *err = batch_reader_frames(batch_reader, id, &stack.locations);
    if (err)
        return err;
    stack.locations.items = arena_copy(batch_reader->arena, stack.locations.items,
                                       stack.locations.count * sizeof(uint32_t));
    *index = (uint32_t)batch_reader->batch->stacks.count;
    bool ok = stack.locations.items &&
              vector_push(batch_reader->arena, &batch_reader->batch->stacks, stack) &&
              map_put(batch_reader->arena, known, map_key(id, 0), *index);
    return ok ? NULL : arena_error(batch_reader->arena);
}
