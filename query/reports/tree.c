/* Call trees, grown heaviest node first until there are enough. */
#include "query/reports/exposure.h"
#include "query/reports/shares.h"
#include "query/stacks/tree_merge.h"

#include <math.h>
#include <stdlib.h>

/* A node that will be shown. Its children are a run of the branches' list. */
struct shown {
    uint32_t frame;
    uint32_t first_child, child_count;
    int64_t self[SIDE_COUNT];
};

/* A branch that waits its turn. */
struct bid {
    double weight;
    uint32_t branch;
};

struct growth {
    struct session *session;
    struct plan *plans;
    int sides;
    struct tree_merge merge;
    double scales[SIDE_COUNT]; /* make the sides' weights comparable */
    VECTOR(struct shown) shown;
    u32_vector shown_as;     /* for each branch, its index in `shown`, or 0 */
    VECTOR(struct bid) bids; /* a heap */
    u32_vector tree_frames;  /* for each frame of the cache, its index in the tree's, or 0 */
};

/* Ties go to the parent shown first, then by name, which is the order of siblings in the list. */
static bool outbids(struct bid a, struct bid b)
{
    return a.weight != b.weight ? a.weight > b.weight : a.branch < b.branch;
}

static void push_bid(struct growth *growth, struct bid bid)
{
    struct bid *heap = growth->bids.items;
    size_t at = growth->bids.count++;
    for (; at && outbids(bid, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = bid;
}

static struct bid pop_bid(struct growth *growth)
{
    struct bid *heap = growth->bids.items, best = heap[0], last = heap[--growth->bids.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < growth->bids.count; at = child) {
        child += child + 1 < growth->bids.count && outbids(heap[child + 1], heap[child]);
        if (!outbids(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return best;
}

/* Adds a shown node, whose children are the branches from `first_child` on. */
static struct error *adopt(struct growth *growth, struct shown node)
{
    struct arena *arena = &growth->session->arena;
    struct tree_merge *merge = &growth->merge;
    node.child_count = (uint32_t)merge->list.count - node.first_child;
    if (!vector_push(arena, &growth->shown, node) ||
        !vector_reserve(arena, &growth->bids, node.child_count) ||
        !vector_extend(arena, &growth->shown_as, merge->list.count))
        return arena_error(arena);
    tree_merge_sort(merge, node.first_child);
    for (uint32_t i = node.first_child; i < merge->list.count; i++) {
        const int64_t *total = merge->list.items[i].total;
        double weight = fmax(fabs((double)total[SIDE_MAIN] * growth->scales[SIDE_MAIN]),
                             fabs((double)total[SIDE_BASE] * growth->scales[SIDE_BASE]));
        push_bid(growth, (struct bid){weight, i});
    }
    return NULL;
}

static struct error *show_best(struct growth *growth)
{
    struct tree_merge *merge = &growth->merge;
    uint32_t index = pop_bid(growth).branch;
    struct branch branch = merge->list.items[index];
    struct shown node = {.frame = tree_merge_heaviest_frame(merge, branch),
                         .first_child = (uint32_t)merge->list.count};
    growth->shown_as.items[index] = (uint32_t)growth->shown.count;
    struct error *err = tree_merge_expand(merge, branch, node.self);
    return err ? err : adopt(growth, node);
}

/* Takes from the last shown node all but the child with this name. False if there is none. */
static bool narrow(struct growth *growth, struct text name)
{
    struct tree_merge *merge = &growth->merge;
    struct shown *node = vector_last(&growth->shown);
    uint32_t child = node->first_child, end = child + node->child_count;
    while (child < end && !text_equal(branch_name(merge, &merge->list.items[child]), name))
        child++;
    *node = (struct shown){.frame = node->frame, .first_child = child, .child_count = child < end};
    growth->bids.count = 0;
    if (child < end)
        push_bid(growth, (struct bid){0, child});
    return child < end;
}

static struct error *grow(struct growth *growth, const struct query_options *options)
{
    struct tree_merge *merge = &growth->merge;
    struct plan *plan = &growth->plans[SIDE_MAIN];
    struct shown root = {0};
    struct text missing = options->function;
    uint32_t function = options->function.size ? naming_find(merge->naming, missing) : ID_ABSENT;
    bool found = !options->function.size || function != ID_ABSENT;
    struct error *err;
    if ((found && (err = tree_merge_start(merge, function, root.self))) ||
        (err = adopt(growth, root)))
        return err;
    found = found && (merge->list.count || !options->function.size);
    for (size_t i = 0; found && i < options->root.count; i++)
        if ((found = narrow(growth, missing = options->root.items[i])) && (err = show_best(growth)))
            return err;
    if (!found) {
        growth->shown.items[0] = (struct shown){0};
        return plan->found_events ? plan_note_missing(plan, missing) : NULL;
    }

    size_t most = options->nodes ? options->nodes + options->root.count : SIZE_MAX;
    while (growth->bids.count && growth->shown.count < most)
        if ((err = show_best(growth)) ||
            (growth->shown.count % 4096 == 0 &&
             (err = query_progress(growth->session->query, "nodes", growth->shown.count))))
            return err;
    return NULL;
}

static struct error *add_frame(struct growth *growth, uint32_t frame, struct tree *tree,
                               uint32_t *index)
{
    uint32_t *known = &growth->tree_frames.items[frame];
    if (!*known) {
        if (!vector_extend(growth->session->query->arena, &tree->frames, tree->frames.count + 1))
            return session_error(growth->session);
        *known = (uint32_t)tree->frames.count - 1;
        struct error *err =
            naming_describe(growth->merge.naming, frame, vector_last(&tree->frames));
        if (err)
            return err;
    }
    *index = *known;
    return NULL;
}

/* A node that is yet to be written. */
struct pending {
    struct tree_node node;
    const struct shown *shown; /* NULL for "other" */
};

typedef VECTOR(struct pending) pending_vector;

/* Stacks up the children of a node that was just written, so that they come off in order. */
static struct error *push_children(struct growth *growth, const struct shown *shown,
                                   const struct tree *tree, pending_vector *stack)
{
    struct arena *arena = &growth->session->arena;
    if (!vector_reserve(arena, stack, shown->child_count + 1))
        return arena_error(arena);
    struct tree_node child = {TREE_FRAME_OTHER, (uint32_t)tree->nodes.count - 1,
                              .depth = vector_last(&tree->nodes)->depth + 1};
    struct tree_node other = child;
    for (uint32_t i = shown->first_child; i < shown->first_child + shown->child_count; i++)
        for (int side = 0; side < SIDE_COUNT && !growth->shown_as.items[i]; side++)
            other.self[side] += growth->merge.list.items[i].total[side];
    if (other.self[SIDE_MAIN] || other.self[SIDE_BASE])
        stack->items[stack->count++] = (struct pending){other, NULL};

    for (uint32_t i = shown->first_child + shown->child_count; i-- > shown->first_child;) {
        if (!growth->shown_as.items[i])
            continue;
        const struct shown *node = &growth->shown.items[growth->shown_as.items[i]];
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

static struct error *write_nodes(struct growth *growth, struct tree *tree)
{
    struct session *session = growth->session;
    struct pending root = {.shown = growth->shown.items};
    pending_vector stack = {0};
    struct rounding roundings[SIDE_COUNT] = {0};
    memcpy(root.node.self, root.shown->self, sizeof(root.node.self));
    if (!vector_push(&session->arena, &stack, root) ||
        !vector_extend(&session->arena, &growth->tree_frames, session->cache->frames.count) ||
        !vector_push(session->query->arena, &tree->frames, frame_named(TEXT("total"))) ||
        !vector_push(session->query->arena, &tree->frames, frame_named(TEXT("other"))))
        return session_error(session);

    while (stack.count) {
        struct pending next = stack.items[--stack.count];
        struct error *err;
        for (int side = 0; side < growth->sides; side++)
            next.node.total[side] = next.node.self[side] =
                rounding_next(&roundings[side], &growth->plans[side], next.node.self[side]);
        if (next.shown && next.node.depth &&
            (err = add_frame(growth, next.shown->frame, tree, &next.node.frame)))
            return err;
        if (!vector_push(session->query->arena, &tree->nodes, next.node))
            return session_error(session);
        if (next.shown && (err = push_children(growth, next.shown, tree, &stack)))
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
    struct stack_tree stack_trees[SIDE_COUNT];
    struct growth growth = {session, plans, sides,
                            .merge = {&naming, .inverted = options->inverted}};
    struct error *err;
    for (int side = 0; side < sides; side++) {
        if ((err = stack_tree_build(&plans[side], &naming, &stack_trees[side])))
            return err;
        int64_t total = stack_tree_total(&stack_trees[side], 0);
        growth.merge.stack_trees[side] = &stack_trees[side];
        growth.scales[side] = 1 / fmax(fabs((double)total), 1);
        if ((err = plan_finish(&plans[side], total)))
            return err;
    }
    if ((err = sides == SIDE_COUNT ? exposure_choose_scale(plans, options, &tree->scaling)
                                   : shares_use_labelled_base(plans, options)))
        return err;
    session_pause(session);
    return (err = grow(&growth, options)) ? err : write_nodes(&growth, tree);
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
