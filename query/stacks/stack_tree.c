/* Walks a walk order of stacks (walk_order.h). That meets each stored location once, and needs only
 * the state at each depth of the current path. */
#include "query/stacks/stack_tree.h"

#include "query/stacks/walk_order.h"

#include <stdlib.h>

/* What a stack takes in the cache and in a walk order; the same with the bases that it brings along
 * if they are not selected anyway; and what it takes in a whole stack tree. */
#define BYTES_PER_STACK 150
#define BYTES_PER_LONE_STACK 400
#define BYTES_PER_STACK_KEPT 250
/* A piece of this size stays in the processor's cache. */
#define NODES_PER_PIECE 16384

/* What the walk knows after some locations of a path. */
struct level {
    uint32_t node;   /* of the innermost frame that is shown */
    uint32_t owner;  /* the node that gets the value of a stack that ends here */
    uint32_t prefix; /* how many names of the selection's prefix were matched */
    uint32_t met;    /* the requirements that its frames meet */
    uint8_t flags;   /* of all its frames together; DROPPED once it is cut off */
    bool has_user_frame;
};

#define PREFIX_FAILED UINT32_MAX

struct walk {
    struct plan *plan;
    struct stack_tree *stack_tree; /* `before` holds self values until it is complete */
    /* If set, gets the stack tree in pieces. */
    struct error *(*visit)(void *context, const struct stack_tree *stack_tree);
    void *context;
    struct id_set
        *passed; /* if set, gets the ids of the stacks that pass, and the stack tree nothing */

    struct session *session;
    struct frame_filter filter;
    size_t prefix_count;
    uint8_t required; /* the flags that a stack must have */
    VECTOR(struct level) levels;
    uint32_t open; /* the innermost node that has no `end` yet */
};

/* Closes the nodes below `node`. Those that ended up with no value are taken back. */
static void close_to(struct walk *walk, uint32_t node)
{
    struct stack_tree *stack_tree = walk->stack_tree;
    struct stack_tree_node *nodes = stack_tree->nodes.items;
    uint32_t count = (uint32_t)stack_tree->nodes.count;
    for (uint32_t open = walk->open; open > node; open = nodes[open].parent) {
        if (open + 1 == count && !stack_tree->before.items[open])
            count--;
        else
            nodes[open].end = count;
    }
    stack_tree->before.count = stack_tree->nodes.count = count;
    walk->open = node;
}

static bool reserve_nodes(struct walk *walk, size_t count)
{
    struct arena *arena = &walk->session->arena;
    return vector_reserve(arena, &walk->stack_tree->nodes, count) &&
           vector_reserve(arena, &walk->stack_tree->before, count + 1);
}

/* Ends the open nodes here, and turns self values into running sums. */
static void complete(struct walk *walk)
{
    struct stack_tree *stack_tree = walk->stack_tree;
    for (uint32_t open = walk->open; open; open = stack_tree->nodes.items[open].parent)
        stack_tree->nodes.items[open].end = (uint32_t)stack_tree->nodes.count;
    stack_tree->nodes.items[0].end = (uint32_t)stack_tree->nodes.count;

    int64_t sum = 0;
    vector_each (value, &stack_tree->before) {
        int64_t self = *value;
        *value = sum;
        sum += self;
    }
    stack_tree->before.items[stack_tree->before.count++] = sum;
}

/* Hands the stack tree over, and starts a new one from the open nodes, which keep their order. */
static struct error *flush(struct walk *walk)
{
    struct stack_tree *stack_tree = walk->stack_tree;
    struct stack_tree_node *nodes = stack_tree->nodes.items;
    complete(walk);
    struct error *err = walk->visit(walk->context, stack_tree);

