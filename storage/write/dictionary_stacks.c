/* The row of a new stack. Most of its frames are the beginning of an older stack, so it names that
 * one as its base, and holds only the rest. */
#include "storage/write/dictionary.h"

#include "storage/format/packed.h"

/* Reading a stack takes a row for each base behind it. */
#define MAX_BASES 24
/* Look-ups miss the CPU's cache, so they are started early: for this many frames of a stack, and
 * for this many stacks ahead. */
#define FRAMES_AHEAD 8
#define STACKS_AHEAD 4

static struct error *write_empty_stack(struct dictionary *dictionary)
{
    bool is_live;
    struct error *err = hash_index_keep(dictionary->hash_index, ENTRY_STACK, 0, &is_live);
    return err ? err
               : database_run(dictionary->db,
                              "INSERT OR IGNORE INTO _stacks VALUES (0, NULL, 0, 1, x'', 0)", "");
}

/* Extends `hashes`, of which `ready` are known: hashes[i] is that of the stack without its `i`
 * innermost frames. Returns how many are known now. */
static size_t hash_beginnings(const struct dictionary *dictionary, struct indices frames,
                              struct hash *hashes, size_t ready)
{
    const struct digest *digest = dictionary->digest;
    for (size_t end = MIN(ready + FRAMES_AHEAD, frames.count); ready < end; ready++) {
        uint32_t location = frames.items[ready - 1];
        hashes[ready] =
            hash_subtract(hashes[ready - 1], digest_frame(digest, location, frames.count - ready));
        id_table_prefetch(&dictionary->hash_index->beginnings, hashes[ready]);
        if (!dictionary->ids[ENTRY_LOCATION][location])
            hash_index_prefetch(dictionary->hash_index,
                                digest->hashes[ENTRY_LOCATION].items[location]);
    }
    return ready;
}

/* Finds the longest beginning that a stored stack has, short of the leaf, and counts in `*own` the
 * frames after it. */
static struct error *find_base(struct dictionary *dictionary, struct indices frames,
                               struct hash *hashes, size_t *own, struct id_slot *base)
{
    struct hash_index *hash_index = dictionary->hash_index;
    size_t ready = 1;
    for (*own = 1; *own < frames.count; ++*own) {
        if (*own + FRAMES_AHEAD / 4 >= ready)
            ready = hash_beginnings(dictionary, frames, hashes, ready);
        *base = id_table_get(&hash_index->beginnings, hashes[*own]);
        if (!id_slot_id(*base) || id_slot_tag(*base) >= MAX_BASES)
            continue;
        bool is_live;
        struct error *err = hash_index_keep(hash_index, ENTRY_STACK, id_slot_id(*base), &is_live);
        if (err || is_live)
            return err;
    }
    *base = (struct id_slot){0};
    return NULL;
}

struct error *dictionary_write_stack(struct dictionary *dictionary, uint32_t index, uint64_t id)
{
    struct indices frames = dictionary->batch->stacks.items[index].locations;
    if (!frames.count)
        return write_empty_stack(dictionary);

    /* For each frame: a hash and an id. */
    SCOPED(arena_deinit) struct arena arena = {0};
    struct hash usual[2 * 256];
    struct hash *hashes = frames.count <= ARRAY_SIZE(usual) / 2
                              ? usual
                              : arena_alloc(&arena, 2 * frames.count * sizeof(*hashes));
    if (!hashes)
        return error_no_memory();
    uint64_t *locations = (uint64_t *)(hashes + frames.count);

    struct id_table *beginnings = &dictionary->hash_index->beginnings;
    hashes[0] = dictionary->digest->hashes[ENTRY_STACK].items[index];
    size_t own;
    struct id_slot base;
    struct error *err = find_base(dictionary, frames, hashes, &own, &base);

