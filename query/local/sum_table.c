#include "query/local/sum_table.h"

#include "base/containers/sort.h"

#define BLOCK_KEYS 8
#define BLOCKS_DRAINED_AT_ONCE 128

struct sum_block {
    uint64_t number; /* its keys, divided by BLOCK_KEYS */
    uint32_t group;
    int64_t values[BLOCK_KEYS];
};

static size_t home_of(const struct sum_table *table, uint64_t number, uint32_t group)
{
    uint64_t spread = number * 0x9e3779b97f4a7c15 + group * 0xd6e8feb86659fd93;
    return (spread >> 32) * table->capacity >> 32;
}

static uint32_t *probe(const struct sum_table *table, uint64_t number, uint32_t group)
{
    for (size_t at = home_of(table, number, group);; at = (at + 1) & (table->capacity - 1)) {
        uint32_t *slot = &table->slots[at];
        if (!*slot)
            return slot;
        const struct sum_block *block = &table->blocks.items[*slot - 1];
        if (block->number == number && block->group == group)
            return slot;
    }
}

static bool reserve(struct arena *arena, struct sum_table *table, size_t more)
{
    if (!vector_reserve(arena, &table->blocks, more))
        return false;
    if (table->blocks.count + more < table->capacity / 3)
        return true;
    size_t capacity = MAX(table->capacity * 2, 4 * PART_MAX_OBSERVATIONS);
    uint32_t *slots = arena_array(arena, capacity, sizeof(*slots));
    if (!slots)
        return false;
    arena_release(arena, table->slots, table->capacity * sizeof(*slots));
    table->slots = slots;
    table->capacity = capacity;
    for (size_t i = 0; i < table->blocks.count; i++) {
        size_t at = home_of(table, table->blocks.items[i].number, table->blocks.items[i].group);
        while (slots[at])
            at = (at + 1) & (capacity - 1);
        slots[at] = (uint32_t)i + 1;
    }
    return true;
}

/* In two rounds, since a block's address is in its slot. */
static void fetch_blocks(const struct sum_table *table, const uint64_t *keys,
                         const uint32_t *groups, size_t count)
{
    const uint32_t *slots[PART_MAX_OBSERVATIONS];
    for (size_t i = 0; i < count; i++) {
        slots[i] = &table->slots[home_of(table, keys[i] / BLOCK_KEYS, groups[i])];
        prefetch(slots[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct sum_block *block = &table->blocks.items[*slots[i] - (*slots[i] != 0)];
        prefetch(block);
        prefetch(&block->values[keys[i] % BLOCK_KEYS]);
    }
}

/* There must be room for a new one. */
static inline struct sum_block *block_at(struct sum_table *table, uint64_t number, uint32_t group)
{
    uint32_t *slot = probe(table, number, group);
    if (!*slot) {
        table->blocks.items[table->blocks.count] = (struct sum_block){number, .group = group};
        *slot = (uint32_t)++table->blocks.count;
    }
    return &table->blocks.items[*slot - 1];
}

bool sum_table_add(struct arena *arena, struct sum_table *table, const uint64_t *keys,
                   const uint32_t *groups, const int64_t *values, size_t count, int64_t weight)
{
    if (!reserve(arena, table, count))
        return false;
    if (table->blocks.count * sizeof(struct sum_block) > MIB / 4)
        fetch_blocks(table, keys, groups, count);
    for (size_t i = 0; i < count; i++) {
        if (groups[i] == SUM_SKIPPED)
            continue;
        int64_t *sum =
            &block_at(table, keys[i] / BLOCK_KEYS, groups[i])->values[keys[i] % BLOCK_KEYS];
        *sum = saturating_add(*sum, saturating_multiply(values[i], weight));
    }
    return true;
}

bool sum_table_absorb(struct arena *arena, struct sum_table *table, const struct sum_table *other)
{
    vector_each (from, &other->blocks) {
        if (!reserve(arena, table, 1))
            return false;
        struct sum_block *to = block_at(table, from->number, from->group);
        for (size_t i = 0; i < BLOCK_KEYS; i++)
            to->values[i] = saturating_add(to->values[i], from->values[i]);
    }
    return true;
}

/* There must be room for one more than it has. */
static void list_block(const struct sum_block *block, sum_vector *sums)
{
    for (size_t i = 0; i < BLOCK_KEYS; i++) {
        sums->items[sums->count] =
            (struct source_sum){block->number * BLOCK_KEYS + i, block->values[i], block->group};
        sums->count += block->values[i] != 0;
    }
}

bool sum_table_list(const struct sum_table *table, struct arena *arena, sum_vector *sums)
{
    size_t count = 0;
    vector_each (block, &table->blocks)
        for (size_t i = 0; i < BLOCK_KEYS; i++)
            count += block->values[i] != 0;
    if (!vector_reserve(arena, sums, count + 1))
        return false;
    vector_each (block, &table->blocks)
        list_block(block, sums);
    return true;
}

struct block_order {
    uint64_t key, index;
};

size_t sum_table_size(const struct sum_table *table)
{
    return table->blocks.count *
           (sizeof(struct sum_block) + 4 * sizeof(*table->slots) + 2 * sizeof(struct block_order));
}

/* By group, then by number. NULL on failure. */
static struct block_order *sort_blocks(struct arena *arena, const struct sum_table *table)
{
    size_t count = table->blocks.count;
    struct block_order *order = arena_alloc(arena, count * sizeof(*order));
    for (size_t i = 0; order && i < count; i++)
        order[i] = (struct block_order){table->blocks.items[i].number, i};
    if (!order || !sort_by_leading_u64(arena, order, count, sizeof(*order)))
        return NULL;
    for (size_t i = 0; i < count; i++)
        order[i].key = table->blocks.items[order[i].index].group;
    return sort_by_leading_u64(arena, order, count, sizeof(*order)) ? order : NULL;
}

struct error *sum_table_drain(struct arena *arena, struct sum_table *table,
                              const struct sum_drain *drain)
{
    size_t count = table->blocks.count;
    if (!count)
        return NULL;
    struct block_order *order = sort_blocks(arena, table);
    if (!order)
        return arena_error(arena);
    struct error *err = NULL;
    for (size_t first = 0; !err && first < count; first += BLOCKS_DRAINED_AT_ONCE) {
        struct source_sum items[BLOCKS_DRAINED_AT_ONCE * BLOCK_KEYS + 1];
        sum_vector sums = {items, 0, ARRAY_SIZE(items)};
        size_t end = MIN(first + BLOCKS_DRAINED_AT_ONCE, count);
        for (size_t i = first; i < end; i++) {
            prefetch(&table->blocks.items[order[i].index]);
            prefetch(&table->blocks.items[order[i].index].values[BLOCK_KEYS - 1]);
        }
        for (size_t i = first; i < end; i++)
            list_block(&table->blocks.items[order[i].index], &sums);
        err = drain->take(drain->context, &sums);
    }
    arena_release(arena, order, count * sizeof(*order));
    table->blocks.count = 0;
    memset(table->slots, 0, table->capacity * sizeof(*table->slots));
    return err;
}
