/* A selection's stack trees are kept whole if they fit. If not, a sample of the stacks says where
 * the heavy nodes are, with a wide margin, and one walk counts that outline exactly. Should a node
 * then prove heavy whose children were not counted, the outline is mended and counted again. So the
 * sample decides only how long it takes, and never the answer. */
#include "query/trees/tree_search.h"

/* What a sum usually adds to a whole stack tree. */
#define BYTES_PER_SUM 130
/* For each node that is asked for: the stacks in the sample, and the nodes in the outline. A second
 * round over sums that were spilled costs far more than a larger sample. */
#define SAMPLED_PER_NODE 8
#define SAMPLED_PER_NODE_IF_SPILLED 24
#define OUTLINED_PER_NODE 4
#define LEAST_NODES 1024
#define BUDGET_PER_NODE (32 * KIB)

struct searching {
    struct tree_search *search;
    struct session *session;
    struct naming *naming;
    const struct query_options *options;
    int sides;
    struct stack_walk walks[SIDE_COUNT];
    struct arena outline_arena;
    struct outline outline;

    /* Of the walk in progress. */
    size_t first_tree, room;
    atomic_bool is_full;
    struct pruned_tree pruned[SOURCE_MAX_THREADS];
};

static void searching_deinit(struct searching *searching)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        stack_walk_deinit(&searching->walks[side]);
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        pruned_tree_deinit(&searching->pruned[i]);
    arena_deinit(&searching->outline_arena);
}

void tree_search_deinit(struct tree_search *search)
{
    tree_growth_deinit(&search->growth);
    for (size_t i = 0; i < MERGED_TREES; i++) {
        arena_deinit(&search->arenas[i]);
        search->trees[i] = (struct stack_tree){0};
    }
}

static struct stack_walk *start_side(struct searching *searching, int side)
{
    struct stack_walk *walk = &searching->walks[side];
    searching->first_tree = (size_t)side * SOURCE_MAX_THREADS;
    searching->room = searching->options->nodes
                          ? stack_walk_visitor_room(walk) / (size_t)searching->sides
                          : SIZE_MAX;
    return walk;
}

static struct error *keep_piece(void *context, const struct stack_piece *piece)
{
    struct searching *searching = context;
    size_t index = searching->first_tree + piece->thread;
    struct stack_tree *tree = &searching->search->trees[index];
    if (stack_tree_size(tree) + stack_tree_size(piece->tree) <= searching->room)
        return stack_tree_append(&searching->search->arenas[index], tree, piece->tree);
    searching->is_full = true;
    return error_new(ERROR_TOO_LARGE, "the stacks do not fit");
}

/* Keeps the stack trees of these sums, until there is no more room. */
static struct error *keep_stacks(struct searching *searching, struct stack_walk *walk,
                                 struct stack_sums *sums, bool *fits)
{
    searching->is_full = false;
    struct error *err = stack_walk_run(walk, sums, (struct piece_visitor){keep_piece, searching});
    if ((*fits = !searching->is_full) || err->code != ERROR_TOO_LARGE)
        return err;
    error_destroy(err);
    return NULL;
}

static struct error *keep_whole(struct searching *searching, bool *fits)
{
    *fits = true;
    for (int side = 0; side < searching->sides; side++) {
        const struct stack_walk *walk = start_side(searching, side);
        *fits &= walk->sums.count / walk->threads <= searching->room / BYTES_PER_SUM;
    }
    struct error *err = NULL;
    for (int side = 0; *fits && !err && side < searching->sides; side++) {
        struct stack_walk *walk = start_side(searching, side);
        err = keep_stacks(searching, walk, &walk->sums, fits);
    }
    return err;
}

/* Turns the growth into the outline, and frees it and its trees. */
static struct error *take_outline(struct searching *searching, bool is_deep)
{
    arena_deinit(&searching->outline_arena);
    searching->outline = (struct outline){0};
    if (!tree_growth_outline(&searching->search->growth, is_deep, &searching->outline_arena,
                             &searching->outline))
        return arena_error(&searching->outline_arena);
    tree_search_deinit(searching->search);
    return NULL;
}

static size_t nodes_times(const struct searching *searching, size_t factor)
{
    size_t most = session_capacity(searching->session) / BUDGET_PER_NODE + 1;
    return MIN(MAX(searching->options->nodes, LEAST_NODES), most) * factor;
}

