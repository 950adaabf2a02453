#include "base/budget.h"

#include <time.h>

#define LONGEST_CLAIM (10 * SECOND)

bool budget_take(struct budget *budget, size_t size)
{
    if (!budget)
        return true;
    size_t used = atomic_load(&budget->used);
    do {
        if (budget->claims || size > budget->limit || used > budget->limit - size)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));

    if (budget_take(budget->parent, size))
        return true;
    atomic_fetch_sub(&budget->used, size);
    return false;
}

static struct budget *yielding_to(const struct budget *budget)
{
    for (const struct budget *share = NULL; budget; share = budget, budget = budget->parent)
        if (budget->yielding)
            return budget->yielding == share ? NULL : budget->yielding;
    return NULL;
}

bool budget_claim(struct budget *budget, size_t size)
{
    bool is_taken = budget_take(budget, size);
    struct budget *yielding = is_taken ? NULL : yielding_to(budget);
    if (!yielding)
        return is_taken;
    yielding->claims++;
    for (int64_t deadline = clock_monotonic() + LONGEST_CLAIM;;) {
        bool has_given_all = !yielding->used;
        if ((is_taken = budget_take(budget, size)) || has_given_all || clock_monotonic() > deadline)
            break;
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    yielding->claims--;
    return is_taken;
}

void budget_give(struct budget *budget, size_t size)
{
    for (; budget; budget = budget->parent)
        atomic_fetch_sub(&budget->used, size);
}

size_t budget_capacity(const struct budget *budget)
{
    size_t capacity = SIZE_MAX;
    for (; budget; budget = budget->parent)
        capacity = MIN(capacity, budget->limit);
    return capacity;
}

size_t budget_available(const struct budget *budget)
{
    size_t available = SIZE_MAX;
    for (; budget; budget = budget->parent) {
        size_t used = budget->used;
        available = MIN(available, budget->limit - MIN(used, budget->limit));
    }
    return available;
}