    uint32_t count = 0, last = walk->open;
    int64_t *new_index = stack_tree->before.items; /* which is free by now */
    for (uint32_t node = 0; node <= last; node++)
        new_index[node] = node == 0 || nodes[node].end > last ? (int64_t)count++ : -1;
    vector_each (level, &walk->levels) {
        level->node = (uint32_t)new_index[level->node];
        level->owner = (uint32_t)new_index[level->owner];
    }
    for (uint32_t node = 1; node <= last; node++)
        if (new_index[node] > 0)
            nodes[new_index[node]] =
                (struct stack_tree_node){nodes[node].frame, (uint32_t)new_index[node] - 1, 0};
    memset(stack_tree->before.items, 0, count * sizeof(*stack_tree->before.items));
    stack_tree->nodes.count = stack_tree->before.count = count;
    walk->open = count - 1;
    return err;
}

static uint32_t match_prefix(const struct walk *walk, uint32_t matched, uint32_t frame)
{
    const struct naming *naming = walk->filter.naming;
    struct text name = naming->names.items[symbol_of(naming, frame)];
    return text_equal(name, walk->plan->selection->prefix.items[matched]) ? matched + 1
                                                                          : PREFIX_FAILED;
}

/* How many of a location's frames stay. Like pprof, this cuts off no stack before its first
 * location that has nothing to drop. */
static uint32_t apply_drop(const uint8_t *flags, uint32_t count, struct level *level)
{
    if (level->flags & FRAME_DROPPED)
        return 0;
    uint32_t kept = 0;
    while (kept < count && !(flags[kept] & FRAME_DROPPED))
        kept++;
    if (kept == count)
        level->has_user_frame = true;
    else if (level->has_user_frame)
        level->flags |= FRAME_DROPPED;
    else if (!kept)
        return count;
    return kept;
}

static struct error *enter_location(struct walk *walk, struct location_entry location,
                                    struct level *level)
{
    struct stack_tree *stack_tree = walk->stack_tree;
    const uint8_t *flags = walk->filter.of_frame.items + location.first;
    struct error *err;
    for (uint32_t i = 0; !flags[location.count - 1]; i++)
        if ((err = frame_filter_meet(&walk->filter, location.first + i)))
            return err;
    if (!reserve_nodes(walk, location.count))
        return session_error(walk->session);

    uint32_t count = walk->filter.drop ? apply_drop(flags, location.count, level) : location.count;
    for (uint32_t i = 0; i < count; i++) {
        uint8_t own = flags[i];
        level->flags |= own & ~FRAME_DROPPED;
        if (own & FRAME_REQUIRED)
            level->met |= walk->filter.met.items[location.first + i];
        if (own & FRAME_HIDDEN)
            continue;
        if (level->prefix < walk->prefix_count)
            level->prefix = match_prefix(walk, level->prefix, location.first + i);
        size_t node = stack_tree->nodes.count;
        stack_tree->nodes.items[node] =
            (struct stack_tree_node){location.first + i, level->node, 0};
        stack_tree->before.items[node] = 0;
        stack_tree->nodes.count = stack_tree->before.count = node + 1;
        level->node = (uint32_t)node;
        if (!(own & FRAME_SCHEDULER) || !level->owner)
            level->owner = level->node;
    }
    return NULL;
}

static bool passes(const struct walk *walk, struct level level)
{
    return (level.flags & (walk->required | FRAME_IGNORED)) == walk->required &&
           level.met == walk->filter.requirements && level.prefix == walk->prefix_count &&
           (level.node || !(level.flags & FRAME_HIDDEN));
}

static struct error *enter_stack(struct walk *walk, const struct walk_step *stack)
{
    const struct cache *cache = walk->session->cache;
    struct arena *arena = &walk->session->arena;
    struct error *err;
    if (stack->kept >= walk->levels.count)
        return cache_damaged();
    walk->levels.count = (size_t)stack->kept + 1;
    if (!vector_reserve(arena, &walk->levels, stack->count))
        return arena_error(arena);
    close_to(walk, vector_last(&walk->levels)->node);
    if (walk->visit && walk->stack_tree->nodes.count > NODES_PER_PIECE + 4 * walk->levels.count &&
        (err = flush(walk)))
        return err;