static struct error *outline_from_sample(struct searching *searching)
{
    struct tree_search *search = searching->search;
    struct error *err = NULL;
    tree_search_deinit(search);
    for (int side = 0; !err && side < searching->sides; side++) {
        struct stack_walk *walk = start_side(searching, side);
        SCOPED(stack_sums_deinit) struct stack_sums sample;
        stack_sums_init(&sample, searching->session, (struct stack_sums_options){0});
        if (!(err = stack_sums_sample(&walk->sums, nodes_times(searching, SAMPLED_PER_NODE),
                                      &sample)))
            err = keep_stacks(searching, walk, &sample, &(bool){0});
    }
    struct query_options wider = *searching->options;
    wider.nodes = nodes_times(searching, OUTLINED_PER_NODE);
    if (err || (err = tree_growth_init(&search->growth, searching->naming, search->trees, &wider)))
        return err;
    /* A sample that has too few nodes says little, as when few stacks pass the filters. */
    return take_outline(searching,
                        search->growth.shown.count < MAX(wider.nodes, searching->options->nodes));
}

static struct error *count_piece(void *context, const struct stack_piece *piece)
{
    return pruned_tree_add(&((struct searching *)context)->pruned[piece->thread], piece);
}

static struct error *count_side(struct searching *searching, int side)
{
    struct tree_search *search = searching->search;
    struct stack_walk *walk = start_side(searching, side);
    struct pruned_tree_options options = {&searching->outline, searching->options,
                                          searching->session->arena.budget, searching->room};
    for (size_t i = 0; i < walk->threads; i++)
        pruned_tree_init(&searching->pruned[i], options);
    struct error *err =
        stack_walk_run(walk, &walk->sums, (struct piece_visitor){count_piece, searching});
    /* The outline's nodes may have any number of children, and each thread counts them all. */
    if (err && (err->code == ERROR_TOO_LARGE || err->code == ERROR_UNAVAILABLE) &&
        !searching->session->cache->arena.failure && stack_walk_economize(walk)) {
        error_destroy(err);
        for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
            pruned_tree_deinit(&searching->pruned[i]);
        return count_side(searching, side);
    }
    for (size_t i = 0; !err && i < walk->threads; i++) {
        size_t index = searching->first_tree + i;
        err = pruned_tree_export(&searching->pruned[i], &search->arenas[index],
                                 &search->trees[index]);
        pruned_tree_deinit(&searching->pruned[i]);
    }
    return err;
}

/* Each round gets at least one more node right, since the outline has all that were right. */
static struct error *count_outlines(struct searching *searching)
{
    struct tree_search *search = searching->search;
    struct query_options top_down = *searching->options;
    top_down.inverted = false;
    struct error *err = outline_from_sample(searching);
    while (!err) {
        for (int side = 0; !err && side < searching->sides; side++)
            err = count_side(searching, side);
        if (err ||
            (err =
                 tree_growth_init(&search->growth, searching->naming, search->trees, &top_down)) ||
            search->growth.is_exact)
            break;
        err = take_outline(searching, false);
    }
    return err;
}

static struct error *visit_kept_trees(void *context, int side, struct piece_visitor visitor)
{
    const struct searching *searching = context;
    const struct stack_tree *trees = &searching->search->trees[side * SOURCE_MAX_THREADS];
    struct error *err = NULL;
    for (size_t i = 0; !err && i < SOURCE_MAX_THREADS; i++)
        err =
            visitor.visit(visitor.context, &(struct stack_piece){&trees[i], 0, searching->naming});
    return err;
}

static struct error *walk_again(void *context, int side, struct piece_visitor visitor)
{
    struct stack_walk *walk = &((struct searching *)context)->walks[side];
    return stack_walk_run(walk, &walk->sums, visitor);
}

struct error *tree_search_init(struct tree_search *search, struct plan *plans, int sides,
                               struct naming *naming, const struct query_options *options)
{
    *search = (struct tree_search){0};
    for (size_t i = 0; i < MERGED_TREES; i++)
        search->arenas[i] = session_arena(plans->session);
    SCOPED(searching_deinit)
    struct searching searching = {search, plans->session,
                                  naming, options,
                                  sides,  .outline_arena = session_arena(plans->session)};
    struct stack_walk_options walking = {
        .sample_size = nodes_times(&searching, SAMPLED_PER_NODE_IF_SPILLED) / (size_t)sides};
    struct error *err = NULL;
    for (int side = 0; !err && side < sides; side++)
        err = stack_walk_init(&searching.walks[side], &plans[side], naming, walking);
    bool fits;
    if (err || (err = keep_whole(&searching, &fits)) ||
        (err = fits ? tree_growth_init(&search->growth, naming, search->trees, options)
                    : count_outlines(&searching)))
        return err;
    for (int side = 0; side < sides; side++)
        search->totals[side] = merged_trees_total(search->trees, (enum side)side);
    if (!options->keeps_hot_leaves)
        return NULL;
    assert(!options->inverted && !options->function.size && !options->root.count);
    return spread_leaves_find(&plans->session->arena, &search->growth, sides,
                              fits ? visit_kept_trees : walk_again, &searching, &search->leaves);
}
