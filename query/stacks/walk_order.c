/* Following the tree's links would wait for memory at every stack. Instead each stack's place is
 * worked out from the sizes of subtrees, in passes whose reads do not depend on each other. */
#include "query/stacks/walk_order.h"

struct edge {
    uint32_t stack, base;
};

struct ordering {
    const struct stack_cache *cache;
    struct arena arena;
    uint64_t *is_met; /* a bit for each stack of the cache */
    u32_vector met;
    /* For each stack met: the size of its subtree, then where that ends, and at last its place.
     * It is not cleared, so that a small query touches little of it. */
    uint32_t *places;
};

static void ordering_deinit(struct ordering *ordering)
{
    arena_deinit(&ordering->arena);
}

/* False on failure. */
static bool meet(struct ordering *ordering, uint32_t number)
{
    uint64_t *word = &ordering->is_met[number / 64], bit = (uint64_t)1 << number % 64;
    if (*word & bit)
        return true;
    *word |= bit;
    return vector_push(&ordering->arena, &ordering->met, number);
}

/* Lists the stacks and all their bases, in the order of their numbers. */
static bool gather(struct ordering *ordering, const uint32_t *numbers, size_t count)
{
    const struct stack_cache *cache = ordering->cache;
    size_t words = cache->stacks.count / 64 + 1;
    bool ok = (ordering->is_met = arena_array(&ordering->arena, words, sizeof(uint64_t))) &&
              (ordering->places =
                   arena_alloc(&ordering->arena, cache->stacks.count * sizeof(uint32_t))) &&
              vector_reserve(&ordering->arena, &ordering->met, count + 1) && meet(ordering, 0);
    for (size_t i = 0; ok && i < count; i++)
        ok = meet(ordering, numbers[i]);
    for (size_t i = 0; ok && i < ordering->met.count; i++)
        ok = meet(ordering, cache->stacks.items[ordering->met.items[i]].base);

    ordering->met.count = 0;
    for (size_t word = 0; ok && word < words; word++)
        for (uint64_t bits = ordering->is_met[word]; bits; bits &= bits - 1)
            ordering->met.items[ordering->met.count++] =
                (uint32_t)(word * 64 + (size_t)__builtin_ctzll(bits));
    return ok;
}

/* Sorts all but the empty stack by what they keep, which puts each after its base. */
static struct edge *sort_by_depth(struct ordering *ordering)
{
    const struct stack_entry *stacks = ordering->cache->stacks.items;
    const u32_vector *met = &ordering->met;
    u32_vector next = {0};
    if (!vector_extend(&ordering->arena, &next, 1))
        return NULL;
    for (size_t i = 1; i < met->count; i++) {
        uint32_t kept = stacks[met->items[i]].kept;
        if (!vector_extend(&ordering->arena, &next, (size_t)kept + 2))
            return NULL;
        next.items[kept + 1]++;
    }
    for (size_t i = 1; i < next.count; i++)
        next.items[i] += next.items[i - 1];

    struct edge *edges = arena_alloc(&ordering->arena, met->count * sizeof(*edges));
    for (size_t i = 1; edges && i < met->count; i++) {
        const struct stack_entry *stack = &stacks[met->items[i]];
        edges[next.items[stack->kept]++] = (struct edge){met->items[i], stack->base};
    }
    return edges;
}

/* Each child takes the end of what is left of its base's run, so the one that keeps least is last.
 * What is left at the end is the base's own place. */
static void assign_places(struct ordering *ordering, const struct edge *edges, size_t count)
{
    uint32_t *places = ordering->places;
    vector_each (number, &ordering->met)
        places[*number] = 1;
    for (size_t i = count; i--;)
        places[edges[i].base] += places[edges[i].stack];
    for (size_t i = 0; i < count; i++) {
        uint32_t size = places[edges[i].stack];
        places[edges[i].stack] = places[edges[i].base];
        places[edges[i].base] -= size;
    }
}

struct error *walk_order_init(struct walk_order *order, const struct stack_cache *cache,
                              const struct source_sum *sums, const uint32_t *numbers, size_t count)
{
    *order = (struct walk_order){.arena = {cache->arena.budget, .huge_pages = true}};
    SCOPED(ordering_deinit) struct ordering ordering = {cache, .arena = order->arena};
    struct edge *edges;
    if (!gather(&ordering, numbers, count) || !(edges = sort_by_depth(&ordering)))
        return arena_error(&ordering.arena);
    size_t total = ordering.met.count;
    assign_places(&ordering, edges, total - 1);
    arena_release(&ordering.arena, edges, total * sizeof(*edges));

    if (!(order->items = arena_array(&order->arena, total, sizeof(*order->items))))
        return arena_error(&order->arena);
    vector_each (number, &ordering.met) {
        struct stack_entry stack = cache->stacks.items[*number];
        uint32_t place = ordering.places[*number] - 1;
        if (place >= total)
            return stack_cache_damaged();
        order->items[place] = (struct walk_step){*number, stack.kept, stack.first, stack.count, 0};
        order->locations += stack.count;
    }
    for (size_t i = 0; i < count; i++)
        order->items[ordering.places[numbers[i]] - 1].value += sums[i].value;
    /* Of a mere base, only as much is walked as its first child keeps. */
    for (struct walk_step *step = order->items; step + 1 < order->items + total; step++)
        if (!step->value && step[1].kept > step->kept)
            step->count = MIN(step->count, step[1].kept - step->kept);
    order->count = total;
    return NULL;
}

void walk_order_deinit(struct walk_order *order)
{
    arena_deinit(&order->arena);
}
