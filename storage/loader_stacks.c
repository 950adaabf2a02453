#include "storage/loader_state.h"

#define RESOLVED ((uint64_t)1 << 63)
/* Far more than the writer allows, so reached only in a damaged file. */
#define MAX_BASES 256

/* Loads the stack's row, and those of its bases. */
static struct error *load_row(struct loader *loader, uint64_t id, int bases, uint32_t *index)
{
    if ((*index = map_get(&loader->stack_rows, map_key(id, 0))) != MAP_ABSENT)
        return NULL;
    struct stack_row row;
    struct error *err =
        bases < MAX_BASES ? reader_stack(loader->reader, id, &row) : database_damaged("stack", id);
    if (err)
        return err;
    struct loaded_stack stack = {.kept = (uint32_t)row.kept, .own_count = (uint32_t)row.own_count};
    if (!(stack.own = arena_copy(loader->arena, row.own, row.own_count * sizeof(*row.own))))
        return arena_error(loader->arena);
    if (row.kept) {
        if ((err = load_row(loader, row.base, bases + 1, &stack.base)))
            return err;
        const struct loaded_stack *base = &loader->stacks.items[stack.base];
        if (row.kept <= base->kept || row.kept > base->kept + base->own_count)
            return database_damaged("stack", id);
    }
    *index = (uint32_t)loader->stacks.count;
    bool ok = vector_push(loader->arena, &loader->stacks, stack) &&
              map_put(loader->arena, &loader->stack_rows, map_key(id, 0), *index);
    return ok ? NULL : arena_error(loader->arena);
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
    struct stack stack;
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
