/* Call trees: the nodes that a search finds, in the form of a result. */
#include "query/reports/exposure.h"
#include "query/reports/shares.h"
#include "query/trees/tree_search.h"

struct writing {
    struct session *session;
    struct plan *plans;
    int sides;
    const struct tree_growth *growth;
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
    const struct shown_node *shown; /* NULL for "other" */
};

typedef VECTOR(struct pending) pending_vector;

/* Stacks up the children of a node that was just written, so that they come off in order. */
static struct error *push_children(struct writing *writing, const struct shown_node *shown,
                                   const struct tree *tree, pending_vector *stack)
{
    struct arena *arena = &writing->session->arena;
    if (!vector_reserve(arena, stack, shown->child_count + 1))
        return arena_error(arena);
    struct tree_node child = {TREE_FRAME_OTHER, (uint32_t)tree->nodes.count - 1,
                              .depth = vector_last(&tree->nodes)->depth + 1};
    struct tree_node other = child;
    for (uint32_t i = shown->first_child; i < shown->first_child + shown->child_count; i++)
        for (int side = 0; side < SIDE_COUNT && !writing->growth->shown_as.items[i]; side++)
            other.self[side] += writing->growth->merge.list.items[i].total[side];
    if (other.self[SIDE_MAIN] || other.self[SIDE_BASE])
        stack->items[stack->count++] = (struct pending){other, NULL};

    for (uint32_t i = shown->first_child + shown->child_count; i-- > shown->first_child;) {
        if (!writing->growth->shown_as.items[i])
            continue;
        const struct shown_node *node =
            &writing->growth->shown.items[writing->growth->shown_as.items[i]];
        memcpy(child.self, node->self, sizeof(child.self));
        stack->items[stack->count++] = (struct pending){child, node};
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
        if (next.shown && next.node.depth &&
            (err = add_frame(writing, next.shown->frame, tree, &next.node.frame)))
            return err;
        if (!vector_push(session->query->arena, &tree->nodes, next.node))
            return session_error(session);
        if (next.shown && (err = push_children(writing, next.shown, tree, &stack)))
            return err;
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
    return write_nodes(&(struct writing){session, plans, sides, .growth = &search.growth}, tree);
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