    uint64_t highest = 0;
    for (size_t i = own; i-- && !err;) {
        err = dictionary_id(dictionary, ENTRY_LOCATION, frames.items[i], &locations[i]);
        /* A leaf is seldom a caller too, so the whole stack is not offered as a beginning. */
        if (err || !i)
            continue;
        highest = MAX(highest, locations[i]);
        id_table_put(beginnings, id_slot(hashes[i], base.rest ? id_slot_tag(base) + 1 : 0, id));
    }
    uint64_t leaf_name = 0;
    uint32_t name = dictionary->digest->leaf_names.items[index];
    if (!err && name != MAP_ABSENT)
        err = dictionary_id(dictionary, ENTRY_STRING, name, &leaf_name);
    if (err)
        return err;

    unsigned width = packed_width(0, (int64_t)highest);
    char *middle = arena_alloc(&dictionary->arena, (own - 1) * width);
    if (!middle)
        return error_no_memory();
    for (size_t i = 1; i < own; i++)
        packed_write(middle + (own - 1 - i) * width, width, (int64_t)locations[i]);
    struct text packed = {middle, (own - 1) * width};
    const struct column_value row[] = {INTEGER_COLUMN(id),
                                       INTEGER_COLUMN(locations[0]),
                                       INTEGER_COLUMN(id_slot_id(base)),
                                       INTEGER_COLUMN((frames.count - own) << 3 | width),
                                       BLOB_COLUMN(packed),
                                       INTEGER_COLUMN(leaf_name)};
    return appender_add(dictionary->appender, APPEND_STACKS, row);
}

struct error *dictionary_recent_location(struct dictionary *dictionary, uint32_t index,
                                         uint64_t *location)
{
    struct hash_index *hash_index = dictionary->hash_index;
    struct indices frames = dictionary->batch->stacks.items[index].locations;
    uint64_t wanted = runs_unfiltered_end(&hash_index->runs);
    *location = 0;
    if (!wanted ||
        hash_index_has_at_hand(hash_index, dictionary->digest->hashes[ENTRY_STACK].items[index]))
        return NULL;
    for (size_t i = 0; i < frames.count && *location < wanted; i++) {
        uint64_t id;
        struct error *err = dictionary_id(dictionary, ENTRY_LOCATION, frames.items[i], &id);
        if (err)
            return err;
        *location = MAX(*location, id);
    }
    return NULL;
}

static void expect_new_stack(const struct dictionary *dictionary, uint32_t index)
{
    const struct digest *digest = dictionary->digest;
    struct hash hashes[1 + FRAMES_AHEAD] = {digest->hashes[ENTRY_STACK].items[index]};
    if (hash_index_has_at_hand(dictionary->hash_index, hashes[0]))
        return;
    hash_beginnings(dictionary, dictionary->batch->stacks.items[index].locations, hashes, 1);
    if (digest->leaf_names.items[index] != MAP_ABSENT)
        hash_index_prefetch(dictionary->hash_index,
                            digest->hashes[ENTRY_STRING].items[digest->leaf_names.items[index]]);
}

struct error *dictionary_stacks(struct dictionary *dictionary, struct indices stacks)
{
    const struct hash *hashes = dictionary->digest->hashes[ENTRY_STACK].items;
    struct error *err = NULL;
    /* Three stages, each some stacks behind the last. An index that wraps below 0 is out of range.
     */
    for (size_t i = 0; i < stacks.count + 4 * STACKS_AHEAD && !err; i++) {
        size_t expected = i - 3 * STACKS_AHEAD, merged = i - 4 * STACKS_AHEAD;
        if (i < stacks.count) {
            hash_index_prefetch(dictionary->hash_index, hashes[stacks.items[i]]);
            prefetch(dictionary->batch->stacks.items[stacks.items[i]].locations.items);
        }
        if (expected < stacks.count)
            expect_new_stack(dictionary, stacks.items[expected]);
        if (merged < stacks.count)
            err = dictionary_id(dictionary, ENTRY_STACK, stacks.items[merged], &(uint64_t){0});
    }
    return err;
}
