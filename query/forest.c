/* Stored stacks form a tree themselves: each hangs from its base, at the depth that it keeps.
 * Walking that depth first, and the deepest branch first, meets each stored location once, and
 * needs only the state at each depth of the current path. */
#include "query/forest.h"

#include <stdlib.h>

/* What a stack takes in the cache and in a forest, roughly, with the bases that it brings along. */
#define BYTES_PER_STACK 400

/* What the walk knows after some locations of a path. */
struct level {
    uint32_t node;   /* of the innermost frame that is shown */
    uint32_t owner;  /* the node that gets the value of a stack that ends here */
    uint32_t prefix; /* how many names of the selection's prefix were matched */
    uint8_t flags;   /* of all its frames together; DROPPED once it is cut off */
    bool has_user_frame;
};

#define PREFIX_FAILED UINT32_MAX

/* A stack of the cache that the walk will visit. Stack 0 is the root, so 0 also means none. */
struct twig {
    uint32_t first_child, next_sibling;
    int64_t value;
};

struct walk {
    struct plan *plan;
    struct session *session;
    struct frame_filter filter;
    struct forest *forest; /* `before` holds self values until the end */
    u64_vector *passed; /* if set, gets the ids of the stacks that pass, and the forest nothing */
    VECTOR(struct level) levels;
    uint32_t open; /* the innermost node that has no `end` yet */

    VECTOR(struct twig) twigs; /* by the stack's number */
    u32_vector met;            /* the stacks with a value, and then their bases */
    VECTOR(uint64_t) is_met;   /* a bit for each */
};

/* Closes the nodes below `node`. Those that ended up with no value are taken back. */
static void close_to(struct walk *walk, uint32_t node)
{
    struct forest *forest = walk->forest;
    for (uint32_t open = walk->open; open > node; open = forest->nodes.items[open].parent) {
        if (open + 1 == forest->nodes.count && !forest->before.items[open])
            forest->before.count = --forest->nodes.count;
        else
            forest->nodes.items[open].end = (uint32_t)forest->nodes.count;
    }
    walk->open = node;
}

static bool reserve_nodes(struct walk *walk, size_t count)
{
    struct arena *arena = &walk->session->arena;
    return vector_reserve(arena, &walk->forest->nodes, count) &&
           vector_reserve(arena, &walk->forest->before, count + 1);
}

static void open_node(struct walk *walk, struct level *level, uint32_t frame, uint8_t flags)
{
    struct forest *forest = walk->forest;
    const text_vector *prefix = &walk->plan->selection->prefix;
    if (level->prefix < prefix->count) {
        const struct naming *naming = walk->filter.naming;
        struct text name = naming->names.items[symbol_of(naming, frame)];
        level->prefix =
            text_equal(name, prefix->items[level->prefix]) ? level->prefix + 1 : PREFIX_FAILED;
    }
    forest->nodes.items[forest->nodes.count] = (struct forest_node){frame, level->node, 0};
    forest->before.items[forest->before.count++] = 0;
    walk->open = level->node = (uint32_t)forest->nodes.count++;
    if (!(flags & FRAME_SCHEDULER) || !level->owner)
        level->owner = level->node;
}

static struct error *enter_location(struct walk *walk, struct location_entry location,
                                    struct level *level)
{
    if (level->flags & FRAME_DROPPED)
        return NULL;
    const uint8_t *flags = walk->filter.of_frame.items + location.first;
    struct error *err;
    for (uint32_t i = 0; !flags[location.count - 1]; i++)
        if ((err = frame_filter_meet(&walk->filter, location.first + i)))
            return err;
    if (!reserve_nodes(walk, location.count))
        return session_error(walk->session);

    /* Like pprof, cut off no stack before its first frame that stays. */
    uint32_t count = location.count;
    if (walk->filter.drop) {
        for (count = 0; count < location.count && !(flags[count] & FRAME_DROPPED);)
            count++;
        if (count == location.count)
            level->has_user_frame = true;
        else if (level->has_user_frame)
            level->flags |= FRAME_DROPPED;
        else if (!count)
            count = location.count;
    }
    for (uint32_t i = 0; i < count; i++) {
        level->flags |= flags[i] & ~FRAME_DROPPED;
        if (!(flags[i] & FRAME_HIDDEN))
            open_node(walk, level, location.first + i, flags[i]);
    }
    return NULL;
}

static bool passes(const struct walk *walk, const struct level *level)
{
    return !(level->flags & FRAME_IGNORED) &&
           level->prefix == walk->plan->selection->prefix.count &&
           (!walk->filter.focus || level->flags & FRAME_FOCUSED) &&
           (!walk->filter.search || level->flags & FRAME_FOUND) &&
           (!walk->filter.function.size || level->flags & FRAME_WANTED) &&
           (level->node || !(level->flags & FRAME_HIDDEN));
}

