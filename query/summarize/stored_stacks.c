/* A base has a lower id than its stack, so it can wait in a heap until the pass comes by. */
#include "query/summarize/stored_stacks.h"

#include "base/containers/sort.h"

#define STACKS_BETWEEN_PROGRESS 16384

struct pending {
    uint64_t id, number;
};

typedef VECTOR(struct pending) pending_vector;

/* False on failure. */
static bool heap_push(struct arena *arena, pending_vector *heap, struct pending item)
{
    if (!vector_push(arena, heap, item))
        return false;
    size_t at = heap->count - 1;
    for (; at && heap->items[(at - 1) / 2].id < item.id; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
    return true;
}

static struct pending heap_pop(pending_vector *heap)
{
    struct pending top = heap->items[0], last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && heap->items[child + 1].id > heap->items[child].id;
        if (heap->items[child].id <= last.id)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

struct pass {
    struct arena scratch;
    pending_vector wanted; /* by id */
    pending_vector bases;  /* a heap, with the highest id on top */
};

static void pass_deinit(struct pass *pass)
{
    arena_deinit(&pass->scratch);
}

static struct pending take_highest(struct pass *pass)
{
    if (pass->bases.count &&
        (!pass->wanted.count || pass->bases.items[0].id > vector_last(&pass->wanted)->id))
        return heap_pop(&pass->bases);
    return pass->wanted.items[--pass->wanted.count];
}

/* For now, its base is a number among `ids`. */
static struct error *add_row(struct pass *pass, struct arena *arena, const struct stack_row *row,
                             struct numbering *ids, struct stack_list *list)
{
    size_t known = ids->ids.count;
    struct listed_stack stack = {numbering_add(arena, ids, row->base), (uint32_t)row->kept,
                                 (uint32_t)list->locations.count, (uint32_t)row->own_count};
    if (list->locations.count + row->own_count > INT32_MAX)
        return error_new(ERROR_TOO_LARGE, "the samples have too many frames");
    if (stack.base == ID_ABSENT || !vector_push(arena, &list->stacks, stack) ||
        !vector_reserve(arena, &list->locations, row->own_count))
        return arena_error(arena);
    for (size_t i = 0; i < row->own_count; i++)
        list->locations.items[list->locations.count++] = row->own[i];
    if (stack.base == known &&
        !heap_push(&pass->scratch, &pass->bases, (struct pending){row->base, stack.base}))
        return arena_error(&pass->scratch);
    return NULL;
}

/* Turns the list round, so that bases come first. */
static void reverse(struct stack_list *list, u32_vector *places)
{
    struct listed_stack *stacks = list->stacks.items;
    size_t last = list->stacks.count - 1;
    vector_each (place, places)
        *place = (uint32_t)last - *place;
    for (size_t i = 0; i < last - i; i++) {
        struct listed_stack swapped = stacks[i];
        stacks[i] = stacks[last - i];
        stacks[last - i] = swapped;
    }
    vector_each (stack, &list->stacks)
        stack->base = places->items[stack->base];
}

struct error *stacks_read_with_bases(struct reader *reader, const struct query *query,
                                     struct arena *arena, struct numbering *ids,
                                     struct stack_list *list, u32_vector *places)
{
    SCOPED(pass_deinit) struct pass pass = {.scratch.budget = arena->budget};
    *list = (struct stack_list){0};
    *places = (u32_vector){0};
    if (numbering_add(arena, ids, 0) == ID_ABSENT) /* it is read last, and so ends up first */
        return arena_error(arena);
    if (!vector_reserve(&pass.scratch, &pass.wanted, ids->ids.count))
        return arena_error(&pass.scratch);
    for (size_t i = 0; i < ids->ids.count; i++)
        pass.wanted.items[pass.wanted.count++] = (struct pending){ids->ids.items[i], i};
    if (!sort_by_leading_u64(&pass.scratch, pass.wanted.items, pass.wanted.count,
                             sizeof(struct pending)))
        return arena_error(&pass.scratch);

    while (pass.wanted.count || pass.bases.count) {
        struct pending next = take_highest(&pass);
        size_t done = list->stacks.count;
        struct stack_row row;
        struct error *err;
        if ((done % STACKS_BETWEEN_PROGRESS == 0 &&
             (err = query_progress(query, "stacks", done))) ||
            (err = reader_stack(reader, next.id, &row)) ||
            (err = add_row(&pass, arena, &row, ids, list)))
            return err;
        if (!vector_extend(arena, places, ids->ids.count))
            return arena_error(arena);
        places->items[next.number] = (uint32_t)done;
    }
    reverse(list, places);
    return NULL;
}
