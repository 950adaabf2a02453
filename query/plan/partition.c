#include "query/plan/partition.h"

#include "query/plan/slice.h"

#define BITS_A_ROUND 3

struct visiting {
    struct plan *plan;
    const text_vector *keys;
    struct error *(*visit)(void *, struct plan *);
    void *context;
};

/* `*fits` is false if the partition has too many values itself. */
static struct error *visit_one(const struct visiting *visiting, struct value_partition partition,
                               bool *fits)
{
    SCOPED(slice_deinit) struct slice slice;
    struct error *err =
        slice_init(&slice, visiting->plan, (struct interval){INT64_MIN, INT64_MAX}, NULL);
    slice.plan.filter.estimation = visiting->plan->filter.estimation; /* they make one answer */
    if (err || (err = plan_select_partition(&slice.plan, visiting->keys, partition, fits)) ||
        !*fits)
        return err;
    return slice.plan.members.count ? visiting->visit(visiting->context, &slice.plan) : NULL;
}

static struct error *divide(const struct visiting *visiting, struct value_partition whole)
{
    unsigned bits = MIN(BITS_A_ROUND, VALUE_HASH_BITS - whole.bits);
    struct error *err = NULL;
    for (unsigned i = 0; !err && i < 1U << bits; i++) {
        struct value_partition partition = {whole.bits + bits, whole.index | i << whole.bits};
        bool fits;
        if (!(err = visit_one(visiting, partition, &fits)) && !fits)
            err = divide(visiting, partition);
    }
    return err;
}

struct error *plan_visit_partitions(struct plan *plan, const text_vector *keys,
                                    struct error *(*visit)(void *, struct plan *), void *context)
{
    return divide(&(struct visiting){plan, keys, visit, context}, (struct value_partition){0});
}
