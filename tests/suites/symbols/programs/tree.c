/* A search tree and a checksum, built as a shared library or into the program. */
#include "tree.h"

#include <stdlib.h>

static inline struct node **descend(struct node **link, unsigned key)
{
    while (*link && (*link)->key != key)
        link = key < (*link)->key ? &(*link)->left : &(*link)->right;
    return link;
}

void tree_insert(struct node **root, unsigned key)
{
    struct node **link = descend(root, scramble(key) % 4096);
    if (!*link && (*link = calloc(1, sizeof(**link))))
        (*link)->key = scramble(key) % 4096;
}

unsigned tree_drain(struct node *node)
{
    if (!node)
        return 0;
    unsigned sum = scramble(node->key) + tree_drain(node->left) + tree_drain(node->right);
    free(node);
    return sum;
}
