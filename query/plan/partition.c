#include "query/plan/partition.h"

#include "query/plan/slice.h"

#define BITS_A_ROUND 3

struct visiting {
    struct plan *plan;
    const text_vector *keys;
    const bool *takes; /* without keys: the candidates that are being visited */
    /* `*fits` is false if the partition is too large itself. */
    struct error *(*visit_partition)(const struct visiting *, struct value_partition, bool *fits);
    struct error *(*visit)(void *, struct plan *);
    void *context;
};

static struct error *visit_values(const struct visiting *visiting, struct value_partition partition,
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
        takes[i] = plan->has_crowded_samples ||
                   partition_has(partition, value_hash(member_value(&whole, plan->crowded_key)));
        taken += takes[i];
    }
    /* Series are divided only once: many may have the same value. */
    if (!(*fits =
              plan->has_crowded_samples || partition.bits || taken <= plan_most_candidates(plan)))
        return NULL;

    SCOPED(slice_deinit) struct slice slice;
    struct error *err = slice_init(&slice, plan, (struct interval){INT64_MIN, INT64_MAX}, takes);
    /* The few picks that suit a diff's slices would miss most values. */
    slice.plan.filter.with_stand_ins = plan->filter.with_stand_ins;
    if (!err)
        err = plan_start_estimation(&slice.plan, PLAN_EXACT);
    if (!err && plan->has_crowded_samples)
        err = plan_select_partition(&slice.plan, visiting->keys, partition, fits);
    if (err || !*fits)
        return err;
    return slice.plan.members.count ? visiting->visit(visiting->context, &slice.plan) : NULL;
}

static struct error *visit_sets(const struct visiting *visiting, struct value_partition partition,
                                bool *fits)
{
    struct plan *plan = visiting->plan;
    SCOPED(slice_deinit) struct slice slice;
    struct error *err =
        slice_init(&slice, plan, (struct interval){INT64_MIN, INT64_MAX}, visiting->takes);
    slice_follow(&slice.plan, plan);
    slice.plan.summary = plan->summary;
    slice.query.arena = plan->session->query->arena;
    if (err || (err = plan_select_partition(&slice.plan, NULL, partition, fits)) || !*fits)
        return err;
    return visiting->visit(visiting->context, &slice.plan);
}

/* Visits a partition, in smaller ones if it does not fit. */
static struct error *divide(const struct visiting *visiting, struct value_partition whole,
                            bool may_fit)
{
    bool fits = false;
    struct error *err = may_fit ? visiting->visit_partition(visiting, whole, &fits) : NULL;
    unsigned bits = MIN(BITS_A_ROUND, VALUE_HASH_BITS - whole.bits);
    for (unsigned i = 0; !err && !fits && i < 1U << bits; i++)
        err = divide(visiting,
                     (struct value_partition){whole.bits + bits, whole.index | i << whole.bits},
                     true);
    return err;
}

struct error *plan_visit_partitions(struct plan *plan, const text_vector *keys,
                                    struct error *(*visit)(void *, struct plan *), void *context)
{
    if (!plan->crowded_key.size)
        return visit(context, plan);
    return divide(&(struct visiting){plan, keys, NULL, visit_values, visit, context},
                  (struct value_partition){0}, plan->is_slice);
}

struct error *plan_visit_every_set(struct plan *plan, const bool *takes,
                                   struct error *(*visit)(void *, struct plan *), void *context)
{
    SCOPED(arena_deinit) struct arena arena = session_arena(plan->session);
    size_t count = plan->candidates.count;
    bool *some = arena_array(&arena, count, sizeof(*some));
    if (!some)
        return arena_error(&arena);
    struct error *err = NULL;
    for (size_t next = 0; !err && next < count;) {
        size_t taken = 0;
        memset(some, 0, count * sizeof(*some));
        for (; next < count && taken <= plan_most_candidates(plan); next++)
            taken += some[next] = !takes || takes[next];
        if (taken)
            err = divide(&(struct visiting){plan, NULL, some, visit_sets, visit, context},
                         (struct value_partition){0}, true);
    }
    return err;
}
