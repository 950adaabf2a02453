#include "server/pyroscope/read/trim.h"

#include <stdlib.h>

/* Gives a sample the stack of `leaf`, unless that is MAP_ABSENT, below `callers`. Samples that now
 * have the same stack get the same index, so the encoder adds them up. */
static bool restack(struct batch *batch, struct map *stacks, struct sample *sample, uint32_t leaf,
                    struct indices callers)
{
    size_t size = callers.count * sizeof(*callers.items);
    uint32_t *index = map_slot(batch->arena, stacks, hash_bytes(callers.items, size, leaf));
    if (!index)
        return false;
    if (*index == MAP_ABSENT) {
        struct stack stack = {callers};
        if (leaf != MAP_ABSENT) {
            uint32_t *locations = arena_alloc(batch->arena, size + sizeof(leaf));
            if (!locations)
                return false;
            locations[0] = leaf;
            if (size)
                memcpy(locations + 1, callers.items, size);
            stack.locations = (struct indices){locations, callers.count + 1};
        }
        *index = (uint32_t)batch->stacks.count;
        if (!vector_push(batch->arena, &batch->stacks, stack))
            return false;
    }
    sample->stack = *index;
    sample->link = 0;
    sample->attributes = (struct indices){0};
    return true;
}

struct trie_node {
    uint64_t weight;
    uint32_t index;
};

struct trie {
    VECTOR(struct trie_node) nodes;
    struct map children; /* by parent and location; the root is MAP_ABSENT */
};

static bool add_to_trie(struct arena *arena, struct trie *trie, struct indices stack,
                        uint64_t weight)
{
    uint32_t node = MAP_ABSENT;
    for (size_t depth = stack.count; depth--;) {
        uint32_t *child = map_slot(arena, &trie->children, map_key(node, stack.items[depth]));
        if (child && *child == MAP_ABSENT)
            *child = (uint32_t)trie->nodes.count;
        if (!child || !vector_extend(arena, &trie->nodes, *child + 1))
            return false;
        node = *child;
        trie->nodes.items[node].index = node;
        trie->nodes.items[node].weight += weight;
    }
    return true;
}

/* A parent weighs at least as much as its child and was added first, so it also sorts first. */
static int compare_nodes(const void *a, const void *b)
{
    const struct trie_node *x = a, *y = b;
    if (x->weight != y->weight)
        return x->weight > y->weight ? -1 : 1;
    return x->index < y->index ? -1 : 1;
}

static bool add_other(struct batch *batch, uint32_t *index)
{
    struct function function = {0};
    struct line *line = arena_array(batch->arena, 1, sizeof(*line));
    if (!line || !batch_intern(batch, TEXT("other"), &function.name))
        return false;
    line->function = (uint32_t)batch->functions.count;
    *index = (uint32_t)batch->locations.count;
    return vector_push(batch->arena, &batch->functions, function) &&
           vector_push(batch->arena, &batch->locations, (struct location){.lines = {line, 1}});
}

struct error *trim_to_nodes(struct batch *batch, size_t most)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = batch->arena->budget};
    const struct profile *profile = batch->profiles.items;
    struct trie trie = {0};
    vector_each (sample, &profile->samples)
        if (!add_to_trie(&scratch, &trie, batch->stacks.items[sample->stack].locations,
                         (uint64_t)llabs(sample_sum(sample))))
            return arena_error(&scratch);
    if (trie.nodes.count <= most)
        return NULL;

    bool *is_kept = arena_array(&scratch, trie.nodes.count, sizeof(*is_kept));
    if (!is_kept)
        return arena_error(&scratch);
    vector_sort(&trie.nodes, compare_nodes);
    for (size_t i = 0; i < most; i++)
        is_kept[trie.nodes.items[i].index] = true;

    struct map stacks = {0};
    uint32_t other;
    if (!add_other(batch, &other))
        return arena_error(batch->arena);
    vector_each (sample, &profile->samples) {
        struct indices stack = batch->stacks.items[sample->stack].locations;
        size_t cut = stack.count;
        for (uint32_t node = MAP_ABSENT; cut; cut--)
            if (!is_kept[node = map_get(&trie.children, map_key(node, stack.items[cut - 1]))])
                break;
        struct indices kept = {cut ? stack.items + cut : stack.items, stack.count - cut};
        if (!restack(batch, &stacks, (struct sample *)sample, cut ? other : MAP_ABSENT, kept))
            return arena_error(batch->arena);
    }
    return NULL;
}

/* A location like this one, but for the line of its innermost frame. MAP_ABSENT on failure. */
static uint32_t without_line(struct batch *batch, struct map *known, uint32_t index)
{
    struct location location = batch->locations.items[index];
    if (!location.lines.count)
        return index;
    struct hash key = {location.mapping, 0};
    for (size_t i = 0; i < location.lines.count; i++) {
        const struct line *line = &location.lines.items[i];
        int64_t parts[] = {line->function, i ? line->line : 0};
        key = hash_bytes(parts, sizeof(parts), key.low ^ key.high);
    }
    uint32_t *found = map_slot(batch->arena, known, key);
    if (!found || *found != MAP_ABSENT)
        return found ? *found : MAP_ABSENT;
    struct line *lines =
        arena_copy(batch->arena, location.lines.items, location.lines.count * sizeof(*lines));
    if (!lines)
        return MAP_ABSENT;
    lines[0] = (struct line){.function = lines[0].function};
    location.lines.items = lines;
    location.address = 0;
    *found = (uint32_t)batch->locations.count;
    return vector_push(batch->arena, &batch->locations, location) ? *found : MAP_ABSENT;
}

struct error *trim_for_pgo(struct batch *batch, size_t depth, bool aggregate_callees)
{
    struct map stacks = {0}, leaves = {0};
    vector_each (sample, &batch->profiles.items[0].samples) {
        struct indices stack = batch->stacks.items[sample->stack].locations;
        uint32_t leaf = MAP_ABSENT;
        stack.count = depth ? MIN(stack.count, depth) : stack.count;
        if (aggregate_callees && stack.count) {
            if ((leaf = without_line(batch, &leaves, stack.items[0])) == MAP_ABSENT)
                return arena_error(batch->arena);
            stack = (struct indices){stack.items + 1, stack.count - 1};
        }
        if (!restack(batch, &stacks, (struct sample *)sample, leaf, stack))
            return arena_error(batch->arena);
    }
    return NULL;
}
