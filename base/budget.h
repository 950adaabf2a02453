/* An allowance of memory that threads share. A NULL budget is unlimited. */
#pragma once

#include "base/base.h"

#include <stdatomic.h>

struct budget {
    size_t limit;
    struct budget *parent; /* if set, is charged too: this budget is a share of it */
    atomic_size_t used;
    bool is_one_job; /* all its users work together, so past its limit, waiting will not help */
    struct budget *yielding; /* if set, a share of it whose jobs give way: see budget_claim */
    atomic_uint claims;      /* that are waiting for this budget to give way */
};

/* Takes `size` bytes if the budget and its ancestors have them. Never waits. */
MUST_CHECK bool budget_take(struct budget *budget, size_t size);
/* The same, but if a yielding share holds memory, waits some seconds for it to be given back.
 * Meanwhile that share gets no more, so its jobs soon fail. Its own jobs never wait. */
MUST_CHECK bool budget_claim(struct budget *budget, size_t size);
static inline bool budget_is_claimed(const struct budget *yielding)
{
    return yielding && yielding->claims;
}
void budget_give(struct budget *budget, size_t size);
/* The most that one user could take, were it alone. */
size_t budget_capacity(const struct budget *budget);
/* The most that could be taken now. */
size_t budget_available(const struct budget *budget);
