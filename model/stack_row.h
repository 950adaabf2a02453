/* A stack as stores keep it: the beginning of an older one, and then its own frames. */
#pragma once

#include "base/base.h"

/* From the root, its frames are the first `kept` of the stack `base`, then
 * `own`. The base has a smaller id, and frame `kept - 1` is one of the base's own. Two stacks with
 * the same beginning usually share it, but need not. Stack 0 is empty. */
struct stack_row {
    uint64_t base;
    size_t kept;
    const uint64_t *own; /* location ids, valid until the next call; the last is the leaf */
    size_t own_count;
};
