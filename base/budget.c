#include "base/budget.h"

bool budget_take(struct budget *budget, size_t size)
{
    if (!budget)
        return true;
    size_t used = atomic_load(&budget->used);
    do {
        if (size > budget->limit || used > budget->limit - size)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));

    if (budget_take(budget->parent, size))
        return true;
    atomic_fetch_sub(&budget->used, size);
    return false;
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
