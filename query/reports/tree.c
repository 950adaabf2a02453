/* Call trees: the nodes that a search finds, in the form of a result. */
#include "query/reports/exposure.h"
#include "query/reports/shares.h"
#include "query/trees/tree_search.h"

struct writing {
    struct session *session;
    struct plan *plans;
    int sides;
    const struct tree_growth *growth;
    const spread_leaf_vector *leaves;
    u32_vector tree_frames; /* for each frame of the cache, its index in the tree's, or 0 */
};

static struct error *add_frame(struct writing *writing, uint32_t frame, struct tree *tree,
                               uint32_t *index)
{
    uint32_t *known = &writing->tree_frames.items[frame];
    if (!*known) {
        if (!vector_extend(writing->session->query->arena, &tree->frames, tree->frames.count + 1))
            return session_error(writing->session);
        *known = (uint32_t)tree->frames.count - 1;
        struct error *err =
            naming_describe(writing->growth->merge.naming, frame, vector_last(&tree->frames));
        if (err)
            return err;
    }
    *index = *known;
    return NULL;
}

/* A node that is yet to be written. */
struct pending {
    struct tree_node node;
    enum {
        PENDING_SHOWN,
        PENDING_OTHER,
        PENDING_LEAF
    } kind;
    const struct shown_node *shown; /* for "other", its parent */
    uint32_t frame;                 /* in the cache; not for "other" */
};

typedef VECTOR(struct pending) pending_vector;

/* The spread leaves below a shown node. */
static spread_leaf_vector leaves_below(const struct writing *writing,
                                       const struct shown_node *shown)
{
    const spread_leaf_vector *all = writing->leaves;
    uint32_t node = (uint32_t)(shown - writing->growth->shown.items);
    size_t first = 0, count = 0;
    for (size_t end = all->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (all->items[middle].node < node)
            first = middle + 1;
        else
            end = middle;
    }
    while (first + count < all->count && all->items[first + count].node == node)
        count++;
    return (spread_leaf_vector){count ? all->items + first : NULL, count, count};
}

/* Stacks them up as children of the node that was just written. */
static bool push_leaves(struct writing *writing, const struct shown_node *shown, bool are_children,
                        const struct tree *tree, pending_vector *stack)
{
    struct tree_node child = {.parent = (uint32_t)tree->nodes.count - 1,
                              .depth = vector_last(&tree->nodes)->depth + 1};
    spread_leaf_vector leaves = leaves_below(writing, shown);
    vector_each (leaf, &leaves) {
        memcpy(child.self, leaf->self, sizeof(child.self));
        if (leaf->is_child == are_children &&
            !vector_push(&writing->session->arena, stack,
                         (struct pending){child, PENDING_LEAF, .frame = leaf->frame}))
            return false;
    }
    return true;
}

/* Pushes the children of a node that was just written, so that they are popped in order. */
static struct error *push_children(struct writing *writing, const struct shown_node *shown,
                                   const struct tree *tree, pending_vector *stack)
{
    struct arena *arena = &writing->session->arena;
    struct tree_node child = {TREE_FRAME_OTHER, (uint32_t)tree->nodes.count - 1,
                              .depth = vector_last(&tree->nodes)->depth + 1};
    struct tree_node other = child;
    for (uint32_t i = shown->first_child; i < shown->first_child + shown->child_count; i++)
        for (int side = 0; side < SIDE_COUNT && !writing->growth->shown_as.items[i]; side++)
            other.self[side] += writing->growth->merge.list.items[i].total[side];
    spread_leaf_vector leaves = leaves_below(writing, shown);
    bool has_deeper_leaves = false;
    vector_each (leaf, &leaves) {
        has_deeper_leaves |= !leaf->is_child;
        for (int side = 0; side < SIDE_COUNT; side++)
            other.self[side] -= leaf->self[side];
    }
    if (((other.self[SIDE_MAIN] || other.self[SIDE_BASE] || has_deeper_leaves) &&
         !vector_push(arena, stack, (struct pending){other, PENDING_OTHER, .shown = shown})) ||
        !push_leaves(writing, shown, true, tree, stack) ||
        !vector_reserve(arena, stack, shown->child_count))
        return arena_error(arena);

    for (uint32_t i = shown->first_child + shown->child_count; i-- > shown->first_child;) {
        if (!writing->growth->shown_as.items[i])
            continue;
        const struct shown_node *node =
            &writing->growth->shown.items[writing->growth->shown_as.items[i]];
        memcpy(child.self, node->self, sizeof(child.self));
        stack->items[stack->count++] = (struct pending){child, PENDING_SHOWN, node, node->frame};
    }
    return NULL;
}