static struct error *enter_stack(struct walk *walk, uint32_t number)
{
    const struct cache *cache = walk->session->cache;
    struct arena *arena = &walk->session->arena;
    struct stack_entry stack = cache->stacks.items[number];
    if (stack.kept >= walk->levels.count)
        return error_new(ERROR_FAILED, "a stored stack is damaged; run profstore check");
    walk->levels.count = stack.kept + 1;
    if (!vector_reserve(arena, &walk->levels, stack.count))
        return arena_error(arena);

    struct level level = *vector_last(&walk->levels);
    close_to(walk, level.node);
    for (uint32_t i = 0; i < stack.count; i++) {
        struct error *err = enter_location(
            walk, cache->locations.items[cache->path.items[stack.first + i]], &level);
        if (err)
            return err;
        walk->levels.items[walk->levels.count++] = level;
    }

    if (!passes(walk, &level))
        return NULL;
    if (walk->passed)
        return vector_push(arena, walk->passed, cache->stack_ids.ids.items[number])
                   ? NULL
                   : arena_error(arena);
    walk->forest->before.items[level.owner] += walk->twigs.items[number].value;
    walk->plan->found_events |= walk->twigs.items[number].value != 0;
    return NULL;
}

/* False on failure. */
static bool meet(struct walk *walk, uint32_t number)
{
    uint64_t *word = &walk->is_met.items[number / 64], bit = (uint64_t)1 << number % 64;
    if (*word & bit)
        return true;
    *word |= bit;
    walk->twigs.items[number] = (struct twig){0};
    return vector_push(&walk->session->arena, &walk->met, number);
}

/* Loads the stacks of these sums, and finds all that they need. */
static struct error *gather(struct walk *walk, struct source_sum *sums, size_t count)
{
    struct session *session = walk->session;
    struct cache *cache = session->cache;
    struct error *err;
    for (size_t i = 0; i < count; i++) {
        uint32_t number;
        if ((err = cache_add(cache, &cache->stack_ids, sums[i].key, &number)))
            return err;
        sums[i].key = number;
    }
    if ((err = cache_load(cache, session->source)) || (err = frame_filter_extend(&walk->filter)))
        return err;

    /* A small query on a large cache touches only its own twigs. */
    walk->met.count = walk->is_met.count = 0;
    if (!vector_reserve(&session->arena, &walk->twigs, cache->stacks.count) ||
        !vector_extend(&session->arena, &walk->is_met, cache->stacks.count / 64 + 1) ||
        !meet(walk, 0))
        return session_error(session);
    for (size_t i = 0; i < count; i++) {
        if (!meet(walk, (uint32_t)sums[i].key))
            return session_error(session);
        walk->twigs.items[sums[i].key].value += sums[i].value;
    }
    for (size_t i = 0; i < walk->met.count; i++)
        if (!meet(walk, cache->stacks.items[walk->met.items[i]].base))
            return session_error(session);
    return NULL;
}

/* Hangs each stack from its base, with those that keep the most frames first. */
static struct error *link_twigs(struct walk *walk)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = walk->session->arena.budget};
    const struct stack_entry *stacks = walk->session->cache->stacks.items;
    struct twig *twigs = walk->twigs.items;
    u32_vector by_depth = {0}; /* a counting sort */
    for (size_t i = 1; i < walk->met.count; i++) {
        uint32_t number = walk->met.items[i], kept = stacks[number].kept;
        if (!vector_extend(&scratch, &by_depth, (size_t)kept + 2))
            return arena_error(&scratch);
        by_depth.items[kept + 1]++;
    }
    for (size_t i = 1; i < by_depth.count; i++)
        by_depth.items[i] += by_depth.items[i - 1];

    struct edge {
        uint32_t stack, base;
    } *sorted = arena_array(&scratch, walk->met.count, sizeof(*sorted));
    if (!sorted)
        return arena_error(&scratch);
    for (size_t i = 1; i < walk->met.count; i++) {
        uint32_t number = walk->met.items[i];
        sorted[by_depth.items[stacks[number].kept]++] = (struct edge){number, stacks[number].base};
    }
    for (const struct edge *edge = sorted; edge + 1 < sorted + walk->met.count; edge++) {
        twigs[edge->stack].next_sibling = twigs[edge->base].first_child;
        twigs[edge->base].first_child = edge->stack;
    }
    return NULL;
}

/* Adds the stacks of these sums to the forest, which is open at its root. */
static struct error *walk_sums(struct walk *walk, struct source_sum *sums, size_t count)
{
    struct error *err;
    if ((err = gather(walk, sums, count)) || (err = link_twigs(walk)))
        return err;
    const struct stack_entry *stacks = walk->session->cache->stacks.items;
    const struct twig *twigs = walk->twigs.items;
    uint32_t number = 0;
    for (size_t done = 0; !done || number; done++) {
        if ((done % 65536 == 0 && (err = query_progress(walk->session->query, "stacks", done))) ||
            (err = enter_stack(walk, number)))
            return err;
        if (twigs[number].first_child) {
            number = twigs[number].first_child;
            continue;
        }
        while (number && !twigs[number].next_sibling)
            number = stacks[number].base;
        number = twigs[number].next_sibling;
    }
    close_to(walk, 0);
    return NULL;
}

