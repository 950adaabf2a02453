#include "query/trees/tree_growth.h"

#include <math.h>

/* A branch that waits its turn. */
struct bid {
    double weight;
    uint32_t branch, parent;
};

/* Ties go to the parent shown first, then by name, which is the order of siblings in the list. */
static bool outbids(struct bid a, struct bid b)
{
    return a.weight != b.weight ? a.weight > b.weight : a.branch < b.branch;
}

static void push_bid(struct tree_growth *growth, struct bid bid)
{
    struct bid *heap = growth->bids.items;
    size_t at = growth->bids.count++;
    for (; at && outbids(bid, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = bid;
}

static struct bid pop_bid(struct tree_growth *growth)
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
static struct error *adopt(struct tree_growth *growth, struct shown_node node)
{
    struct arena *arena = &growth->merge.arena;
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
        push_bid(growth, (struct bid){weight, i, (uint32_t)growth->shown.count - 1});
    }
    return NULL;
}

static struct error *show_best(struct tree_growth *growth)
{
    struct tree_merge *merge = &growth->merge;
    struct bid bid = pop_bid(growth);
    struct branch branch = merge->list.items[bid.branch];
    struct shown_node node = {.parent = bid.parent,
                              .first_child = (uint32_t)merge->list.count,
                              .is_truncated = tree_merge_is_truncated(merge, branch)};
    growth->is_exact &= !node.is_truncated;
    growth->shown_as.items[bid.branch] = (uint32_t)growth->shown.count;
    struct error *err = tree_merge_heaviest_frame(merge, branch, &node.frame);
    err = err ? err : tree_merge_expand(merge, branch, node.self);
    return err ? err : adopt(growth, node);
}

/* Takes from the last shown node all but the child with this name. False if there is none. */
static bool narrow(struct tree_growth *growth, struct text name)
{
    struct tree_merge *merge = &growth->merge;
    struct shown_node *node = vector_last(&growth->shown);
    uint32_t child = node->first_child, end = child + node->child_count;
    while (child < end && !text_equal(branch_name(merge, &merge->list.items[child]), name))
        child++;
    *node = (struct shown_node){.frame = node->frame,
                                .parent = node->parent,
                                .first_child = child,
                                .child_count = child < end};
    growth->bids.count = 0;
    if (child < end)
        push_bid(growth, (struct bid){0, child, (uint32_t)growth->shown.count - 1});
    return child < end;
}

int64_t merged_trees_total(const struct stack_tree trees[MERGED_TREES], enum side side)
{
    int64_t total = 0;
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++) {
        const struct stack_tree *tree = &trees[side * SOURCE_MAX_THREADS + i];
        total += tree->nodes.count ? stack_tree_total(tree, 0) : 0;
    }
    return total;
}

/* Shows the root, the function and the path, as far as they are found. */
static struct error *start(struct tree_growth *growth, const struct query_options *options)
{
    struct tree_merge *merge = &growth->merge;
    struct shown_node root = {0};
    growth->missing = options->function;
    uint32_t function =
        options->function.size ? naming_find(merge->naming, options->function) : ID_ABSENT;
    bool found = !options->function.size || function != ID_ABSENT;
    struct error *err;
    if ((found && (err = tree_merge_start(merge, function, root.self))) ||
        (err = adopt(growth, root)))
        return err;
    found = found && (merge->list.count || !options->function.size);
    for (size_t i = 0; found && i < options->root.count; i++)
        if ((found = narrow(growth, growth->missing = options->root.items[i])) &&
            (err = show_best(growth)))
            return err;
    if (!(growth->is_found = found))
        growth->shown.items[0] = (struct shown_node){0};
    return NULL;
}

struct error *tree_growth_init(struct tree_growth *growth, const struct naming *naming,
                               const struct stack_tree trees[MERGED_TREES],
                               const struct query_options *options)
{
    const struct session *session = naming->session;
    *growth = (struct tree_growth){.is_exact = true};
    tree_merge_init(&growth->merge, session->arena.budget, naming, trees, options->inverted);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        growth->scales[side] = 1 / fmax(fabs((double)merged_trees_total(trees, side)), 1);

    size_t most = options->nodes ? options->nodes + options->root.count : SIZE_MAX;
    struct error *err = start(growth, options);
    while (!err && growth->is_found && growth->bids.count && growth->shown.count < most)
        if (!(err = show_best(growth)) && growth->shown.count % 4096 == 0)
            err = query_progress(session->query, "nodes", growth->shown.count);
    return err;
}

void tree_growth_deinit(struct tree_growth *growth)
{
    tree_merge_deinit(&growth->merge);
    *growth = (struct tree_growth){0};
}

bool tree_growth_outline(const struct tree_growth *growth, bool is_deep, struct arena *arena,
                         struct outline *outline)
{
    vector_each (node, &growth->shown) {
        uint32_t symbol = outline->is_deep.count ? symbol_of(growth->merge.naming, node->frame) : 0;
        if (!outline_add(arena, outline, node->parent, symbol, is_deep || node->is_truncated))
            return false;
    }
    return true;
}
