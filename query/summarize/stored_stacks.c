/* A base has a lower id than its stack, so its block of ids can wait in a heap until the pass comes
 * by. A key is the number of such a block, above the id's place in it. */
#include "query/summarize/stored_stacks.h"

#include "base/containers/heap.h"

#define BLOCKS_BETWEEN_PROGRESS 1024
#define MOST_BLOCKS (UINT32_MAX / 64)

uint32_t stored_stacks_add(struct stored_stacks *stacks, uint64_t id)
{
    if (!id_set_add(stacks->arena, &stacks->ids, id))
        return ID_ABSENT;
    return numbering_find(&stacks->ids.blocks, id / 64) * 64 + id % 64;
}

/* For now, its base is a key. */
static struct error *read_stack(struct stored_stacks *stacks, struct reader *reader, uint64_t id)
{
    struct stack_list *list = &stacks->list;
    struct stack_row row;
    struct error *err = reader_stack(reader, id, &row);
    if (err)
        return err;
    if (list->locations.count + row.own_count > INT32_MAX || stacks->ids.bits.count >= MOST_BLOCKS)
        return error_new(ERROR_TOO_LARGE, "the samples have too many frames");
    struct listed_stack stack = {stored_stacks_add(stacks, row.base), (uint32_t)row.kept,
                                 (uint32_t)list->locations.count, (uint32_t)row.own_count};
    if (stack.base == ID_ABSENT || !vector_push(stacks->arena, &list->stacks, stack) ||
        !vector_reserve(stacks->arena, &list->locations, row.own_count))
        return arena_error(stacks->arena);
    for (size_t i = 0; i < row.own_count; i++)
        list->locations.items[list->locations.count++] = row.own[i];
    return NULL;
}

/* For now, its first index is how many stacks have been read after it. */
static struct error *read_block(struct stored_stacks *stacks, struct reader *reader, uint64_t block)
{
    uint32_t number = numbering_find(&stacks->ids.blocks, block);
    for (uint64_t unread = UINT64_MAX, bits; (bits = stacks->ids.bits.items[number] & unread);) {
        unsigned highest = 63 - (unsigned)__builtin_clzll(bits);
        struct error *err = read_stack(stacks, reader, block * 64 + highest);
        if (err)
            return err;
        unread = ((uint64_t)1 << highest) - 1;
    }
    if (!vector_extend(stacks->arena, &stacks->first_indices, stacks->ids.bits.count))
        return arena_error(stacks->arena);
    stacks->first_indices.items[number] = (uint32_t)stacks->list.stacks.count;
    return NULL;
}

/* Turns the list round, so that bases come first. */
static void reverse(struct stored_stacks *stacks)
{
    struct listed_stack *items = stacks->list.stacks.items;
    size_t count = stacks->list.stacks.count;
    vector_each (first, &stacks->first_indices)
        *first = (uint32_t)count - *first;
    for (size_t i = 0; i < count / 2; i++) {
        struct listed_stack swapped = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = swapped;
    }
    vector_each (stack, &stacks->list.stacks)
        stack->base = stored_stacks_index(stacks, stack->base);
}

struct error *stored_stacks_read(struct stored_stacks *stacks, struct reader *reader,
                                 const struct query *query)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = stacks->arena->budget};
    const u64_vector *blocks = &stacks->ids.blocks.ids;
    u64_vector heap = {0};
    if (stored_stacks_add(stacks, 0) == ID_ABSENT) /* it is read last, and so ends up first */
        return arena_error(stacks->arena);
    for (size_t queued = 0, done = 0; done < blocks->count; done++) {
        for (; queued < blocks->count; queued++)
            if (!heap_push(&scratch, &heap, blocks->items[queued]))
                return arena_error(&scratch);
        struct error *err;
        if ((done % BLOCKS_BETWEEN_PROGRESS == 0 &&
             (err = query_progress(query, "stacks", stacks->list.stacks.count))) ||
            (err = read_block(stacks, reader, heap_pop(&heap))))
            return err;
    }
    reverse(stacks);
    return NULL;
}
