/* Call trees: the nodes that a search finds, in the form of a result. */
#include "query/comparison/exposure.h"
#include "query/reports/shares.h"
#include "query/trees/tree_search.h"
#include "query/trees/whole_tree.h"

struct writing {
    struct session *session;
    struct plan *plans;
    int sides;
    const struct query_options *options;
    struct naming naming;
    u32_vector tree_frames; /* for each frame of the cache, its index in the tree's, or 0 */
    struct rounding roundings[SIDE_COUNT];
    /* Of a tree that was searched for. */
    const struct tree_growth *growth;
    const spread_leaf_vector *leaves;
};

/* Finishes the plans, and what the tree says about itself. */
static struct error *begin_tree(struct writing *writing, const int64_t totals[SIDE_COUNT],
                                struct tree *tree)
{
    struct session *session = writing->session;
    struct error *err = NULL;
    for (int side = 0; !err && side < writing->sides; side++)
        err = plan_finish(&writing->plans[side], totals[side]);
    if (err || (err = writing->sides == SIDE_COUNT
                          ? exposure_choose_scale(writing->plans, writing->options, &tree->scaling)
                          : shares_use_labelled_base(writing->plans, writing->options)))
        return err;
    session_pause(session);
    bool ok = vector_extend(&session->arena, &writing->tree_frames, session->cache->frames.count) &&
              vector_push(session->query->arena, &tree->frames, frame_named(TEXT("total"))) &&
              vector_push(session->query->arena, &tree->frames, frame_named(TEXT("other")));
    return ok ? NULL : session_error(session);
}