static struct error *plant(struct walk *walk)
{
    struct forest *forest = walk->forest;
    struct arena *arena = &walk->session->arena;
    forest->nodes.count = forest->before.count = walk->levels.count = 0;
    bool ok = reserve_nodes(walk, 1) && vector_extend(arena, &forest->nodes, 1) &&
              vector_extend(arena, &forest->before, 1) && vector_extend(arena, &walk->levels, 1);
    return ok ? NULL : arena_error(arena);
}

/* Turns self values into running sums. */
static void complete(struct forest *forest)
{
    int64_t sum = 0;
    forest->nodes.items[0].end = (uint32_t)forest->nodes.count;
    vector_each (value, &forest->before) {
        int64_t self = *value;
        *value = sum;
        sum += self;
    }
    forest->before.items[forest->before.count++] = sum;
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
        uint32_t *slot =
            map_slot(arena, &numbers, map_key(hash_text(rule.drop).low, hash_text(rule.keep).low));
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

static void walk_release(struct walk *walk)
{
    struct arena *arena = &walk->session->arena;
    arena_release(arena, walk->twigs.items, walk->twigs.capacity * sizeof(*walk->twigs.items));
    arena_release(arena, walk->met.items, walk->met.capacity * sizeof(*walk->met.items));
}

/* With `visit`, the forest starts afresh after each piece. */
static struct error *run(struct walk *walk, struct naming *naming, struct text function,
                         struct error *(*visit)(void *, const struct forest *), void *context)
{
    struct plan *plan = walk->plan;
    struct arena *arena = &plan->session->arena;
    rule_vector rules = {0};
    sum_vector sums;
    bool found_before = plan->found_events;
    struct error *err;
    if ((err = frame_filter_init(&walk->filter, naming, plan->selection, function,
                                 plan->kind == KIND_OFF_CPU)) ||
        (err = group_by_rule(plan, &rules)) ||
        (err = plan_sum(
             plan,
             &(struct source_grouping){.by_stack = true,
                                       .quantity = walk->passed ? SOURCE_EVENTS : SOURCE_VALUES},
             &sums)) ||
        (err = plant(walk)))
        return err;
    plan->found_events = found_before;

    size_t piece =
        visit ? MAX(budget_capacity(arena->budget) / 3 / BYTES_PER_STACK, 1024) : SIZE_MAX;
    if (rules.count > 1 || sums.count > piece)
        vector_sort(&sums, compare_sums);
    for (size_t first = 0, end; first < sums.count; first = end) {
        uint32_t group = sums.items[first].group;
        for (end = first;
             end < sums.count && end - first < piece && sums.items[end].group == group;)
            end++;
        if (((!first || sums.items[first - 1].group != group) &&
             (err = apply_rule(walk, rules.items[group]))) ||
            (sums.count > piece && (err = cache_forget_stacks(plan->session->cache))) ||
            (err = walk_sums(walk, sums.items + first, end - first)))
            return err;
        if (visit) {
            complete(walk->forest);
            if ((err = visit(context, walk->forest)) || (err = plant(walk)))
                return err;
        }
    }
    complete(walk->forest);
    arena_release(arena, sums.items, sums.capacity * sizeof(*sums.items));
    walk_release(walk);
    return NULL;
}

struct error *forest_grow(struct plan *plan, struct naming *naming, struct forest *forest)
{
    *forest = (struct forest){0};
    struct walk walk = {plan, plan->session, .forest = forest};
    return run(&walk, naming, (struct text){0}, NULL, NULL);
}

struct error *forest_grow_pieces(struct plan *plan, struct naming *naming,
                                 struct error *(*visit)(void *, const struct forest *),
                                 void *context)
{
    struct forest forest = {0};
    struct walk walk = {plan, plan->session, .forest = &forest};
    struct error *err = run(&walk, naming, (struct text){0}, visit, context);
    struct arena *arena = &plan->session->arena;
    arena_release(arena, forest.nodes.items, forest.nodes.capacity * sizeof(*forest.nodes.items));
    arena_release(arena, forest.before.items, forest.before.capacity * sizeof(int64_t));
    return err;
}

static struct error *discard(void *context, const struct forest *forest)
{
    (void)context, (void)forest;
    return NULL;
}

struct error *forest_filter_plan(struct plan *plan, struct naming *naming, struct text function)
{
    if (!function.size && !selection_filters_frames(plan->selection))
        return NULL;
    struct forest forest = {0};
    struct walk walk = {plan, plan->session, .forest = &forest,
                        .passed = arena_array(&plan->session->arena, 1, sizeof(u64_vector))};
    if (!walk.passed)
        return session_error(plan->session);
    struct error *err = run(&walk, naming, function, discard, NULL);
    plan->filter.stacks = walk.passed;
    vector_each (member, &plan->members)
        member->group = 0;
    return err;
}
