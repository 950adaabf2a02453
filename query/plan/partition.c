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
    struct plan *plan = visiting->plan;
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    bool *takes = arena_array(&arena, plan->candidates.count, sizeof(*takes));
    if (!takes)
        return arena_error(&arena);
    size_t taken = 0;
    for (size_t i = 0; i < plan->candidates.count; i++) {
        struct member whole = {.candidate = &plan->candidates.items[i]};
        takes[i] = plan->by_set ||
                   partition_has(partition, value_hash(member_value(&whole, plan->crowded_key)));
        taken += takes[i];
    }
    /* Series are divided only once: many may have the same value. */
    if (!(*fits = plan->by_set || partition.bits || taken <= plan_most_candidates(plan)))
        return NULL;

    SCOPED(slice_deinit) struct slice slice;
    struct error *err = slice_init(&slice, plan, (struct interval){INT64_MIN, INT64_MAX}, takes);
    /* The few picks that suit a diff's slices would miss most values. */
    slice.plan.filter.with_stand_ins = plan->filter.with_stand_ins;
    if (!err)
        err = plan_start_estimation(&slice.plan, PLAN_EXACT);
    if (!err && plan->by_set)
        err = plan_select_partition(&slice.plan, visiting->keys, partition, fits);
    if (err || !*fits)
        return err;
    return slice.plan.members.count ? visiting->visit(visiting->context, &slice.plan) : NULL;
}

static struct error *divide(const struct visiting *visiting, struct value_partition whole)
{
    unsigned bits = MIN(BITS_A_ROUND, VALUE_HASH_BITS - whole.bits);
    struct error *err = NULL;
    for (unsigned i = 0; !err && i < 1U << bits; i++) {
        struct value_partition partition = {whole.bits + bits, whole.index | i << whole.bits};
        bool fits = true;
        if (!(err = visit_one(visiting, partition, &fits)) && !fits)
            err = divide(visiting, partition);
    }
    return err;
}

struct error *plan_visit_partitions(struct plan *plan, const text_vector *keys,
                                    struct error *(*visit)(void *, struct plan *), void *context)
{
    if (!plan->crowded_key.size)
        return visit(context, plan);
    struct visiting visiting = {plan, keys, visit, context};
    struct value_partition whole = {0};
    /* A slice of such a plan may well fit. */
    bool fits = false;
    struct error *err = plan->is_slice ? visit_one(&visiting, whole, &fits) : NULL;
    return err || fits ? err : divide(&visiting, whole);
}