void tree_add_totals(struct tree *tree)
{
    for (size_t i = tree->nodes.count; --i;)
        for (int side = 0; side < SIDE_COUNT; side++)
            tree->nodes.items[tree->nodes.items[i].parent].total[side] +=
                tree->nodes.items[i].total[side];
}

static struct error *write_nodes(struct writing *writing, struct tree *tree)
{
    struct session *session = writing->session;
    struct pending root = {.shown = writing->growth->shown.items};
    pending_vector stack = {0};
    struct rounding roundings[SIDE_COUNT] = {0};
    memcpy(root.node.self, root.shown->self, sizeof(root.node.self));
    if (!vector_push(&session->arena, &stack, root) ||
        !vector_extend(&session->arena, &writing->tree_frames, session->cache->frames.count) ||
        !vector_push(session->query->arena, &tree->frames, frame_named(TEXT("total"))) ||
        !vector_push(session->query->arena, &tree->frames, frame_named(TEXT("other"))))
        return session_error(session);

    while (stack.count) {
        struct pending next = stack.items[--stack.count];
        struct error *err;
        for (int side = 0; side < writing->sides; side++)
            next.node.total[side] = next.node.self[side] =
                rounding_next(&roundings[side], &writing->plans[side], next.node.self[side]);
        if (next.kind != PENDING_OTHER && next.node.depth &&
            (err = add_frame(writing, next.frame, tree, &next.node.frame)))
            return err;
        if (!vector_push(session->query->arena, &tree->nodes, next.node))
            return session_error(session);
        if (next.kind == PENDING_SHOWN && (err = push_children(writing, next.shown, tree, &stack)))
            return err;
        if (next.kind == PENDING_OTHER && !push_leaves(writing, next.shown, false, tree, &stack))
            return session_error(session);
    }
    tree_add_totals(tree);
    return NULL;
}

static struct error *make_tree(struct plan *plans, int sides, const struct query_options *options,
                               struct tree *tree)
{
    struct session *session = plans->session;
    struct naming naming = naming_for(session, options);
    SCOPED(tree_search_deinit) struct tree_search search;
    struct error *err = tree_search_init(&search, plans, sides, &naming, options);
    for (int side = 0; !err && side < sides; side++)
        err = plan_finish(&plans[side], search.totals[side]);
    if (err)
        return err;
    if ((err = sides == SIDE_COUNT ? exposure_choose_scale(plans, options, &tree->scaling)
                                   : shares_use_labelled_base(plans, options)))
        return err;
    session_pause(session);
    if (!search.growth.is_found && plans->found_events &&
        (err = plan_note_missing(plans, search.growth.missing)))
        return err;
    return write_nodes(&(struct writing){session, plans, sides, .growth = &search.growth,
                                         .leaves = &search.leaves},
                       tree);
}

struct error *query_tree(const struct query *query, const struct query_options *options,
                         struct tree *tree)
{
    *tree = (struct tree){0};
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err =
             plan_init(&plan, &session, &options->selection, NULL, PLAN_ONE_TYPE, &tree->summary)))
        return err;
    return make_tree(&plan, 1, options, tree);
}

struct error *query_diff_tree(const struct query *query, const struct query_options *options,
                              struct tree *tree)
{
    *tree = (struct tree){0};
    SCOPED(session_end) struct session session;
    struct plan plans[SIDE_COUNT];
    struct selection selections[SIDE_COUNT];
    struct summary *summaries[] = {&tree->summary, &tree->base};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err =
             plan_init_sides(plans, &session, options, options->normalize, selections, summaries)))
        return err;
    return make_tree(plans, SIDE_COUNT, options, tree);
}
