/* Fills and drains a tree until it is ended. */
#include "tree.h"

#include <stdlib.h>

static int compare(const void *a, const void *b)
{
    unsigned first = scramble(*(const unsigned *)a), second = scramble(*(const unsigned *)b);
    return (first > second) - (first < second);
}

static unsigned cycle(unsigned seed)
{
    unsigned keys[512];
    for (int i = 0; i < 512; i++)
        keys[i] = seed = scramble(seed + i);
    qsort(keys, 512, sizeof(*keys), compare);
    struct node *root = NULL;
    for (int i = 0; i < 512; i++)
        tree_insert(&root, keys[i]);
    return tree_drain(root);
}

int main(void)
{
    for (volatile unsigned seed = 1;;)
        seed += cycle(seed) + 1;
}
