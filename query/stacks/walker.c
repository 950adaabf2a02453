/* Following a walk order meets each stored location once, and needs only the state at each depth of
 * the current path. */
#include "query/stacks/walker.h"

#include <stdlib.h>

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

void walker_init(struct walker *walker, struct stack_walk *walk, struct piece_visitor visitor,
                 size_t thread, const struct query *query)
{
    struct session *session = walk->plan->session;
    *walker = (struct walker){walk,
                              visitor,
                              thread,
                              query,
                              session_arena(session),
                              .stacks = &session->cache->stacks[thread]};
}

void walker_deinit(struct walker *walker)
{
    arena_deinit(&walker->arena);
}

/* Makes `to` a copy of `from`, given that their first `same` items agree. False on failure. */
#define copy_vector(arena, to, from, same)                                                         \
    ((from)->count == (same) || (vector_reserve(arena, to, (from)->count - (to)->count) &&         \
                                 memcpy((to)->items + (same), (from)->items + (same),              \
                                        ((from)->count - (same)) * sizeof(*(to)->items)) &&        \
                                 ((to)->count = (from)->count)))

static bool copy_new_names(struct walker *walker)
{
    text_vector *names = &walker->naming.names;
    return copy_vector(&walker->arena, names, &walker->walk->filter.naming->names, names->count);
}

static struct error *copy_frames(struct walker *walker, size_t locations)
{
    struct frame_filter *filter = &walker->walk->filter;
    struct cache *cache = walker->walk->plan->session->cache;
    struct arena *arena = &walker->arena;
    pthread_mutex_lock(&cache->lock);
    struct error *err = frame_filter_extend(filter);
    if (!err && locations > 4 * cache->frames.count)
        err = frame_filter_meet_all(filter);
    if (!err && (!copy_vector(arena, &walker->flags, &filter->of_frame, 0) ||
                 !copy_vector(arena, &walker->met, &filter->met, 0) ||
                 !copy_vector(arena, &walker->naming.of_frame, &filter->naming->of_frame, 0) ||
                 !copy_new_names(walker)))
        err = arena_error(arena);
    pthread_mutex_unlock(&cache->lock);
    return err;
}

static struct error *meet(struct walker *walker, uint32_t frame)
{
    struct frame_filter *filter = &walker->walk->filter;
    struct cache *cache = walker->walk->plan->session->cache;
    pthread_mutex_lock(&cache->lock);
    filter->query = walker->query;
    struct error *err = filter->of_frame.items[frame] ? NULL : frame_filter_meet(filter, frame);
    filter->query = walker->walk->plan->session->query;
    walker->flags.items[frame] = filter->of_frame.items[frame];
    walker->naming.of_frame.items[frame] = filter->naming->of_frame.items[frame];
    if (filter->requirements)
        walker->met.items[frame] = filter->met.items[frame];
    if (!err && !copy_new_names(walker))
        err = arena_error(&walker->arena);
    pthread_mutex_unlock(&cache->lock);
    return err;
}

/* Closes the nodes below `node`. Those that ended up with no value are taken back. */
static void close_to(struct walker *walker, uint32_t node)
{
    struct stack_tree *stack_tree = &walker->tree;
    struct stack_tree_node *nodes = stack_tree->nodes.items;
    uint32_t count = (uint32_t)stack_tree->nodes.count;
    for (uint32_t open = walker->open; open > node; open = nodes[open].parent) {
        if (open + 1 == count && !stack_tree->before.items[open])
            count--;
        else
            nodes[open].end = count;
    }
    stack_tree->before.count = stack_tree->nodes.count = count;
    walker->open = node;
}

static bool reserve_nodes(struct walker *walker, size_t count)
{
    struct arena *arena = &walker->arena;
    return vector_reserve(arena, &walker->tree.nodes, count) &&
           vector_reserve(arena, &walker->tree.before, count + 1);
}

/* Ends the open nodes here, and turns self values into running sums. */
static void complete(struct walker *walker)
{
    struct stack_tree *stack_tree = &walker->tree;
    for (uint32_t open = walker->open; open; open = stack_tree->nodes.items[open].parent)
        stack_tree->nodes.items[open].end = (uint32_t)stack_tree->nodes.count;
    stack_tree->nodes.items[0].end = (uint32_t)stack_tree->nodes.count;
    stack_tree_accumulate(stack_tree);
}

