#include "query/stacks/stack_tree.h"

void stack_tree_accumulate(struct stack_tree *stack_tree)
{
    int64_t sum = 0;
    vector_each (value, &stack_tree->before) {
        int64_t self = *value;
        *value = sum;
        sum += self;
    }
    stack_tree->before.items[stack_tree->before.count++] = sum;
}

struct error *stack_tree_append(struct arena *arena, struct stack_tree *stack_tree,
                                const struct stack_tree *piece)
{
    size_t added = piece->nodes.count - 1;
    if ((stack_tree->nodes.count + added + 1) >> STACK_TREE_NODE_BITS)
        return error_new(ERROR_TOO_LARGE, "the whole call tree is too large; ask for fewer nodes");
    if (!vector_extend(arena, &stack_tree->nodes, 1) ||
        !vector_extend(arena, &stack_tree->before, 2) ||
        !vector_reserve(arena, &stack_tree->nodes, added) ||
        !vector_reserve(arena, &stack_tree->before, added))
        return arena_error(arena);

    /* Only differences count, so the root's self value grows by moving the first sum back. */
    uint32_t shift = (uint32_t)stack_tree->nodes.count - 1;
    int64_t lift = *vector_last(&stack_tree->before) - piece->before.items[1];
    stack_tree->before.items[0] -= stack_tree_self(piece, 0);
    for (uint32_t i = 1; i <= added; i++) {
        struct stack_tree_node node = piece->nodes.items[i];
        stack_tree->nodes.items[shift + i] = (struct stack_tree_node){
            node.frame, node.parent ? node.parent + shift : 0, node.end + shift};
        stack_tree->before.items[shift + i + 1] = piece->before.items[i + 1] + lift;
    }
    stack_tree->nodes.count += added;
    stack_tree->before.count += added;
    stack_tree->nodes.items[0].end = (uint32_t)stack_tree->nodes.count;
    return NULL;
}
