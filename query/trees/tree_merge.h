/* Merges stack trees into a call tree, one node at a time, so that what is pruned is never merged.
 *
 * A branch is a node of the merged tree: the places in the stack trees that have its path of
 * symbols. Expanding it moves each place on, to its children or in an inverted tree to its parent,
 * and sorts those into new branches by symbol. */
#pragma once

#include "query/stacks/naming.h"
#include "query/stacks/stack_tree.h"

struct branch {
    uint32_t symbol;
    uint32_t first, count; /* its places */
    int64_t total[SIDE_COUNT];
};

struct place {
    uint32_t node : STACK_TREE_NODE_BITS, tree : 32 - STACK_TREE_NODE_BITS;
    uint32_t frame;
    int64_t value;
};

/* A stack tree for each thread of each side's walk, in this order. Any may be zeroed. */
#define MERGED_TREES (SIDE_COUNT * SOURCE_MAX_THREADS)

struct tree_merge {
    struct arena arena;
    const struct naming *naming;
    const struct stack_tree *stack_trees; /* MERGED_TREES of them */
    bool inverted;

    VECTOR(struct branch) list; /* the caller may reorder it, and take from its end */
    VECTOR(struct place) places, moved;
    u32_vector of_symbol;
    VECTOR(uint64_t) of_frame;
};

void tree_merge_init(struct tree_merge *merge, struct budget *budget, const struct naming *naming,
                     const struct stack_tree stack_trees[MERGED_TREES], bool inverted);
void tree_merge_deinit(struct tree_merge *merge);

/* Appends the root's children to the list, and says what has no frames. With a `function` other
 * than ID_ABSENT, that symbol is the only child, wherever stacks first reach it. */
MUST_CHECK struct error *tree_merge_start(struct tree_merge *merge, uint32_t function,
                                          int64_t self[SIDE_COUNT]);
/* Appends a branch's children, and says what ends in it. This uses up its places. */
MUST_CHECK struct error *tree_merge_expand(struct tree_merge *merge, struct branch branch,
                                           int64_t self[SIDE_COUNT]);
/* Sorts the list from `first` on by name. */
void tree_merge_sort(struct tree_merge *merge, size_t first);
/* The frame that weighs the most in a branch that was not expanded. It reads the session's cache.
 */
MUST_CHECK struct error *tree_merge_heaviest_frame(struct tree_merge *merge, struct branch branch,
                                                   uint32_t *frame);
/* Whether the stack trees lack some of what is below a branch that was not expanded. */
bool tree_merge_is_truncated(const struct tree_merge *merge, struct branch branch);

static inline struct text branch_name(const struct tree_merge *merge, const struct branch *branch)
{
    return merge->naming->names.items[branch->symbol];
}