/* Hands the stack tree over, and starts a new one from the open nodes, which keep their order. */
static struct error *flush(struct walker *walker)
{
    struct stack_tree *stack_tree = &walker->tree;
    struct stack_tree_node *nodes = stack_tree->nodes.items;
    complete(walker);
    struct stack_piece piece = {stack_tree, walker->thread, &walker->naming};
    struct error *err = walker->visitor.visit(walker->visitor.context, &piece);

    uint32_t count = 0, last = walker->open;
    int64_t *new_index = stack_tree->before.items; /* which is free by now */
    for (uint32_t node = 0; node <= last; node++)
        new_index[node] = node == 0 || nodes[node].end > last ? (int64_t)count++ : -1;
    vector_each (level, &walker->levels) {
        level->node = (uint32_t)new_index[level->node];
        level->owner = (uint32_t)new_index[level->owner];
    }
    for (uint32_t node = 1; node <= last; node++)
        if (new_index[node] > 0)
            nodes[new_index[node]] =
                (struct stack_tree_node){nodes[node].frame, (uint32_t)new_index[node] - 1, 0};
    memset(stack_tree->before.items, 0, count * sizeof(*stack_tree->before.items));
    stack_tree->nodes.count = stack_tree->before.count = count;
    walker->open = count - 1;
    return err;
}

static uint32_t match_prefix(const struct walker *walker, uint32_t matched, uint32_t frame)
{
    const struct naming *naming = &walker->naming;
    struct text name = naming->names.items[symbol_of(naming, frame)];
    return text_equal(name, walker->walk->plan->selection->prefix.items[matched]) ? matched + 1
                                                                                  : PREFIX_FAILED;
}

/* How many of a location's frames stay. Like pprof, this cuts off no stack before its first
 * location that has nothing to drop. */
static uint32_t apply_drop(const uint8_t *flags, const uint32_t *frames, uint32_t count,
                           struct level *level)
{
    if (level->flags & FRAME_DROPPED)
        return 0;
    uint32_t kept = 0;
    while (kept < count && !(flags[frames[kept]] & FRAME_DROPPED))
        kept++;
    if (kept == count)
        level->has_user_frame = true;
    else if (level->has_user_frame)
        level->flags |= FRAME_DROPPED;
    else if (!kept)
        return count;
    return kept;
}

static inline void note_if_plain(struct walker *walker, uint32_t location)
{
    const struct stack_walk *walk = walker->walk;
    struct location_entry entry = walker->stacks->locations.entries.items[location];
    if (entry.count == 1 && walker->flags.items[entry.first] == FRAME_KNOWN && !walk->filter.drop &&
        !walk->plan->selection->prefix.count)
        walker->plain_frames.items[location] = entry.first + 1;
}

/* If most locations will be met, it is faster to look at all of them in order. False on failure. */
static bool find_plain_locations(struct walker *walker, size_t to_be_walked)
{
    size_t count = walker->stacks->locations.entries.count;
    walker->plain_frames.count = 0;
    if (!vector_extend(&walker->arena, &walker->plain_frames, count))
        return false;
    for (uint32_t location = 0; to_be_walked > count && location < count; location++)
        note_if_plain(walker, location);
    return true;
}

/* There must be room for it. */
static inline uint32_t add_node(struct stack_tree *tree, uint32_t frame, uint32_t parent)
{
    size_t node = tree->nodes.count;
    tree->nodes.items[node] = (struct stack_tree_node){frame, parent, 0};
    tree->before.items[node] = 0;
    tree->nodes.count = tree->before.count = node + 1;
    return (uint32_t)node;
}

/* Leaves room for `spare` further nodes. */
static struct error *enter_location(struct walker *walker, uint32_t location, uint32_t spare,
                                    struct level *level)
{
    const struct stack_walk *walk = walker->walk;
    const struct location_table *locations = &walker->stacks->locations;
    const uint32_t *frames = location_frames(locations, &locations->entries.items[location]);
    uint32_t count = locations->entries.items[location].count;
    const uint8_t *flags = walker->flags.items;
    struct error *err;
    for (uint32_t i = 0; i < count; i++)
        if (!flags[frames[i]] && (err = meet(walker, frames[i])))
            return err;
    if (!reserve_nodes(walker, (size_t)count + spare))
        return arena_error(&walker->arena);
    note_if_plain(walker, location);