static struct error *add_frame(struct writing *writing, uint32_t frame, struct tree *tree,
                               uint32_t *index)
{
    uint32_t *known = &writing->tree_frames.items[frame];
    if (!*known) {
        if (!vector_extend(writing->session->query->arena, &tree->frames, tree->frames.count + 1))
            return session_error(writing->session);
        *known = (uint32_t)tree->frames.count - 1;
        struct error *err = naming_describe(&writing->naming, frame, vector_last(&tree->frames));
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
    memcpy(root.node.self, root.shown->self, sizeof(root.node.self));
    if (!vector_push(&session->arena, &stack, root))
        return session_error(session);

    while (stack.count) {
        struct pending next = stack.items[--stack.count];
        struct error *err;
        for (int side = 0; side < writing->sides; side++)
            next.node.total[side] = next.node.self[side] = rounding_next(
                &writing->roundings[side], &writing->plans[side], next.node.self[side]);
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

static struct error *write_heaviest(struct writing *writing, struct tree *tree)
{
    SCOPED(tree_search_deinit) struct tree_search search;
    struct error *err;
    if ((err = tree_search_init(&search, writing->plans, writing->sides, &writing->naming,
                                writing->options)) ||
        (err = begin_tree(writing, search.totals, tree)) ||
        (!search.growth.is_found && writing->plans->found_events &&
         (err = plan_note_missing(writing->plans, search.growth.missing))))
        return err;
    struct writing searched = *writing;
    searched.growth = &search.growth;
    searched.leaves = &search.leaves;
    return write_nodes(&searched, tree);
}

/* A node on the path to the current one. */
struct ancestor {
    size_t path_size;
    uint32_t id, frame; /* in the cache */
};

/* Passes on the nodes of a whole tree. Those that lead to the option `root` wait for it. */
struct passing {
    struct writing *writing;
    struct tree *tree;
    struct text root;     /* that path, in the form of a whole_node's */
    size_t deepest_found; /* of its names */
    VECTOR(struct ancestor) ancestors;
    uint32_t count;
    tree_node_fn *visit;
    void *context;
};

/* A total is rounded as the sum of the self values that are about to be. */
static struct error *pass_node(struct passing *passing, size_t depth,
                               const int64_t self[SIDE_COUNT], const int64_t total[SIDE_COUNT])
{
    struct writing *writing = passing->writing;
    struct ancestor *own = &passing->ancestors.items[depth];
    struct tree_node node = {TREE_FRAME_ROOT, depth ? own[-1].id : 0, .depth = (uint32_t)depth};
    if ((own->id = passing->count++) == UINT32_MAX)
        return error_new(ERROR_TOO_LARGE, "the tree has over 2^32 nodes; set a limit with nodes");
    for (int side = 0; side < writing->sides; side++) {
        struct rounding *rounding = &writing->roundings[side], ahead = *rounding;
        node.total[side] = rounding_next(&ahead, &writing->plans[side], total[side]);
        node.self[side] = rounding_next(rounding, &writing->plans[side], self[side]);
    }
    struct error *err = depth ? add_frame(writing, own->frame, passing->tree, &node.frame) : NULL;
    return err ? err : passing->visit(passing->context, &node);
}

static struct error *meet_node(void *context, const struct whole_node *node)
{
    struct passing *passing = context;
    struct session *session = passing->writing->session;
    struct text path = node->path;
    if (text_shared_size(path, passing->root) < MIN(path.size, passing->root.size))
        return NULL;
    const char *parent_end = path.size ? memrchr(path.data, 0, path.size - 1) : NULL;
    size_t parent_size = parent_end ? (size_t)(parent_end - path.data) + 1 : 0;
    while (passing->ancestors.count && vector_last(&passing->ancestors)->path_size > parent_size)
        passing->ancestors.count--;
    size_t depth = passing->ancestors.count;
    if (!vector_push(&session->arena, &passing->ancestors,
                     (struct ancestor){path.size, .frame = node->frame}))
        return session_error(session);
    passing->deepest_found = MAX(passing->deepest_found, depth);
    if (path.size < passing->root.size)
        return NULL;
    struct error *err = NULL;
    for (size_t i = 0; !err && path.size == passing->root.size && i < depth; i++)
        err = pass_node(passing, i, (int64_t[SIDE_COUNT]){0}, node->total);
    return err ? err : pass_node(passing, depth, node->self, node->total);
}

static struct error *pass_all(struct passing *passing)
{
    struct writing *writing = passing->writing;
    const struct query_options *options = writing->options;
    struct buffer root = {.arena = &writing->session->arena};
    /* A function is the root's only child, so a tree that lacks it ends as if that were asked for.
     */
    text_vector names = options->root;
    if (!names.count && options->function.size)
        names = (text_vector){(struct text *)&options->function, 1, 1};
    vector_each (name, &names) {
        buffer_append_text(&root, *name);
        buffer_append(&root, "", 1);
    }
    if (!(passing->root = buffer_text(&root)).data)
        return buffer_error(&root);

    SCOPED(whole_tree_deinit) struct whole_tree whole;
    struct whole_tree_options view = {options->inverted, .function = options->function};
    struct error *err;
    if ((err = whole_tree_init(&whole, writing->plans, writing->sides, &writing->naming, view)) ||
        (err = begin_tree(writing, whole.totals, passing->tree)) ||
        (err = whole_tree_visit(&whole, (struct whole_node_visitor){meet_node, passing})) ||
        passing->count)
        return err;
    bool lacks_function =
        options->function.size && naming_find(&writing->naming, options->function) == ID_ABSENT;
    struct text missing = lacks_function ? options->function : names.items[passing->deepest_found];
    if (writing->plans->found_events && (err = plan_note_missing(writing->plans, missing)))
        return err;
    return passing->visit(passing->context, &(struct tree_node){0});
}

/* Without a visitor, the nodes go into the tree. */
static struct error *make_tree(const struct query *query, const struct query_options *options,
                               int sides, struct tree *tree, tree_node_fn *visit, void *context)
{
    *tree = (struct tree){0};
    SCOPED(session_end) struct session session;
    struct plan plans[SIDE_COUNT];
    struct selection selections[SIDE_COUNT];
    struct summary *summaries[] = {&tree->summary, &tree->base};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = sides == SIDE_COUNT ? plan_init_sides(plans, &session, options, options->normalize,
                                                     selections, summaries)
                                   : plan_init(plans, &session, &options->selection, NULL,
                                               PLAN_ONE_TYPE, &tree->summary)))
        return err;
    struct writing writing = {&session, plans, sides, options,
                              .naming = naming_for(&session, options)};
    return visit ? pass_all(&(struct passing){&writing, tree, .visit = visit, .context = context})
                 : write_heaviest(&writing, tree);
}

struct error *query_tree(const struct query *query, const struct query_options *options,
                         struct tree *tree)
{
    return make_tree(query, options, 1, tree, NULL, NULL);
}

struct error *query_diff_tree(const struct query *query, const struct query_options *options,
                              struct tree *tree)
{
    return make_tree(query, options, SIDE_COUNT, tree, NULL, NULL);
}

struct error *query_tree_nodes(const struct query *query, const struct query_options *options,
                               struct tree *tree, tree_node_fn *visit, void *context)
{
    struct error *err = make_tree(query, options, options->has_base ? SIDE_COUNT : 1, tree,
                                  options->nodes ? NULL : visit, context);
    for (size_t i = 0; !err && i < tree->nodes.count; i++)
        err = visit(context, &tree->nodes.items[i]);
    return err;
}
