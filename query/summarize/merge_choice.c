#include "query/summarize/merge_choice.h"

#include "storage/summary/backlog.h"

#include <stdlib.h>

/* A block is merged anew only with others that have this share of its events, so that data which
 * trickles in costs few merges, and history is not sampled over and over. */
#define LEAST_GROWTH 4
/* History can pile up fast under a size limit, so it does not wait for its period to end. */
#define LEAST_IN_OPEN_PERIOD 4
/* A merge of fewer would save a query little, and make their hour less exact. */
#define LEAST_IN_TEN_MINUTES 4
#define MOST_CHILDREN 256

struct chooser {
    struct database *db;
    struct arena *arena;
    block_vector roots;    /* derived ones first, and each sort by time */
    block_vector changing; /* those of the first and last chunk, as the options say */
    int64_t now, closed_until;
};

static int compare_roots(const void *a, const void *b)
{
    const struct summary_block *x = a, *y = b;
    if (x->is_history != y->is_history)
        return x->is_history - y->is_history;
    return (x->earliest > y->earliest) - (x->earliest < y->earliest);
}

static int compare_events(const void *a, const void *b)
{
    const struct summary_block *x = a, *y = b;
    return x->events != y->events ? compare_u64(&x->events, &y->events)
                                  : compare_u64(&x->id, &y->id);
}

static bool is_open(const struct chooser *chooser, int64_t time, enum summary_level level)
{
    int64_t width = level_shapes[level].period;
    return slot_of(time, width) >= slot_of(chooser->closed_until, width);
}

static bool is_changing(const struct chooser *chooser, int64_t time, enum summary_level level)
{
    int64_t width = level_shapes[level].period;
    vector_each (block, &chooser->changing)
        if (slot_of(block->earliest, width) == slot_of(time, width))
            return true;
    return false;
}

/* A finer block waits until the level below has all of its period. Otherwise it would skip that
 * level, and so miss the age at which history keeps nothing finer. */
static bool may_join(const struct chooser *chooser, const struct summary_block *root,
                     enum summary_level level)
{
    if (root->level >= level || level == LEVEL_TEN_MINUTES || !root->is_history)
        return root->level <= level;
    return !is_open(chooser, root->earliest, level - 1) &&
           !is_changing(chooser, root->earliest, level - 1);
}

/* Takes those of a period's roots that are worth merging. */
static struct error *choose_members(struct chooser *chooser, const struct summary_block *roots,
                                    size_t count, enum summary_level level, block_vector *members)
{
    members->count = 0;
    for (size_t i = 0; i < count; i++)
        if (may_join(chooser, &roots[i], level) && !vector_push(chooser->arena, members, roots[i]))
            return arena_error(chooser->arena);
    vector_sort(members, compare_events);
    uint64_t smaller = 0, finer = 0;
    vector_each (member, members)
        finer += member->level < level ? member->events : 0;
    size_t kept = 0;
    vector_each (member, members) {
        bool is_finer = member->level < level;
        if (kept < MOST_CHILDREN &&
            (is_finer || !(finer + smaller) || member->events / LEAST_GROWTH <= finer + smaller)) {
            smaller += is_finer ? 0 : member->events;
            members->items[kept++] = *member;
        }
    }
    members->count = kept;
    return NULL;
}

static bool is_due(const struct chooser *chooser, const block_vector *members,
                   enum summary_level level)
{
    if (members->count < (level == LEVEL_TEN_MINUTES ? LEAST_IN_TEN_MINUTES : 1))
        return false;
    const struct summary_block *first = members->items;
    int64_t width = level_shapes[level].period;
    if (is_open(chooser, first->earliest, level))
        return first->is_history && members->count >= LEAST_IN_OPEN_PERIOD &&
               slot_of(first->earliest, width) <= slot_of(chooser->now, width);
    /* Many wait only where a sender's clock stands still, so that its period is always changing. */
    if (is_changing(chooser, first->earliest, level) && members->count < MOST_CHILDREN / 8)
        return first->is_history && members->count >= 2 * LEAST_IN_OPEN_PERIOD;
    /* Old history is kept by the day, so even a lone block must become one. */
    return members->count > 1 || (first->is_history && level == LEVEL_DAY && first->level < level);
}

/* A member of the same level gives way to its children, where it has any. */
static struct error *list_children(struct chooser *chooser, const block_vector *members,
                                   struct merge_choice *choice)
{
    vector_each (member, members) {
        struct error *err = NULL;
        if (member->level == choice->level && member->has_children)
            err = blocks_below(chooser->db, chooser->arena, member->id, INT64_MIN, INT64_MAX,
                               &choice->children);
        else if (!vector_push(chooser->arena, &choice->children, *member))
            err = arena_error(chooser->arena);
        if (err)
            return err;
    }
    return NULL;
}

static struct error *choose_at_level(struct chooser *chooser, struct merge_choice *choice)
{
    const struct summary_block *roots = chooser->roots.items;
    int64_t width = level_shapes[choice->level].period;
    block_vector members = {0};
    for (size_t first = 0, end = 0; first < chooser->roots.count; first = end) {
        while (end < chooser->roots.count && roots[end].is_history == roots[first].is_history &&
               slot_of(roots[end].earliest, width) == slot_of(roots[first].earliest, width))
            end++;
        struct error *err =
            choose_members(chooser, roots + first, end - first, choice->level, &members);
        if (err || is_due(chooser, &members, choice->level))
            return err ? err : list_children(chooser, &members, choice);
    }
    return NULL;
}

struct error *merge_choose(struct database *db, struct arena *arena, struct merge_options options,
                           struct merge_choice *choice)
{
    struct chooser chooser = {
        .db = db, .arena = arena, .now = clock_unix(), .closed_until = summary_closed_until()};
    *choice = (struct merge_choice){0};
    struct error *err = blocks_below(db, arena, 0, INT64_MIN, INT64_MAX, &chooser.roots);
    if (!err && options.expires)
        err = blocks_of_first_chunk(db, arena, &chooser.changing);
    if (!err && options.is_filling)
        err = blocks_of_last_chunk(db, arena, &chooser.changing);
    vector_sort(&chooser.roots, compare_roots);
    while (!err && !choice->children.count && choice->level + 1 < LEVEL_COUNT) {
        choice->level++;
        err = choose_at_level(&chooser, choice);
    }
    return err;
}