    if (walk->filter.drop)
        count = apply_drop(flags, frames, count, level);
    for (uint32_t i = 0; i < count; i++) {
        uint8_t own = flags[frames[i]];
        level->flags |= own & ~FRAME_DROPPED;
        if (own & FRAME_REQUIRED)
            level->met |= walker->met.items[frames[i]];
        if (own & FRAME_HIDDEN)
            continue;
        if (level->prefix < walk->plan->selection->prefix.count)
            level->prefix = match_prefix(walker, level->prefix, frames[i]);
        level->node = add_node(&walker->tree, frames[i], level->node);
        if (!(own & FRAME_SCHEDULER) || !level->owner)
            level->owner = level->node;
    }
    return NULL;
}

static bool passes(const struct stack_walk *walk, struct level level)
{
    uint8_t required = walk->filter.function.size ? FRAME_WANTED : 0;
    return (level.flags & (required | FRAME_IGNORED)) == required &&
           level.met == walk->filter.requirements &&
           level.prefix == walk->plan->selection->prefix.count &&
           (level.node || !(level.flags & FRAME_HIDDEN));
}

static struct error *enter_stack(struct walker *walker, const struct walk_step *stack)
{
    struct error *err;
    if (stack->kept >= walker->levels.count)
        return stack_cache_damaged();
    walker->levels.count = (size_t)stack->kept + 1;
    if (!vector_reserve(&walker->arena, &walker->levels, stack->count))
        return arena_error(&walker->arena);
    close_to(walker, vector_last(&walker->levels)->node);
    if (walker->tree.nodes.count > NODES_PER_PIECE + 4 * walker->levels.count &&
        (err = flush(walker)))
        return err;

    if (!reserve_nodes(walker, stack->count))
        return arena_error(&walker->arena);
    struct level level = *vector_last(&walker->levels), *next = vector_last(&walker->levels) + 1;
    const uint32_t *path = &walker->stacks->path.items[stack->first];
    for (uint32_t i = 0; i < stack->count; i++) {
        uint32_t plain = walker->plain_frames.items[path[i]];
        if (plain) {
            level.node = level.owner = add_node(&walker->tree, plain - 1, level.node);
            next[i] = level;
            continue;
        }
        next[i] = level;
        if ((err = enter_location(walker, path[i], stack->count, &next[i])))
            return err;
        level = next[i];
    }
    walker->levels.count += stack->count;
    walker->open = level.node;

    if (!stack->value || !passes(walker->walk, level))
        return NULL;
    if (walker->walk->passed)
        return vector_push(&walker->arena, &walker->passed,
                           walker->stacks->ids.ids.items[stack->number])
                   ? NULL
                   : arena_error(&walker->arena);
    walker->tree.before.items[level.owner] += stack->value;
    walker->magnitude += llabs(stack->value);
    return NULL;
}

static struct error *hand_over_passed(struct walker *walker)
{
    struct session *session = walker->walk->plan->session;
    struct error *err = NULL;
    pthread_mutex_lock(&session->cache->lock);
    for (size_t i = 0; !err && i < walker->passed.count; i++)
        if (!id_set_add(&session->arena, walker->walk->passed, walker->passed.items[i]))
            err = arena_error(&session->arena);
    pthread_mutex_unlock(&session->cache->lock);
    walker->passed.count = 0;
    return err;
}

struct error *walker_follow(struct walker *walker, const struct walk_order *order)
{
    const struct stack_cache *stacks = walker->stacks;
    struct arena *arena = &walker->arena;
    if (!reserve_nodes(walker, 1) || !vector_extend(arena, &walker->tree.nodes, 1) ||
        !vector_extend(arena, &walker->tree.before, 1) || !vector_extend(arena, &walker->levels, 1))
        return arena_error(arena);
    struct error *err = copy_frames(walker, order->locations);
    if (!err && !find_plain_locations(walker, order->locations))
        return arena_error(arena);
    for (size_t i = 0; !err && i < order->count; i++) {
        /* The order is random as far as memory goes. */
        if (i + 16 < order->count) {
            const struct walk_step *soon = &order->items[i + 8], *later = soon + 8;
            prefetch(&stacks->path.items[later->first]);
            prefetch(&stacks->path.items[later->first + later->count]);
            for (uint32_t j = 0; j < MIN(soon->count, 8); j++)
                prefetch(&walker->plain_frames.items[stacks->path.items[soon->first + j]]);
        }
        if (i % 65536 == 0)
            err = query_progress(walker->query, "stacks", i);
        err = err ? err : enter_stack(walker, &order->items[i]);
    }
    if (err)
        return err;
    close_to(walker, 0);
    walker->levels.count = 1;
    return walker->walk->passed ? hand_over_passed(walker) : flush(walker);
}
