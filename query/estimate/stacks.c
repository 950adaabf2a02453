#include "query/estimate/stacks.h"

#include "query/estimate/reading.h"
#include "storage/summary/encoding/columns.h"

#define STACK_NUMBER_MASK (((uint64_t)1 << STACK_NUMBER_BITS) - 1)

/* Goes through a layer's stacks in order, each of which continues the path of the one before. */
static struct error *visit_layer(struct arena *arena, const struct stack_list *list,
                                 const uint64_t *ids, size_t count,
                                 struct error *(*visit)(void *, uint64_t, const struct stack_row *),
                                 void *context)
{
    u64_vector path = {0},
               owners = {0}; /* the latter are those that were visited with each frame */
    uint32_t shared = 0;     /* with the last stack that was visited */
    for (size_t number = 1, next = 0; next < count; number++) {
        if (number >= list->stacks.count)
            return summary_damaged();
        struct listed_stack stack = list->stacks.items[number];
        uint32_t depth = stack.kept + stack.count;
        if (!vector_extend(arena, &path, depth) || !vector_extend(arena, &owners, depth))
            return arena_error(arena);
        for (uint32_t i = stack.kept; i < depth; i++)
            path.items[i] = list->locations.items[stack.first + (i - stack.kept)];
        shared = MIN(shared, stack.kept);
        uint64_t id = ids[next];
        if ((id & STACK_NUMBER_MASK) != number)
            continue;
        struct stack_row row = {shared ? owners.items[shared - 1] : 0, shared, path.items + shared,
                                depth - shared};
        struct error *err = visit(context, id, &row);
        if (err)
            return err;
        for (; shared < depth; shared++)
            owners.items[shared] = id;
        next++;
    }
    return NULL;
}

struct error *
summary_load_stacks(struct source_connection *connection, const uint64_t *ids, size_t count,
                    struct error *(*visit)(void *, uint64_t, const struct stack_row *),
                    void *context)
{
    struct summary_reader reader = connection->summarized->reader;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t layer = ids[first] >> STACK_NUMBER_BITS;
        while (end < count && ids[end] >> STACK_NUMBER_BITS == layer)
            end++;
        SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
        struct stack_list list;
        struct text data;
        struct error *err;
        if (!stack_list_init(&arena, &list))
            return arena_error(&arena);
        if ((err = query_progress(connection->query, "stacks", first)) ||
            (err = reader.methods->read_layer(
                 reader.store, &arena, layer & ~(SUMMARY_STACK >> STACK_NUMBER_BITS), &data)) ||
            (err = layer_decode_stacks(&arena, data, &list)) ||
            (err = visit_layer(&arena, &list, ids + first, end - first, visit, context)))
            return err;
    }
    return NULL;
}
