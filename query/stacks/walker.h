/* One thread of a stack walk: applies the frame filters to the stacks of a walk order, and builds
 * pieces from those that pass. */
#pragma once

#include "query/stacks/stack_walk.h"
#include "query/stacks/walk_order.h"

struct walker {
    struct stack_walk *walk;
    struct piece_visitor visitor;
    size_t thread;
    const struct query *query; /* for progress */
    struct arena arena;
    int64_t magnitude; /* of the stacks that were visited */

    /* Its own copy of what the walk's naming and filter know, so that it needs no lock for that. */
    struct naming naming;
    VECTOR(uint8_t) flags;
    u32_vector met;
    /* By location: its frame plus 1, once it is known to have just one, which no filter minds. */
    u32_vector plain_frames;

    const struct stack_cache *stacks;
    struct stack_tree tree; /* `before` holds self values until it is complete */
    VECTOR(struct level) levels;
    uint32_t open; /* the innermost node that has no `end` yet */
    u64_vector passed;
};

void walker_init(struct walker *walker, struct stack_walk *walk, struct piece_visitor visitor,
                 size_t thread, const struct query *query);
void walker_deinit(struct walker *walker);

/* Visits all of the order, which is of the thread's stack cache. */
MUST_CHECK struct error *walker_follow(struct walker *walker, const struct walk_order *order);