    struct level level = *vector_last(&walk->levels), *next = vector_last(&walk->levels) + 1;
    const uint32_t *path = cache->path.items + stack->first;
    for (uint32_t i = 0; i < stack->count; i++) {
        if ((err = enter_location(walk, cache->locations.items[path[i]], &level)))
            return err;
        next[i] = level;
    }
    walk->levels.count += stack->count;
    walk->open = level.node;

    if (!stack->value || !passes(walk, level))
        return NULL;
    if (walk->passed)
        return id_set_add(arena, walk->passed, cache->stack_ids.ids.items[stack->number])
                   ? NULL
                   : arena_error(arena);
    walk->stack_tree->before.items[level.owner] += stack->value;
    walk->plan->magnitude += llabs(stack->value);
    walk->plan->found_events = true;
    return NULL;
}

/* Adds the stacks to the stack tree, which is open at its root. */
static struct error *follow(struct walk *walk, const struct walk_order *order)
{
    const struct cache *cache = walk->session->cache;
    struct error *err = frame_filter_extend(&walk->filter);
    if (!err && order->locations > 4 * cache->frames.count)
        err = frame_filter_meet_all(&walk->filter);
    if (!err && !walk->visit && !reserve_nodes(walk, order->locations))
        return session_error(walk->session);
    for (size_t i = 0; !err && i < order->count; i++) {
        /* The order is random as far as memory goes. */
        if (i + 16 < order->count) {
            const struct walk_step *soon = &order->items[i + 8];
            prefetch(&cache->path.items[order->items[i + 16].first]);
            for (uint32_t j = 0; j < MIN(soon->count, 8); j++)
                prefetch(&cache->locations.items[cache->path.items[soon->first + j]]);
        }
        if (i % 65536 == 0)
            err = query_progress(walk->session->query, "stacks", i);
        err = err ? err : enter_stack(walk, &order->items[i]);
    }
    close_to(walk, 0);
    walk->levels.count = 1;
    return err;
}

typedef VECTOR(struct drop_rule) rule_vector;

/* Groups the members by their profiles' rules for dropping frames. */
static struct error *group_by_rule(struct plan *plan, rule_vector *rules)
{
    struct arena *arena = &plan->session->arena;
    struct map numbers = {0};
    vector_each (member, &plan->members) {
        struct labels labels = member->candidate->series->level.labels;
        const struct text *drop = labels_find(labels, TEXT("pprof.profile.drop_frames"));
        const struct text *keep = labels_find(labels, TEXT("pprof.profile.keep_frames"));
        struct drop_rule rule = {0};
        if (drop && drop->size)
            rule = (struct drop_rule){*drop, keep ? *keep : (struct text){0}};
        uint32_t *slot = map_slot(arena, &numbers, hash_extend(hash_text(rule.drop), rule.keep));
        if (!slot || (*slot == MAP_ABSENT && !vector_push(arena, rules, rule)))
            return arena_error(arena);
        if (*slot == MAP_ABSENT)
            *slot = (uint32_t)rules->count - 1;
        member->group = *slot;
    }
    return NULL;
}

static struct error *apply_rule(struct walk *walk, struct drop_rule rule)
{
    struct error *err = frame_filter_set_rule(&walk->filter, rule);
    if (!err || err->code != ERROR_USAGE)
        return err;
    struct error *outcome = plan_note(walk->plan, "no frames were dropped: %s", err->message);
    error_destroy(err);
    return outcome;
}

static int compare_sums(const void *a, const void *b)
{
    const struct source_sum *x = a, *y = b;
    return x->group != y->group ? (x->group < y->group ? -1 : 1) : compare_u64(&x->key, &y->key);
}

/* Walks the sums of one rule at a time. If their stacks would not fit, and need not be kept, that
 * too happens a part at a time, of neighbouring ids, which share the most. */
