#pragma once

struct node {
    struct node *left, *right;
    unsigned key;
};

static inline unsigned rotate(unsigned value, int bits)
{
    return value << bits | value >> (32 - bits);
}

static inline unsigned scramble(unsigned value)
{
    for (int round = 0; round < 3; round++)
        value = rotate(value * 2654435761U, 13) ^ value >> 7;
    return value;
}

void tree_insert(struct node **root, unsigned key);
unsigned tree_drain(struct node *node);
