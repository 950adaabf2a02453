/* Goes through a selection's stacks on all cores and within the budget, however many they are, and
 * hands them to a visitor as small stack trees (stack_tree.h).
 *
 * The samples are summed by stack once. Each thread then takes as many of those sums as it has room
 * for, loads their stacks, walks them (walker.h), and goes on to the next. */
#pragma once

#include "query/stacks/frame_filter.h"
#include "query/stacks/stack_sums.h"
#include "query/stacks/stack_tree.h"

/* Some of the stacks. It lasts until the visit returns. */
struct stack_piece {
    const struct stack_tree *tree;
    size_t thread; /* below SOURCE_MAX_THREADS */
    /* That thread's copy of the walk's naming. Only `of_frame` and `names` are set. */
    const struct naming *naming;
};

/* It is called on several threads at once, and must leave the session and its arenas alone. */
struct piece_visitor {
    struct error *(*visit)(void *context, const struct stack_piece *piece);
    void *context;
};

struct stack_walk_options {
    struct text function; /* unless it is empty, only stacks that have it pass */
    size_t sample_size;   /* as in stack_sums_options */
    bool counts_events;   /* and not their values */
};

struct stack_walk {
    struct plan *plan;
    struct frame_filter filter;
    VECTOR(struct drop_rule) rules; /* by the sums' groups */
    struct stack_sums sums;
    size_t threads;
    bool has_run, is_frugal;
    struct id_set *passed; /* if set, gets the ids of the stacks that pass, in place of a visitor */
};

/* Sums the plan's samples, which overwrites its members' groups. The walk must stay in place, and
 * stack_walk_deinit must follow, also on failure. */
MUST_CHECK struct error *stack_walk_init(struct stack_walk *walk, struct plan *plan,
                                         struct naming *naming, struct stack_walk_options options);
/* Also accepts a zeroed one. */
void stack_walk_deinit(struct stack_walk *walk);

/* Visits the stacks of `sums`, which are the walk's own or a sample of them. It may run again.
 * Afterwards, each frame that was visited has a symbol in the walk's naming. */
MUST_CHECK struct error *stack_walk_run(struct stack_walk *walk, struct stack_sums *sums,
                                        struct piece_visitor visitor);

/* The bytes that a visitor may keep for each thread. */
size_t stack_walk_visitor_room(const struct stack_walk *walk);

/* For a visitor that ran out of memory: from now on there is one thread, which holds few stacks at
 * a time. False if that was so already. */
bool stack_walk_economize(struct stack_walk *walk);

/* All three steps, for a single run. */
MUST_CHECK struct error *plan_walk_stacks(struct plan *plan, struct naming *naming,
                                          struct piece_visitor visitor);

/* For results that do not tell frames apart: limits the plan to the stacks that pass the
 * selection's filters, and have `function` unless that is empty. */
MUST_CHECK struct error *plan_filter_stacks(struct plan *plan, struct naming *naming,
                                            struct text function);