static struct error *follow_sums(struct walk *walk, sum_vector *sums, const rule_vector *rules)
{
    struct session *session = walk->session;
    size_t capacity = budget_capacity(session->arena.budget), most = SIZE_MAX;
    if (walk->visit && sums->count > capacity / BYTES_PER_STACK)
        most = capacity / BYTES_PER_LONE_STACK + 1;
    if (rules->count > 1 || sums->count > most)
        vector_sort(sums, compare_sums);
    struct error *err = session_make_room(
        session, sums, sums->count * (walk->visit ? BYTES_PER_STACK : BYTES_PER_STACK_KEPT));
    if (err)
        return err;

    uint32_t rule = UINT32_MAX;
    for (size_t first = 0, end; first < sums->count; first = end) {
        uint32_t group = sums->items[first].group;
        for (end = first;
             end < sums->count && end - first < most && sums->items[end].group == group;)
            end++;
        SCOPED(walk_order_deinit) struct walk_order order = {0};
        assert(group < rules->count);
        if ((group != rule && (err = apply_rule(walk, rules->items[rule = group]))) ||
            (sums->count > most && (err = cache_forget_stacks(session->cache))) ||
            (err = walk_order_init(&order, session, sums->items + first, end - first)))
            return err;
        if (end == sums->count)
            vector_release(&session->arena, sums);
        if ((err = follow(walk, &order)))
            return err;
    }
    return NULL;
}

static struct error *run(struct walk *walk, struct naming *naming, struct text function)
{
    struct plan *plan = walk->plan;
    struct stack_tree *stack_tree = walk->stack_tree;
    struct arena *arena = &plan->session->arena;
    struct frame_filter *filter = &walk->filter;
    struct source_grouping by_stack = {walk->passed ? SOURCE_EVENTS : SOURCE_VALUES,
                                       .by_stack = true};
    rule_vector rules = {0};
    sum_vector sums;
    struct error *err;
    if ((err = frame_filter_init(filter, naming, plan->selection, function,
                                 plan->kind == KIND_OFF_CPU)) ||
        (err = group_by_rule(plan, &rules)) || (err = plan_sum(plan, &by_stack, &sums)))
        return err;
    plan->found_events = false; /* unless some pass */
    walk->session = plan->session;
    walk->prefix_count = plan->selection->prefix.count;
    walk->required = function.size ? FRAME_WANTED : 0;
    *stack_tree = (struct stack_tree){0};
    if (!reserve_nodes(walk, 1) || !vector_extend(arena, &stack_tree->nodes, 1) ||
        !vector_extend(arena, &stack_tree->before, 1) || !vector_extend(arena, &walk->levels, 1))
        return arena_error(arena);

    if ((err = follow_sums(walk, &sums, &rules)))
        return err;
    complete(walk);
    return walk->visit ? walk->visit(walk->context, stack_tree) : NULL;
}

struct error *stack_tree_build(struct plan *plan, struct naming *naming,
                               struct stack_tree *stack_tree)
{
    return run(&(struct walk){.plan = plan, .stack_tree = stack_tree}, naming, (struct text){0});
}

struct error *stack_tree_build_pieces(struct plan *plan, struct naming *naming,
                                      struct error *(*visit)(void *, const struct stack_tree *),
                                      void *context)
{
    struct stack_tree stack_tree;
    return run(&(struct walk){plan, &stack_tree, visit, .context = context}, naming,
               (struct text){0});
}

static struct error *discard(void *context, const struct stack_tree *stack_tree)
{
    (void)context, (void)stack_tree;
    return NULL;
}

struct error *plan_filter_stacks(struct plan *plan, struct naming *naming, struct text function)
{
    if (!function.size && !selection_filters_frames(plan->selection))
        return NULL;
    struct stack_tree stack_tree;
    struct walk walk = {plan, &stack_tree, discard,
                        .passed = arena_array(&plan->session->arena, 1, sizeof(struct id_set))};
    if (!walk.passed)
        return session_error(plan->session);
    struct error *err = run(&walk, naming, function);
    plan->filter.stacks = walk.passed;
    vector_each (member, &plan->members)
        member->group = 0;
    return err;
}
