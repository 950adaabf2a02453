/* Call trees in the forms that Pyroscope's clients read. */
#pragma once

#include "server/pyroscope/read/selector.h"

/* Asks the engine for a tree of about `max_nodes`, where 0 is Pyroscope's default. With a `left`
 * side it is a diff. Negative values are refused, since none of the forms can hold them. */
MUST_CHECK struct error *flame_graph_query(struct request *request, const struct selector *left,
                                           const struct selector *right, int64_t max_nodes,
                                           struct tree *tree);

/* A level lists its nodes from left to right. Each has, for each side, the gap since the node
 * before it, its total and its self; and then the index of its name. */
MUST_CHECK struct error *flame_graph_levels(struct arena *arena, const struct tree *tree,
                                            bool is_diff, Pyroscope__FlameGraph *graph);

/* PROFILE_FORMAT_TREE: in preorder, each node's name, self and number of children. */
MUST_CHECK struct error *flame_graph_pack(struct arena *arena, const struct tree *tree,
                                          struct text *packed);
