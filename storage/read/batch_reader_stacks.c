#include "base/sort.h"
#include "storage/read/batch_reader_state.h"

#define RESOLVED ((uint64_t)1 << 63)
/* Far more than the writer allows, so reached only in a damaged file. */
#define MAX_BASES 256

/* Reads the stack's row, unless it is loaded. */
static struct error *read_row(struct loader *loader, uint64_t id, uint32_t *index)
{
    if ((*index = map_get(&loader->stack_rows, map_key(id, 0))) != MAP_ABSENT)
        return NULL;
    struct stack_row row;
    struct error *err = reader_stack(loader->reader, id, &row);
    if (err)
        return err;
    struct loaded_stack stack = {.unlinked_base = row.kept ? row.base : 0,
                                 .kept = (uint32_t)row.kept,
                                 .own_count = (uint32_t)row.own_count};
    *index = (uint32_t)loader->stacks.count;
    bool ok = (stack.own = arena_copy(loader->arena, row.own, row.own_count * sizeof(*row.own))) &&
              vector_push(loader->arena, &loader->stacks, stack) &&
              map_put(loader->arena, &loader->stack_rows, map_key(id, 0), *index);
    return ok ? NULL : arena_error(loader->arena);
}

/* Loads the stack's row, and those of its bases. */
static struct error *load_row(struct loader *loader, uint64_t id, int bases, uint32_t *index)
{
    struct error *err =
        bases < MAX_BASES ? read_row(loader, id, index) : database_damaged("stack", id);
    if (err || !loader->stacks.items[*index].unlinked_base)
        return err;
    uint32_t base_index = 0;
    if ((err =
             load_row(loader, loader->stacks.items[*index].unlinked_base, bases + 1, &base_index)))
        return err;
    struct loaded_stack *stack = &loader->stacks.items[*index];
    const struct loaded_stack *base = &loader->stacks.items[base_index];
    if (stack->kept <= base->kept || stack->kept > base->kept + base->own_count)
        return database_damaged("stack", id);
    stack->base = base_index;
    stack->unlinked_base = 0;
    return NULL;
}

/* Reads the rows of these stacks in descending order, then those of their bases, and so on. */
static struct error *read_rows(struct loader *loader, struct arena *scratch, u64_vector ids)
{
    while (ids.count) {
        size_t first_new = loader->stacks.count;
        if (!sort_by_leading_u64(scratch, ids.items, ids.count, sizeof(*ids.items)))
            return arena_error(scratch);
        for (uint32_t index; ids.count;) {
            struct error *err = read_row(loader, ids.items[--ids.count], &index);
            if (err)
                return err;
        }
        for (size_t i = first_new; i < loader->stacks.count; i++)
            if (loader->stacks.items[i].unlinked_base)
                ids.items[ids.count++] = loader->stacks.items[i].unlinked_base;
    }
    return NULL;
}

/* Lists the locations of a stack that are neither loaded nor listed, and marks them as listed. */
static struct error *list_locations(struct loader *loader, uint64_t id, struct arena *scratch,
                                    struct map *listed, u64_vector *locations)
{
    uint32_t index = 0;
    struct error *err = load_row(loader, id, 0, &index);
    if (err)
        return err;
    struct loaded_stack *stack = &loader->stacks.items[index];
    for (uint32_t used = stack->own_count; stack->listed < used;) {
        for (; stack->listed < used; stack->listed++) {
            uint64_t location = stack->own[stack->listed];
            struct hash key = map_key(location, 0);
            if (location & RESOLVED || map_get(listed, key) != MAP_ABSENT ||
                map_get(&loader->indices[ENTRY_LOCATION], key) != MAP_ABSENT)
                continue;
            if (!map_put(scratch, listed, key, 0) || !vector_push(scratch, locations, location))
                return arena_error(scratch);
        }
        if (stack->kept) {
            used = stack->kept - loader->stacks.items[stack->base].kept;
            stack = &loader->stacks.items[stack->base];
        }
    }
    return NULL;
}

struct error *loader_expect_stacks(struct loader *loader, const u64_vector *ids)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = loader->arena->budget};
    u64_vector copy = *ids, locations = {0};
    struct map listed = {0};
    if (!(copy.items = arena_copy(&scratch, ids->items, ids->count * sizeof(*ids->items))))
        return arena_error(&scratch);
    struct error *err = read_rows(loader, &scratch, copy);
    for (size_t i = 0; !err && i < ids->count; i++)
        err = list_locations(loader, ids->items[i], &scratch, &listed, &locations);
    if (err)
        return err;

    uint32_t *indices = arena_array(&scratch, locations.count, sizeof(*indices));
    if (!indices)
        return arena_error(&scratch);
    err = loader_locations(loader, locations.items, locations.count, indices);
    for (size_t i = 0; !err && i < locations.count; i++)
        if (!map_put(loader->arena, &loader->indices[ENTRY_LOCATION],
                     map_key(locations.items[i], 0), indices[i]))
            return arena_error(loader->arena);
    return err;
}

struct error *loader_frames(struct loader *loader, uint64_t id, struct indices *locations)
{
    uint32_t index;
    struct error *err = load_row(loader, id, 0, &index);
    if (err)
        return err;
    const struct loaded_stack *stack = &loader->stacks.items[index];
    size_t count = stack->kept + stack->own_count;
    if (!vector_reserve(loader->arena, &loader->frames, count))
        return arena_error(loader->arena);

    for (size_t position = count; position--;) {
        if (position < stack->kept)
            stack = &loader->stacks.items[stack->base];
        uint64_t *location = &stack->own[position - stack->kept];
        if (!(*location & RESOLVED)) {
            if ((err = loader_location(loader, *location, &index)))
                return err;
            *location = RESOLVED | index;
        }
        loader->frames.items[count - 1 - position] = (uint32_t)*location;
    }
    *locations = (struct indices){loader->frames.items, count};
    return NULL;
}

struct error *loader_stack(struct loader *loader, uint64_t id, uint32_t *index)
{
    struct map *known = &loader->indices[ENTRY_STACK];
    if ((*index = id ? map_get(known, map_key(id, 0)) : 0) != MAP_ABSENT)
        return NULL;
    struct stack stack = {0};
    struct error *err = loader_frames(loader, id, &stack.locations);
    if (err)
        return err;
    stack.locations.items =
        arena_copy(loader->arena, stack.locations.items, stack.locations.count * sizeof(uint32_t));
    *index = (uint32_t)loader->batch->stacks.count;
    bool ok = stack.locations.items && vector_push(loader->arena, &loader->batch->stacks, stack) &&
              map_put(loader->arena, known, map_key(id, 0), *index);
    return ok ? NULL : arena_error(loader->arena);
}
